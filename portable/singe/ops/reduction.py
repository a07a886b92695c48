"""The primitive reductions."""

from ..core.arguments import axes_in, axis_in, check_kind, dtype_of, flag, integers, tensor_of
from ..core.dispatch import Op, apply
from ..core.dtypes import ANY, BOOL, INEXACT, REAL, UNSIGNED, bool_, int64, uint64
from ..core.rules import partials
from ..core.strides import without
from ..core.tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.arguments import Ints
    from ..core.dispatch import Call, Layouts
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.rules import Rule
    from ..core.strides import Shape


def reduced_axes(call: "Call") -> "Shape":
    """A reduction's attributes are its axes as the user gave them, and `keepdims`."""
    return tuple(sorted(axes_in(call.op.name, call.attrs[0], call.inputs[0].ndim)))


def _kept(shape: "Shape", axes: "Shape") -> "Shape":
    return tuple([1 if axis in axes else extent for axis, extent in enumerate(shape)])


def infer_reduction(
    name: str, kinds: int, *, needs_elements: bool = False, dtype: "DType | None" = None
) -> "Callable[..., Layout]":
    def infer(layouts: "Layouts", axis: "Shape | None", keepdims: bool) -> "Layout":
        (x,) = layouts
        check_kind(name, x.dtype, kinds)
        axes = axes_in(name, axis, x.ndim)
        if needs_elements and 0 in [x.shape[each] for each in axes]:
            raise ValueError(f"{name}: there are no elements along axes {axes} of shape {x.shape}")
        return x.result(_kept(x.shape, axes) if keepdims else without(x.shape, axes), dtype)

    return infer


def reduce(op: Op, x: Tensor, axis: "Ints | None", keepdims: bool) -> Tensor:
    if type(keepdims) is not bool:  # such as a dtype, which NumPy takes in that position
        keepdims = flag(op.name, "keepdims", keepdims)
    if axis is not None:
        axis = (axis,) if type(axis) is int else integers(op.name, "an axis", axis)
    return apply(op, (x,), (axis, keepdims))


def aligned(y: Tensor, call: "Call") -> Tensor:
    """A reduction's result, or its gradient, shaped to broadcast against the input."""
    return y.reshape(_kept(call.inputs[0].shape, reduced_axes(call)))


def _prod_gradient(g: Tensor, call: "Call", x: Tensor) -> Tensor:
    """The product of the other elements, found without dividing by zero."""
    axes = reduced_axes(call)
    vanishes = x == 0
    safe = x.masked_fill(vanishes, 1)
    # Summing the zeros themselves, where a constant would do, keeps the second derivative right.
    zeros = x.where(vanishes, 0)
    other_zeros = sum(vanishes, axes, keepdims=True) - vanishes.astype(int64)
    factor = (sum(zeros, axes, keepdims=True) - zeros).where(other_zeros == 1, 0).masked_fill(other_zeros == 0, 1)
    return aligned(g, call) * prod(safe, axes, keepdims=True) / safe * factor


def _extreme_gradient(g: Tensor, call: "Call", x: Tensor, y: Tensor) -> Tensor:
    """The winners share the gradient evenly."""
    wins = (x == aligned(y, call)) | x.isnan()
    return (aligned(g, call) / sum(wins, reduced_axes(call), keepdims=True)).where(wins, 0)


def accumulator(dtype: "DType") -> "DType":
    """The dtype of a sum or a product."""
    return dtype if dtype.kind & INEXACT else uint64 if dtype.kind == UNSIGNED else int64


def _reduction(name: str, kinds: int, rule: "Rule | None" = None, **options: "Any") -> Op:
    return Op(name, infer_reduction(name, kinds, **options), family="reduce", gradient=partials(rule))


