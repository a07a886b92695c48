"""Losses over classes, which lie along axis 1. A label out of range is an IndexError."""

from ...core.arguments import check_kind, integer, real_number, tensor_of
from ...core.dispatch import Op, apply
from ...core.dtypes import FLOAT, promote
from ...core.rules import partials
from ...ops.creation import iota
from ...ops.elementwise import where
from ...ops.fusable import adjustment
from ...ops.gathering import along_pattern, gather_at, index_of, take
from ...ops.maps import constant
from ...ops.scattering import scatter
from ...ops.statistics import wide
from .losses import reduced, reduction_of
from .norms import by_channel
from .softmaxes import log_softmax, softmax

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.dispatch import Call, Layouts, Tensors
    from ...core.layout import Layout
    from ...core.tensor import Tensor
    from .losses import Switch


def _check_labels(name: str, x: "Layout", labels: "Layout") -> None:
    check_kind(name, x.dtype, FLOAT)
    if x.ndim < 2 or labels.shape != x.shape[:1] + x.shape[2:]:
        raise ValueError(
            f"{name}: an input (N, C, ...) needs labels (N, ...), but the shapes are {x.shape} and {labels.shape}"
        )


def _likelihood_loss(
    name: str,
    log_probs: "Tensor",
    labels: "Tensor",
    ignore_index: int,
    reduction: str,
    weight: "Tensor | None" = None,
    smoothing: float = 0.0,
) -> "Tensor":
    kept = labels != ignore_index
    classes = where(kept, labels, 0)
    indices = classes.unsqueeze(1)
    scores = gather_at(log_probs, (indices,), along_pattern(name, log_probs, indices, 1, wraps=False)).squeeze(1)
    shares = kept
    if weight is not None:
        shares = where(kept, take(weight, classes), 0)
        scores = where(kept, scores, 0) * shares
    if smoothing:
        spread = (log_probs if weight is None else log_probs * by_channel(weight, log_probs)).mean(1)
        scores = scores * (1 - smoothing) + spread * smoothing
    losses = where(kept, -scores, 0)
    if reduction == "none":
        return losses
    return losses.sum() / shares.sum(dtype=losses.dtype) if reduction == "mean" else losses.sum()


def _infer_cross_entropy(layouts: "Layouts", ignore_index: int, reduction: str) -> "Layout":
    x, labels = layouts
    _check_labels("cross_entropy", x, labels)
    return x.result(labels.shape if reduction == "none" else ())


def _cross_entropy(inputs: "Tensors", ignore_index: int, reduction: str) -> "Tensor":
    x, labels = inputs
    loss = _likelihood_loss("cross_entropy", log_softmax(wide(x), 1), labels, ignore_index, reduction)
    return loss.astype(x.dtype, copy=False)


def _of_each_label(g: "Tensor", kept: "Tensor", reduction: str) -> "Tensor":
    """From the gradient of a reduced loss, that of each label's own, to broadcast against (N, 1, ...)."""
    return g if reduction == "sum" else g / kept.sum(dtype=g.dtype) if reduction == "mean" else g.unsqueeze(1)


def _cross_entropy_backward(inputs: "Tensors", ignore_index: int, reduction: str) -> "Tensor":
    x, labels = inputs[1], inputs[2].unsqueeze(1)
    kept = labels != ignore_index
    g = _of_each_label(wide(inputs[0]), kept, reduction)
    hits = labels == by_channel(iota(x.shape[1], x.device), x)
    return apply(_SURPRISE, (softmax(wide(x), 1), hits, kept, g)).astype(x.dtype, copy=False)


_SURPRISE = adjustment("cross_entropy_slope", lambda p, hits, kept, g: where(kept != 0, (p - hits) * g, 0))

# Inputs: the loss's gradient, the logits and the labels. The softmax is computed again instead of being saved.
CROSS_ENTROPY_BACKWARD = Op(
    "cross_entropy_backward", lambda layouts, *attrs: layouts[1].result(), decompose=_cross_entropy_backward
)
# Inputs: logits and int64 labels. Attributes: the label to ignore, and the reduction.
CROSS_ENTROPY = Op(
    "cross_entropy",
    _infer_cross_entropy,
    decompose=_cross_entropy,
    gradient=partials(("x0: call", lambda g, inputs, call: apply(CROSS_ENTROPY_BACKWARD, (g,) + inputs, call.attrs))),
)


