"""Pooling: the maximum or the mean of each window, with windows of a given size or of a given number."""

import math

from ...core.arguments import check_kind, integer
from ...core.compat import named, product
from ...core.dispatch import Op, allocate, apply
from ...core.dtypes import FLOAT, INEXACT, REAL, float32, inexact_of, int64, integer_range
from ...core.rules import partials
from ...core.strides import dense_strides, replaced
from ...ops.creation import iota, zeros
from ...ops.elementwise import clip, isnan, minimum, where
from ...ops.gathering import along_pattern, scatter_at, take, take_along_axis
from ...ops.statistics import wide
from .bands import averaging, resampled
from .windows import Windows, along, batched, batched_like, blocks, channels_last, on_both_sides, part, per_axis, spans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ...core.arguments import Ints
    from ...core.backend import Device
    from ...core.dispatch import Attrs, Call, Layouts, Tensors
    from ...core.dtypes import DType
    from ...core.layout import Layout
    from ...core.strides import Shape
    from ...core.tensor import Tensor


def _infer_pool(kind: str, kinds: int, dtype: "DType | None" = None) -> "Callable[..., Layout]":
    def infer(layouts: "Layouts", *attrs: "Any") -> "Layout":
        (x,) = layouts
        name = f"{kind}_pool{x.ndim - 2}d"
        check_kind(name, x.dtype, kinds)
        return channels_last(x, x.shape[:2] + Windows(name, x.shape[2:], *attrs).counts, dtype)

    return infer


def _infer_spread(name: str, g: "Layout", shape: "Shape", attrs: "Attrs") -> "Layout":
    """The layout of the gradient of a pooled image of the given shape."""
    check_kind(name, g.dtype, INEXACT)
    if g.shape != shape[:2] + Windows(name, shape[2:], *attrs).counts:
        raise ValueError(f"{name}: shape {g.shape} is not the result of pooling shape {shape}")
    return channels_last(g, shape)


def _candidates(x: "Tensor", sliding: Windows) -> "Tensor":
    """The windows of `x`, with padding that loses to every element."""
    return sliding.of(x, -math.inf if x.dtype.kind == FLOAT else integer_range(x.dtype)[0])


def _max_pool(inputs: "Tensors", *attrs: "Any") -> "Tensor":
    sliding = Windows("max_pool", inputs[0].shape[2:], *attrs)
    return _candidates(inputs[0], sliding).max(sliding.kernel_axes)


def _max_pool_indices(inputs: "Tensors", *attrs: "Any") -> "Tensor":
    (x,) = inputs
    sliding = Windows("max_pool", x.shape[2:], *attrs)
    axes, nowhere = sliding.kernel_axes, product(x.shape[2:])
    windows = _candidates(x, sliding)
    positions = sliding.of(iota(nowhere, x.device).reshape((1, 1) + x.shape[2:]), nowhere).expand(windows.shape)
    indices = allocate(channels_last(x.layout, x.shape[:2] + sliding.counts, int64))
    for block in blocks(indices.shape, x.shape[1] * product(sliding.kernel)):
        values = part(windows, block)
        wins = (values == values.max(axes, keepdims=True)) | isnan(values)
        part(indices, block).copy_(where(wins, part(positions, block), nowhere).min(axes))
    return indices


def _max_pool_backward(inputs: "Tensors", *attrs: "Any") -> "Tensor":
    g, x = wide(inputs[0]).flatten(2), inputs[1]
    indices = apply(MAX_POOL_INDICES, (x,), attrs).flatten(2)
    # The spare last place takes the gradient of the windows that hold only padding.
    total = zeros(x.shape[:2] + (product(x.shape[2:]) + 1,), dtype=g.dtype, device=g.device)
    total = scatter_at(total, g, (indices,), along_pattern("max_pool_backward", total, indices, 2), "add")
    return total[:, :, :-1].reshape(x.shape).astype(inputs[0].dtype, copy=False)


def _at_maxima(h: "Tensor", x: "Tensor", call: "Call") -> "Tensor":
    """The elements of `h` at the places where `x` has its windows' maxima."""
    indices, count = apply(MAX_POOL_INDICES, (x,), call.attrs), product(x.shape[2:])
    picked = take_along_axis(h.flatten(2), minimum(indices, count - 1).flatten(2))
    return where(indices < count, picked.reshape(indices.shape), 0)


def _sum_pool(inputs: "Tensors", *attrs: "Any") -> "Tensor":
    sliding = Windows("sum_pool", inputs[0].shape[2:], *attrs)
    return sliding.of(inputs[0]).sum(sliding.kernel_axes)


def _sum_pool_backward(inputs: "Tensors", *attrs: "Any") -> "Tensor":
    g, sliding = wide(inputs[0]), Windows("sum_pool", attrs[4], *attrs[:4])
    copies = g.unsqueeze(sliding.kernel_axes).expand(g.shape + sliding.kernel)
    return sliding.summed(copies).astype(inputs[0].dtype, copy=False)


