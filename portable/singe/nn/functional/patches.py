"""Moving an image's elements between its spatial axes and its channels."""

from ...core.arguments import check_kind, integer, tensor_of
from ...core.compat import product
from ...core.dispatch import Op, apply
from ...core.dtypes import NUMERIC, widened
from ...core.rules import partials
from ...ops.views import moveaxis, reshape
from .windows import Windows, batched, channels_last, on_both_sides, per_axis

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.arguments import Ints
    from ...core.dispatch import Attrs, Layouts, Tensors
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor


def _infer_im2col(layouts: "Layouts", *attrs: "Any") -> "Layout":
    (x,) = layouts
    sliding = Windows("unfold", x.shape[2:], *attrs)
    return x.result((x.shape[0], x.shape[1] * product(sliding.kernel), product(sliding.counts)))


def _im2col(inputs: "Tensors", *attrs: "Any") -> "Tensor":
    (x,) = inputs
    windows = Windows("unfold", x.shape[2:], *attrs).of(x)
    return reshape(moveaxis(windows, (2, 3), (4, 5)), _infer_im2col((x.layout,), *attrs).shape, copy=True)


def _infer_col2im(layouts: "Layouts", extents: "Shape", *attrs: "Any") -> "Layout":
    (columns,) = layouts
    check_kind("fold", columns.dtype, NUMERIC)
    sliding = Windows("fold", extents, *attrs)
    batch, height, width = columns.shape
    if height % product(sliding.kernel):
        raise ValueError(f"fold: columns of {height} elements do not hold whole kernels of size {sliding.kernel}")
    if width != product(sliding.counts):
        raise ValueError(f"fold: the output size {extents} has {sliding.counts} windows, but {width} columns are given")
    return channels_last(columns, (batch, height // product(sliding.kernel)) + extents)


def _col2im(inputs: "Tensors", extents: "Shape", *attrs: "Any") -> "Tensor":
    (columns,) = inputs
    sliding = Windows("fold", extents, *attrs)
    values = columns.astype(widened(columns.dtype), copy=False)
    values = values.reshape((values.shape[0], -1) + sliding.kernel + sliding.counts)
    return sliding.summed(moveaxis(values, (4, 5), (2, 3))).astype(columns.dtype, copy=False)


# Attributes: kernel, stride, padding and dilation.
IM2COL: Op = Op(
    "im2col",
    _infer_im2col,
    decompose=_im2col,
    gradient=partials(("call", lambda g, call: apply(COL2IM, (g,), (call.inputs[0].shape[2:],) + call.attrs))),
)
# Attributes: the image's spatial shape, and then the same.
COL2IM: Op = Op(
    "col2im",
    _infer_col2im,
    decompose=_col2im,
    gradient=partials(("call", lambda g, call: apply(IM2COL, (g,), call.attrs[1:]))),
)


def _attributes(name: str, kernel_size: "Ints", dilation: "Ints", padding: "Ints", stride: "Ints") -> "Attrs":
    kernel, steps = per_axis(name, "kernel_size", kernel_size, 2), per_axis(name, "stride", stride, 2)
    return kernel, steps, on_both_sides(name, padding, 2), per_axis(name, "dilation", dilation, 2)


def unfold(
    input: "Tensor", kernel_size: "Ints", dilation: "Ints" = 1, padding: "Ints" = 0, stride: "Ints" = 1
) -> "Tensor":
    """An image's windows as columns: from (N, C, H, W) to (N, C * kernel elements, windows)."""
    attrs = _attributes("unfold", kernel_size, dilation, padding, stride)
    columns = apply(IM2COL, (batched("unfold", input, 2),), attrs)
    return columns if input.ndim == 4 else columns.squeeze(0)


def fold(
    input: "Tensor",
    output_size: "Ints",
    kernel_size: "Ints",
    dilation: "Ints" = 1,
    padding: "Ints" = 0,
    stride: "Ints" = 1,
) -> "Tensor":
    """The adjoint of `unfold`: columns put back as windows of an image, and summed where they overlap."""
    attrs = _attributes("fold", kernel_size, dilation, padding, stride)
    image = apply(COL2IM, (batched("fold", input, 1),), (per_axis("fold", "output_size", output_size, 2),) + attrs)
    return image if input.ndim == 3 else image.squeeze(0)


def _factor(name: str, x: "Tensor", factor: int) -> int:
    if tensor_of(name, x).ndim < 3:
        raise ValueError(f"{name}: expected at least three axes, but the shape is {x.shape}")
    if integer(name, "the factor", factor) < 1:
        raise ValueError(f"{name}: the factor must be at least 1, not {factor}")
    return int(factor)


def pixel_shuffle(input: "Tensor", upscale_factor: int) -> "Tensor":
    """From (..., C * r * r, H, W) to (..., C, H * r, W * r)."""
    r = _factor("pixel_shuffle", input, upscale_factor)
    batch, (channels, height, width) = input.shape[:-3], input.shape[-3:]
    if channels % (r * r):
        raise ValueError(f"pixel_shuffle: {channels} channels are not a multiple of {r} squared")
    cells = moveaxis(input.reshape(batch + (channels // (r * r), r, r, height, width)), (-4, -3), (-3, -1))
    return reshape(cells, batch + (channels // (r * r), height * r, width * r), copy=True)


def pixel_unshuffle(input: "Tensor", downscale_factor: int) -> "Tensor":
    """From (..., C, H * r, W * r) to (..., C * r * r, H, W)."""
    r = _factor("pixel_unshuffle", input, downscale_factor)
    batch, (channels, height, width) = input.shape[:-3], input.shape[-3:]
    if height % r or width % r:
        raise ValueError(f"pixel_unshuffle: the height {height} and width {width} must be multiples of {r}")
    cells = moveaxis(input.reshape(batch + (channels, height // r, r, width // r, r)), (-3, -1), (-4, -3))
    return reshape(cells, batch + (channels * r * r, height // r, width // r), copy=True)
