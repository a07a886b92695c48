"""Stepping between a thread's ops and their backend, as a capture or a profile does.

A mode belongs to tensors, so it misses the ops on all others. An interceptor sees every op of its thread, once modes
and promotion have had their turn. While there is none, ops pay nothing for this.
"""

from .compat import restoring, thread_id
from .dispatch import plan_on_backend, show_plans
from .host import new_lock
from .mutation import write_on_backend
from .storage import interceptors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .backend import Backend, Device
    from .dispatch import Call, Kernel, Plan
    from .tensor import Tensor

_switching = new_lock()


class Interceptor:
    """Does what would have been done anyway. Its plans are kept apart in `plans`, or not at all if that is None."""

    has_values = True  # whether ops are really run

    def __init__(self) -> None:
        self.plans: "dict[Any, Any] | None" = {}

    def forget_plans(self) -> None:
        self.plans = None if self.plans is None else {}

    def plan(self, call: "Call") -> "Plan":
        """For an op that returns new tensors. Those of a decomposition come here in their turn."""
        return plan_on_backend(call)

    def kernel(self, call: "Call") -> "Kernel":
        """For an op that writes to existing tensors."""
        return write_on_backend(call)

    def backend(self, device: "Device") -> "Backend":
        return device.own_backend()

    def readable(self, x: "Tensor") -> "Tensor":
        """A tensor with the values of `x`, which Python is about to look at."""
        return x

    def note_gradients(self) -> None:
        """Hear that a `grad` is being read or set."""


class _NoPlans:
    """Finds nothing, and hashes no key."""

    def __getitem__(self, key: object) -> None:
        return None

    get = __getitem__


def current() -> "Interceptor | None":
    return interceptors.get(thread_id())


def switch(thread: int, interceptor: "Interceptor | None") -> "Interceptor | None":
    with _switching:
        previous = interceptors.pop(thread, None)
        if interceptor:
            interceptors[thread] = interceptor
        show_plans(_NoPlans() if interceptors else None)
    return previous


def restorer(block: object) -> "Callable[[object], object]":
    thread, present = thread_id(), current()
    return lambda _: switch(thread, present)


class intercepted:
    """Gives this thread's ops to an interceptor for a `with` block, or with None takes them from the present one."""

    def __init__(self, interceptor: "Interceptor | None") -> None:
        self.interceptor = interceptor

    def __enter__(self) -> None:
        self.outer = switch(thread_id(), self.interceptor)

    def _leave(self, *exception: object) -> None:
        switch(thread_id(), self.outer)

    __exit__ = restoring(restorer, _leave)