def _nll_gradient(g: "Tensor", labels: "Tensor", call: "Call") -> "Tensor":
    x, (ignore_index, reduction), labels = call.inputs[0], call.attrs, labels.unsqueeze(1)
    kept = labels != ignore_index
    nothing = constant("nll_loss", 0, g.dtype, g.device).expand(x.shape)
    return scatter(nothing, 1, where(kept, labels, 0), where(kept, -_of_each_label(g, kept, reduction), 0))


NLL_LOSS = Op(
    "nll_loss",
    _infer_cross_entropy,
    decompose=lambda inputs, *attrs: _likelihood_loss("nll_loss", *(inputs + attrs)),
    gradient=partials(("x1 call", _nll_gradient)),
)


def _class_weight(name: str, weight: "Tensor | None", x: "Tensor") -> "Tensor | None":
    if weight is not None and tensor_of(name, weight).shape != x.shape[1:2]:
        raise ValueError(f"{name}: a weight of shape {weight.shape} does not fit the classes of shape {x.shape}")
    return None if weight is None else weight.astype(x.dtype, copy=False)


def cross_entropy(
    input: "Tensor",
    target: "Tensor",
    weight: "Tensor | None" = None,
    size_average: "Switch" = None,
    ignore_index: int = -100,
    reduce: "Switch" = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> "Tensor":
    """The cross-entropy of softmax(input) against labels, or against probabilities of the input's shape."""
    name = "cross_entropy"
    reduction = reduction_of(name, reduction, size_average, reduce)
    soft = tensor_of(name, target).layout.dtype.kind == FLOAT and target.shape == tensor_of(name, input).shape
    if len(tensor_of(name, input).layout.shape) == 1:
        batched = input.unsqueeze(0), target.unsqueeze(0) if soft else target.reshape(-1)
        return cross_entropy(batched[0], batched[1], weight, None, ignore_index, None, reduction, label_smoothing).sum()
    ignore_index = integer(name, "ignore_index", ignore_index)
    if weight is None and not (soft or label_smoothing):
        return apply(CROSS_ENTROPY, (input, index_of(name, target)), (ignore_index, reduction))

    smoothing = real_number(name, "label_smoothing", label_smoothing)
    if not 0 <= smoothing <= 1:
        raise ValueError(f"{name}: label_smoothing must be between 0 and 1, not {label_smoothing}")
    if not soft:
        _check_labels(name, input.layout, target.layout)
    elif ignore_index >= 0:
        raise ValueError(f"{name}: ignore_index {ignore_index} has no meaning for a target of probabilities")
    log_probs = log_softmax(wide(input), 1)
    weight = _class_weight(name, weight, log_probs)
    if not soft:
        loss = _likelihood_loss(name, log_probs, index_of(name, target), ignore_index, reduction, weight, smoothing)
        return loss.astype(input.dtype, copy=False)
    shares = wide(target) * (1 - smoothing) + smoothing / (input.shape[1] or 1) if smoothing else wide(target)
    if weight is not None:
        shares = shares * by_channel(weight, input)
    return reduced(-(log_probs * shares).sum(1), promote(input.dtype, target.dtype), reduction)


def nll_loss(
    input: "Tensor",
    target: "Tensor",
    weight: "Tensor | None" = None,
    size_average: "Switch" = None,
    ignore_index: int = -100,
    reduce: "Switch" = None,
    reduction: str = "mean",
) -> "Tensor":
    """Minus the log-probability that `input` gives each label."""
    name = "nll_loss"
    reduction, labels = reduction_of(name, reduction, size_average, reduce), index_of(name, target)
    if tensor_of(name, input).ndim == 1:
        return nll_loss(input.unsqueeze(0), labels.reshape(-1), weight, None, ignore_index, None, reduction).sum()
    _check_labels(name, input.layout, labels.layout)
    x, ignore_index = wide(input), integer(name, "ignore_index", ignore_index)
    if weight is None:
        loss = apply(NLL_LOSS, (x, labels), (ignore_index, reduction))
    else:
        loss = _likelihood_loss(name, x, labels, ignore_index, reduction, _class_weight(name, weight, x))
    return loss.astype(input.dtype, copy=False)
