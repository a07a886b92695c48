"""Whether ops are being recorded, which each thread decides for itself."""

from ..core.compat import named, thread_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

paused: "set[int]" = set()  # the threads that are not recording


def is_grad_enabled() -> bool:
    """Whether this thread records ops on tensors that require gradients."""
    return thread_id() not in paused


class recording:
    """Turns recording on or off in this thread, for a `with` block or for each call of a decorated function."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.previous: "dict[int, list[bool]]" = {}

    def __enter__(self) -> None:
        self.previous.setdefault(thread_id(), []).append(is_grad_enabled())
        (paused.discard if self.enabled else paused.add)(thread_id())

    def __exit__(self, *exception: object) -> None:
        (paused.discard if self.previous[thread_id()].pop() else paused.add)(thread_id())

    def __call__(self, function: "Callable[..., Any]") -> "Callable[..., Any]":
        def decorated(*args: "Any", **kwargs: "Any") -> "Any":
            with recording(self.enabled):
                return function(*args, **kwargs)

        return named(decorated, getattr(function, "__name__", "decorated"), getattr(function, "__doc__", ""))


def no_grad() -> recording:
    """Stop recording in this thread, for a `with` block or a decorated function."""
    return recording(False)


def enable_grad() -> recording:
    """Record in this thread even inside `no_grad`, for a `with` block or a decorated function."""
    return recording(True)
