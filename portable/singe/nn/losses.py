"""Losses and distances as modules. The legacy `size_average` and `reduce` arguments are left out."""

from .wrapper import Wrapper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REDUCTION = ("reduction", "mean")
_WEIGHT = ("weight", None)
_IGNORED = ("ignore_index", -100)


class _Loss(Wrapper):
    def _keep(self, name: str, value: "Any") -> None:
        if name.endswith("weight"):
            self.register_buffer(name, value)
        else:
            super()._keep(name, value)


class BCELoss(_Loss):
    """Binary cross-entropy of probabilities."""

    function, settings = "binary_cross_entropy", [_WEIGHT, _REDUCTION]


class BCEWithLogitsLoss(_Loss):
    """Binary cross-entropy of logits."""

    function, settings = "binary_cross_entropy_with_logits", [_WEIGHT, _REDUCTION, ("pos_weight", None)]


class CosineEmbeddingLoss(_Loss):
    """Turns pairs labelled 1 together, and pairs labelled -1 apart."""

    function, settings = "cosine_embedding_loss", [("margin", 0.0), _REDUCTION]


class CrossEntropyLoss(_Loss):
    """Cross-entropy of logits, against class indices or probabilities."""

    function, settings = "cross_entropy", [_WEIGHT, _IGNORED, _REDUCTION, ("label_smoothing", 0.0)]


class CTCLoss(_Loss):
    """Connectionist temporal classification."""

    function, settings = "ctc_loss", [("blank", 0), _REDUCTION, ("zero_infinity", False)]


class HingeEmbeddingLoss(_Loss):
    """Shrinks distances labelled 1, and grows those labelled -1 up to a margin."""

    function, settings = "hinge_embedding_loss", [("margin", 1.0), _REDUCTION]


class HuberLoss(_Loss):
    """Quadratic for errors within `delta`, and linear beyond."""

    function, settings = "huber_loss", [_REDUCTION, ("delta", 1.0)]


class KLDivLoss(_Loss):
    """The Kullback-Leibler divergence, from log-probabilities."""

    function, settings = "kl_div", [_REDUCTION, ("log_target", False)]


class L1Loss(_Loss):
    """The absolute error."""

    function, settings = "l1_loss", [_REDUCTION]


class MarginRankingLoss(_Loss):
    """Asks for one score to beat another by a margin."""

    function, settings = "margin_ranking_loss", [("margin", 0.0), _REDUCTION]


class MSELoss(_Loss):
    """The squared error."""

    function, settings = "mse_loss", [_REDUCTION]


class NLLLoss(_Loss):
    """The negative log-likelihood, from log-probabilities."""

    function, settings = "nll_loss", [_WEIGHT, _IGNORED, _REDUCTION]


class PoissonNLLLoss(_Loss):
    """The negative log-likelihood of Poisson counts."""

    function, settings = "poisson_nll_loss", [("log_input", True), ("full", False), ("eps", 1e-8), _REDUCTION]


class SmoothL1Loss(_Loss):
    """The absolute error, rounded off within `beta` of zero."""

    function, settings = "smooth_l1_loss", [_REDUCTION, ("beta", 1.0)]


class SoftMarginLoss(_Loss):
    """The logistic loss, for labels of 1 and -1."""

    function, settings = "soft_margin_loss", [_REDUCTION]


class TripletMarginLoss(_Loss):
    """Asks for an anchor to be nearer to its positive than to its negative, by a margin."""

    function, settings = (
        "triplet_margin_loss",
        [("margin", 1.0), ("p", 2.0), ("eps", 1e-6), ("swap", False), _REDUCTION],
    )


class CosineSimilarity(_Loss):
    """The cosine of the angle between vectors."""

    function, settings = "cosine_similarity", [("dim", 1), ("eps", 1e-8)]


class PairwiseDistance(_Loss):
    """The p-norm of the difference between vectors."""

    function, settings = "pairwise_distance", [("p", 2.0), ("eps", 1e-6), ("keepdim", False)]