SUM = _reduction("sum", ANY, ("call", lambda g, call: aligned(g, call).expand(call.inputs[0].shape)))
PROD = _reduction("prod", ANY, ("call x0", _prod_gradient))
MAX = _reduction("max", BOOL | REAL, ("call x0 y0", _extreme_gradient), needs_elements=True)
MIN = _reduction("min", BOOL | REAL, ("call x0 y0", _extreme_gradient), needs_elements=True)
ARGMAX = _reduction("argmax", BOOL | REAL, needs_elements=True, dtype=int64)
ARGMIN = _reduction("argmin", BOOL | REAL, needs_elements=True, dtype=int64)
# The sum of narrow integers or booleans in 64 bits, for which a backend need not widen them all first.
LONG_SUM = Op(
    "long_sum",
    lambda layouts, *attrs: SUM.infer((layouts[0].result(dtype=accumulator(layouts[0].dtype)),), *attrs),
    decompose=lambda inputs, *attrs: apply(SUM, (accumulated("sum", inputs[0], None),), attrs),
)


def accumulated(name: str, x: Tensor, dtype: "DType | None") -> Tensor:
    """`x` in the dtype in which it is to be summed or multiplied."""
    own = tensor_of(name, x).layout.dtype
    wanted = accumulator(own) if dtype is None else dtype_of(name, dtype)
    return x if wanted is own else x.astype(wanted)


def sum(x: Tensor, axis: "Ints | None" = None, keepdims: bool = False, *, dtype: "DType | None" = None) -> Tensor:
    """The sum over the given axes, or over all. Integers and booleans are summed in 64 bits."""
    if dtype is None and isinstance(x, Tensor):
        own = x.layout.dtype
        return reduce(SUM if own.kind & INEXACT or own.itemsize == 8 else LONG_SUM, x, axis, keepdims)
    return reduce(SUM, accumulated("sum", x, dtype), axis, keepdims)


def prod(x: Tensor, axis: "Ints | None" = None, keepdims: bool = False, *, dtype: "DType | None" = None) -> Tensor:
    """The product over the given axes, or over all."""
    return reduce(PROD, accumulated("prod", x, dtype), axis, keepdims)


def _extreme(op: Op, x: Tensor, axis: "Any", keepdims: bool) -> Tensor:
    if isinstance(axis, Tensor):  # PyTorch compares the two, and integers would pass for axes here
        raise TypeError(f"{op.name}: an axis cannot be a tensor; to compare two tensors, use {op.name}imum")
    return reduce(op, x, axis, keepdims)


def max(x: Tensor, axis: "Ints | None" = None, keepdims: bool = False) -> Tensor:
    """The greatest element, or NaN if there is one."""
    return _extreme(MAX, x, axis, keepdims)


def min(x: Tensor, axis: "Ints | None" = None, keepdims: bool = False) -> Tensor:
    """The least element, or NaN if there is one."""
    return _extreme(MIN, x, axis, keepdims)


def any(x: Tensor, axis: "Ints | None" = None, keepdims: bool = False) -> Tensor:
    """Whether any element is nonzero."""
    axes = axes_in("any", axis, tensor_of("any", x).ndim)
    return sum(x, axes, dtype=bool_, keepdims=keepdims)  # adding booleans is `or`


def all(x: Tensor, axis: "Ints | None" = None, keepdims: bool = False) -> Tensor:
    """Whether every element is nonzero."""
    axes = axes_in("all", axis, tensor_of("all", x).ndim)
    return prod(x, axes, dtype=bool_, keepdims=keepdims)


def _position(op: Op, x: Tensor, axis: "int | None", keepdims: bool) -> Tensor:
    """Kernels search along one axis."""
    rank = tensor_of(op.name, x).ndim
    if axis is None:
        return reduce(op, x.reshape(-1), 0, False).reshape((1,) * rank if keepdims else ())
    return reduce(op, x, axis_in(op.name, axis, rank), keepdims)


def argmax(x: Tensor, axis: "int | None" = None, keepdims: bool = False) -> Tensor:
    """The position of the first greatest element, or of the first NaN."""
    return _position(ARGMAX, x, axis, keepdims)


def argmin(x: Tensor, axis: "int | None" = None, keepdims: bool = False) -> Tensor:
    """The position of the first least element, or of the first NaN."""
    return _position(ARGMIN, x, axis, keepdims)
