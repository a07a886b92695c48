"""Losses."""

from . import F, like, operator, wide
from .reductions import log_softmax

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.tensor import Tensor
    from . import Maybe, Value

_NO_CLASS = -(2**63)


@operator("NegativeLogLikelihoodLoss", frozen=(2,))
def negative_log_likelihood(
    x: "Tensor", labels: "Tensor", weight: "Maybe" = None, *, ignore_index: int = _NO_CLASS, reduction: str = "mean"
) -> "Value":
    return F.nll_loss(x, labels.long(), weight, ignore_index=ignore_index, reduction=reduction)


@operator("SoftmaxCrossEntropyLoss", frozen=(2,))
def cross_entropy(
    x: "Tensor", labels: "Tensor", weight: "Maybe" = None, *, ignore_index: int = _NO_CLASS, reduction: str = "mean"
) -> "Value":
    logs = log_softmax(wide(x), 1)
    loss = negative_log_likelihood(logs, labels, weight, ignore_index=ignore_index, reduction=reduction)
    return like(loss, x), like(logs, x)
