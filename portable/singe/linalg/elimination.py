"""Gaussian elimination with partial pivoting, and the solvers that rest on it.

A factorization is kept as LAPACK keeps it: L and U packed in one matrix, and `pivots`, where step k
exchanged row k with row `pivots[k] - 1`.
"""

from ..core.arguments import check_kind, tensor_of
from ..core.dispatch import Op, apply, apply_all
from ..core.dtypes import INTEGER, int32, int64
from ..core.rules import joint, partials
from ..ops.assembly import concat
from ..ops.casting import dense_copy
from ..ops.creation import iota, zeros
from ..ops.gathering import take_along_axis
from ..ops.grids import tril, triu
from .common import conjugate, identity, infer_solution, nonzero, rounded, solution, system, working
from .results import LUFactorResult, LUResult
from .triangular import left_divide, right_divide, substitute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Call, Layouts, Tensors
    from ..core.tensor import Tensor


def _exchange(a: "Tensor", row: int, others: "Tensor") -> None:
    """In each of a list of matrices, exchange one row with that matrix's choice of another."""
    each = iota(a.shape[0], a.device)
    chosen = a[each, others]
    a[each, others] = a[:, row].clone()
    a[:, row] = chosen


def _eliminate(a: "Tensor", pivots: "Tensor", first: int, last: int) -> None:
    """Factor a range of columns in place, by halves."""
    if last - first > 1:
        middle = (first + last) // 2
        _eliminate(a, pivots, first, middle)
        _catch_up(a[:, first:, first:last], middle - first)
        _eliminate(a, pivots, middle, last)
        return
    pivot = abs(a[:, first:, first]).argmax(-1) + first
    pivots[:, first] = pivot + 1
    _exchange(a, first, pivot)
    a[:, first + 1 :, first].div_(nonzero(a[:, first : first + 1, first]))


def _catch_up(a: "Tensor", done: int) -> None:
    """Apply the elimination of the first columns to the others."""
    top = a[:, :done, done:]
    substitute(a[:, :done, :done], top, upper=False, unit=True)
    a[:, done:, done:].sub_(a[:, done:, :done] @ top)


def _infer_lu(layouts: "Layouts") -> "Layouts":
    (x,) = layouts
    return x.result(), x.result(x.shape[:-2] + (min(x.shape[-2:]),), int32)


def _lu(inputs: "Tensors") -> "Tensors":
    (x,) = inputs
    steps = min(x.shape[-2:])
    a = dense_copy(x).reshape((-1,) + x.shape[-2:])
    pivots = zeros((a.shape[0], steps), dtype=int32, device=a.device)
    _eliminate(a, pivots, 0, steps)
    if steps < a.shape[-1]:
        _catch_up(a, steps)
    return a.reshape(x.shape), pivots.reshape(x.shape[:-2] + (steps,))


def _row_order(inputs: "Tensors", rows: int) -> "Tensor":
    """The original position of each row after the exchanges."""
    (pivots,) = inputs
    order = dense_copy(iota(rows, pivots.device).expand(pivots.shape[:-1] + (rows,)))
    if pivots.size:
        listed, others = order.reshape(-1, rows), pivots.reshape(-1, pivots.shape[-1]).astype(int64) - 1
        for row in range(others.shape[1]):
            _exchange(listed, row, others[:, row])
    return order


ROW_ORDER = Op(
    "row_order", lambda layouts, rows: layouts[0].result(layouts[0].shape[:-1] + (rows,), int64), decompose=_row_order
)


def _permuted(b: "Tensor", pivots: "Tensor", inverse: bool = False) -> "Tensor":
    """`b` after the row exchanges, or with them undone."""
    order = apply(ROW_ORDER, (pivots.astype(int32, copy=False),), (b.shape[-2],))
    order = (order.argsort() if inverse else order).unsqueeze(-1)
    extra = b.ndim - order.ndim
    b, order = (b, order[(None,) * extra]) if extra >= 0 else (b[(None,) * -extra], order)
    return take_along_axis(b, order, -2)


def _unpacked(packed: "Tensor") -> "Tensors":
    rows, steps = packed.shape[-2], min(packed.shape[-2:])
    return tril(packed[..., :steps], -1) + identity(packed, rows, steps), triu(packed[..., :steps, :])


