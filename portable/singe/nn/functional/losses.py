"""Losses that compare values, probabilities or embeddings. `size_average` and `reduce` are PyTorch's old switches."""

import math

from ...core.arguments import one_of, real_number, tensor_of
from ...core.dispatch import Op, apply
from ...core.rules import partials
from ...core.strides import broadcasts_to
from ...ops.elementwise import abs, clip, exp, log, log1p, maximum, minimum, rsqrt, sigmoid, where
from ...ops.fusable import with_slopes
from .activations import logsigmoid
from .distances import pairwise_distance, widened_together

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Optional

    from ...core.dispatch import Tensors
    from ...core.dtypes import DType
    from ...core.tensor import Tensor

    Switch = Optional[bool]

REDUCTIONS = ("none", "mean", "sum")


def reduction_of(name: str, reduction: str, size_average: "Switch" = None, reduce: "Switch" = None) -> str:
    if size_average is None and reduce is None:
        one_of(name, "reduction", reduction, REDUCTIONS)
        return reduction
    return "none" if reduce is not None and not reduce else "mean" if size_average is None or size_average else "sum"


def reduced(losses: "Tensor", dtype: "DType", reduction: str) -> "Tensor":
    if reduction != "none":
        losses = losses.mean() if reduction == "mean" else losses.sum()
    return losses.astype(dtype, copy=False)


def _compared(name: str, input: "Tensor", target: "Tensor") -> "tuple[DType, list[Tensor]]":
    """Shapes such as (N, 1) and (N,) are refused: broadcasting would compare every sample with every target."""
    operands = widened_together(name, input, target)
    if not (broadcasts_to(target.shape, input.shape) or broadcasts_to(input.shape, target.shape)):
        raise ValueError(f"{name}: an input of shape {input.shape} does not fit a target of shape {target.shape}")
    return operands


def _weighted(name: str, losses: "Tensor", weight: "Tensor | None") -> "Tensor":
    if weight is None:
        return losses
    if not broadcasts_to(tensor_of(name, weight).shape, losses.shape):
        raise ValueError(f"{name}: a weight of shape {weight.shape} does not fit losses of shape {losses.shape}")
    return losses * weight


def _weighted_average(name: str, losses: "Tensor", weight: "Tensor | None", dtype: "DType", reduction: str) -> "Tensor":
    losses = _weighted(name, losses, weight)
    if weight is None or reduction != "mean":
        return reduced(losses, dtype, reduction)
    return (losses.sum() / weight.expand(losses.shape).sum(dtype=losses.dtype)).astype(dtype, copy=False)


def _huber(x: "Tensor", y: "Tensor", delta: float, divisor: float) -> "Tensor":
    error = x - y
    held = clip(error, -delta, delta)
    loss = (error - 0.5 * held) * held
    return loss if divisor == 1 else loss / divisor


def _floored_logs(x: "Tensor") -> "tuple[Tensor, Tensor]":
    return maximum(log(x), -100), maximum(log1p(-x), -100)


def _bernoulli(inputs: "Tensors") -> "Tensor":
    x, target = inputs
    for what, values in (("input", x), ("target", target)):
        if not ((values >= 0) & (values <= 1)).all():
            raise ValueError(f"binary_cross_entropy: the {what} has values outside [0, 1]")
    yes, no = _floored_logs(x)
    return (target - 1) * no - target * yes


def _bernoulli_target_gradient(g: "Tensor", x: "Tensor") -> "Tensor":
    yes, no = _floored_logs(x)
    return g * (no - yes)


_SQUARE = with_slopes("squared_error", lambda error: error * error, lambda g, error: g * 2 * error)
_HUBER = with_slopes(
    "huber",
    _huber,
    lambda g, x, y, delta, divisor: g / divisor * clip(x - y, -delta, delta),
    lambda g, x, y, delta, divisor: g / divisor * clip(y - x, -delta, delta),
)
# Inputs: the logits, the targets, and the weights of the positive terms.
_LOGISTIC = with_slopes(
    "logistic_loss",
    lambda x, y, positive: (y - 1) * logsigmoid(-x) - positive * logsigmoid(x),
    lambda g, x, y, positive: g * ((1 - y) * sigmoid(x) - positive * sigmoid(-x)),
    lambda g, x, y, positive: g * logsigmoid(-x),
    lambda g, x, y, positive: -g * logsigmoid(x),
)
_BERNOULLI = Op(
    "binary_cross_entropy",
    lambda layouts: layouts[0].result(),
    decompose=_bernoulli,
    gradient=partials(
        ("x0 x1", lambda g, x, target: g * (x - target) / clip(x * (1 - x), 1e-12)), ("x0", _bernoulli_target_gradient)
    ),
)


