"""Padding layers. Amounts are (before, after) pairs from the last axis backwards, or one integer for all."""

from .checks import per_axis
from .module import Module
from .wrapper import F

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.arguments import Ints
    from ..core.tensor import Tensor


class _Pad(Module):
    _shown = "padding"
    _mode = "constant"
    _rank: int
    value: "float | None" = None

    def __init__(self, padding: "Ints") -> None:
        super().__init__()
        self.padding = per_axis(self, "padding", padding, 2 * self._rank, None)

    def forward(self, input: "Tensor") -> "Tensor":
        return F.pad(input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    _shown = "padding value"

    def __init__(self, padding: "Ints", value: float) -> None:
        super().__init__(padding)
        self.value = value


class ZeroPad1d(_Pad):
    """Pads the last axis with zeros."""

    _rank = 1


class ZeroPad2d(_Pad):
    """Pads the last two axes with zeros."""

    _rank = 2


class ZeroPad3d(_Pad):
    """Pads the last three axes with zeros."""

    _rank = 3


class ConstantPad1d(_ConstantPad):
    """Pads the last axis with a value."""

    _rank = 1


class ConstantPad2d(_ConstantPad):
    """Pads the last two axes with a value."""

    _rank = 2


class ConstantPad3d(_ConstantPad):
    """Pads the last three axes with a value."""

    _rank = 3


class ReflectionPad1d(_Pad):
    """Pads the last axis with a mirror image."""

    _mode, _rank = "reflect", 1


class ReflectionPad2d(_Pad):
    """Pads the last two axes with a mirror image."""

    _mode, _rank = "reflect", 2


class ReflectionPad3d(_Pad):
    """Pads the last three axes with a mirror image."""

    _mode, _rank = "reflect", 3


class ReplicationPad1d(_Pad):
    """Pads the last axis by repeating the edge."""

    _mode, _rank = "replicate", 1


class ReplicationPad2d(_Pad):
    """Pads the last two axes by repeating the edge."""

    _mode, _rank = "replicate", 2


class ReplicationPad3d(_Pad):
    """Pads the last three axes by repeating the edge."""

    _mode, _rank = "replicate", 3


class CircularPad1d(_Pad):
    """Pads the last axis by wrapping around."""

    _mode, _rank = "circular", 1


class CircularPad2d(_Pad):
    """Pads the last two axes by wrapping around."""

    _mode, _rank = "circular", 2


class CircularPad3d(_Pad):
    """Pads the last three axes by wrapping around."""

    _mode, _rank = "circular", 3
