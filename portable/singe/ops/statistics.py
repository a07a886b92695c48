"""Reductions that are made of others. Half floats are computed in float32 and rounded once."""

from ..core.arguments import axes_in, axes_of, check_kind, dtype_of, flag, real_number, tensor_of
from ..core.compat import product
from ..core.dispatch import Op, apply
from ..core.dtypes import FLOAT, INEXACT, float32, inexact_of, real_of, widened
from ..core.rules import partials
from ..core.strides import picked
from . import reduction
from .elementwise import abs, conj, exp, isfinite, log, sqrt, square, where
from .maps import common_inexact
from .reduction import aligned, infer_reduction, reduce, reduced_axes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.arguments import Ints
    from ..core.dispatch import Call, Tensors
    from ..core.dtypes import DType
    from ..core.strides import Shape
    from ..core.tensor import Tensor


def wide(x: "Tensor") -> "Tensor":
    """`x` in a floating-point dtype fit for accumulating in."""
    return x if x.layout.dtype is float32 else x.astype(widened(inexact_of(x.dtype)), copy=False)


def _mean(inputs: "Tensors", axis: "Shape | None", keepdims: bool) -> "Tensor":
    (x,) = inputs
    count: int = product(picked(x.shape, axes_in("mean", axis, x.ndim)))
    return (reduction.sum(wide(x), axis, keepdims=keepdims) / count).astype(x.dtype, copy=False)


def _mean_gradient(g: "Tensor", call: "Call") -> "Tensor":
    shape = call.inputs[0].shape
    return (
        (wide(aligned(g, call)) / product(picked(shape, reduced_axes(call)))).astype(g.dtype, copy=False).expand(shape)
    )


MEAN = Op(
    "mean",
    infer_reduction("mean", INEXACT),
    promote=common_inexact,
    decompose=_mean,
    gradient=partials(("call", _mean_gradient)),
)


def mean(x: "Tensor", axis: "Ints | None" = None, keepdims: bool = False, *, dtype: "DType | None" = None) -> "Tensor":
    """The arithmetic mean. Integers give float32, unless `dtype` says otherwise."""
    if dtype is not None:
        check_kind("mean", dtype_of("mean", dtype), INEXACT)
        x = tensor_of("mean", x).astype(dtype, copy=False)
    return reduce(MEAN, x, axis, keepdims)


def _mean_square_deviation(inputs: "Tensors", axes: "Shape", keepdims: bool, correction: float) -> "Tensor":
    (x,) = inputs
    deviations = x - mean(x, axes, keepdims=True)
    squares = square(abs(deviations) if x.dtype.is_complex else deviations)
    freedom: float = max(product(picked(x.shape, axes)) - correction, 0)
    return reduction.sum(squares, axes, keepdims=keepdims) / freedom


VARIANCE = Op(
    "variance",
    lambda layouts, *attrs: MEAN.infer(layouts, *attrs[:2]).result(dtype=real_of(layouts[0].dtype)),
    decompose=_mean_square_deviation,
)


def _variance(name: str, x: "Tensor", axis: "Ints | None", correction: float, keepdims: bool) -> "Tensor":
    attrs = axes_of(name, x, axis), flag(name, "keepdims", keepdims), real_number(name, "correction", correction)
    return apply(VARIANCE, (wide(x),), attrs)


def var(x: "Tensor", axis: "Ints | None" = None, *, correction: float = 0.0, keepdims: bool = False) -> "Tensor":
    """The sum of squared deviations from the mean, over the count less `correction`."""
    return _variance("var", x, axis, correction, keepdims).astype(real_of(inexact_of(x.dtype)), copy=False)


def std(x: "Tensor", axis: "Ints | None" = None, *, correction: float = 0.0, keepdims: bool = False) -> "Tensor":
    """The square root of `var`."""
    variance = _variance("std", x, axis, correction, keepdims)
    if variance.requires_grad:  # the root's slope at 0 is infinite, and must not reach a constant input
        variance = where(variance == 0, 0, variance)
    return sqrt(variance).astype(real_of(inexact_of(x.dtype)), copy=False)


def logsumexp(x: "Tensor", axis: "Ints | None" = None, keepdims: bool = False) -> "Tensor":
    """log(sum(exp(x))), without overflow on the way."""
    axes = axes_of("logsumexp", x, axis)
    check_kind("logsumexp", inexact_of(x.dtype), FLOAT)
    values = wide(x)
    peak = (reduction.max if x.size else reduction.sum)(values.detach(), axes, keepdims=True)
    peak = where(isfinite(peak), peak, 0)
    total = log(reduction.sum(exp(values - peak), axes, keepdims=True)) + peak
    return (total if keepdims else total.squeeze(axes)).astype(inexact_of(x.dtype), copy=False)


def cov(x: "Tensor", *, correction: float = 1.0) -> "Tensor":
    """The covariance matrix of variables in rows, whose observations run along the last axis."""
    if not tensor_of("cov", x).ndim:
        raise ValueError("cov: the tensor has no axes")
    deviations = wide(x) - mean(wide(x), -1, keepdims=True)
    freedom = max(x.shape[-1] - real_number("cov", "correction", correction), 0)
    others = deviations if x.ndim == 1 else deviations.mT
    products = deviations @ (conj(others) if x.dtype.is_complex else others)
    return (products / freedom).astype(inexact_of(x.dtype), copy=False)
