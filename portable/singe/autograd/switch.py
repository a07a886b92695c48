"""Whether ops are being recorded, which each thread decides for itself."""

from ..core.compat import MICROPYTHON, load, restoring, thread_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

paused: "set[int]" = set()  # the threads that are not recording

_GENERATOR = type(item for item in "")


def is_grad_enabled() -> bool:
    """Whether this thread records ops on tensors that require gradients."""
    return thread_id() not in paused


def switch(enabled: bool) -> bool:
    """Turn recording on or off in this thread, and say whether it was on."""
    thread = thread_id()
    previous = thread not in paused
    (paused.discard if enabled else paused.add)(thread)
    return previous


class recording:
    """Turns recording on or off in this thread, for a `with` block or for each call of a decorated function."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.previous: "dict[int, list[bool]]" = {}

    def __enter__(self) -> None:
        self.previous.setdefault(thread_id(), []).append(switch(self.enabled))

    def _leave(self, *exception: object) -> None:
        switch(self.previous[thread_id()].pop())

    def _restorer(self) -> "Callable[[object], object]":
        thread = thread_id()
        restore = paused.add if thread in paused else paused.discard
        return lambda _: restore(thread)

    __exit__ = restoring(_restorer, _leave)

    def __call__(self, function: "Callable[..., Any]") -> "Callable[..., Any]":
        def decorated(*args: "Any", **kwargs: "Any") -> "Any":
            with recording(self.enabled):
                result = function(*args, **kwargs)
            return self._stepped(result) if type(result) is _GENERATOR else result

        if not MICROPYTHON:  # as `functools.wraps` does, which is beyond what computing may import
            for name in ("__module__", "__name__", "__qualname__", "__doc__"):
                setattr(decorated, name, getattr(function, name, getattr(decorated, name)))
            decorated.__wrapped__ = function  # type: ignore[attr-defined]
        return decorated

    def _stepped(self, generator: "Generator[Any, Any, Any]") -> "Generator[Any, Any, Any]":
        """A generator's body runs after its function has returned, so the switch goes round each step."""
        resume: "Callable[[Any], Any]" = generator.send
        message: "Any" = None
        while True:
            try:
                with recording(self.enabled):
                    item = resume(message)
            except StopIteration as stop:
                return stop.value
            try:
                resume, message = generator.send, (yield item)
            except BaseException as error:
                resume, message = generator.throw, error


def no_grad(function: "Callable[..., Any] | None" = None) -> "Any":
    """Stop recording in this thread, for a `with` block or a decorated function."""
    return recording(False)(function) if function else recording(False)


def enable_grad(function: "Callable[..., Any] | None" = None) -> "Any":
    """Record in this thread even inside `no_grad`, for a `with` block or a decorated function."""
    return recording(True)(function) if function else recording(True)


class set_grad_enabled(recording):
    """Turn recording on or off in this thread: from now on, or for a `with` block or a decorated function."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled: mode must be a bool, not {type(mode).__name__}")
        super().__init__(mode)
        self.before: "bool | None" = switch(mode)
        if not MICROPYTHON:  # a later thread may be given this one's number
            load("core.forks").forget_when_thread_ends(paused)

    def _undo(self) -> None:
        """Only a later `with` or `@` shows that the switch was not meant to last."""
        if self.before is not None:
            switch(self.before)
            self.before = None

    def __enter__(self) -> None:
        self._undo()
        super().__enter__()

    def __call__(self, function: "Callable[..., Any]") -> "Callable[..., Any]":
        self._undo()
        return super().__call__(function)
