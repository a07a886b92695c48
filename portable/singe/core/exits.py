"""`with` blocks that restore their state wherever Ctrl-C lands.

Python raises KeyboardInterrupt on entering a function, before any `try` of its own, so an `__exit__` can be skipped.
But the statement looks that method up before it calls `__enter__`, and lets go of it when the block is over. So the
look-up notes the state, and if the method is let go without having finished, the state is put back.
"""

from .compat import optional

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Unlike a function, a partial is not kept alive by a traceback.
_partial = optional("_functools", "partial", lambda function: function)
_reference = optional("_weakref", "ref", lambda method, callback: None)


class DependableExit:
    """`restorer(block)` returns a function of one ignored argument, which restores the present state."""

    def __init__(self, method: "Callable[..., None]", restorer: "Callable[[Any], Callable[[Any], object]]") -> None:
        self.method, self.restorer = method, restorer

    def __get__(self, block: "Any", owner: "Any" = None) -> "Any":
        if block is None:
            return self.method

        def finish(*exception: object) -> None:
            self.method(block, *exception)
            safeguards.clear()

        bound = _partial(finish)
        safeguards: "list[Any]" = [_reference(bound, self.restorer(block))]
        return bound
