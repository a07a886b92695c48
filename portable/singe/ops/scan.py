"""Running sums, products, maxima and minima along an axis."""

from ..core.arguments import axis_of, check_kind, integer, tensor_of
from ..core.dispatch import Op, apply
from ..core.dtypes import ANY, BOOL, REAL, int32, int64, promote_scalar
from ..core.rules import partials
from ..core.strides import replaced
from ..core.tensor import Tensor
from .assembly import concat
from .creation import arange, asarray, full, zeros_like
from .elementwise import isnan, where
from .gathering import along_pattern, scatter_at
from .maps import checked_operand
from .records import Found
from .reduction import accumulated
from .views import broadcast_to, narrow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dispatch import Call, Layouts, Tensors
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.rules import Rule
    from .maps import Operand


def _scan(name: str, kinds: int, rule: "Rule") -> Op:
    def infer(layouts: "Layouts", axis: int) -> "Layout":
        check_kind(name, layouts[0].dtype, kinds)
        return layouts[0].result()

    return Op(name, infer, family="scan", gradient=partials(rule))


def _sum_from_the_end(g: Tensor, axis: int) -> Tensor:
    return cumulative_sum(g.flip(axis), axis).flip(axis)


def _prod_gradient(g: Tensor, call: "Call", x: Tensor) -> Tensor:
    """Each line's first zero is left out of the products, so that nothing is divided by it."""
    (axis,) = call.attrs
    vanishes = x == 0
    zeros_so_far = cumulative_sum(vanishes, axis)
    first_zero = vanishes & (zeros_so_far == 1)
    weighted = g * cumulative_prod(where(first_zero, 1, x), axis)
    zero = cumulative_sum(where(first_zero, x, 0), axis)
    others = _sum_from_the_end(weighted * where(zeros_so_far == 0, 1, zero), axis) / where(vanishes, 1, x)
    return where(first_zero, _sum_from_the_end(weighted, axis), others)


def _last_met(inputs: "Tensors", axis: int) -> Tensor:
    x, running = inputs
    positions = arange(x.shape[axis], dtype=int32 if x.shape[axis] < 2**31 else int64, device=x.device)
    met = where((x == running) | isnan(x), positions.reshape((-1,) + (1,) * (x.ndim - 1 - axis)), 0)
    return cumulative_max(met, axis).astype(int64, copy=False)


LAST_MET = Op("last_met", lambda layouts, axis: layouts[0].result(dtype=int64), decompose=_last_met)


def extreme_positions(x: Tensor, running: Tensor, axis: int) -> Tensor:
    """Where each value of a running maximum or minimum was last met."""
    return apply(LAST_MET, (x.detach(), running.detach()), (axis,))


def _extreme_gradient(g: Tensor, call: "Call", x: Tensor, y: Tensor) -> Tensor:
    positions = extreme_positions(x, y, call.attrs[0])
    return scatter_at(zeros_like(g), g, (positions,), along_pattern(call.op.name, x, positions, call.attrs[0]), "add")


CUMULATIVE_SUM = _scan("cumulative_sum", ANY, ("call", lambda g, call: _sum_from_the_end(g, call.attrs[0])))
CUMULATIVE_PROD = _scan("cumulative_prod", ANY, ("call x0", _prod_gradient))
CUMULATIVE_MAX = _scan("cumulative_max", BOOL | REAL, ("call x0 y0", _extreme_gradient))
CUMULATIVE_MIN = _scan("cumulative_min", BOOL | REAL, ("call x0 y0", _extreme_gradient))


def _run(op: Op, x: Tensor, axis: "int | None", initial: "int | None" = None) -> Tensor:
    if axis is None:
        if tensor_of(op.name, x).ndim > 1:
            raise ValueError(f"{op.name}: shape {x.shape} has several axes, so one must be chosen")
        x, axis = x.reshape(-1), 0
    axis = axis_of(op.name, x, axis)
    running = apply(op, (x,), (axis,))
    if initial is None:
        return running
    return concat([full(replaced(x.shape, axis, 1), initial, dtype=x.dtype, device=x.device), running], axis)


def cumulative_sum(
    x: Tensor, axis: "int | None" = None, *, dtype: "DType | None" = None, include_initial: bool = False
) -> Tensor:
    """The running sum, starting from 0 if `include_initial`."""
    return _run(CUMULATIVE_SUM, accumulated("cumulative_sum", x, dtype), axis, 0 if include_initial else None)


def cumulative_prod(
    x: Tensor, axis: "int | None" = None, *, dtype: "DType | None" = None, include_initial: bool = False
) -> Tensor:
    """The running product, starting from 1 if `include_initial`."""
    return _run(CUMULATIVE_PROD, accumulated("cumulative_prod", x, dtype), axis, 1 if include_initial else None)


def cumsum(x: Tensor, axis: "int | None" = None, **options: "Any") -> Tensor:
    """`cumulative_sum`. Without an axis it runs over the flattened tensor, as in NumPy."""
    return cumulative_sum(x.reshape(-1) if axis is None else x, axis, **options)


def cumprod(x: Tensor, axis: "int | None" = None, **options: "Any") -> Tensor:
    """`cumulative_prod`. Without an axis it runs over the flattened tensor, as in NumPy."""
    return cumulative_prod(x.reshape(-1) if axis is None else x, axis, **options)


def cumulative_max(x: Tensor, axis: "int | None" = None) -> Tensor:
    """The running maximum, which stays NaN once it meets one."""
    return _run(CUMULATIVE_MAX, x, axis)


def cumulative_min(x: Tensor, axis: "int | None" = None) -> Tensor:
    """The running minimum, which stays NaN once it meets one."""
    return _run(CUMULATIVE_MIN, x, axis)


def _with_positions(op: Op, x: Tensor, axis: int) -> Found:
    axis = axis_of(op.name, x, axis)
    running = _run(op, x, axis)
    return Found((running, extreme_positions(x, running, axis)))


def cummax(x: Tensor, axis: int) -> Found:
    """The running maximum, and where it was last met."""
    return _with_positions(CUMULATIVE_MAX, x, axis)


def cummin(x: Tensor, axis: int) -> Found:
    """The running minimum, and where it was last met."""
    return _with_positions(CUMULATIVE_MIN, x, axis)


def _end_piece(x: Tensor, axis: int, piece: "Operand") -> Tensor:
    """What `diff` joins to `x`. A single number stands for a whole slice."""
    piece = checked_operand("diff", piece, x.device)
    if not isinstance(piece, Tensor):
        piece = asarray(piece, dtype=promote_scalar(x.dtype, piece), device=x.device)
    return piece if piece.ndim else broadcast_to(piece, replaced(x.shape, axis, 1))


def diff(
    x: Tensor, n: int = 1, axis: int = -1, prepend: "Operand | None" = None, append: "Operand | None" = None
) -> Tensor:
    """The differences between neighbours, taken `n` times. For booleans, whether they differ."""
    axis = axis_of("diff", x, axis)
    if integer("diff", "n", n) < 0:
        raise ValueError(f"diff: n cannot be negative, but is {n}")
    if not n or prepend is not None or append is not None:
        x = concat([_end_piece(x, axis, piece) for piece in (prepend, x, append) if piece is not None], axis)
    for count in reversed(range(max(x.shape[axis] - n, 0), x.shape[axis])):
        later, earlier = narrow(x, axis, 1, count), narrow(x, axis, 0, count)
        x = later != earlier if x.dtype.kind == BOOL else later - earlier
    return x
