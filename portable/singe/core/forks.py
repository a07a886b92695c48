"""Letting go of what a thread held when it is gone: it has ended, or this is the child of another thread's `fork`."""

import sys

from .compat import PYPY, ROOT, optional, thread_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_reference = optional("_weakref", "ref", lambda lock, callback: None)
_locks: "set[Any]" = set()
_local = optional("_thread", "_local", lambda: lambda: None)()


class _Presence:
    """Dies with the thread's local data."""

    def __init__(self, threads: "set[int]") -> None:
        self.threads, self.thread = threads, thread_id()

    def __del__(self) -> None:
        self.threads.discard(self.thread)


def forget_when_thread_ends(threads: "set[int]") -> None:
    if not (PYPY or hasattr(_local, "presence")):  # PyPy would get to it only when the number has a new owner
        _local.presence = _Presence(threads)


def remembered(lock: "Any") -> "Any":
    """A reentrant lock, which a child will find open unless the thread that forked was holding it."""
    if hasattr(lock, "_at_fork_reinit"):
        _locks.add(_reference(lock, _locks.discard))
    return lock


def recover() -> None:
    _abandon_imports()
    for lock in [reference() for reference in list(_locks) if reference]:
        if lock and not lock._is_owned():
            lock._at_fork_reinit()
    # New threads are given the numbers of those that have gone.
    own = thread_id()
    if module := sys.modules.get(ROOT + ".autograd.switch"):
        module.paused.intersection_update({own})
    if module := sys.modules.get(ROOT + ".autograd.keeper"):
        for thread in set(module.keepers) - {own}:
            del module.keepers[thread]
    if module := sys.modules.get(ROOT + ".core.interception"):
        for thread in set(module.interceptors) - {own}:
            module.switch(thread, None)
    if module := sys.modules.get(ROOT + ".graph.capture"):
        for capture in [capture for capture, thread in module.under_way.items() if thread != own]:
            capture.restore()


def _abandon_imports() -> None:
    """Any op may be loading its modules, and Python would have the child wait for ever for them to finish."""
    locks = sys.modules["_frozen_importlib"]._module_locks
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) not in (None, thread_id()):
            del locks[name]
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]
