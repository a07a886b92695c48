"""Rows that a team of threads reduces and rewrites. They stay in registers, unless they are long."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from singe import kernel as k
from singe.core.dtypes import widened
from singe.core.layout import Layout

from .. import tuning
from .groups import (
    RUN_BYTES,
    View,
    across,
    axes_of,
    extents,
    folded,
    launch,
    place,
    power_of_two,
    read,
    run_width,
    view,
    write,
)

if TYPE_CHECKING:
    from ..runtime import Launch
    from .target import Target


@dataclass(frozen=True)
class Teams:
    threads: int
    size: int  # of a team
    width: int  # of a run
    slots: int  # how many runs each thread holds
    batch: int = 0  # any before those it takes so many at a turn, in each pass
    stashed: int = 0  # turns whose runs wait in shared memory
    skewed: bool = False  # rows begin anywhere, so that a few elements at each end belong to no aligned run
    abreast: bool = False  # neighbouring threads are in different teams, as neighbours in memory are in different rows


def lines_of(x: Layout, shape: Sequence[int], axes: Sequence[int]) -> View:
    """`x`, broadcast to a shape, with rows along those axes."""
    every = axes_of(x, shape)
    return view(x, [axis for at, axis in enumerate(every) if at not in axes], [every[at] for at in axes])


def launch_on_rows(
    target: Target, kernel: k.Kernel, whole: Sequence[View], held: int, *arguments: Any
) -> Launch | None:
    """The kernel takes its plan and then the arguments. Of the views of `whole` rows, the first `held` are kept."""
    (count, length), machine, (first, ranks) = extents(whole[0]), target.machine, whole[0]
    if not count * length or (length > tuning.LONGEST_LONE_ROW and count * machine.max_block < target.threads // 4):
        return None
    largest, room = 1 << machine.max_block.bit_length() - 1, tuning.HELD_ELEMENTS * 4 // widened(first.dtype).itemsize
    if abs(first.strides[-1]) > abs(first.strides[ranks[0] - 1]) and count >= tuning.ABREAST_ROWS:
        size = min(power_of_two(k.ceil_div(length * held, room)), largest // tuning.ABREAST_ROWS)
        plan = Teams(min(max(size * tuning.ABREAST_ROWS, machine.block), largest), size, 1, 0, abreast=True)
    else:
        plan = _teams_along(whole, room // held, largest)
    slots = k.ceil_div(length // plan.width, plan.size)
    if slots * plan.width * held <= room:
        plan = replace(plan, slots=slots)
    else:
        batch = max(1, tuning.STREAMED_ELEMENTS // (plan.width * held))
        turn_bytes = batch * plan.threads * plan.width * max(first.dtype.itemsize, 4 * (machine.name == "wgsl"))
        spare = min(tuning.STASHED_BYTES * plan.threads, machine.max_shared_bytes - 24 * plan.threads) * (held == 1)
        turns, last = divmod(slots - 1, batch)
        plan = replace(plan, slots=last + 1, batch=batch, stashed=min(turns, max(spare, 0) // turn_bytes))
    return launch(target, kernel, k.ceil_div(count, plan.threads // plan.size), plan, *arguments)


def _teams_along(whole: Sequence[View], room: int, largest: int) -> Teams:
    (first, _), length = whole[0], extents(whole[0])[1]
    width, widest = run_width(*[x for x, _ in whole]), RUN_BYTES // first.dtype.itemsize
    skewed = width * first.dtype.itemsize <= tuning.NARROW_RUN_BYTES and length >= tuning.SKEWED_RUNS * widest
    skewed &= all(ranks[1] == 1 == x.strides[-1] and (_is_common(x) or _lie_alike(x, first)) for x, ranks in whole)
    width = widest if skewed else width
    runs, least = length // width, tuning.LEAST_TEAMS[skewed or width < widest]
    size = power_of_two(max(k.ceil_div(runs, min(tuning.ROW_RUNS, room // width or 1)), min(runs, least)))
    if length * first.dtype.itemsize <= tuning.LONE_THREAD_BYTES:
        size = 1
    if size > 256 and 2 * runs * width <= size * room:
        size //= 2
    size = min(size, largest, tuning.LONG_TEAMS[length * first.dtype.itemsize > tuning.LONG_ROW_BYTES])
    return Teams(min(max(size, tuning.ROW_THREADS), largest), size, width, 0, skewed=skewed)


def _lie_alike(x: Layout, other: Layout) -> bool:
    return (x.shape, x.strides) == (other.shape, other.strides)


@k.plain
def _is_common(x: Any) -> bool:
    """Whether all rows are one and the same, as those of a weight are."""
    return all(type(stride) is int and not stride for stride in x.strides[:-1])


class Seat(NamedTuple):
    """Where a thread has a run. One that lies past the end is moved back into the row, and does not count."""

    column: Any
    width: int
    counts: Any


@dataclass(frozen=True, eq=False)
class Row:
    """The same row of several views. A function of it gets a run of each."""

    plan: Teams
    views: tuple[View, ...]
    index: Any
    exists: Any  # spare teams go through the last row again, and write nothing
    member: Any
    length: Any
    span: tuple[Any, Any]  # of the aligned runs
    held: tuple[tuple[Seat, Any], ...] = ()
    stash: Any = None
    steps: tuple[Any, ...] = ()

    @property
    def leads(self) -> Any:
        """Whether this is the one thread that writes what the row has only one of."""
        return self.exists & (self.member == 0)

    @property
    def turns(self) -> Any:
        plan = self.plan
        return (k.ceil_div(self.length // plan.width, plan.size) - plan.slots) // plan.batch if plan.batch else 0

    @k.plain
    def seat(self, slot: Any, is_last: bool = False) -> Seat:
        (start, end), plan = self.span, self.plan
        column = start + (slot * plan.size + self.member) * plan.width
        if not is_last:
            return Seat(column, plan.width, True)
        return Seat(k.minimum(column, end - plan.width), plan.width, column < end)

    @k.plain
    def ends(self) -> list[Seat]:
        """For the elements before and after the aligned runs."""
        (start, end), most = self.span, 2 * (self.plan.width - 1) * self.plan.skewed
        numbers = [first + self.member for first in range(0, most, self.plan.size)]
        columns = [k.where(number < start, number, number + end - start) for number in numbers]
        return [Seat(k.minimum(column, self.length - 1), 1, column < self.length) for column in columns]

    @k.plain
    def at(self, views: Any, seat: Seat) -> tuple[Any, ...]:
        is_skewed = self.plan.skewed and not _is_common(self.views[0][0])
        return tuple(
            k.Vector(read(x, (self.index, seat.column + step), 1)[0] for step in range(seat.width))
            if is_skewed and _is_common(x[0])
            else read(x, (self.index, seat.column), seat.width)
            for x in views
        )

    def mapped(self, function: Any) -> Any:
        """The row of the function's results, which are a tuple."""
        return _changed(self, tuple([(seat, function(*runs)) for seat, runs in self.held]), function)

    def taken(self, turn: Any) -> Any:
        """The seats and runs of one turn."""
        plan = self.plan
        slots = [turn * plan.batch + step for step in k.unroll(plan.batch)]
        seats = [self.seat(slot) for slot in slots]
        if plan.stashed and turn < plan.stashed:
            each = [(self.stash.load((slot, k.thread_id() * plan.width), plan.width),) for slot in slots]
        else:
            each = [self.at(self.views, seat) for seat in seats]
        for step in self.steps:
            each = [step(*runs) for runs in each]
        return tuple(zip(seats, each))

    def across(self, op: str, value: Any) -> Any:
        """Combines a number over the team."""
        plan = self.plan
        if not plan.abreast or plan.size == 1:
            return across(op, value, plan.size)
        teams = plan.threads // plan.size
        parts, own = k.shared((plan.size, teams), value.dtype), k.thread_id() % teams
        parts[self.member, own] = value
        k.barrier()
        return folded(op, [parts[member, own] for member in k.unroll(plan.size)])

    def reduced(self, op: str, function: Any) -> Any:
        neutral = 0.0 if op == "add" else -math.inf

        def terms(seated: Any) -> Any:
            return [k.where(seat.counts, folded(op, function(*runs)), neutral) for seat, runs in seated]

        total = folded(op, terms(self.held))
        if self.plan.batch:
            for turn in range(self.turns):
                total = folded(op, (total, folded(op, terms(self.taken(turn)))))
        return self.across(op, total)

    def mean(self, function: Any) -> Any:
        return self.reduced("add", function) / self.length

    def write(self, out: View, function: Any, *others: View) -> None:
        """The function also gets the first column of the runs, and a run of each of the other views."""

        def put(seated: Any) -> None:
            results = [function(seat.column, *runs, *self.at(others, seat)) for seat, runs in seated]
            for (seat, _), run in zip(seated, results):
                if self.exists & seat.counts:
                    write(out, (self.index, seat.column), run)

        put(self.held)
        if self.plan.batch:
            for turn in range(self.turns - 1, -1, -1):  # what was read last is likeliest to be in the cache
                put(self.taken(turn))


