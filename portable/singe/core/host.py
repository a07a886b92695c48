"""Entropy, the process and locks, with a substitute wherever the runtime lacks it."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _call(module: str, function: str, *args: "Any") -> "Any":
    try:
        return getattr(sys.modules.get(module) or __import__(module), function)(*args)
    except (ImportError, AttributeError, NotImplementedError, OSError):
        return None


def entropy() -> int:
    """64 bits that differ from one process to the next, as far as the runtime can tell."""
    noise = _call("os", "urandom", 8)
    return int.from_bytes(noise, "little") if noise else (id(object()) ^ (_call("time", "time_ns") or 0)) % 2**64


def process_id() -> int:
    return _call("os", "getpid") or 0


class _NoLock:
    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


def new_lock() -> "Any":
    return _call("_thread", "allocate_lock") or _NoLock()
