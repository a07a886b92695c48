"""Pooling layers."""

from .wrapper import Wrapper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .wrapper import Settings

_WINDOW: "Settings" = [("kernel_size",), ("stride", None), ("padding", 0)]
_MAX = _WINDOW + [("dilation", 1), ("return_indices", False), ("ceil_mode", False)]
_AVERAGE = _WINDOW + [("ceil_mode", False), ("count_include_pad", True)]
_ADAPTIVE_AVERAGE: "Settings" = [("output_size",)]
_ADAPTIVE_MAX = _ADAPTIVE_AVERAGE + [("return_indices", False)]


class _Pool(Wrapper):
    kernel_size: "Any"

    def _keep(self, name: str, value: "Any") -> None:
        super()._keep(name, self.kernel_size if name == "stride" and value is None else value)


class MaxPool1d(_Pool):
    """The maximum of each window over 1 axis."""

    function, settings = "max_pool1d", _MAX


class MaxPool2d(_Pool):
    """The maximum of each window over 2 axes."""

    function, settings = "max_pool2d", _MAX


class MaxPool3d(_Pool):
    """The maximum of each window over 3 axes."""

    function, settings = "max_pool3d", _MAX


class AvgPool1d(_Pool):
    """The mean of each window over 1 axis."""

    function, settings = "avg_pool1d", _AVERAGE


class AvgPool2d(_Pool):
    """The mean of each window over 2 axes."""

    function, settings = "avg_pool2d", _AVERAGE + [("divisor_override", None)]


class AvgPool3d(_Pool):
    """The mean of each window over 3 axes."""

    function, settings = "avg_pool3d", _AVERAGE + [("divisor_override", None)]


class AdaptiveAvgPool1d(Wrapper):
    """The mean of each of `output_size` windows that cover 1 axis."""

    function, settings = "adaptive_avg_pool1d", _ADAPTIVE_AVERAGE


class AdaptiveAvgPool2d(Wrapper):
    """The mean of each of `output_size` windows that cover 2 axes."""

    function, settings = "adaptive_avg_pool2d", _ADAPTIVE_AVERAGE


class AdaptiveAvgPool3d(Wrapper):
    """The mean of each of `output_size` windows that cover 3 axes."""

    function, settings = "adaptive_avg_pool3d", _ADAPTIVE_AVERAGE


class AdaptiveMaxPool1d(Wrapper):
    """The maximum of each of `output_size` windows that cover 1 axis."""

    function, settings = "adaptive_max_pool1d", _ADAPTIVE_MAX


class AdaptiveMaxPool2d(Wrapper):
    """The maximum of each of `output_size` windows that cover 2 axes."""

    function, settings = "adaptive_max_pool2d", _ADAPTIVE_MAX


class AdaptiveMaxPool3d(Wrapper):
    """The maximum of each of `output_size` windows that cover 3 axes."""

    function, settings = "adaptive_max_pool3d", _ADAPTIVE_MAX
