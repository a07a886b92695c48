"""Convolution and its two adjoints, as products whose left operand is the image itself.

In a padded channels-last image, every patch has the same shape in memory. So a patch's place is a row of the
product and its elements are the terms, and no copy of the patches is ever made.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from singe.core.dispatch import Call, allocate
from singe.core.dtypes import DType
from singe.core.layout import Layout, dense
from singe.core.strides import replaced
from singe.core.tensor import Tensor, wrap
from singe.ops.maps import constant, following

from . import depthwise, tuning, winograd
from .finishes import BIASED, UNFINISHED, Finish
from .gemm import Axes, Multiply, Product, plan_channelwise, plan_product
from .maps import plan_copy
from .rewrites import channels_last, copying, dense_vector
from .rounding import paired, paired_layout, pairs_terms, rounded
from .steps import NotFinite, Target
from .windows import Filters, Windows

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Plan, Tensors
    from singe.core.strides import Shape


def _image(like: Layout, spatial: Sequence[int]) -> Layout:
    return dense((*like.shape[:2], *spatial), like.dtype, like.device, (0, *range(2, like.ndim), 1))


def _plan_padding(target: Target, x: Layout, windows: Windows) -> tuple[Layout, Callable[[Tensor], Tensor]]:
    """The layout of a channels-last image in which the first window is at the origin, and how to get it."""
    spans = [
        (count - 1) * stride + (taps - 1) * dilation + 1
        for count, taps, stride, dilation in zip(windows.counts, windows.taps, windows.stride, windows.dilation)
    ]
    size = x.dtype.itemsize
    unpadded = not any(windows.before) and all(span <= extent for span, extent in zip(spans, x.shape[2:]))
    if unpadded and not channels_last(x):
        return x, lambda image: image

    padded = _image(x, spans)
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


def _patches(image: Layout, windows: Windows, groups: int) -> tuple[Axes, Axes]:
    """The loops over the patches of a padded image, and over the elements of one group of one patch."""
    places = [stride * step for stride, step in zip(image.strides[2:], windows.stride)]
    taps = [stride * step for stride, step in zip(image.strides[2:], windows.dilation)]
    return (
        Axes((image.shape[0], *windows.counts), [(image.strides[0], *places)]),
        Axes((*windows.taps, image.shape[1] // groups), [(*taps, 1)]),
    )


def _plan_correlation(target: Target, x: Layout, windows: Windows, filters: Filters) -> Multiply:
    """The result is channels-last."""
    direct = cache(lambda: _plan_direct(target, x, windows, filters))
    points = winograd.choose_points(target, x, windows, filters)
    if not points:
        return depthwise.plan_depthwise(target, x, windows, filters) or direct()
    quick = winograd.plan_winograd(target, x, points, windows, filters)

    def correlate(image: Tensor, weight: Tensor, others: Tensors, out: Tensor) -> None:
        try:
            quick(image, weight, others, out)
        except NotFinite:
            direct()(image, weight, others, out)

    return correlate


def _plan_direct(target: Target, x: Layout, windows: Windows, filters: Filters, narrow: bool = False) -> Multiply:
    """With `narrow`, the image's channels are words, and so are the arranged filters' input channels."""
    channels, groups, finish, arrange, identity = filters
    image, pad = _plan_padding(target, x, windows)
    rows, terms = _patches(image, windows, groups)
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


def _sliding(call: Call, finish: Finish) -> tuple[Windows, Filters]:
    (x, weight), (result,), (stride, padding, dilation, groups) = call.inputs[:2], call.outputs, call.attrs
    windows = Windows(result.shape[2:], weight.shape[2:], stride, [before for before, _ in padding], dilation)
    grouped, order = (groups, weight.shape[0] // groups, *weight.shape[1:]), (0, *range(3, x.ndim + 1), 2, 1)
    identity = ("conv", weight.shape, weight.strides, groups)
    return windows, Filters(result.shape[1], groups, finish, lambda w: w.reshape(grouped).permute(order), identity)


def _forward(target: Target, call: Call) -> Kernel:
    correlate = _plan_correlation(target, call.inputs[0], *_sliding(call, BIASED if call.inputs[2:] else UNFINISHED))
    return lambda inputs, outputs: correlate(inputs[0], inputs[1], inputs[-1:], outputs[0])


def plan_finished(target: Target, call: Call, finish: Finish, rounding: DType | None) -> Multiply:
    x, (windows, filters) = call.inputs[0], _sliding(call, finish)
    if not rounding:
        return _plan_correlation(target, x, windows, filters)
    arrange, identity = filters.arrange, filters.identity
    pairs = pairs_terms(target, x.dtype, rounding, x.shape[1] // filters.groups)
    if pairs and not winograd.choose_points(target, x, windows, filters, direct_speed=2):
        filters = filters._replace(arrange=lambda w: paired(arrange(w), x.ndim - 1), identity=(identity, "paired"))
        narrow = _plan_direct(target, paired_layout(x, 1), windows, filters, narrow=True)
        return lambda x, weight, others, out: narrow(paired(x, 1), weight, others, out)
    filters = filters._replace(arrange=lambda w: arrange(rounded(w, rounding)), identity=(identity, rounding))
    correlate = _plan_correlation(target, following((x,), x.shape, x.dtype), windows, filters)
    return lambda x, weight, others, out: correlate(rounded(x, rounding), weight, others, out)


def _phase(first: int, extent: int, taps: int, stride: int, before: int, dilation: int) -> tuple[range, int, int, int]:
    """The input positions `first`, `first + stride`, ... meet only some taps, in a plain correlation.

    Returns those taps from the last to the first, and that correlation's count, padding and dilation.
    """
    shared = math.gcd(stride, dilation)
    met = [tap for tap in range(taps) if (tap * dilation - before - first) % stride == 0]
    count = len(range(first, extent, stride))
    if not met:
        return range(0), count, 0, 1
    return (
        range(met[-1], -1, -stride // shared),
        count,
        (met[-1] * dilation - before - first) // stride,
        dilation // shared,
    )


def _plan_phase(target: Target, call: Call, firsts: Shape) -> Kernel:
    (g, weight), (result,), (stride, padding, dilation, groups, extents) = call.inputs, call.outputs, call.attrs
    befores = [before for before, _ in padding]
    taps, counts, before, spacing = zip(*map(_phase, firsts, extents, weight.shape[2:], stride, befores, dilation))
    place = (..., *[slice(first, None, step) for first, step in zip(firsts, stride)])
    if not all(taps):
        return lambda inputs, outputs: outputs[0].__setitem__(place, 0)
    windows = Windows(counts, [len(each) for each in taps], [1] * len(taps), before, spacing)
    chosen = (..., *[slice(each.start, None, each.step) for each in taps])
    grouped, order = (groups, weight.shape[0] // groups, *weight.shape[1:]), (0, *range(3, g.ndim + 1), 1, 2)
    identity = ("adjoint", weight.shape, weight.strides, groups, taps)
    filters = Filters(
        result.shape[1], groups, UNFINISHED, lambda w: w.reshape(grouped)[chosen].permute(order), identity
    )
    correlate = _plan_correlation(target, g, windows, filters)
    if max(stride) == 1:
        return lambda inputs, outputs: correlate(inputs[0], inputs[1], inputs[1:], outputs[0])
    layout = _image(result, counts)

    def interleave(inputs: Tensors, outputs: Tensors) -> None:
        part = allocate(layout)
        correlate(inputs[0], inputs[1], inputs[1:], part)
        outputs[0][place] = part

    return interleave


def _backward_input(target: Target, call: Call) -> Kernel:
    starts = [range(min(step, extent)) for step, extent in zip(call.attrs[0], call.attrs[4])]
    phases = [_plan_phase(target, call, firsts) for firsts in itertools.product(*starts)]

    def run(inputs: Tensors, outputs: Tensors) -> None:
        for phase in phases:
            phase(inputs, outputs)

    return run


def _backward_weight(target: Target, call: Call) -> Kernel:
    """The transposed patches times the gradient. The images are summed in a few sets, which gives the threads work."""
    (g, x), (result,), (stride, padding, dilation, groups, taps) = call.inputs, call.outputs, call.attrs
    windows = Windows(g.shape[2:], taps, stride, [before for before, _ in padding], dilation)
    image, pad = _plan_padding(target, x, windows)
    places, elements = _patches(image, windows, groups)
    most = tuning.MAX_DEPTH_SPLITS if result.size <= tuning.SPLIT_DEPTH_UP_TO else 1
    sets = max(count for count in range(1, most + 1) if x.shape[0] % count == 0)
    places.shape = (x.shape[0] // sets, *places.shape[1:])
    channels, columns = g.shape[1], g.shape[1] // groups
    steps = [(places.shape[0] * image.strides[0],), (places.size * channels,), (0,), (result.size,)]
    if x.shape[1] == groups == channels > 1:
        p = Product(x.dtype, Axes((sets,), steps), elements, places, channels, channels, 1, channels)
        multiply, sums = plan_channelwise(target, p), result.result((sets, 1, *elements.shape, channels))
    else:
        by_group = zip(steps, (x.shape[1] // groups, columns, 0, elements.size * columns))
        batch = Axes((sets, groups), [(*each, step) for each, step in by_group])
        p = Product(x.dtype, batch, elements, places, columns, channels, 1, columns)
        multiply, sums = plan_product(target, p), result.result((sets, groups, *elements.shape, columns))
    grouped, order = (-1, p.columns, *result.shape[1:]), (0, x.ndim, x.ndim - 1, *range(1, x.ndim - 1))
    dense_g = channels_last(g)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        parts, g = allocate(sums), allocate(dense_g).copy_(inputs[0]) if dense_g else inputs[0]
        multiply(pad(inputs[1]), g, (g,), parts)
        outputs[0].reshape(grouped).copy_((parts.sum(0) if sets > 1 else parts[0]).permute(order))

    return run


def rewrite(target: Target, call: Call) -> Plan | None:
    return copying(call, dense_vector)


def kernel(target: Target, call: Call) -> Kernel | None:
    if not target.find(call.outputs[0].dtype, "product") or not all(x.size for x in call.inputs):
        return None
    planners = {"conv": _forward, "conv_backward_input": _backward_input, "conv_backward_weight": _backward_weight}
    return planners[call.op.name](target, call)
