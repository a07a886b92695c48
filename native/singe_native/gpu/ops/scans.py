"""Running sums, products and extremes. Each piece of a long line starts from the scanned totals of those before."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dispatch import Call, allocate
from singe.core.dtypes import widened
from singe.core.layout import Layout

from ..tuning import COARSENED_BYTES
from .by_value import Size
from .folds import Crew, Fold, chosen, combined, crew_for, exchanged, fold_of, identity, mailboxes
from .reductions import Pass, piece_totals
from .target import Target, only
from .views import nested, place_of, read, view, write

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel


def _grid(x: Layout, earlier: tuple[Layout, ...], fold: Fold, crew: Crew) -> tuple[int, int]:
    rank = x.ndim - fold.parts
    return k.ceil_div(math.prod(x.shape[:rank]), crew.lines), earlier[0].shape[rank] if earlier else 1


@k.define(checked=False, grid=_grid)
def _scan(x: Any, earlier: Any, fold: Fold, crew: Crew, piece: Any, out: k.Output) -> None:
    """In each round a thread scans a few neighbours, and the lanes then scan their totals."""
    rank, (number, lane), boxes = x.ndim - fold.parts, crew.seat(), mailboxes(fold)
    lines, start, carried = math.prod(x.shape[:rank]), k.block_id(1) * piece, identity(fold)
    line, end = place_of(min(number, lines - 1), x.shape[:rank]), min(start + piece, x.shape[rank])
    if earlier and start > 0:
        carried = read(earlier[0], (*line, k.block_id(1) - 1))
    for first in range(start, end, crew.lanes * crew.terms):
        places = [first + lane * crew.terms + step for step in k.unroll(crew.terms)]
        is_vector = fold.parts == 1 and crew.along and places[-1] < end
        if is_vector:
            terms = [(part,) for part in x.load((*line, places[0]), crew.terms)]
        else:  # what lies past the end affects nothing before it
            terms = [read(x, (*line, min(place, end - 1))) for place in places]
        running: Any = ()
        for term in terms:
            own = tuple([k.cast(part, fold.dtype) for part in term])
            running += (combined(fold, running[-1], own) if running else own,)
        before, total = identity(fold), running[-1]
        for distance in crew.distances:
            other, is_later = exchanged(total, distance, boxes), k.thread_id() & distance != 0
            before, total = chosen(is_later, combined(fold, other, before), before), combined(fold, other, total)
        before, carried = combined(fold, carried, before), combined(fold, carried, total)
        results = [combined(fold, before, each) for each in running]
        if is_vector and number < lines:
            out[(*line, places[0])] = k.cast(k.vector(*[each[0] for each in results]), widened(out.dtype))
        elif number < lines:
            for place, result in zip(places, results):
                if place < end:
                    write(out, (*line, place), result)


def scan(target: Target, x: Layout, fold: Fold, along: bool, out: Layout) -> Kernel:
    """Along the last axis of views, but for that of the parts."""
    rank = x.ndim - fold.parts
    terms = COARSENED_BYTES // min(max(out.dtype.itemsize, 2), 4)
    crew, piece = crew_for(target, math.prod(x.shape[:rank]), x.shape[rank], along, terms)
    if x.shape[rank] <= piece:
        return only(target.launch(_scan, x, (), fold, crew, Size(piece), out))
    totals, measure = piece_totals(target, (x,), Pass(fold, rank), crew, piece)
    scan_totals = scan(target, totals, fold, True, totals)
    finish = target.launch(_scan, x, (totals,), fold, crew, Size(piece), out)

    def run(inputs: Any, outputs: Any) -> None:
        each, running = (allocate(totals),), (allocate(totals),)
        measure(inputs + each)
        scan_totals(each, running)
        finish(inputs + running + outputs)

    return run


def kernel(target: Target, call: Call) -> Kernel:
    (x,), (out,), (axis,) = call.inputs, call.outputs, call.attrs
    outer, strides = nested(x.shape, [x.strides, out.strides], [each for each in range(x.ndim) if each != axis])
    source, result = [view(z, (*outer, x.shape[axis]), (*own, z.strides[axis])) for z, own in zip((x, out), strides)]
    return scan(target, source, fold_of(call.op.name, out.dtype), out.strides[axis] == 1, result)