@k.plain
def _changed(row: Row, held: tuple[Any, ...], step: Any) -> Row:
    return replace(row, held=held, steps=(*row.steps, step))


@k.plain
def row_of(plan: Teams, *views: View) -> Row:
    (count, length), x, teams = extents(views[0]), views[0], plan.threads // plan.size
    order = -1 if plan.abreast else 1
    team, member = k.unravel(k.thread_id(), (teams, plan.size)[::order])[::order]
    number = k.block_id() * teams + team
    index, span = k.minimum(number, count - 1), (0, length)
    if plan.skewed:
        start = -sum(at * stride for at, stride in zip(place(x, (index, 0)), x[0].strides)) % plan.width
        span = start, length - (length - start) % plan.width
    row = Row(plan, views, index, number < count, member, length, span)
    if plan.stashed:
        row = replace(row, stash=k.shared((plan.stashed * plan.batch, plan.threads * plan.width), x[0].dtype))
        for slot in range(row.stash.shape[0]):
            source = place(x, (index, row.seat(slot).column))
            k.copy_async(row.stash, (slot, k.thread_id() * plan.width), x[0], source, plan.width)
    first = row.turns * plan.batch
    seats = [row.seat(first + slot, slot == plan.slots - 1) for slot in range(plan.slots)] + row.ends()
    row = replace(row, held=tuple((seat, row.at(views, seat)) for seat in seats))
    if plan.stashed:
        k.wait_copies()
    return row