def _lu_gradient(grads: "Tensors", packed: "Tensor", pivots: "Tensor") -> "Tensor":
    g, k = grads[0], pivots.shape[-1]
    lower, upper = _unpacked(packed[..., :k, :k])
    # What lies beside or below the leading square is a triangular solve with one of its factors.
    beside = left_divide(lower.mT, g[..., :k, k:], upper=True, unit=True)
    below = right_divide(g[..., k:, :k], upper.mT, upper=False)
    g_lower = g[..., :k, :k] - beside @ packed[..., :k, k:].mT
    g_upper = g[..., :k, :k] - packed[..., k:, :k].mT @ below
    inner = tril(lower.mT @ g_lower, -1) + triu(g_upper @ upper.mT)
    square = left_divide(lower.mT, right_divide(inner, upper.mT, upper=False), upper=True, unit=True)
    whole = concat([square, beside], -1) if g.shape[-1] > k else concat([square, below], -2)
    return _permuted(whole, pivots, inverse=True)


LU = Op("lu_factor", _infer_lu, decompose=_lu, gradient=partials(("y0 y1", _lu_gradient)))


def factored(x: "Tensor") -> "Tensors":
    return apply_all(LU, (x,), ())


def _substituted(name: str, packed: "Tensor", pivots: "Tensor", b: "Tensor", transposed: bool) -> "Tensor":
    if transposed:
        x = left_divide(packed.mT, left_divide(packed.mT, b, upper=False, name=name), upper=True, unit=True)
        return _permuted(x, pivots, inverse=True)
    return left_divide(packed, left_divide(packed, _permuted(b, pivots), upper=False, unit=True), upper=True, name=name)


def _solve(inputs: "Tensors", name: str, transposed: bool) -> "Tensor":
    packed, pivots = factored(inputs[0])
    return _substituted(name, packed, pivots, inputs[1], transposed)


def _solve_gradients(
    g: "Tensor", call: "Call", needed: "tuple[bool, ...]", a: "Tensor", x: "Tensor"
) -> "list[Tensor | None]":
    transposed = call.attrs[1]
    g = apply(SOLVE, (a, g), ("", not transposed))
    return [(-x @ g.mT if transposed else -g @ x.mT) if needed[0] else None, g]


def _invert(inputs: "Tensors", name: str) -> "Tensor":
    return apply(SOLVE, (inputs[0], identity(inputs[0], inputs[0].shape[-1])), (name, False))


# The first attribute names the function to blame for a singular matrix. With "", the result is just not finite.
SOLVE = Op("solve", infer_solution, decompose=_solve, gradient=joint("call needed x0 y0", _solve_gradients))
INV = Op(
    "inv",
    lambda layouts, name: layouts[0].result(),
    decompose=_invert,
    gradient=partials(("y0", lambda g, y: -y.mT @ g @ y.mT)),
)


def inverse(name: str, x: "Tensor") -> "Tensor":
    return apply(INV, (x,), (name,))


def inv(x: "Tensor") -> "Tensor":
    """The inverse of each matrix."""
    return rounded(inverse("inv", working("inv", x, square=True)), x)


def solve(x1: "Tensor", x2: "Tensor") -> "Tensor":
    """The `x` with `x1 @ x = x2`. `x2` is a vector if it has one axis, and otherwise a stack of matrices."""
    return solution(apply(SOLVE, system("solve", x1, x2), ("solve", False)), x1, x2)


def lu_factor(x: "Tensor") -> LUFactorResult:
    """L and U packed in one matrix, and LAPACK's row exchanges, which count from 1."""
    packed, pivots = factored(working("lu_factor", x))
    return LUFactorResult((rounded(packed, x), pivots))


def lu(x: "Tensor") -> LUResult:
    """A permutation P, a unit lower triangle L and an upper triangle U, with `x = P @ L @ U`."""
    packed, pivots = factored(working("lu", x))
    permutation = _permuted(identity(packed, x.shape[-2]), pivots, inverse=True)
    return LUResult([rounded(factor, x) for factor in (permutation,) + _unpacked(packed)])


def lu_solve(LU: "Tensor", pivots: "Tensor", B: "Tensor", *, left: bool = True, adjoint: bool = False) -> "Tensor":
    """`solve` from the results of `lu_factor`: `A @ x = B`, or `x @ A = B` if not `left`, with A or its adjoint."""
    packed, sides = system("lu_solve", LU, B, left)
    check_kind("lu_solve", tensor_of("lu_solve", pivots).dtype, INTEGER)
    if pivots.shape != LU.shape[:-1]:
        raise ValueError(f"lu_solve: pivots of shape {pivots.shape} do not fit factors of shape {LU.shape}")
    if pivots.size and (pivots.min().item() < 1 or pivots.max().item() > LU.shape[-1]):
        raise ValueError(f"lu_solve: pivots must be from 1 to {LU.shape[-1]}, as lu_factor gives them")
    x = _substituted("lu_solve", conjugate(packed) if adjoint else packed, pivots, sides, bool(adjoint) == bool(left))
    return solution(x, LU, B, left)