# The attributes of these ops are kernel, stride, padding and dilation.
MAX_POOL = Op(
    "max_pool",
    _infer_pool("max", REAL),
    decompose=_max_pool,
    gradient=partials(("x0 call", lambda g, x, call: apply(MAX_POOL_BACKWARD, (g, x), call.attrs))),
)
# Where each window's first maximum or first NaN lies among the flattened spatial axes. A dilated window may hold
# only padding, and then points just past their end.
MAX_POOL_INDICES = Op("max_pool_indices", _infer_pool("max", REAL, int64), decompose=_max_pool_indices)
# Inputs: the gradient of the result, and x.
MAX_POOL_BACKWARD: Op = Op(
    "max_pool_backward",
    lambda layouts, *attrs: _infer_spread("max_pool_backward", layouts[0], layouts[1].shape, attrs),
    decompose=_max_pool_backward,
    gradient=partials(("x1 call", _at_maxima), None),
)
SUM_POOL: Op = Op(
    "sum_pool",
    _infer_pool("avg", INEXACT),
    decompose=_sum_pool,
    gradient=partials(
        ("call", lambda g, call: apply(SUM_POOL_BACKWARD, (g,), call.attrs + (call.inputs[0].shape[2:],)))
    ),
)
# One more attribute: the spatial shape of x.
SUM_POOL_BACKWARD: Op = Op(
    "sum_pool_backward",
    lambda layouts, *attrs: _infer_spread("sum_pool_backward", layouts[0], layouts[0].shape[:2] + attrs[4], attrs[:4]),
    decompose=_sum_pool_backward,
    gradient=partials(("call", lambda h, call: apply(SUM_POOL, (h,), call.attrs[:4]))),
)


def _attributes(
    name: str, x: "Tensor", size: "Ints", stride: "Ints | None", padding: "Ints", dilation: "Ints", ceil_mode: bool
) -> "Attrs":
    rank = x.ndim - 2
    kernel, gaps = per_axis(name, "kernel_size", size, rank), per_axis(name, "dilation", dilation, rank)
    steps = (
        kernel
        if stride is None or (isinstance(stride, (list, tuple)) and not stride)
        else per_axis(name, "stride", stride, rank)
    )
    sides = []
    for extent, span, step, (width, _) in zip(
        x.shape[2:], spans(kernel, gaps), steps, on_both_sides(name, padding, rank)
    ):
        if 2 * width > span:
            raise ValueError(f"{name}: padding {padding} is more than half of a kernel that spans {span}")
        # `ceil_mode` pads the end until one more window fits, provided that it starts before the padding does.
        extra = (span - extent - 2 * width) % step if ceil_mode else 0
        sides.append((width, width + extra if width + extra < span else width))
    return kernel, steps, tuple(sides), gaps


def _maxima(x: "Tensor", attrs: "Attrs", input: "Tensor", return_indices: bool) -> "Any":
    y = batched_like(apply(MAX_POOL, (x,), attrs), input)
    return (y, batched_like(apply(MAX_POOL_INDICES, (x,), attrs), input)) if return_indices else y


