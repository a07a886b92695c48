"""Sliding filters over an image, by the quickest method. The direct one is a product of the image itself.

In a padded channels-last image, every patch has the same shape in memory. So a patch's place is a row of the
product and its elements are the terms, and no copy of the patches is ever made.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from singe.core.dispatch import allocate
from singe.core.layout import Layout, dense
from singe.core.strides import replaced
from singe.core.tensor import Tensor, wrap
from singe.ops.maps import constant

from . import depthwise, tuning, winograd
from .gemm import Axes, Multiply, Product, plan_channelwise, plan_product
from .maps import plan_copy
from .rewrites import channels_last
from .steps import Target, unless_not_finite
from .windows import Filters, Windows


def image_like(like: Layout, spatial: Sequence[int]) -> Layout:
    return dense((*like.shape[:2], *spatial), like.dtype, like.device, (0, *range(2, like.ndim), 1))


def plan_padding(
    target: Target, x: Layout, windows: Windows, may_be_planar: bool = False
) -> tuple[Layout, Callable[[Tensor], Tensor]]:
    """The layout of a channels-last image in which the first window is at the origin, and how to get it."""
    spans = [
        (count - 1) * stride + (taps - 1) * dilation + 1
        for count, taps, stride, dilation in zip(windows.counts, windows.taps, windows.stride, windows.dilation)
    ]
    size = x.dtype.itemsize
    unpadded = not any(windows.before) and all(span <= extent for span, extent in zip(spans, x.shape[2:]))
    if unpadded and not channels_last(x):
        return x, lambda image: image

    # A few planes are slow to interleave, and no slower to read apart.
    stays_planar = x.contiguous and 1 < x.shape[1] <= tuning.FEW_PLANES and may_be_planar
    padded = x.result((*x.shape[:2], *spans)) if stays_planar else image_like(x, spans)
    zero = constant("conv", 0, x.dtype, x.device)
    fills = []
    shape, source_shift, shift = padded.shape, 0, 0
    for axis, (before, span) in enumerate(zip(windows.before, spans), 2):
        first = min(max(before, 0), span)
        end = max(first, min(before + x.shape[axis], span))
        for start, count in ((0, first), (end, span - end)):
            border = padded.restrided(replaced(shape, axis, count), padded.strides)
            if border.size:
                fills.append(
                    (plan_copy(target, zero.layout, border), border, shift + start * padded.strides[axis] * size)
                )
        shape = replaced(shape, axis, end - first)
        shift += first * padded.strides[axis] * size
        source_shift += (first - before) * x.strides[axis] * size
    source, inside = x.restrided(shape, x.strides), padded.restrided(shape, padded.strides)
    copy = plan_copy(target, source, inside) if inside.size else None

    def pad(image: Tensor) -> Tensor:
        out = allocate(padded)
        if copy:
            copy((wrap(image.storage, source, image.offset + source_shift),), (wrap(out.storage, inside, shift),))
        for fill, border, offset in fills:
            fill((zero,), (wrap(out.storage, border, offset),))
        return out

    return padded, pad


def patches(image: Layout, windows: Windows, groups: int) -> tuple[Axes, Axes]:
    """The loops over the patches of a padded image, and over the elements of one group of one patch."""
    places = [stride * step for stride, step in zip(image.strides[2:], windows.stride)]
    taps = [stride * step for stride, step in zip(image.strides[2:], windows.dilation)]
    return (
        Axes((image.shape[0], *windows.counts), [(image.strides[0], *places)]),
        Axes((*windows.taps, image.shape[1] // groups), [(*taps, image.strides[1])]),
    )


def plan_correlation(target: Target, x: Layout, windows: Windows, filters: Filters) -> Multiply:
    """The result is channels-last."""
    direct = partial(plan_direct, target, x, windows, filters)
    points = winograd.choose_points(target, x, windows, filters)
    if points:
        return unless_not_finite(winograd.plan_winograd(target, x, points, windows, filters), direct)
    unpadded = depthwise.plan_depthwise(target, x, windows, filters)
    return unless_not_finite(unpadded, direct) if unpadded else direct()


def plan_direct(target: Target, x: Layout, windows: Windows, filters: Filters, narrow: bool = False) -> Multiply:
    """With `narrow`, the image's channels are words, and so are the arranged filters' input channels."""
    channels, groups, finish, arrange, identity = filters
    image, pad = plan_padding(target, x, windows, may_be_planar=groups == 1)
    rows, terms = patches(image, windows, groups)
    if x.shape[1] == groups == channels > 1 and not narrow:
        p = Product(x.dtype, Axes((), [()] * 4), rows, terms, channels, channels, 1, channels, finish)
        by_channel, by_tap = plan_channelwise(target, p), depthwise.filters_by_tap(filters)
        return lambda x, weight, others, out: by_channel(pad(x), by_tap(weight), others, out)
    columns = channels // groups
    steps = (x.shape[1] // groups, terms.size * columns, columns, columns) if groups > 1 else (0, 0, 0, 0)
    batch = Axes((groups,), [(step,) for step in steps])
    p = Product(x.dtype, batch, rows, terms, columns, columns, 1, channels, finish, narrow)
    multiply = plan_product(target, p, lambda weight: arrange(weight).contiguous(), identity)
    return lambda x, weight, others, out: multiply(pad(x), weight, others, out)
