"""Softmax and its logarithm."""

from ...core.arguments import axis_in, check_kind, integer, real_number, tensor_of
from ...core.compat import load
from ...core.dispatch import Op, apply
from ...core.dtypes import FLOAT, inexact_of
from ...core.rules import partials
from ...ops.creation import iota
from ...ops.elementwise import exp, log, maximum
from ...ops.maps import common_inexact
from ...ops.statistics import wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ...core.dispatch import Layouts, Tensors
    from ...core.dtypes import DType
    from ...core.layout import Layout
    from ...core.rules import Gradient
    from ...core.tensor import Tensor


def _along_axis(name: str, compute: "Callable[..., Tensor]", gradient: "Gradient | None" = None) -> Op:
    """An op that keeps its inputs' shape, works along one axis, and computes half floats in float32."""

    def infer(layouts: "Layouts", axis: int) -> "Layout":
        check_kind(name, layouts[0].dtype, FLOAT)
        axis_in(name, axis, layouts[0].ndim)
        return layouts[0].result()

    def decompose(inputs: "Tensors", axis: int) -> "Tensor":
        return compute(axis, *map(wide, inputs)).astype(inputs[0].dtype, copy=False)

    return Op(name, infer, promote=common_inexact, decompose=decompose, gradient=gradient)


def _softmax(axis: int, x: "Tensor") -> "Tensor":
    weights = exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def _log_softmax(axis: int, x: "Tensor") -> "Tensor":
    shifted = x - x.max(axis, keepdims=True)
    return shifted - log(exp(shifted).sum(axis, keepdims=True))


def _through(backward: Op) -> "Gradient":
    return partials(("y0 call", lambda g, y, call: apply(backward, (g, y), call.attrs)))


SOFTMAX_BACKWARD = _along_axis("softmax_backward", lambda axis, g, y: y * (g - (g * y).sum(axis, keepdims=True)))
LOG_SOFTMAX_BACKWARD = _along_axis("log_softmax_backward", lambda axis, g, y: g - exp(y) * g.sum(axis, keepdims=True))
SOFTMAX = _along_axis("softmax", _softmax, _through(SOFTMAX_BACKWARD))
LOG_SOFTMAX = _along_axis("log_softmax", _log_softmax, _through(LOG_SOFTMAX_BACKWARD))


def _run(op: Op, x: "Tensor", dim: int, axis: "int | None", dtype: "DType | None") -> "Tensor":
    return apply(
        op, (x if dtype is None else x.to(dtype),), (integer(op.name, "an axis", dim if axis is None else axis),)
    )


def softmax(input: "Tensor", dim: int = -1, *, axis: "int | None" = None, dtype: "DType | None" = None) -> "Tensor":
    """exp(x), scaled to sum to 1 along an axis. `axis` is another name for `dim`."""
    return _run(SOFTMAX, input, dim, axis, dtype)


def log_softmax(input: "Tensor", dim: int = -1, *, axis: "int | None" = None, dtype: "DType | None" = None) -> "Tensor":
    """log(softmax(x)), without underflow on the way. `axis` is another name for `dim`."""
    return _run(LOG_SOFTMAX, input, dim, axis, dtype)


def softmin(input: "Tensor", dim: int = -1, *, dtype: "DType | None" = None) -> "Tensor":
    """softmax(-x)."""
    return softmax(-wide(tensor_of("softmin", input)), dim, dtype=dtype or inexact_of(input.dtype))


def gumbel_softmax(logits: "Tensor", tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> "Tensor":
    """A differentiable draw from softmax(logits). With `hard` it is one-hot, but keeps the soft draw's gradient."""
    if not real_number("gumbel_softmax", "tau", tau) > 0:
        raise ValueError(f"gumbel_softmax: tau must be positive, not {tau}")
    x = wide(tensor_of("gumbel_softmax", logits))
    y = softmax((x - log(-log(maximum(load("random").rand_like(x), eps)))) / tau, dim)
    if hard:
        classes = iota(x.shape[dim], x.device).reshape((x.shape[dim],) + (1,) * (x.ndim - 1 - dim % x.ndim))
        y = (y - y.detach()) + (classes == y.argmax(dim, keepdims=True))
    return y.astype(inexact_of(logits.dtype), copy=False)
