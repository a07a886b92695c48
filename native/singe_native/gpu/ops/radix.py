"""Sorting long lines a byte at a time, from the lowest: tiles count their digits, and a scan tells where each goes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dispatch import allocate
from singe.core.dtypes import FLOAT, SIGNED, DType, bfloat16, float16, int32
from singe.core.layout import Layout

from ..tuning import RADIX_ENTRIES
from .by_value import Size
from .folds import Fold, exchanged, key_dtype, key_of, mailboxes
from .scans import scan
from .target import Target
from .views import place_of

if TYPE_CHECKING:
    from singe.core.dispatch import Kernel, Tensors

DIGITS = 256  # and threads in a block
_LANES = 16  # of a gang, which has a word for each digit: a bit for each of them, and a count above those
_GANGS = DIGITS // _LANES
_COUNTING = Fold("add", int32, 1)


def shifts_of(dtype: DType) -> range:
    """Where the bytes lie that tell keys apart. Those of a half float come from a float32."""
    return {bfloat16: range(16, 32, 8), float16: range(8, 32, 8)}.get(dtype, range(0, 8 * dtype.itemsize, 8))


@k.plain
def _digit(key: Any, shift: Any, flip: Any) -> Any:
    return k.cast(key >> (shift & 8 * key.dtype.itemsize - 1), int32) & DIGITS - 1 ^ flip


@k.plain
def _own(x: Any, is_descending: bool, entries: int, shift: Any, flip: Any) -> tuple[Any, ...]:
    """This thread's line, places and keys. Past the end they have the last digit, and so stay there."""
    *line, tile = place_of(k.block_id(), (*x.shape[:-1], k.ceil_div(x.shape[-1], DIGITS * entries)))
    first = (tile * _GANGS + k.thread_id() // _LANES) * _LANES * entries + k.thread_id() % _LANES
    places = [first + step * _LANES for step in range(entries)]
    keys = [key_of(x[(*line, k.minimum(at, x.shape[-1] - 1))], is_descending, is_descending) for at in places]
    last = ~(k.cast(flip, keys[0].dtype) << shift)
    return tuple(line), places, [k.where(at < x.shape[-1], key, last) for at, key in zip(places, keys)]


@k.plain
def _tally(counts: Any) -> tuple[Any, Any]:
    """Where this block has the count of the digit that is this thread's number."""
    tiles = counts.shape[1] // DIGITS
    line, tile = place_of(k.block_id(), (0, tiles))
    return line, k.thread_id() * tiles + tile


def _tiles(x: Layout, entries: int) -> int:
    return math.prod(x.shape[:-1]) * int(k.ceil_div(x.shape[-1], DIGITS * entries))


@k.define(checked=False, overlaps=True, block=DIGITS, grid=_tiles)
def _count(x: Any, is_descending: bool, entries: k.Const, shift: Any, flip: Any, counts: k.Output) -> None:
    bins, keys = k.shared(DIGITS, int32), _own(x, is_descending, entries, shift, flip)[2]
    bins[k.thread_id()] = 0
    k.barrier()
    for key in keys:
        k.atomic_add(bins, _digit(key, shift, flip), 1)
    k.barrier()
    counts[_tally(counts)] = bins[k.thread_id()]


@k.plain
def _ones(bits: Any) -> Any:
    """How many of the low 16 bits are set."""
    pairs = (bits & 0xFFFF) - (bits >> 1 & 0x5555)
    fours = (pairs & 0x3333) + (pairs >> 2 & 0x3333)
    return (fours + (fours >> 4) & 0x0F0F) * 0x0101 >> 8 & 31


def _ranked(table: Any, digits: Any) -> Any:
    """Each entry's place in the sorted tile, and where the digit that is this thread's number ends there."""
    own, lane, row = k.thread_id(), k.cast(k.thread_id() % _LANES, int32), k.thread_id() // _LANES * DIGITS
    for gang in k.unroll(_GANGS):
        table[gang * DIGITS + own] = 0
    k.barrier()
    ranks: Any = ()
    for digit in digits:
        k.atomic_add(table, row + digit, (1 << _LANES) + (1 << lane))
        k.barrier()
        word = table[row + digit]
        ranks += ((word >> _LANES) - _ones(word & -1 << lane),)
        k.barrier()
        k.atomic_xor(table, row + digit, 1 << lane)
    k.barrier()

    counts = [table[gang * DIGITS + own] >> _LANES for gang in k.unroll(_GANGS)]
    before, total, boxes = k.cast(0, int32), sum(counts), mailboxes(_COUNTING)
    for bit in k.unroll(DIGITS.bit_length() - 1):
        (other,) = exchanged((total,), 1 << bit, boxes)
        before, total = before + k.where(own >> bit & 1, other, 0), total + other
    for gang, count in enumerate(counts):
        table[gang * DIGITS + own] = before
        before += count
    k.barrier()
    return [rank + table[row + digit] for rank, digit in zip(ranks, digits)], before


@k.define(checked=False, overlaps=True, block=DIGITS, grid=_tiles)
def _deal(
    x: Any, earlier: Any, ends: Any, is_descending: bool, entries: k.Const, shift: Any, flip: Any, outputs: k.Output
) -> None:
    """The outputs are positions, and keys if a pass is to follow. A tile is sorted first, so that it writes in runs."""
    line, places, keys = _own(x, is_descending, entries, shift, flip)
    table, sorted_keys = k.shared(max(_GANGS, entries) * DIGITS, int32), k.shared(entries * DIGITS, keys[0].dtype)
    ranks, end = _ranked(table, [_digit(key, shift, flip) for key in keys])
    positions = [earlier[0][(*line, min(at, x.shape[-1] - 1))] if earlier else at for at in places]
    moves = k.shared(DIGITS, int32)
    moves[k.thread_id()] = ends[_tally(ends)] - end
    k.barrier()
    for rank, key, position in zip(ranks, keys, positions):
        sorted_keys[rank], table[rank] = key, k.cast(position, int32)
    k.barrier()
    for first in k.unroll(range(0, entries * DIGITS, DIGITS)):
        slot = first + k.thread_id()
        entry = table[slot], sorted_keys[slot]
        place = slot + moves[_digit(entry[1], shift, flip)]
        if place < outputs[0].shape[-1]:
            for out, value in zip(outputs, entry):
                out[(*line, place)] = value


def entries_for(target: Target, dtype: DType) -> int:
    """How many entries a thread can take, or 0 if the device's blocks are too small."""
    room, entry_bytes = target.machine.max_shared_bytes // DIGITS - 4 * (_GANGS + 2), key_dtype(dtype).itemsize
    return max(0, min(RADIX_ENTRIES, room // entry_bytes)) if target.machine.max_block >= DIGITS else 0


def by_digits(target: Target, x: Layout, is_descending: bool, out: Layout) -> Kernel:
    """Along the last axis, whose positions fit an int32."""
    entries, shifts, lines = entries_for(target, x.dtype), shifts_of(x.dtype), math.prod(x.shape[:-1])
    counts = x.result((lines, DIGITS * _tiles(x, entries) // lines), int32)
    between = [x.result(x.shape, dtype) for dtype in (int32, key_dtype(x.dtype))]
    is_signed = x.dtype.kind in (FLOAT, SIGNED) or x.dtype.itemsize >= 4
    add_up, passes = scan(target, counts, _COUNTING, True, counts), []
    for shift in shifts:
        is_first, is_last = shift == shifts[0], shift == shifts[-1]
        keys, earlier = (x, []) if is_first else (between[1], between[:1])
        how = is_descending and is_first, entries, Size(shift), Size(DIGITS // 2 * (is_last and is_signed))
        deal = target.launch(_deal, keys, earlier, counts, *how, [out] if is_last else between)
        passes.append((target.launch(_count, keys, *how, counts), deal, is_last))

    def run(inputs: Tensors, outputs: Tensors) -> None:
        each, ends = (allocate(counts),), (allocate(counts),)
        for count, deal, is_last in passes:
            made = outputs if is_last else tuple(map(allocate, between))
            count(inputs[-1:] + each)
            add_up(each, ends)
            deal(inputs[::-1] + ends + made)
            inputs = made

    return run
