"""Transposed convolution, which is also the gradient of a convolution's input.

Positions that are a stride apart form a phase, and each phase is a plain correlation with some of the taps.
"""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import TYPE_CHECKING

from singe.core.dispatch import Call, allocate
from singe.core.tensor import Tensor, wrap
from singe.ops.padding import pad
from singe.ops.views import flip

from .correlation import image_like, plan_correlation
from .finishes import UNFINISHED
from .gemm import pieces, tile_shape
from .maps import plan_copy
from .steps import Target, unless_not_finite
from .windows import Filters, Windows

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Tensors
    from singe.core.layout import Layout
    from singe.core.strides import Shape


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
    correlate = plan_correlation(target, g, windows, filters)
    if max(stride) == 1:
        return lambda inputs, outputs: correlate(inputs[0], inputs[1], inputs[1:], outputs[0])
    layout = image_like(result, counts)

    def interleave(inputs: Tensors, outputs: Tensors) -> None:
        part = allocate(layout)
        correlate(inputs[0], inputs[1], inputs[1:], part)
        outputs[0][place] = part

    return interleave


def _plan_apart(target: Target, call: Call) -> Kernel:
    starts = [range(min(step, extent)) for step, extent in zip(call.attrs[0], call.attrs[4])]
    phases = [_plan_phase(target, call, firsts) for firsts in itertools.product(*starts)]

    def run(inputs: Tensors, outputs: Tensors) -> None:
        for phase in phases:
            phase(inputs, outputs)

    return run


def _spans(skipped: int, extent: int, stride: int) -> list[tuple[int, int, int]]:
    """Cuts an axis into the rest of a cell, whole cells, and part of one. Each has a start, cells and phases."""
    head = min(extent, -skipped % stride)
    cells, tail = divmod(extent - head, stride)
    spans = [(0, 1, head), (head, cells, stride), (extent - tail, 1, tail)]
    return [(start, cells, phases) for start, cells, phases in spans if cells * phases]


def _plan_interleaving(target: Target, cells: Layout, result: Layout, stride: Shape, skipped: Shape) -> Kernel:
    """Spreads the channels of each pixel of `cells`, which are (phase..., channel), over a cell of the result."""
    channels, size = result.shape[1], result.dtype.itemsize
    phase_strides = [channels * math.prod(stride[axis + 1 :]) for axis in range(len(stride))]
    cell_strides = [step * each for step, each in zip(stride, result.strides[2:])]
    copies = []
    for box in itertools.product(*map(_spans, skipped, result.shape[2:], stride)):
        starts, counts, phases = zip(*box)
        shape = (*result.shape[:2], *counts, *phases)
        source = cells.restrided(shape, (*cells.strides, *phase_strides))
        place = result.restrided(shape, (*result.strides[:2], *cell_strides, *result.strides[2:]))
        axes = zip(starts, skipped, stride, cells.strides[2:], phase_strides)
        source_shift = sum(
            (at + skip) // step * cell + (at + skip) % step * phase for at, skip, step, cell, phase in axes
        )
        shift = sum(at * each for at, each in zip(starts, result.strides[2:]))
        copies.append((plan_copy(target, source, place), source, source_shift * size, place, shift * size))

    def interleave(inputs: Tensors, outputs: Tensors) -> None:
        (x,), (out,) = inputs, outputs
        for copy, source, source_shift, place, shift in copies:
            copy((wrap(x.storage, source, x.offset + source_shift),), (wrap(out.storage, place, out.offset + shift),))

    return interleave


def _plan_together(target: Target, call: Call, taps: Shape) -> Kernel:
    """All the phases as the channels of one correlation, each with `taps` taps.

    Those that have fewer get zeros, which would not hide an infinity, so the plan may then raise NotFinite.
    """
    (g, weight), (result,), (stride, padding, _, _, extents) = call.inputs, call.outputs, call.attrs
    firsts, skipped = zip(*[divmod(before, step) for (before, _), step in zip(padding, stride)])
    counts = [pieces(skip + extent, step) for skip, extent, step in zip(skipped, extents, stride)]
    ones, channels = [1] * len(taps), result.shape[1] * math.prod(stride)
    windows = Windows(counts, taps, ones, [count - 1 - first for count, first in zip(taps, firsts)], ones)
    missing = [count * step - given for count, step, given in zip(taps, stride, weight.shape[2:])]
    split = (*weight.shape[:2], *itertools.chain(*zip(taps, stride)))
    tap_axes, phase_axes = tuple(range(2, len(split), 2)), range(3, len(split), 2)

    def arrange(w: Tensor) -> Tensor:
        whole = pad(w, [(0, 0), (0, 0), *[(0, count) for count in missing]]) if any(missing) else w
        by_tap = flip(whole.reshape(split), tap_axes).permute((*tap_axes, 0, *phase_axes, 1))
        return by_tap.reshape(1, *taps, -1, channels)

    identity = ("phases", weight.shape, weight.strides, stride)
    correlate = plan_correlation(target, g, windows, Filters(channels, 1, UNFINISHED, arrange, identity))
    layout = image_like(result.result((result.shape[0], channels, *counts)), counts)
    check = target.step(target.find(layout.dtype, "require_finite"), "sg_rows", 1, rows=layout.size).kernel(2)
    interleave = _plan_interleaving(target, layout, result, stride, skipped)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        cells = allocate(layout)
        correlate(inputs[0], inputs[1], inputs[1:], cells)
        if any(missing):
            check((cells,), (cells,))  # as if it wrote them, so that it comes before what follows
        interleave((cells,), outputs)

    return run


def plan_transposed(target: Target, call: Call) -> Kernel:
    (_, weight), (result,), (stride, _, dilation, groups, _) = call.inputs, call.outputs, call.attrs
    taps, channels = tuple(map(pieces, weight.shape[2:], stride)), result.shape[1]
    lanes = tile_shape(target, result.dtype)[2]
    work_together = math.prod(taps) * pieces(math.prod(stride) * channels, lanes)
    work_apart = math.prod(weight.shape[2:]) * pieces(channels, lanes)
    if max(stride) == 1 or max(*dilation, groups) > 1 or work_together > work_apart:
        return _plan_apart(target, call)
    return unless_not_finite(_plan_together(target, call, taps), partial(_plan_apart, target, call))
