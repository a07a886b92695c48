"""Reductions over any axes. Long lines are cut into pieces, whose totals a further launch reduces."""

from __future__ import annotations

import math
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from singe import kernel as k
from singe.core.dispatch import Call, allocate
from singe.core.dtypes import float64, int64
from singe.core.layout import Layout
from singe.core.strides import broadcast, memory_order, picked, replaced, stretched
from singe.kernel.formulas import Flat, evaluate
from singe.ops.reduction import reduced_axes

from ..tuning import COARSENED_BYTES, FOLDING_WAVES, LANE_BYTES, REDUCED_TERMS, SHORT_LINE
from .by_value import Size
from .folds import Crew, Fold, chosen, combined, crew_for, exchanged, fold_of, identity, key_dtype, key_of, mailboxes
from .formulas import formula_of
from .groups import RUN_BYTES, are_aligned, power_of_two, run_width
from .target import Target, only
from .views import nested, place_of, read, view, write

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Layouts
    from singe.core.strides import Shape

    from ..runtime import Launch


class Pass(NamedTuple):
    """The inputs have `rank` axes that count lines, and `depth` along them. The output has one for a line's pieces."""

    fold: Fold
    rank: int
    depth: int = 1
    seeks: str = ""  # "argmax" or "argmin", if the input is yet to be made into keys
    averages: bool = False
    formula: Flat | None = None  # makes a term of the inputs
    width: int = 1  # of the vectors that they are loaded in

    @k.plain
    def along(self, x: Any) -> Any:
        return x.shape[self.rank : self.rank + self.depth]


@k.plain
def _run(inputs: Any, how: Pass, line: Any, first: Any, end: Any) -> Any:
    """The total of a few neighbours. Past the end others are loaded, since loads with no branch can overlap."""
    place, terms = line + place_of(k.minimum(first, end - how.width), how.along(inputs[0])), []
    width = how.fold.parts if how.fold.abreast else how.width
    runs = [x.load((*place, 0)[: x.ndim], width) for x in inputs] if width > 1 else None
    for step, parts in enumerate(zip(*runs) if runs else [[part for x in inputs for part in read(x, place)]]):
        term: Any = evaluate(how.formula, parts) if how.formula else parts
        if how.seeks:
            term = key_of(term[0], how.seeks == "argmax", True), first + step
        terms.append([k.cast(part, how.fold.dtype) for part in term])
    total = [part for (part,) in terms] if how.fold.abreast else _in_pairs(how.fold, terms)
    return chosen(first < end, total, identity(how.fold))


@k.plain
def _in_pairs(fold: Fold, terms: Any) -> Any:
    half = len(terms) // 2
    return combined(fold, _in_pairs(fold, terms[:half]), _in_pairs(fold, terms[half:])) if half else terms[0]


@k.define(
    checked=False,
    overlaps=True,
    grid=lambda out, how, crew: (k.ceil_div(math.prod(out.shape[: how.rank]), crew.lines), out.shape[how.rank]),
)
def _reduce(inputs: Any, how: Pass, crew: Crew, piece: Any, count: Any, out: k.Output) -> None:
    fold, lines, (number, lane) = how.fold, math.prod(out.shape[: how.rank]), crew.seat()
    line, start = place_of(min(number, lines - 1), out.shape[: how.rank]), k.block_id(1) * piece
    end, total = min(start + piece, math.prod(how.along(inputs[0]))), identity(fold)
    for first in range(start + lane * how.width, end, crew.lanes * crew.terms):
        steps = k.unroll(range(0, crew.terms, how.width))
        terms = [_run(inputs, how, line, first + step * crew.lanes, end) for step in steps]
        total = combined(fold, total, _in_pairs(fold, terms))
    boxes = mailboxes(fold)
    for distance in crew.distances:
        total = combined(fold, total, exchanged(total, distance, boxes))
    if lane == 0 and number < lines:
        if how.averages:
            total = tuple([part / k.cast(count, fold.dtype) for part in total])
        is_position = fold.name == "first" and out.ndim == how.rank + 1
        write(out, (*line, k.block_id(1)), total[1:] if is_position else total)


_aligned_reduce = _reduce.using(aligned=True)


