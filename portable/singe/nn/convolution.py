"""Convolution layers."""

from ..core.arguments import integers, one_of
from .checks import check_divides, count, per_axis, rank_in
from .dense import Weighted
from .wrapper import F

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.arguments import Ints
    from ..core.strides import Shape
    from ..core.tensor import Tensor


class _Convolution(Weighted):
    _shown = "in_channels out_channels kernel_size stride padding dilation groups bias padding_mode"
    _padding_modes: "tuple[str, ...]" = ("zeros",)
    _padding_names: "tuple[str, ...]" = ()
    _transposed = False
    _rank: int
    function: str

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: "Ints",
        stride: "Ints" = 1,
        padding: "Ints | str" = 0,
        dilation: "Ints" = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        name, rank = type(self).__name__, self._rank
        self.in_channels = count(self, "in_channels", in_channels, 0)
        self.out_channels = count(self, "out_channels", out_channels, 0)
        self.groups = count(self, "groups", groups)
        check_divides(self, "in_channels", in_channels, "groups", groups)
        check_divides(self, "out_channels", out_channels, "groups", groups)
        self.kernel_size = per_axis(self, "kernel_size", kernel_size, rank)
        self.stride = per_axis(self, "stride", stride, rank)
        self.dilation = per_axis(self, "dilation", dilation, rank)
        self.padding_mode = one_of(name, "padding_mode", padding_mode, self._padding_modes)
        if isinstance(padding, str) and self._padding_names:
            self.padding: "Any" = one_of(name, "padding", padding, self._padding_names)
            if padding == "same" and max(self.stride) > 1:
                raise ValueError(f"{name}: padding 'same' needs a stride of 1, not {stride}")
        else:
            self.padding = per_axis(self, "padding", padding, rank, 0)  # type: ignore[arg-type]
        rows, columns = (in_channels, out_channels) if self._transposed else (out_channels, in_channels)
        super().__init__((rows, columns // groups) + self.kernel_size, out_channels if bias else None, device, dtype)

    def _reach(self, axis: int) -> int:
        return self.dilation[axis] * (self.kernel_size[axis] - 1)


class _Conv(_Convolution):
    _padding_modes = ("zeros", "reflect", "replicate", "circular")
    _padding_names = ("valid", "same")

    def _margins(self) -> "list[int]":
        """The padding as `F.pad` takes it."""
        margins = []
        for axis in reversed(range(self._rank)):
            total = self._reach(axis) if self.padding == "same" else 2 * self.padding[axis]
            margins += [total // 2, total - total // 2]
        return margins

    def forward(self, input: "Tensor") -> "Any":
        padding = self.padding
        if self.padding_mode != "zeros" and padding != "valid":
            input, padding = F.pad(input, self._margins(), self.padding_mode), 0
        convolve = getattr(F, self.function)
        return convolve(input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)


class Conv1d(_Conv):
    """A convolution over sequences: (batch, channels, length)."""

    function, _rank = "conv1d", 1


class Conv2d(_Conv):
    """A convolution over images: (batch, channels, height, width)."""

    function, _rank = "conv2d", 2


class Conv3d(_Conv):
    """A convolution over volumes: (batch, channels, depth, height, width)."""

    function, _rank = "conv3d", 3


class _ConvTranspose(_Convolution):
    _shown = "in_channels out_channels kernel_size stride padding output_padding groups bias dilation"
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: "Ints",
        stride: "Ints" = 1,
        padding: "Ints" = 0,
        output_padding: "Ints" = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: "Ints" = 1,
        padding_mode: str = "zeros",
        device: "Any" = None,
        dtype: "Any" = None,
    ) -> None:
        self.output_padding = per_axis(self, "output_padding", output_padding, self._rank, 0)
        window = (kernel_size, stride, padding, dilation)
        super().__init__(in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype)

    def _padding_for(self, input: "Tensor", output_size: "Ints") -> "Shape":
        name, rank = type(self).__name__, self._rank
        sizes = integers(name, "output_size", output_size)
        ndim = rank_in(self, input, (rank + 1, rank + 2))
        least = [
            (extent - 1) * self.stride[axis] - 2 * self.padding[axis] + self._reach(axis) + 1
            for axis, extent in enumerate(input.shape[-rank:])
        ]
        extra = tuple([size - low for size, low in zip(sizes[-rank:], least)])
        if len(sizes) not in (rank, ndim) or not all(0 <= more < step for more, step in zip(extra, self.stride)):
            most = [low + step - 1 for low, step in zip(least, self.stride)]
            raise ValueError(f"{name}: output_size must be from {least} to {most} for this input, not {sizes}")
        return extra

    def forward(self, input: "Tensor", output_size: "Ints | None" = None) -> "Any":
        extra = self.output_padding if output_size is None else self._padding_for(input, output_size)
        convolve = getattr(F, self.function)
        return convolve(input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation)


class ConvTranspose1d(_ConvTranspose):
    """The adjoint of `Conv1d`."""

    function, _rank = "conv_transpose1d", 1


class ConvTranspose2d(_ConvTranspose):
    """The adjoint of `Conv2d`."""

    function, _rank = "conv_transpose2d", 2


class ConvTranspose3d(_ConvTranspose):
    """The adjoint of `Conv3d`."""

    function, _rank = "conv_transpose3d", 3


class DeformConv2d(_Convolution):
    """A convolution whose taps are moved by `offset` and weighed by `mask`, as in torchvision."""

    _rank = 2

    def forward(self, input: "Tensor", offset: "Tensor", mask: "Tensor | None" = None) -> "Tensor":
        return F.deform_conv2d(input, offset, self.weight, self.bias, self.stride, self.padding, self.dilation, mask)
