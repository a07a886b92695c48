"""Ctrl-C in a long call. C calls back now and then, and entering any Python function runs the signal handlers.

So a handler that returns lets the call go on, and whatever a handler raises stops it.
"""

from __future__ import annotations

from typing import Any

from ._kernels import ffi, lib

_raised: list[BaseException] = []


def _keep(kind: type, error: BaseException, traceback: object) -> None:
    _raised[:] = [error]


@ffi.def_extern(name="sg_python_poll", error=True, onerror=_keep)  # type: ignore[untyped-decorator]
def _run_handlers() -> bool:
    return False


def poll() -> Any:
    """The callback, in the main thread. No other runs handlers, and at exit one could not return from Python."""
    from threading import get_ident, main_thread  # here, for the sake of start-up time

    return lib.sg_python_poll if get_ident() == main_thread().ident else ffi.NULL


def cause() -> BaseException:
    """What stopped the call."""
    return _raised.pop() if _raised else KeyboardInterrupt()


def run_watched(*arguments: Any) -> Any:
    """As `lib.sg_run`."""
    callback = poll()
    return lib.sg_run_watched(callback, *arguments) if callback else lib.sg_run(*arguments)
