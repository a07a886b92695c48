"""Dropout layers, which pass their input through unchanged in evaluation mode."""

from ..core.arguments import real_number
from ..core.compat import load
from .checks import probability
from .module import Module
from .wrapper import F

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.tensor import Tensor


class _Dropout(Module):
    _shown = "p inplace"
    function: str

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p = probability(self, "p", p)
        self.inplace = inplace

    def forward(self, input: "Tensor") -> "Tensor":
        return getattr(F, self.function)(input, self.p, True, self.inplace) if self.training and self.p else input


class Dropout(_Dropout):
    """Zeroes each element with probability `p`, and scales the rest to keep the mean."""

    function = "dropout"


class Dropout1d(_Dropout):
    """Drops whole channels of a sequence."""

    function = "dropout1d"


class Dropout2d(_Dropout):
    """Drops whole channels of an image."""

    function = "dropout2d"


class Dropout3d(_Dropout):
    """Drops whole channels of a volume."""

    function = "dropout3d"


class AlphaDropout(_Dropout):
    """The dropout that keeps SELU activations standardized."""

    function = "alpha_dropout"


class FeatureAlphaDropout(_Dropout):
    """Alpha dropout of whole channels."""

    function = "feature_alpha_dropout"


class GaussianNoise(Module):
    """Adds normal noise of deviation `std` in training."""

    _shown = "std"

    def __init__(self, std: float) -> None:
        super().__init__()
        if not real_number("GaussianNoise", "std", std) >= 0:
            raise ValueError(f"GaussianNoise: std cannot be negative, but is {std}")
        self.std = std

    def forward(self, input: "Tensor") -> "Tensor":
        return input + load("random").randn_like(input) * self.std if self.training and self.std else input
