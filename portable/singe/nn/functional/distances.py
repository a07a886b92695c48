"""Lengths of vectors, and the distances and angles between them."""

import math

from ...core.arguments import axis_in, check_kind, real_number, tensor_of
from ...core.dispatch import Op
from ...core.dtypes import FLOAT, widened
from ...core.rules import partials
from ...core.strides import broadcast
from ...ops.elementwise import abs, clip, sqrt, where
from ...ops.maps import common_inexact
from ...ops.reduction import aligned, infer_reduction, reduce

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.arguments import Ints
    from ...core.dtypes import DType
    from ...core.tensor import Tensor

SUM_OF_SQUARES = Op(
    "sum_of_squares",
    infer_reduction("sum_of_squares", FLOAT),
    decompose=lambda inputs, axis, keepdims: (inputs[0] * inputs[0]).sum(axis, keepdims=keepdims),
    gradient=partials(("call x0", lambda g, call, x: x * (2 * aligned(g, call)))),
)


def widened_together(name: str, *tensors: "Tensor") -> "tuple[DType, list[Tensor]]":
    """The dtype of a result made from these tensors, and the tensors in the dtype to compute it in."""
    dtype = common_inexact([tensor_of(name, x).dtype for x in tensors])[0]
    check_kind(name, dtype, FLOAT)
    return dtype, [x.astype(widened(dtype), copy=False) for x in tensors]


def length(name: str, x: "Tensor", p: float, axis: "Ints | None", keepdims: bool = False) -> "Tensor":
    """The p-norm along some axes. Its gradient is zero, not NaN, at a vector of zeros."""
    p = real_number(name, "p", p)
    if p in (math.inf, -math.inf):
        return abs(x).max(axis, keepdims=keepdims) if p > 0 else abs(x).min(axis, keepdims=keepdims)
    if p == 0:
        return (x != 0).sum(axis, dtype=x.dtype, keepdims=keepdims)
    if p == 1:
        return abs(x).sum(axis, keepdims=keepdims)
    if p == 2:
        return _power(reduce(SUM_OF_SQUARES, x, axis, bool(keepdims)), 0.5)
    return _power(_power(abs(x), p).sum(axis, keepdims=keepdims), 1 / p)


def _power(x: "Tensor", exponent: float) -> "Tensor":
    """x ** exponent, with no infinite slope at zero."""
    if exponent == 0.5 and not x.requires_grad:
        return sqrt(x)
    vanishes = x == 0
    safe = where(vanishes, 1, x)
    return where(vanishes, 0 if exponent > 0 else math.inf, sqrt(safe) if exponent == 0.5 else safe**exponent)


def _unit(name: str, x: "Tensor", p: float, axis: "Ints", eps: float) -> "Tensor":
    return x / clip(length(name, x, p, axis, keepdims=True), real_number(name, "eps", eps))


def normalize(input: "Tensor", p: float = 2.0, dim: "Ints" = 1, eps: float = 1e-12) -> "Tensor":
    """Each vector along `dim` divided by its p-norm, or by `eps` if that is greater."""
    dtype, (x,) = widened_together("normalize", input)
    return _unit("normalize", x, p, dim, eps).astype(dtype, copy=False)


def cosine_similarity(x1: "Tensor", x2: "Tensor", dim: int = 1, eps: float = 1e-8) -> "Tensor":
    """The cosine of the angle between vectors along `dim`. The inputs broadcast."""
    name = "cosine_similarity"
    dtype, operands = widened_together(name, x1, x2)
    shape = broadcast(name, x1.shape, x2.shape)
    axis = axis_in(name, dim, len(shape)) - len(shape)
    # Only the vectors' own axis is stretched first, so that no vector is normalized more than once.
    stretch = (shape[axis],) + (1,) * (-axis - 1)
    first, second = [_unit(name, x.expand(broadcast(name, x.shape, stretch)), 2, axis, eps) for x in operands]
    return (first * second).sum(axis).astype(dtype, copy=False)


def pairwise_distance(x1: "Tensor", x2: "Tensor", p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> "Tensor":
    """The p-norm of x1 - x2 + eps along the last axis."""
    dtype, (first, second) = widened_together("pairwise_distance", x1, x2)
    return length("pairwise_distance", first - second + eps, p, -1, keepdim).astype(dtype, copy=False)
