"""Entropy, the process and locks, with a substitute wherever the runtime lacks it."""

from .compat import MICROPYTHON, load, optional

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def entropy() -> int:
    """64 bits that differ from one process to the next, as far as the runtime can tell."""
    try:
        noise = int.from_bytes(optional("os", "urandom", bytes)(8), "little")
    except (NotImplementedError, OSError):  # the function is there, but the host has no source for it
        noise = 0
    return noise or (id(object()) ^ int(optional("time", "time_ns", int)())) % 2**64


def process_id() -> int:
    return int(optional("os", "getpid", int)())


class _NoLock:
    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


def new_lock() -> "Any":
    """Reentrant, for the sake of signal handlers, and safe across `fork`."""
    if MICROPYTHON:
        return optional("_thread", "allocate_lock", _NoLock)()
    return load("core.forks").remembered(optional("_thread", "RLock", _NoLock)())
