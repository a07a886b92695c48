"""Concatenation: a copy of each piece, or one launch for a few that are small or closely interleaved."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.tensor import wrap

from ..tuning import JOINED_PIECES, JOINED_RUN_BYTES, JOINED_WAVES
from . import maps
from .target import Target, only
from .views import nested, place_of, read, view, write

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Tensors


@k.define(checked=False, threads=lambda out, rank: math.prod(out.shape[:rank]))
def _join(pieces: Any, axis: k.Const, rank: k.Const, out: k.Output) -> None:
    place = place_of(k.position(), out.shape[:rank])
    at = place[axis]
    for x in pieces:
        if 0 <= at < x.shape[axis]:
            write(out, place, read(x, (*place[:axis], at, *place[axis + 1 :])))
        at -= x.shape[axis]


def kernel(target: Target, call: Call) -> Kernel:
    (out,), (axis,), count = call.outputs, call.attrs, len(call.inputs)
    run_bytes = math.prod(out.shape[axis:]) * out.dtype.itemsize // count
    suits_one = out.size <= JOINED_WAVES * target.threads or run_bytes < JOINED_RUN_BYTES
    if not suits_one or count > min(JOINED_PIECES, target.runtime.limits.buffers - 1):
        return _piece_by_piece(target, call)
    layouts = call.inputs + call.outputs
    strides = [x.strides for x in layouts]
    (outer, before), (inner, after) = [
        nested(out.shape, strides, axes) for axes in (range(axis), range(axis + 1, out.ndim))
    ]
    views = [
        view(x, (*outer, x.shape[axis], *inner), (*a, x.strides[axis], *b), True)
        for x, a, b in zip(layouts, before, after)
    ]
    return only(target.launch(_join, views[:-1], len(outer), len(outer) + 1 + len(inner), views[-1]))


def _piece_by_piece(target: Target, call: Call) -> Kernel:
    (out,), (axis,) = call.outputs, call.attrs
    slots = {x: out.restrided(x.shape, out.strides) for x in call.inputs if x.size}
    launches = {x: maps.copy(target, x, slot) for x, slot in slots.items()}
    copies, shift = [], 0
    for place, x in enumerate(call.inputs):
        if x.size:
            copies.append((launches[x], place, slots[x], shift))
        shift += x.shape[axis] * out.strides[axis] * out.dtype.itemsize

    def run(inputs: Tensors, outputs: Tensors) -> None:
        (whole,) = outputs
        for copy, place, slot, shift in copies:
            copy((inputs[place], wrap(whole.storage, slot, whole.offset + shift)))

    return run
