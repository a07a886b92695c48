"""Writing at computed positions. Values that may meet are sorted by their places, so that each place has one writer.

The axes of a selection are of three kinds. Along *turns*, values may meet. *Batches* have indices of their own, and
*columns* share theirs; along both, places differ whatever the indices are.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dispatch import Call, allocate, do_nothing
from singe.core.dtypes import int32, int64
from singe.core.strides import stretched
from singe.ops.gathering import Selection
from singe.ops.reduction import MIN

from ..tuning import UNBROKEN_TURNS
from . import maps, reductions
from .by_value import Size
from .folds import Fold, combined, fold_of
from .indices import Sites, located
from .sorts import argsort
from .target import Target
from .views import nested, place_of, read, view, write

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Layouts, Tensors
    from singe.core.layout import Layout

Ranks = tuple[int, int, int]  # of the batches, turns and columns, which are the values' axes


@k.define(checked=False, threads=lambda values, ranks: math.prod(values.shape[: sum(ranks)]))
def _scatter_apart(
    values: Any, indices: Any, ranks: Ranks, sites: Sites, fold: Fold, note: k.Output, out: k.Output
) -> None:
    """`out` has the indexed axes, the batches and the columns."""
    place, columns = place_of(k.position(), values.shape[: sum(ranks)]), ranks[0] + ranks[1]
    positions, is_valid = located(indices, place[:columns], out.shape, sites, note)
    if is_valid:
        there, term = positions + place[: ranks[0]] + place[columns:], read(values, place)
        write(out, there, term if fold.name == "set" else combined(fold, read(out, there), term))


@k.define(checked=False, threads=lambda keys: keys.size)
def _number_places(x: Any, indices: Any, sites: Sites, note: k.Output, keys: k.Output) -> None:
    positions, is_valid = located(indices, place_of(k.position(), indices[0].shape), x.shape, sites, note)
    key = positions[0]
    for position, extent in zip(positions[1:], x.shape[1:]):
        key = key * extent + position
    keys.flat[k.position()] = key if is_valid else -1


@k.plain
def _axes(values: Any, ranks: Ranks) -> list[Any]:
    return [values.shape[sum(ranks[:kind]) : sum(ranks[: kind + 1])] for kind in range(3)]


@k.plain
def _value(values: Any, ranks: Ranks, *numbers: Any) -> Any:
    return read(values, tuple([each for pair in zip(numbers, _axes(values, ranks)) for each in place_of(*pair)]))


@k.define(checked=False, threads=lambda totals: math.prod(totals.shape[:3]))
def _total_spans(values: Any, keys: Any, order: Any, ranks: Ranks, fold: Fold, span: Any, totals: k.Output) -> None:
    """Folds each span of the sorted values that is all for one place."""
    batch, number, column = place_of(k.position(), totals.shape[:3])
    first = number * span
    if keys[batch, order[batch, first]] == keys[batch, order[batch, first + span - 1]]:
        total = _value(values, ranks, batch, order[batch, first], column)
        for at in range(first + 1, first + span):
            total = combined(fold, total, _value(values, ranks, batch, order[batch, at], column))
        write(totals, (batch, number, column), total)


@k.define(checked=False, threads=lambda values, ranks: math.prod(values.shape[: sum(ranks)]))
def _scatter_sorted(
    values: Any,
    keys: Any,
    order: Any,
    totals: Any,
    least: Any,
    ranks: Ranks,
    indexed: k.Const,
    fold: Fold,
    span: Any,
    out: k.Output,
) -> None:
    """Of the threads whose values meet, the last one sets the place, or the first merges them all.

    A bad index has a negative key, and stops its batch, or given the `least` of the keys, all batches.
    """
    (batches, _, columns), turns = _axes(values, ranks), keys.shape[1]
    batch, at, column = place_of(k.position(), (*keys.shape, math.prod(columns)))
    key, is_valid = keys[batch, order[batch, at]], (least[0][()] if least else keys[batch, order[batch, 0]]) >= 0
    there = place_of(key, out.shape[:indexed]) + place_of(batch, batches) + place_of(column, columns)

    def meets(other: Any) -> Any:
        return 0 <= other < turns and keys[batch, order[batch, other]] == key

    if fold.name == "set":
        if is_valid and not meets(at + 1):
            write(out, there, _value(values, ranks, batch, order[batch, at], column))
    elif is_valid and not meets(at - 1):
        total = read(out, there)
        while meets(at):
            if totals and at % span == 0 and meets(at + span - 1):
                term, at = read(totals[0], (batch, at // span, column)), at + span
            else:
                term, at = _value(values, ranks, batch, order[batch, at], column), at + 1
            total = combined(fold, total, term)
        write(out, there, total)


def kernel(target: Target, call: Call) -> Kernel:
    x, (out,) = call.inputs[0], call.outputs
    selection = Selection(out, call.inputs[2:], call.attrs[0])
    scatter = cache(partial(_scattering, target, call, selection)) if math.prod(selection.shape) else None
    copy = cache(lambda: maps.copy(target, x, out))

    def run(inputs: Tensors, outputs: Tensors) -> None:
        in_place = outputs[0] is inputs[0]
        if not in_place:
            copy()(inputs[:1] + outputs)
        if scatter:
            scatter(in_place)(inputs[1:2], inputs[2:], outputs)

    return run


def _scattering(target: Target, call: Call, selection: Selection, in_place: bool) -> Callable[..., None]:
    """A function of the values, the indices and the output. In place, it writes nothing if any index is bad."""
    (_, given, *index_layouts), (out,), shape = call.inputs, call.outputs, selection.shape
    strides = [stretched(given.shape, given.strides, len(shape)), selection.strides, *selection.index_strides]
    kinds = [1 if not own else 0 if any(others) else 2 for own, *others in zip(*strides[1:])]
    groups = [nested(shape, strides, [axis for axis, each in enumerate(kinds) if each == kind]) for kind in range(3)]
    (batches, in_batch), (turns, in_turn), (columns, in_column) = groups
    raw, ranks = call.attrs[1] == "set", (len(batches), len(turns), len(columns))
    complaints, note = target.complaints, (target.complaints.note,)
    fold, sites = Fold("set", int32, 1) if raw else fold_of(call.attrs[1], out.dtype), complaints.sites(selection)
    values = view(given, batches + turns + columns, in_batch[0] + in_turn[0] + in_column[0], raw)
    result = view(out, (*selection.extents, *batches, *columns), (*selection.steps, *in_batch[1], *in_column[1]), raw)
    indices = [index.restrided(batches + turns, a + b) for index, a, b in zip(index_layouts, in_batch[2:], in_turn[2:])]
    checks_all = in_place and math.prod(batches) > 1
    if math.prod(turns) == 1 and not checks_all:
        launch = complaints.explaining(
            target.launch(_scatter_apart, values, indices, ranks, sites, fold, note[0].layout, result)
        )
        return lambda values, indices, out: launch(values + indices + note + out)

    keys = out.result((math.prod(batches), math.prod(turns)), int32 if out.size < 2**31 else int64)
    places = view(out, tuple(selection.extents), tuple(selection.steps), True)
    number = complaints.explaining(target.launch(_number_places, places, indices, sites, note[0].layout, keys))
    order = keys.result(dtype=int32 if keys.size < 2**31 else int64)
    least = (keys.result(()),) if checks_all else ()
    find_least = reductions.kernel(target, Call(MIN, (keys,), (None, False), least)) if least else do_nothing
    sort, merge = argsort(target, keys, False, order), _merging(target, values, keys, order, least, ranks, fold, result)

    def run(values: Tensors, indices: Tensors, out: Tensors) -> None:
        numbered, ordered, lowest = (allocate(keys),), (allocate(order),), tuple(map(allocate, least))
        number(out + indices + note + numbered)
        sort(numbered, ordered)
        find_least(numbered, lowest)
        merge(values + numbered + ordered, lowest + out)

    return run


def _merging(
    target: Target, values: Layout, keys: Layout, order: Layout, least: Layouts, ranks: Ranks, fold: Fold, out: Layout
) -> Kernel:
    """Spans keep a thread's work, and the rounding error of a sum, to the root of the values that meet."""
    (batches, turns), indexed = keys.shape, out.ndim - values.ndim + ranks[1]
    span, columns = Size(math.isqrt(turns)), math.prod(_axes(values, ranks)[2])
    if fold.name == "set" or turns <= UNBROKEN_TURNS:
        launch = target.launch(_scatter_sorted, values, keys, order, (), least, ranks, indexed, fold, span, out)
        return lambda inputs, outputs: launch(inputs + outputs)
    totals = out.result((batches, turns // span, columns, 2)[: 2 + fold.parts], fold.dtype)
    total = target.launch(_total_spans, values, keys, order, ranks, fold, span, totals)
    finish = target.launch(_scatter_sorted, values, keys, order, (totals,), least, ranks, indexed, fold, span, out)

    def run(inputs: Tensors, outputs: Tensors) -> None:
        inputs += (allocate(totals),)
        total(inputs)
        finish(inputs + outputs)

    return run
