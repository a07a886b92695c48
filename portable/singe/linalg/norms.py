"""Norms of vectors and matrices. None overflows or underflows unless its result does."""

import math

from ..core.arguments import axes_of, one_of, real_number
from ..core.compat import load
from ..core.dispatch import Op, apply
from ..core.dtypes import INEXACT, real_of
from ..core.rules import partials
from ..core.strides import picked
from ..ops.elementwise import isfinite, where
from ..ops.fusable import formula
from ..ops.reduction import aligned, infer_reduction, reduce
from ..ops.statistics import wide
from ..ops.views import moveaxis
from .common import length, nonzero, rounded, working

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.arguments import Ints
    from ..core.dispatch import Call, Layouts
    from ..core.layout import Layout
    from ..core.strides import Shape
    from ..core.tensor import Tensor

_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _infer_length(layouts: "Layouts", axes: "Shape", keepdims: bool) -> "Layout":
    return infer_reduction("vector_norm", INEXACT, dtype=real_of(layouts[0].dtype))(layouts, axes, keepdims)


def _length_gradient(g: "Tensor", call: "Call", x: "Tensor", y: "Tensor") -> "Tensor":
    return aligned(g, call) * (x / nonzero(aligned(y, call)))


EUCLIDEAN_NORM = Op(
    "euclidean_norm",
    _infer_length,
    decompose=lambda inputs, axes, keepdims: (
        length(inputs[0], axes) if keepdims else length(inputs[0], axes).squeeze(axes)
    ),
    gradient=partials(("call x0 y0", _length_gradient)),
)


def _extreme(sizes: "Tensor", axes: "Shape", greatest: bool) -> "Tensor":
    """The greatest or the least of some magnitudes. The greatest of none is 0."""
    if greatest and 0 in picked(sizes.shape, axes):
        return sizes.sum(axes, keepdims=True)
    return sizes.max(axes, keepdims=True) if greatest else sizes.min(axes, keepdims=True)


def _relative_power(size: "Tensor", peak: "Tensor", order: float) -> "Tensor":
    """Zeros stay out of the power, whose slope may be infinite."""
    counted = isfinite(peak) & (peak != 0) & (size != 0)
    return where(counted, (where(counted, size, 1) / where(counted, peak, 1)) ** order, 0)


_RELATIVE_POWER = formula("relative_power", _relative_power)


def _power_norm(sizes: "Tensor", axes: "Shape", order: float) -> "Tensor":
    """Relative to the element that dominates the sum."""
    peak = _extreme(sizes.detach(), axes, order > 0)
    total = apply(_RELATIVE_POWER, (sizes, peak), (order,)).sum(axes, keepdims=True)
    return where(isfinite(peak) & (peak != 0), total, 1) ** (1 / order) * peak


def _vector_norm(x: "Tensor", axes: "Shape", order: float) -> "Tensor":
    if order == 2 and x.size:
        return reduce(EUCLIDEAN_NORM, x, axes, True)
    sizes = abs(x)
    if order == 0:
        return (sizes != 0).sum(axes, keepdims=True).astype(sizes.dtype)
    if order == 1:
        return sizes.sum(axes, keepdims=True)
    return _extreme(sizes, axes, order > 0) if math.isinf(order) else _power_norm(sizes, axes, order)


def vector_norm(x: "Tensor", *, axis: "Ints | None" = None, keepdims: bool = False, ord: float = 2) -> "Tensor":
    """`sum(abs(x) ** ord) ** (1 / ord)` over the given axes or all. Order 0 counts the nonzero elements."""
    axes = axes_of("vector_norm", x, axis)
    norms = _vector_norm(wide(x), axes, real_number("vector_norm", "ord", ord))
    return rounded(norms if keepdims else norms.squeeze(axes), x)


def _matrix_norm(a: "Tensor", order: "float | str") -> "Tensor":
    axes = (a.ndim - 2, a.ndim - 1)
    if order == "fro":
        return _vector_norm(a, axes, 2)
    if order in ("nuc", 2, -2):
        sizes = load("linalg.singular").svdvals(a).unsqueeze(-1)
    else:
        sizes = abs(a).sum(-2 if order in (1, -1) else -1, keepdims=True)
    return _vector_norm(sizes, axes, 1) if isinstance(order, str) else _extreme(sizes, axes, order > 0)


def matrix_norm(x: "Tensor", *, keepdims: bool = False, ord: "float | str | None" = "fro") -> "Tensor":
    """The Frobenius or nuclear norm, or the norm induced by order 1, 2 or inf. A negative order takes the minimum."""
    order = one_of("matrix_norm", "ord", "fro" if ord is None else ord, _MATRIX_ORDERS)
    norms = _matrix_norm(working("matrix_norm", x), order)
    return rounded(norms if keepdims else norms.squeeze((-2, -1)), x)


def norm(
    x: "Tensor",
    ord: "float | str | None" = None,
    axis: "Ints | None" = None,
    keepdims: bool = False,
    *,
    dim: "Ints | None" = None,
    keepdim: bool = False,
) -> "Tensor":
    """`vector_norm` over one axis or `matrix_norm` over two. With no `ord`, the Euclidean norm over any number.

    `dim` and `keepdim` are other names for `axis` and `keepdims`.
    """
    axes, keepdims = axes_of("norm", x, axis if dim is None else dim), keepdims or keepdim
    if ord is None or (len(axes) == 1 and not isinstance(ord, str)):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ValueError(f"norm: order {ord!r} does not apply to axes {axes} of shape {x.shape}")
    norms = matrix_norm(moveaxis(x, axes, (-2, -1)), ord=ord)
    return norms.unsqueeze(axes) if keepdims else norms
