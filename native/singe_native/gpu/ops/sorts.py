"""Sorting: runs are sorted in shared memory, and then merged in pairs. Each keeps only as many entries as are wanted.

An entry is a key and its position, so no two are equal and the order is the stable one. Runs are all of one width,
and are filled up with entries that come last. The first few of a line lie in as many of its groups, so only those are
sorted. `radix` takes long lines that are wanted whole.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dispatch import Call, allocate
from singe.core.dtypes import DType, int32, int64, integer_range
from singe.core.layout import Layout

from ..tuning import GROUPED_ENTRIES, MERGED_ENTRIES, RADIX_WAVES, SORTED_TILE
from . import radix
from .by_value import Size
from .folds import chosen, key_dtype, key_of, precedes
from .groups import across, folded, power_of_two
from .target import Target, only
from .views import nested, place_of

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Layouts


def _room(length: int, tile: int) -> int:
    """For one run in a tile."""
    return min(tile, 1 << (length - 1).bit_length())


@k.plain
def _keep(outputs: Any, place: Any, entry: Any) -> None:
    """The outputs are the positions, and the keys too if a merge is to follow."""
    for out, value in zip(outputs, entry[::-1]):
        out[place] = value


@k.define(
    checked=False,
    grid=lambda x, groups, span, tile, outputs: k.ceil_div(
        math.prod(outputs[0].shape[:-1]) * _room(groups[0].shape[-1] * span if groups else x.shape[-1], tile), tile
    ),
)
def _sort_runs(
    x: Any, groups: Any, span: k.Const, is_descending: bool, counter: DType, tile: k.Const, room: Any, outputs: k.Output
) -> None:
    """Batcher's bitonic network, on whole lines or on the given groups of `span` elements."""
    keys, positions, runs = k.shared(tile, key_dtype(x.dtype)), k.shared(tile, counter), outputs[0].shape[:-1]
    slots = range(k.thread_id(), tile, k.block_size())
    for slot in slots:
        number, offset = place_of(k.block_id() * tile + slot, (0, room))
        run, key = place_of(number, runs), k.cast(_greatest(keys), keys.dtype)
        position = run[-1] * room + offset
        if groups and number < math.prod(runs) and position // span < groups[0].shape[-1]:
            position = k.cast(groups[0][(*run[:-1], position // span)], position.dtype) * span + position % span
        elif groups:
            position = x.shape[-1]
        if number < math.prod(runs) and position < x.shape[-1]:
            key = key_of(x[(*run[:-1], position)], is_descending, is_descending)
        keys[slot], positions[slot] = key, position
    k.barrier()
    size = 2
    while size <= room:
        distance = size >> 1
        while distance > 0:
            for first in k.unroll(range(0, tile // 2, k.block_size())):
                pair = first + k.thread_id()
                low = 2 * pair - (pair & distance - 1)
                high = low + distance
                a, b = (keys[low], positions[low]), (keys[high], positions[high])
                if precedes(b, a) == (low & room - 1 & size == 0):
                    keys[low], positions[low], keys[high], positions[high] = b + a
            k.barrier()
            distance >>= 1
        size *= 2
    for slot in slots:
        number, offset = place_of(k.block_id() * tile + slot, (0, room))
        if number < math.prod(runs) and offset < outputs[0].shape[-1]:
            _keep(outputs, (*place_of(number, runs), offset), (keys[slot], positions[slot]))


@k.plain
def _greatest(x: Any) -> int:
    return integer_range(x.dtype)[1]


@k.plain
def _shares(out: Any) -> tuple[Any, ...]:
    return (*out.shape[:-1], k.ceil_div(out.shape[-1], MERGED_ENTRIES))


@k.define(checked=False, threads=lambda outputs: math.prod(_shares(outputs[0])))
def _merge_runs(positions: Any, keys: Any, outputs: k.Output) -> None:
    """A thread bisects for how many of the entries before its share come from the first run, and merges from there."""
    share, (runs, width) = place_of(k.position(), _shares(outputs[0])), keys.shape[-2:]
    first = share[-1] * MERGED_ENTRIES

    def entry(side: Any, at: Any) -> Any:
        run = 2 * share[-2] + side
        place = (*share[:-2], min(run, runs - 1), min(at, width - 1))
        last = _greatest(keys), _greatest(positions)
        return chosen((run < runs) & (at < width), (keys[place], positions[place]), last)

    i, most = max(0, first - width), min(first, width)
    while i < most:
        middle = i + most >> 1
        if precedes(entry(1, first - 1 - middle), entry(0, middle)):
            most = middle
        else:
            i = middle + 1
    j = first - i
    a, b = entry(0, i), entry(1, j)
    merged: Any = ()
    for _ in k.unroll(MERGED_ENTRIES):
        takes_second = precedes(b, a)
        merged += (chosen(takes_second, b, a),)
        i, j = (i, j + 1) if takes_second else (i + 1, j)
        following = entry(int(takes_second), j if takes_second else i)
        a, b = chosen(takes_second, a, following), chosen(takes_second, following, b)
    if first + MERGED_ENTRIES <= outputs[0].shape[-1]:
        _keep(outputs, (*share[:-1], first), [k.vector(*parts) for parts in zip(*merged)])
    else:
        for step, each in enumerate(merged):
            if first + step < outputs[0].shape[-1]:
                _keep(outputs, (*share[:-1], first + step), each)


@k.define(checked=False, threads=lambda span, out: out.size * span // GROUPED_ENTRIES)
def _least_keys(x: Any, span: k.Const, is_descending: bool, out: k.Output) -> None:
    team = span // GROUPED_ENTRIES
    number, member = place_of(k.position(), (0, team))
    group = place_of(min(number, out.size - 1), out.shape)
    places = [min(group[-1] * span + member + step, x.shape[-1] - 1) for step in k.unroll(range(0, span, team))]
    keys = [key_of(x[(*group[:-1], at)], is_descending, is_descending) for at in places]
    least = across("minimum", folded("minimum", keys), team)
    if member == 0 and number < out.size:
        out[group] = least


def argsort(target: Target, x: Layout, is_descending: bool, out: Layout) -> Kernel:
    """Along the last axis. The output has room for the first so many positions."""
    length, count = x.shape[-1], out.shape[-1]
    if length >= 4 * GROUPED_ENTRIES * max(count, 4) and (length > SORTED_TILE or x.size >= target.threads):
        return _from_groups(target, x, is_descending, out)
    is_long = SORTED_TILE << len(radix.shifts_of(x.dtype)) - 1 < length < 2**30
    if is_long and x.size >= RADIX_WAVES * target.threads and radix.entries_for(target, x.dtype):
        return radix.by_digits(target, x, is_descending, out)
    return _by_merging(target, x, (), 1, is_descending, out)


def _from_groups(target: Target, x: Layout, is_descending: bool, out: Layout) -> Kernel:
    """Groups are sorted by their first entries. There are about as many as the chosen ones have entries."""
    (*lines, length), count = x.shape, out.shape[-1]
    span = min(max(power_of_two(math.isqrt(length // count // 2)), GROUPED_ENTRIES), 32 * GROUPED_ENTRIES)
    leaders, groups = x.result((*lines, k.ceil_div(length, span)), key_dtype(x.dtype)), x.result(out.shape, int64)
    lead, choose = target.launch(_least_keys, x, span, is_descending, leaders), argsort(target, leaders, False, groups)
    finish = _by_merging(target, x, (groups,), span, is_descending, out)

    def run(inputs: Any, outputs: Any) -> None:
        least, best = (allocate(leaders),), (allocate(groups),)
        lead(inputs + least)
        choose(least, best)
        finish(inputs + best, outputs)

    return run


def _by_merging(target: Target, x: Layout, groups: Layouts, span: int, is_descending: bool, out: Layout) -> Kernel:
    lines, count, key = x.shape[:-1], out.shape[-1], key_dtype(x.dtype)
    length, counter = count * span if groups else x.shape[-1], int32 if x.shape[-1] < 2**30 else int64
    tile = SORTED_TILE
    while tile * (key.itemsize + counter.itemsize) > target.machine.max_shared_bytes:
        tile //= 2
    room = _room(length, tile)
    runs, width, stages = k.ceil_div(length, room), min(room, count), []
    while runs > 1:
        stages.append([x.result((*lines, runs, width), dtype) for dtype in (counter, key)])
        runs, width = k.ceil_div(runs, 2), min(2 * width, count)
    targets = [*stages, [out.restrided((*lines, 1, count), (*out.strides[:-1], 0, out.strides[-1]))]]
    launches = [target.launch(_sort_runs, x, groups, span, is_descending, counter, tile, Size(room), targets[0])]
    launches += [target.launch(_merge_runs, *given, made) for given, made in zip(stages, targets[1:])]

    def run(inputs: Any, outputs: Any) -> None:
        for launch, layouts in zip(launches, stages):
            given, inputs = inputs, tuple(map(allocate, layouts))
            launch(given + inputs)
        launches[-1](inputs + outputs)

    return run if stages else only(launches[0])


def kernel(target: Target, call: Call) -> Kernel:
    (x,), (out,), (axis, is_descending, _) = call.inputs, call.outputs, call.attrs
    outer, strides = nested(x.shape, [x.strides, out.strides], [each for each in range(x.ndim) if each != axis])
    source, result = [
        z.restrided((*outer, z.shape[axis]), (*own, z.strides[axis])) for z, own in zip((x, out), strides)
    ]
    return argsort(target, source, is_descending, result)
