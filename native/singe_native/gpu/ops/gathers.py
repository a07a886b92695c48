"""Reading at computed positions, and where a mask holds."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dispatch import Call, allocate
from singe.core.dtypes import int32, int64
from singe.core.layout import Layout
from singe.core.strides import coalesce, dense_strides
from singe.ops.gathering import Selection

from ..tuning import COARSENED_BYTES
from .folds import fold_of
from .indices import Sites, located
from .scans import scan
from .target import Target
from .views import place_of, read, view, write

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel
    from singe.core.strides import Shape


@k.define(checked=False, threads=lambda out: math.prod(out.shape[:-1]))
def _gather(x: Any, indices: Any, sites: Sites, width: k.Const, note: k.Output, out: k.Output) -> None:
    """`x` has the indexed axes and then those of `out`, whose last is a run of neighbours."""
    place = place_of(k.position(), out.shape[:-1])
    positions, _ = located(indices, place, x.shape, sites, note)
    out[(*place, 0)] = x.load((*positions, *place, 0), width)


@k.define(checked=False, threads=lambda mask: mask.size)
def _compress(x: Any, mask: Any, counts: Any, out: k.Output) -> None:
    at = k.position()
    if mask[at] and counts[0, at] <= out.shape[0]:
        write(out, (counts[0, at] - 1,), read(x, (at,)))


def kernel(target: Target, call: Call) -> Kernel:
    return _compression(target, call) if call.op.name == "compress" else _gathering(target, call)


def _gathering(target: Target, call: Call) -> Kernel:
    (x, *indices), (out,), complaints = call.inputs, call.outputs, target.complaints
    selection = Selection(x, call.inputs[1:], call.attrs[0])
    shape, strides = coalesce(
        selection.shape, [selection.strides, dense_strides(selection.shape), *selection.index_strides]
    )
    width = COARSENED_BYTES // x.dtype.itemsize
    if x.dtype.is_complex or shape[-1] % width or [own[-1] for own in strides] != [1, 1] + [0] * len(indices):
        width = 1
    shape, strides = (*shape[:-1], shape[-1] // width), [(*own[:-1], own[-1] * width) for own in strides]

    def in_runs(z: Layout, extents: Shape, steps: Shape) -> Layout:
        return view(z, extents, steps, True) if z.dtype.is_complex else view(z, (*extents, width), (*steps, 1), True)

    reached = [extent if stride else 1 for extent, stride in zip(shape, strides[0])]  # so that its size stays modest
    source = in_runs(x, (*selection.extents, *reached), (*selection.steps, *strides[0]))
    views = [index.restrided(shape, own) for index, own in zip(indices, strides[2:])]
    result, note = in_runs(out, shape, strides[1]), (complaints.note,)
    arguments = source, views, complaints.sites(selection), result.shape[-1], complaints.note.layout, result
    launch = complaints.explaining(target.launch(_gather, *arguments))
    return lambda inputs, outputs: launch(inputs + note + outputs)


def _compression(target: Target, call: Call) -> Kernel:
    (x, mask), (out,) = call.inputs, call.outputs
    counts = x.result((1, x.size), int32 if x.size < 2**31 else int64)
    count = scan(target, mask.restrided(counts.shape, (0, *mask.strides)), fold_of("add", counts.dtype), True, counts)
    source, result = [view(z, z.shape, z.strides, True) for z in (x, out)]
    move = target.launch(_compress, source, mask, counts, result)

    def run(inputs: Any, outputs: Any) -> None:
        between = (allocate(counts),)
        count(inputs[1:], between)
        move(inputs + between + outputs)

    return run