def _max_pooling(rank: int) -> "Callable[..., Any]":
    name = f"max_pool{rank}d"

    def function(
        input: "Tensor",
        kernel_size: "Ints",
        stride: "Ints | None" = None,
        padding: "Ints" = 0,
        dilation: "Ints" = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> "Any":
        x = batched(name, input, rank)
        attrs = _attributes(name, x, kernel_size, stride, padding, dilation, ceil_mode)
        return _maxima(x, attrs, input, return_indices)

    return named(function, name, "Each window's maximum, and if asked its position among the flattened spatial axes.")


def _window_sizes(x: "Tensor", attrs: "Attrs", count_padding: bool) -> "Tensor | int":
    """How many elements each window averages. What `ceil_mode` added to the padding never counts."""
    sizes: "Tensor | int" = 1
    for axis, (size, step, (before, after)) in enumerate(zip(*attrs[:3]), 2):
        extent, margin = x.shape[axis], before if count_padding else 0
        if after <= margin:
            sizes = sizes * size
            continue
        starts = iota((before + extent + after - size) // step + 1, x.device) * step - before
        lengths = minimum(starts + size, extent + margin) - clip(starts, -margin)
        sizes = along(lengths, x.ndim - axis) * sizes
    return sizes


def _average_pooling(rank: int) -> "Callable[..., Tensor]":
    name = f"avg_pool{rank}d"

    def function(
        input: "Tensor",
        kernel_size: "Ints",
        stride: "Ints | None" = None,
        padding: "Ints" = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: "int | None" = None,
    ) -> "Tensor":
        x = batched(name, input, rank)
        attrs = _attributes(name, x, kernel_size, stride, padding, 1, ceil_mode)
        if divisor_override is not None and not integer(name, "divisor_override", divisor_override):
            raise ValueError(f"{name}: divisor_override cannot be zero")
        y = apply(SUM_POOL, (wide(x),), attrs) / (divisor_override or _window_sizes(x, attrs, count_include_pad))
        return batched_like(y.astype(inexact_of(x.dtype), copy=False), input)

    return named(function, name, "Each window's mean. Integers give float32.")


def _adaptive_sizes(name: str, x: "Tensor", output_size: "Any") -> "Shape":
    extents = x.shape[2:]
    if 0 in extents:
        raise ValueError(f"{name}: the spatial size cannot be zero, as it is in shape {x.shape}")
    if isinstance(output_size, (list, tuple)) and len(output_size) == len(extents):
        output_size = [extent if size is None else size for size, extent in zip(output_size, extents)]
    return per_axis(name, "output_size", output_size, len(extents))


def _even_split(extents: "Shape", sizes: "Shape") -> "Attrs | None":
    """The attributes of the ordinary pooling that gives these sizes, if they divide the extents."""
    if any(extent % size for extent, size in zip(extents, sizes)):
        return None
    kernel = tuple([extent // size for extent, size in zip(extents, sizes)])
    return kernel, kernel, ((0, 0),) * len(kernel), (1,) * len(kernel)


def _bins(extent: int, count: int, device: "Device") -> "Tensor":
    """The positions in `count` bins that cover an axis, as rows. A short bin repeats its last."""
    first, lengths, weights = averaging(extent, count, float32)
    return (first.unsqueeze(1) + minimum(iota(len(weights), first.device), lengths.unsqueeze(1) - 1)).to_device(device)


def adaptive_means(x: "Tensor", sizes: "Shape") -> "Tensor":
    """The means of an image's bins, in a dtype fit for accumulating in."""
    x = wide(x)
    if product(sizes) == 1:
        return x.mean(tuple(range(2, x.ndim)), True)
    attrs = _even_split(x.shape[2:], sizes)
    if attrs:
        return apply(SUM_POOL, (x,), attrs) / product(attrs[0])
    return resampled(x, [None if n == size else (averaging, n, size, x.dtype) for n, size in zip(x.shape[2:], sizes)])


def _adaptive_average_pooling(rank: int) -> "Callable[..., Tensor]":
    name = f"adaptive_avg_pool{rank}d"

    def function(input: "Tensor", output_size: "int | Sequence[int | None]") -> "Tensor":
        x = batched(name, input, rank)
        y = adaptive_means(x, _adaptive_sizes(name, x, output_size))
        return batched_like(y.astype(inexact_of(x.dtype), copy=False), input)

    return named(function, name, "The means of `output_size` nearly equal bins. A size of None keeps that axis.")


def _adaptive_indices(inputs: "Tensors", sizes: "Shape") -> "Tensor":
    x, rank = inputs[0], len(sizes)
    positions: "Any" = 0  # grows to (*sizes, *longest bins)
    for axis, stride in enumerate(dense_strides(x.shape[2:])):
        bins = _bins(x.shape[axis + 2], sizes[axis], x.device)
        shape = replaced(replaced((1,) * 2 * rank, axis, bins.shape[0]), rank + axis, bins.shape[1])
        positions = bins.reshape(shape) * stride + positions
    positions = positions.reshape(product(sizes), -1)
    best = take(x.flatten(2), positions, 2).argmax(-1, keepdims=True)
    return take_along_axis(positions.unsqueeze((0, 1)), best).reshape(x.shape[:2] + sizes)


# Where each bin's first maximum lies among the flattened spatial axes. Attribute: the numbers of bins.
ADAPTIVE_MAX_POOL_INDICES = Op(
    "adaptive_max_pool_indices",
    lambda layouts, sizes: channels_last(layouts[0], layouts[0].shape[:2] + sizes, int64),
    decompose=_adaptive_indices,
)


def _adaptive_max_pooling(rank: int) -> "Callable[..., Any]":
    name = f"adaptive_max_pool{rank}d"

    def function(input: "Tensor", output_size: "int | Sequence[int | None]", return_indices: bool = False) -> "Any":
        x = batched(name, input, rank)
        check_kind(name, x.dtype, REAL)
        sizes = _adaptive_sizes(name, x, output_size)
        attrs = _even_split(x.shape[2:], sizes)
        if attrs:
            return _maxima(x, attrs, input, return_indices)
        indices, shape = apply(ADAPTIVE_MAX_POOL_INDICES, (x.detach(),), (sizes,)), input.shape[:-rank] + sizes
        y = take_along_axis(x.flatten(2), indices.flatten(2)).reshape(shape)
        return (y, indices.reshape(shape)) if return_indices else y

    return named(function, name, "The maxima of `output_size` nearly equal bins, and if asked their positions.")


max_pool1d, max_pool2d, max_pool3d = map(_max_pooling, (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = map(_average_pooling, (1, 2, 3))
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = map(_adaptive_average_pooling, (1, 2, 3))
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = map(_adaptive_max_pooling, (1, 2, 3))
