"""Windows that slide over images: what convolution, pooling and patches share.

An image is a tensor of shape (N, C, *spatial), with any number of spatial axes.
"""

from ...core.arguments import integers, tensor_of
from ...core.compat import CHUNK, SMALL_HEAP, product
from ...core.dispatch import allocate
from ...core.layout import dense
from ...ops.reshaping import sliced, unfold

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ...core.arguments import Ints
    from ...core.dtypes import DType, Scalar
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor

    Padding = tuple[tuple[int, int], ...]  # before and after each spatial axis
    Block = tuple[tuple[int, int, int], ...]  # (start, count, 1) along each axis

# The most elements that overlapping windows are copied out to at once.
BLOCK_ELEMENTS = 256 if SMALL_HEAP else 256 * CHUNK


def per_axis(name: str, what: str, value: "Ints", rank: int, least: int = 1) -> "Shape":
    """One integer for each spatial axis, from that many or from one for all."""
    values = (value,) * rank if type(value) is int else integers(name, what, value)
    if len(values) == 1:
        values *= rank
    if len(values) != rank:
        raise ValueError(f"{name}: {what} must be one integer or {rank}, not {value}")
    if min(values) < least:
        raise ValueError(f"{name}: {what} must be at least {least}, not {value}")
    return values


def on_both_sides(name: str, padding: "Ints", rank: int) -> "Padding":
    return tuple([(width, width) for width in per_axis(name, "padding", padding, rank, 0)])


def batched(name: str, x: "Tensor", rank: int) -> "Tensor":
    """`x` as an image with `rank` spatial axes: a lone sample becomes a batch of one."""
    ndim = len(tensor_of(name, x).layout.shape)
    if ndim == rank + 2:
        return x
    if ndim != rank + 1:
        raise ValueError(f"{name}: expected {rank + 2} axes, or {rank + 1} without a batch, but the shape is {x.shape}")
    return x.unsqueeze(0)


def batched_like(y: "Tensor", x: "Tensor") -> "Tensor":
    """A result without its batch axis, if the input `x` came without one."""
    return y if len(y.layout.shape) == len(x.layout.shape) else y.squeeze(0)


def along(x: "Tensor", trailing: int) -> "Tensor":
    """`x` with axes of size 1 added, so that its last broadcasts against the axis `trailing` from the end."""
    return x.reshape(x.shape + (1,) * (trailing - 1))


def channels_last(like: "Layout", shape: "Shape", dtype: "DType | None" = None) -> "Layout":
    """The layout of a fresh image, in which the channels of a pixel lie side by side."""
    return dense(shape, dtype or like.dtype, like.device, (0,) + tuple(range(2, len(shape))) + (1,))


def spans(kernel: "Shape", dilation: "Shape") -> "Shape":
    """How many elements a window reaches across, along each axis."""
    return tuple([(size - 1) * gap + 1 for size, gap in zip(kernel, dilation)])


def tiles(shape: "Sequence[int]", widths: "Sequence[int]") -> "Iterator[Block]":
    """Boxes of at most the given widths that cover `shape`, in row-major order."""
    if not shape:
        yield ()
        return
    for outer in tiles(shape[:-1], widths[:-1]):
        for start in range(0, shape[-1], widths[-1]):
            yield outer + ((start, min(widths[-1], shape[-1] - start), 1),)


def blocks(shape: "Shape", cost: int) -> "Iterator[Block]":
    """Consecutive runs of the pixels of an image of this shape, few enough to spend `cost` elements on each."""
    pixels = shape[:1] + shape[2:]
    room = BLOCK_ELEMENTS // max(cost, 1)
    return tiles(pixels, [max(1, room // max(1, product(pixels[axis + 1 :]))) for axis in range(len(pixels))])


def part(x: "Tensor", block: "Block") -> "Tensor":
    """The pixels of one block, with all their channels."""
    return sliced(x, block[:1] + ((0, x.shape[1], 1),) + block[1:])


def _whole(shape: "Shape") -> "Block":
    return tuple([(0, extent, 1) for extent in shape])


class Windows:
    """The places that a kernel takes as it slides over the given spatial extents.

    The methods write to fresh tensors in place, so they serve ops that have their own gradient rules.
    """

    def __init__(
        self, name: str, extents: "Shape", kernel: "Shape", stride: "Shape", padding: "Padding", dilation: "Shape"
    ) -> None:
        self.extents, self.kernel, self.stride, self.padding, self.dilation = extents, kernel, stride, padding, dilation
        self.spans = spans(kernel, dilation)
        self.padded = tuple([before + extent + after for extent, (before, after) in zip(extents, padding)])
        if 0 in kernel or 0 in extents:
            raise ValueError(f"{name}: neither the kernel size {kernel} nor the spatial size {extents} may be zero")
        if any(span > extent for span, extent in zip(self.spans, self.padded)):
            raise ValueError(f"{name}: a kernel that spans {self.spans} exceeds the padded spatial size {self.padded}")
        self.counts = tuple([(n - span) // step + 1 for n, span, step in zip(self.padded, self.spans, stride)])
        self.kernel_axes = tuple(range(-len(kernel), 0))

    def of(self, x: "Tensor", fill: "Scalar" = 0) -> "Tensor":
        """The windows of an image padded with `fill`, as a view of shape (N, C, *counts, *kernel)."""
        if self.padded != self.extents:
            canvas = self._canvas(x.layout, x.shape[:2], fill)
            self._interior(canvas).copy_(x)
            x = canvas
        return self._slide(x)

    def blank(self, like: "Layout", leading: "Shape") -> "tuple[Tensor, Tensor]":
        """An image of zeros with the given batch and channel sizes, and its windows, for `add` to write through."""
        canvas = self._canvas(like, leading, 0)
        return self._interior(canvas), self._slide(canvas)

    def add(self, windows: "Tensor", values: "Tensor") -> None:
        """`windows += values`, in as few passes as keep overlapping windows from meeting within one."""
        leading = _whole(windows.shape[: -len(self.kernel)])
        widths = [
            size if count == 1 else -(-step // gap)
            for size, count, step, gap in zip(self.kernel, self.counts, self.stride, self.dilation)
        ]
        for taps in tiles(self.kernel, widths):
            sliced(windows, leading + taps).add_(sliced(values, leading + taps))

    def summed(self, values: "Tensor") -> "Tensor":
        """The adjoint of `of`: an image in which each element is the sum of its copies among `values`."""
        image, windows = self.blank(values.layout, values.shape[:2])
        self.add(windows, values)
        return image

    def _canvas(self, like: "Layout", leading: "Shape", fill: "Scalar") -> "Tensor":
        return allocate(channels_last(like, leading + self.padded)).copy_(fill)

    def _interior(self, canvas: "Tensor") -> "Tensor":
        if self.padded == self.extents:
            return canvas
        inside = tuple([(before, extent, 1) for extent, (before, _) in zip(self.extents, self.padding)])
        return sliced(canvas, _whole(canvas.shape[:2]) + inside)

    def _slide(self, x: "Tensor") -> "Tensor":
        for axis, (span, step) in enumerate(zip(self.spans, self.stride), 2):
            x = unfold(x, axis, span, step)
        taps = tuple([(0, size, gap) for size, gap in zip(self.kernel, self.dilation)])
        return sliced(x, _whole(x.shape[: -len(taps)]) + taps)
