"""The few elementwise functions that every network needs. They load without the rest, to fit a small heap."""

from ..core.compat import load, named
from ..core.dispatch import apply
from ..core.dtypes import ANY, NUMERIC, REAL
from ..core.rules import partials
from ..core.tensor import Tensor
from .maps import map_op, pair

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..core.dispatch import Op
    from ..core.rules import Rule
    from .maps import Operand

    Unary = Callable[[Tensor], Tensor]
    Binary = Callable[[Operand, Operand], Tensor]

PASS: "Rule" = ("", lambda g: g)
NEGATE: "Rule" = ("", lambda g: -g)


def unary(op: "Op", doc: str) -> "Unary":
    def function(x: Tensor) -> Tensor:
        return apply(op, (x,))

    return named(function, op.name, doc)


def binary(op: "Op", doc: str) -> "Binary":
    def function(x1: "Operand", x2: "Operand") -> Tensor:
        if isinstance(x1, Tensor) and isinstance(x2, Tensor):
            return apply(op, (x1, x2))
        return apply(op, pair(op, x1, x2))

    return named(function, op.name, doc)


add: "Binary" = binary(map_op("add", ANY, partials(PASS, PASS)), "x1 + x2.")
subtract: "Binary" = binary(map_op("subtract", NUMERIC, partials(PASS, NEGATE)), "x1 - x2.")
multiply: "Binary" = binary(
    map_op("multiply", ANY, partials(("x1", lambda g, b: g * b), ("x0", lambda g, a: g * a))), "x1 * x2."
)
relu: "Unary" = unary(
    map_op("relu", REAL, partials(("y0", lambda g, y: load("ops.elementwise").relu_backward(y, g)))), "max(x, 0)."
)
