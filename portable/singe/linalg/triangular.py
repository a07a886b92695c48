"""Triangular systems, solved by halving so that nearly all the work is in matrix products."""

from ..core.dispatch import Op, allocate, apply
from ..core.rules import joint
from ..ops.grids import tril, triu
from ..ops.views import diagonal
from .common import infer_solution, require, solution, system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Call, Tensors
    from ..core.tensor import Tensor


def substitute(t: "Tensor", x: "Tensor", upper: bool, unit: bool) -> None:
    """Overwrite `x` with `inv(t) @ x`, reading one triangle of `t`, and its diagonal unless that is `unit`."""
    half = t.shape[-1] // 2
    if not half:
        if not unit:
            x.div_(t.clone())  # `t` and `x` may be parts of one matrix
        return
    top, bottom = x[..., :half, :], x[..., half:, :]
    if upper:
        substitute(t[..., half:, half:], bottom, upper, unit)
        substitute(t[..., :half, :half], top.sub_(t[..., :half, half:] @ bottom), upper, unit)
    else:
        substitute(t[..., :half, :half], top, upper, unit)
        substitute(t[..., half:, half:], bottom.sub_(t[..., half:, :half] @ top), upper, unit)


def _solve(inputs: "Tensors", upper: bool, unit: bool, name: str) -> "Tensor":
    t, b = inputs
    if name and not unit:
        require_regular(name, t)
    x = allocate(infer_solution((t.layout, b.layout))).copy_(b)
    substitute(t, x, upper, unit)
    return x


def _gradients(
    g: "Tensor", call: "Call", needed: "tuple[bool, ...]", t: "Tensor", x: "Tensor"
) -> "list[Tensor | None]":
    upper, unit, _ = call.attrs
    g = left_divide(t.mT, g, not upper, unit)
    if not needed[0]:
        return [None, g]
    return [triu(-g @ x.mT, int(unit)) if upper else tril(-g @ x.mT, -int(unit)), g]


SOLVE_TRIANGULAR = Op(
    "solve_triangular", infer_solution, decompose=_solve, gradient=joint("call needed x0 y0", _gradients)
)


def left_divide(t: "Tensor", b: "Tensor", upper: bool, unit: bool = False, name: str = "") -> "Tensor":
    """`inv(t) @ b`. A singular triangle is an error if there is a `name` to blame, and otherwise goes unchecked."""
    return apply(SOLVE_TRIANGULAR, (t, b), (upper, unit, name))


def right_divide(b: "Tensor", t: "Tensor", upper: bool, unit: bool = False) -> "Tensor":
    """`b @ inv(t)`, unchecked."""
    return left_divide(t.mT, b.mT, not upper, unit).mT


def require_regular(name: str, t: "Tensor") -> None:
    require(name, diagonal(t) != 0, "is singular")


def solve_triangular(
    a: "Tensor", b: "Tensor", *, upper: bool, left: bool = True, unitriangular: bool = False
) -> "Tensor":
    """The `x` with `a @ x = b`, or `x @ a = b` if not `left`. Only one triangle of `a` is read."""
    t, sides = system("solve_triangular", a, b, left)
    x = left_divide(t if left else t.mT, sides, bool(upper) == bool(left), bool(unitriangular), "solve_triangular")
    return solution(x, a, b, left)