def mse_loss(
    input: "Tensor",
    target: "Tensor",
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
    weight: "Tensor | None" = None,
) -> "Tensor":
    """(input - target)². With `weight`, the mean is a weighted one."""
    dtype, (x, y) = _compared("mse_loss", input, target)
    reduction = reduction_of("mse_loss", reduction, size_average, reduce)
    return _weighted_average("mse_loss", apply(_SQUARE, (x - y,)), weight, dtype, reduction)


def l1_loss(
    input: "Tensor",
    target: "Tensor",
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
    weight: "Tensor | None" = None,
) -> "Tensor":
    """|input - target|. With `weight`, the mean is a weighted one."""
    dtype, (x, y) = _compared("l1_loss", input, target)
    reduction = reduction_of("l1_loss", reduction, size_average, reduce)
    return _weighted_average("l1_loss", abs(x - y), weight, dtype, reduction)


def huber_loss(
    input: "Tensor", target: "Tensor", reduction: str = "mean", delta: float = 1.0, weight: "Tensor | None" = None
) -> "Tensor":
    """Half the squared error up to an error of `delta`, and growing linearly beyond."""
    dtype, (x, y) = _compared("huber_loss", input, target)
    if not real_number("huber_loss", "delta", delta) > 0:
        raise ValueError(f"huber_loss: delta must be positive, not {delta}")
    losses = _weighted("huber_loss", apply(_HUBER, (x, y), (float(delta), 1.0)), weight)
    return reduced(losses, dtype, reduction_of("huber_loss", reduction))


