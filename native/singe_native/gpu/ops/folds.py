"""What reductions, scans and scatters share: how terms combine, and how a block's threads divide lines of them.

A term is a tuple: one number, a few, the parts of a complex one, or a key and its position. The order in which terms
combine depends only on the shapes, so every run gives the same bits.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from singe import kernel as k
from singe.core.dtypes import BOOL, FLOAT, UNSIGNED, DType, int32, int64, integer_range, real_of, uint32, widened
from singe.kernel.values import compute

from ...complexes import FORMULAS
from ..tuning import FOLDED_ROUNDS, FOLDING_WAVES
from .groups import power_of_two
from .target import Target

_COMBINERS = {"sum": "add", "mean": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}


class Fold(NamedTuple):
    name: str  # of a scalar op, or "first" for the least key, and of those the least position
    dtype: DType
    parts: int
    abreast: bool = False  # the parts are terms of neighbouring lines


def fold_of(name: str, dtype: DType) -> Fold:
    """For an op or a way to combine, and the dtype of the results."""
    name = _COMBINERS.get(name.rpartition("_")[2], name)
    if dtype.kind == BOOL:  # as words, which every device exchanges and stores as they are
        return Fold("maximum" if name in ("add", "maximum") else "minimum", uint32, 1)
    return Fold(name, widened(real_of(dtype)), 1 + dtype.is_complex)


@k.plain
def identity(fold: Fold) -> tuple[Any, ...]:
    name, dtype, parts, abreast = fold
    ends = (-math.inf, math.inf) if dtype.kind == FLOAT else integer_range(dtype)
    starts = {"add": (0, 0), "multiply": (1, 0), "maximum": ends, "minimum": ends[1:], "first": ends[1:] * 2}
    return tuple([k.cast(start, dtype) for start in (starts[name][:1] * parts if abreast else starts[name][:parts])])


@k.plain
def chosen(condition: Any, a: Any, b: Any) -> tuple[Any, ...]:
    return tuple([k.where(condition, *pair) for pair in zip(a, b)])


@k.plain
def precedes(a: Any, b: Any) -> Any:
    """Of two keys with their positions."""
    return (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))


@k.plain
def combined(fold: Fold, a: Any, b: Any) -> tuple[Any, ...]:
    if fold.name == "first":
        return chosen(precedes(b, a), b, a)
    if fold.parts == 2 and not fold.abreast:
        return tuple(FORMULAS[fold.name](*a, *b))
    return tuple([compute(fold.name, *pair) for pair in zip(a, b)])


def key_dtype(dtype: DType) -> DType:
    return int64 if dtype.itemsize == 8 else int32


@k.plain
def key_of(x: Any, is_descending: bool, nan_leads: bool) -> Any:
    """A signed integer that sorts as `x` should. The two zeros have the same."""
    dtype = key_dtype(x.dtype)
    least, greatest = integer_range(dtype)
    if x.dtype.kind != FLOAT:
        key = k.cast(x, dtype) ^ (least if x.dtype.kind == UNSIGNED and x.dtype.itemsize >= 4 else 0)
        return ~key if is_descending else key
    bits = k.bitcast(x, dtype)
    size, infinity = bits & greatest, k.bitcast(k.cast(math.inf, x.dtype), dtype)
    return k.where(size > infinity, least if nan_leads else greatest, k.where((bits < 0) ^ is_descending, -size, size))


class Crew(NamedTuple):
    """A block has several `lines`, each of which several `lanes` share."""

    lines: int
    lanes: int
    along: bool  # neighbouring threads have the same line
    terms: int  # that a thread loads in one round

    @property
    def distances(self) -> tuple[int, ...]:
        """The bits of a thread's number that tell its lane."""
        return tuple([(1 if self.along else self.lines) << bit for bit in range(self.lanes.bit_length() - 1)])

    @k.plain
    def seat(self) -> tuple[Any, Any]:
        """This thread's line, among those of the whole launch, and its lane."""
        order = 1 if self.along else -1
        line, lane = k.unravel(k.thread_id(), (self.lines, self.lanes)[::order])[::order]
        return k.block_id(0) * self.lines + line, lane


def crew_for(target: Target, lines: int, length: int, along: bool, terms: int) -> tuple[Crew, int]:
    """The crew for lines whose neighbours in memory lie `along` them or across, and how much of one a block takes."""
    block = target.machine.block
    if along:
        lanes = 1 if length <= 8 else 4 if length <= 64 else 32 if length <= 2048 else block
    else:
        lanes = 1 if length <= 32 else block // min(max(power_of_two(lines), 4), 32)
    crew, (few, many) = Crew(block // lanes, lanes, along and lanes > 1, terms), FOLDED_ROUNDS
    rounds = k.ceil_div(max(length, 1), lanes * terms)
    if rounds > few:  # more blocks, to occupy the device and to keep each thread's sum short and so accurate
        wanted = k.ceil_div(FOLDING_WAVES * target.threads, k.ceil_div(lines, crew.lines) * block)
        rounds = min(many, max(few // 2, k.ceil_div(rounds, wanted)))
    return crew, rounds * lanes * terms


@k.plain
def mailboxes(fold: Fold) -> list[Any]:
    return [k.shared(k.block_size(), fold.dtype) for _ in range(fold.parts)]


@k.plain
def exchanged(term: Any, distance: int, boxes: Any) -> tuple[Any, ...]:
    """The term of the thread whose number differs in that bit."""
    if distance < k.subgroup_size():
        return tuple([k.subgroup_shuffle(part, k.lane_id() ^ distance) for part in term])
    for box, part in zip(boxes, term):
        box[k.thread_id()] = part
    k.barrier()
    other = tuple([box[k.thread_id() ^ distance] for box in boxes])
    k.barrier()
    return other
