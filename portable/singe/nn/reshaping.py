"""Layers that rearrange or resample their input."""

from ..core.arguments import axis_of, integers
from .module import Module
from .wrapper import Wrapper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.arguments import Ints
    from ..core.tensor import Tensor
    from .wrapper import Settings

_PATCH: "Settings" = [("kernel_size",), ("dilation", 1), ("padding", 0), ("stride", 1)]
_SIZE: "Settings" = [("size", None), ("scale_factor", None)]


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: "Any", **kwargs: "Any") -> None:
        super().__init__()

    def forward(self, input: "Any") -> "Any":
        return input


class Flatten(Module):
    """Merges a range of axes into one."""

    _shown = "start_dim end_dim"

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: "Tensor") -> "Tensor":
        return input.flatten(self.start_dim, self.end_dim)


class Unflatten(Module):
    """Splits one axis into several."""

    _shown = "dim unflattened_size"

    def __init__(self, dim: int, unflattened_size: "Ints") -> None:
        super().__init__()
        self.dim, self.unflattened_size = dim, integers("Unflatten", "a size", unflattened_size)

    def forward(self, input: "Tensor") -> "Tensor":
        axis = axis_of("Unflatten", input, self.dim)
        return input.reshape(input.shape[:axis] + self.unflattened_size + input.shape[axis + 1 :])


class Fold(Wrapper):
    """Adds columns of patches up into an image."""

    function, settings = "fold", [("output_size",)] + _PATCH


class Unfold(Wrapper):
    """Cuts an image into columns of patches."""

    function, settings = "unfold", _PATCH


class PixelShuffle(Wrapper):
    """Trades channels for resolution."""

    function, settings = "pixel_shuffle", [("upscale_factor",)]


class PixelUnshuffle(Wrapper):
    """Trades resolution for channels."""

    function, settings = "pixel_unshuffle", [("downscale_factor",)]


class Upsample(Wrapper):
    """Resizes the axes after the channels."""

    function, settings = (
        "interpolate",
        _SIZE + [("mode", "nearest"), ("align_corners", None), ("recompute_scale_factor", None)],
    )


class UpsamplingNearest2d(Upsample):
    """Resizes an image by repeating pixels."""

    def __init__(self, size: "Any" = None, scale_factor: "Any" = None) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """Resizes an image linearly, with its corners aligned."""

    def __init__(self, size: "Any" = None, scale_factor: "Any" = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)