def _launch(target: Target, inputs: Layouts, how: Pass, *rest: Any) -> Launch:
    """Vectors of neighbouring lines are only on their way together if no test of alignment comes between them."""
    wary = cache(lambda: target.launch(_reduce, inputs, how, *rest))
    if not how.fold.abreast or any(
        run_width(x) < min(x.shape[-1], RUN_BYTES // x.dtype.itemsize) for x in (*inputs, rest[-1])
    ):
        return wary()
    quick = target.launch(_aligned_reduce, inputs, how, *rest)
    return lambda tensors: (quick if are_aligned(tensors) else wary())(tensors)


def piece_totals(target: Target, inputs: Layouts, how: Pass, crew: Crew, piece: int) -> tuple[Layout, Launch]:
    """Their layout, and the launch from the input to them."""
    x, pieces = inputs[0], k.ceil_div(math.prod(how.along(inputs[0])), piece)
    totals = x.result(x.shape[: how.rank] + (pieces, how.fold.parts)[: how.fold.parts], how.fold.dtype)
    return totals, _launch(target, inputs, how._replace(averages=False), crew, Size(piece), Size(0), totals)


def _reduction(target: Target, inputs: Layouts, how: Pass, along: bool, count: int, out: Layout) -> Kernel:
    lines, length = math.prod(inputs[0].shape[: how.rank]), math.prod(how.along(inputs[0]))
    terms = min(REDUCED_TERMS, power_of_two(length))
    crew, piece = crew_for(target, lines, length, along, terms)
    if along and length <= piece and lines * crew.lanes >= FOLDING_WAVES * target.threads:  # exchanges would dominate
        share = LANE_BYTES[length > SHORT_LINE]
        lanes = min(crew.lanes, power_of_two(length * max(2, inputs[0].dtype.itemsize) // share))
        crew = Crew(target.machine.block // lanes, lanes, lanes > 1, terms)
    is_narrow = all(x.dtype.itemsize * crew.terms <= COARSENED_BYTES for x in inputs)  # too little to load alone
    is_whole = all(x.ndim == how.rank + how.depth for x in inputs)  # and not in parts
    in_runs = is_narrow and is_whole and along and how.along(inputs[0])[-1] % crew.terms == 0
    how = how._replace(width=crew.terms if in_runs else 1)
    if length <= piece:
        return only(_launch(target, inputs, how, crew, Size(piece), Size(count), out))
    totals, start = piece_totals(target, inputs, how, crew, piece)
    rest, views = how._replace(depth=1, seeks="", formula=None), [totals, out]
    if how.fold.abreast:  # the totals are few, so each of their lines gets threads of its own
        rest = rest._replace(rank=how.rank + 1, fold=how.fold._replace(parts=1, abreast=False))
        views = [x.restrided(*[(*own[:-2], own[-1], own[-2]) for own in (x.shape, x.strides)]) for x in views]
    finish = _reduction(target, (views[0],), rest, True, count, views[1])

    def run(inputs: Any, outputs: Any) -> None:
        between = (allocate(totals),)
        start(inputs + between)
        finish(between, outputs)

    return run


def _over(target: Target, inputs: Layouts, formula: Flat | None, name: str, axes: Shape, out: Layout) -> Kernel:
    shape = broadcast(name, *[x.shape for x in inputs])
    strides = [stretched(x.shape, x.strides, len(shape)) for x in inputs]
    leader = strides[max(range(len(inputs)), key=lambda at: inputs[at].high - inputs[at].low)]
    kept, order = [axis for axis in range(len(shape)) if axis not in axes], memory_order(leader)
    steps = dict(zip(kept, picked(out.strides, kept) if out.ndim == len(shape) else out.strides))
    own = tuple([steps.get(axis, 0) for axis in range(len(shape))])
    outer, outer_strides = nested(shape, [*strides, own], [axis for axis in order if axis in kept])
    inner, inner_strides = nested(shape, strides, [axis for axis in order if axis in axes])
    along = next((axis in axes for axis in reversed(order) if leader[axis]), True)

    count, seeks = math.prod(inner), name if name.startswith("arg") else ""
    fold = (
        Fold("first", key_dtype(inputs[0].dtype) if count < 2**30 else int64, 2) if seeks else fold_of(name, out.dtype)
    )
    how = Pass(fold, len(outer), len(inner), seeks, name == "mean", formula)
    views = [view(x, outer + inner, a + b) for x, a, b in zip(inputs, outer_strides, inner_strides)]
    result = view(out, (*outer, 1), (*outer_strides[-1], 1))
    width = COARSENED_BYTES // max(2, *[x.dtype.itemsize for x in inputs])
    is_real = fold.parts == 1 and not any(x.dtype.is_complex for x in inputs)
    is_wide = is_real and math.prod(shape) >= target.threads * width
    if is_wide and not along and outer[-1] % width == 0 and all(own[-1] == 1 for own in outer_strides[:-1]):
        how = how._replace(fold=fold._replace(parts=width, abreast=True))
        *views, result = [_abreast(x, len(outer) - 1, width) for x in (*views, result)]
    return _reduction(target, tuple(views), how, along, count, result)


def _abreast(x: Layout, axis: int, width: int) -> Layout:
    """With so many neighbours along an axis as the parts of one element."""
    shape, strides = replaced(x.shape, axis, x.shape[axis] // width), replaced(x.strides, axis, x.strides[axis] * width)
    return x.restrided((*shape, width), (*strides, x.strides[axis]))


def kernel(target: Target, call: Call) -> Kernel:
    return _over(target, call.inputs, None, call.op.name, reduced_axes(call), call.outputs[0])


def reduced(target: Target, terms: Call, name: str, axes: Shape) -> Kernel | None:
    """The "sum", "mean", "prod", "max" or "min" of what an elementwise call would give. Its output is the result's."""
    dtypes = tuple([x.dtype for x in terms.inputs])
    formula = formula_of(terms.op, terms.attrs, dtypes, float64 in target.runtime.dtypes)
    if formula is None or len(dtypes) >= target.runtime.limits.buffers:
        return None
    return _over(target, terms.inputs, formula, name, axes, terms.outputs[0])