def smooth_l1_loss(
    input: "Tensor",
    target: "Tensor",
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> "Tensor":
    """`huber_loss` with a delta of `beta`, divided by `beta`."""
    dtype, (x, y) = _compared("smooth_l1_loss", input, target)
    if not real_number("smooth_l1_loss", "beta", beta) >= 0:
        raise ValueError(f"smooth_l1_loss: beta cannot be negative, but is {beta}")
    losses = apply(_HUBER, (x, y), (float(beta),) * 2) if beta else abs(x - y)
    return reduced(losses, dtype, reduction_of("smooth_l1_loss", reduction, size_average, reduce))


def _binary_operands(name: str, input: "Tensor", target: "Tensor") -> "tuple[DType, list[Tensor]]":
    operands = widened_together(name, input, target)
    if input.shape != target.shape:
        raise ValueError(f"{name}: the input has shape {input.shape} but the target {target.shape}")
    return operands


def binary_cross_entropy(
    input: "Tensor",
    target: "Tensor",
    weight: "Tensor | None" = None,
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
) -> "Tensor":
    """-(target * log(input) + (1 - target) * log(1 - input)), with each logarithm held above -100."""
    name = "binary_cross_entropy"
    dtype, operands = _binary_operands(name, input, target)
    losses = _weighted(name, apply(_BERNOULLI, tuple(operands)), weight)
    return reduced(losses, dtype, reduction_of(name, reduction, size_average, reduce))


def binary_cross_entropy_with_logits(
    input: "Tensor",
    target: "Tensor",
    weight: "Tensor | None" = None,
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
    pos_weight: "Tensor | None" = None,
) -> "Tensor":
    """`binary_cross_entropy` of sigmoid(input), exact at any size. `pos_weight` scales the positive term."""
    name = "binary_cross_entropy_with_logits"
    dtype, (x, y) = _binary_operands(name, input, target)
    losses = apply(_LOGISTIC, (x, y, _weighted(name, y, pos_weight)))
    return reduced(_weighted(name, losses, weight), dtype, reduction_of(name, reduction, size_average, reduce))


def kl_div(
    input: "Tensor",
    target: "Tensor",
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> "Tensor":
    """target * (log(target) - input), for log-probabilities `input`. "batchmean" gives the divergence per sample."""
    dtype, (x, y) = _compared("kl_div", input, target)
    # An impossible outcome adds nothing, whatever the input says of it.
    impossible = y == (-math.inf if log_target else 0)
    log_y = y if log_target else log(where(impossible, 1, y))
    losses = (exp(y) if log_target else y) * where(impossible, 0, log_y - x)
    if reduction == "batchmean" and size_average is None and reduce is None:
        return (losses.sum() / (x.shape[0] if x.shape else 1)).astype(dtype, copy=False)
    return reduced(losses, dtype, reduction_of("kl_div", reduction, size_average, reduce))


def poisson_nll_loss(
    input: "Tensor",
    target: "Tensor",
    log_input: bool = True,
    full: bool = False,
    size_average: "Switch" = None,
    eps: float = 1e-8,
    reduce: "Switch" = None,
    reduction: str = "mean",
) -> "Tensor":
    """The negative log-likelihood of counts, given rates or their logarithms. `full` adds Stirling's log(target!)."""
    dtype, (x, y) = _compared("poisson_nll_loss", input, target)
    losses = exp(x) - y * x if log_input else x - y * log(x + eps)
    if full:
        count = where(y > 1, y, 1)
        losses = losses + where(y > 1, count * log(count) - count + 0.5 * log(2 * math.pi * count), 0)
    return reduced(losses, dtype, reduction_of("poisson_nll_loss", reduction, size_average, reduce))


def soft_margin_loss(
    input: "Tensor", target: "Tensor", size_average: "Switch" = None, reduce: "Switch" = None, reduction: str = "mean"
) -> "Tensor":
    """log(1 + exp(-target * input)), for targets of 1 and -1."""
    dtype, (x, y) = _compared("soft_margin_loss", input, target)
    return reduced(-logsigmoid(x * y), dtype, reduction_of("soft_margin_loss", reduction, size_average, reduce))


def hinge_embedding_loss(
    input: "Tensor",
    target: "Tensor",
    margin: float = 1.0,
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
) -> "Tensor":
    """The distance `input` where the target is 1, and its shortfall from `margin` where the target is -1."""
    name = "hinge_embedding_loss"
    dtype, (x, y) = _compared(name, input, target)
    losses = where(y != -1, x, 0) + where(y != 1, clip(margin - x, 0), 0)
    return reduced(losses, dtype, reduction_of(name, reduction, size_average, reduce))


def margin_ranking_loss(
    input1: "Tensor",
    input2: "Tensor",
    target: "Tensor",
    margin: float = 0,
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
) -> "Tensor":
    """max(0, margin - target * (input1 - input2)), for targets of 1 and -1."""
    name = "margin_ranking_loss"
    dtype, (first, second) = _compared(name, input1, input2)
    _, (gap, sign) = _compared(name, first - second, target)
    return reduced(clip(margin - sign * gap, 0), dtype, reduction_of(name, reduction, size_average, reduce))


def cosine_embedding_loss(
    input1: "Tensor",
    input2: "Tensor",
    target: "Tensor",
    margin: float = 0,
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
) -> "Tensor":
    """1 - cos where the target is 1, and max(0, cos - margin) where it is -1."""
    name = "cosine_embedding_loss"
    dtype, (a, b) = _compared(name, input1, input2)
    if not a.ndim == b.ndim == tensor_of(name, target).ndim + 1:
        raise ValueError(
            f"{name}: inputs of shapes {a.shape} and {b.shape} do not fit a target of shape {target.shape}"
        )
    cosine = (a * b).sum(-1) * rsqrt((a * a).sum(-1) + 1e-12) * rsqrt((b * b).sum(-1) + 1e-12)
    losses = where(target == 1, 1 - cosine, where(target == -1, clip(cosine - margin, 0), 0))
    return reduced(losses, dtype, reduction_of(name, reduction, size_average, reduce))


def triplet_margin_loss(
    anchor: "Tensor",
    positive: "Tensor",
    negative: "Tensor",
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: "Switch" = None,
    reduce: "Switch" = None,
    reduction: str = "mean",
) -> "Tensor":
    """max(0, margin + d(anchor, positive) - d(anchor, negative)).

    With `swap`, the negative's distance is to the nearer of the anchor and the positive.
    """
    name = "triplet_margin_loss"
    dtype, (base, near, far) = widened_together(name, anchor, positive, negative)
    if not base.ndim == near.ndim == far.ndim:
        raise ValueError(f"{name}: shapes {base.shape}, {near.shape} and {far.shape} differ in rank")
    if not real_number(name, "margin", margin) > 0:
        raise ValueError(f"{name}: margin must be positive, not {margin}")
    apart = pairwise_distance(base, far, p, eps)
    if swap:
        apart = minimum(apart, pairwise_distance(near, far, p, eps))
    losses = clip(margin + pairwise_distance(base, near, p, eps) - apart, 0)
    return reduced(losses, dtype, reduction_of(name, reduction, size_average, reduce))
