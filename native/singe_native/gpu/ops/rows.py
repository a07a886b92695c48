"""Rows that a team of threads reduces and rewrites. They stay in registers, unless they are long."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from singe import kernel as k
from singe.core.dtypes import widened
from singe.core.layout import Layout

from ... import tuning
from .groups import View, across, axes_of, extents, folded, launch, power_of_two, read, run_width, view, write

if TYPE_CHECKING:
    from ..runtime import Launch
    from .target import Target


@dataclass(frozen=True)
class Teams:
    threads: int
    size: int  # of a team
    width: int  # of a run
    slots: int  # how many runs each thread holds, or 0 if it reads them again for each pass


def lines_of(x: Layout, shape: Sequence[int], axes: Sequence[int]) -> View:
    """`x`, broadcast to a shape, with rows along those axes."""
    every = axes_of(x, shape)
    return view(x, [axis for at, axis in enumerate(every) if at not in axes], [every[at] for at in axes])


def launch_on_rows(
    target: Target, kernel: k.Kernel, whole: Sequence[View], held: int, *arguments: Any
) -> Launch | None:
    """The kernel takes its plan and then the arguments. Of the views of `whole` rows, the first `held` are kept."""
    (count, length), machine, first = extents(whole[0]), target.machine, whole[0][0]
    if not count * length or (length > tuning.LONGEST_LONE_ROW and count * machine.max_block < target.threads // 4):
        return None
    width, largest = run_width(*[x for x, _ in whole]), 1 << machine.max_block.bit_length() - 1
    runs, room = length // width, tuning.HELD_ELEMENTS * 4 // widened(first.dtype).itemsize
    size = max(power_of_two(k.ceil_div(runs, min(tuning.ROW_RUNS, room // (held * width) or 1))), min(runs, 8))
    size = power_of_two(size)
    if size > 256 and 2 * runs * width * held <= size * room:
        size //= 2
    if abs(first.strides[-1]) > abs(first.strides[whole[0][1][0] - 1]) and count >= target.threads // 16:
        size = 1  # neighbours in memory are in different rows
    size = min(size, largest)
    slots = k.ceil_div(runs, size)
    plan = Teams(min(max(size, tuning.ROW_THREADS), largest), size, width, slots * (slots * width * held <= room))
    return launch(target, kernel, k.ceil_div(count, plan.threads // size), plan, *arguments)


@dataclass(frozen=True, eq=False)
class Row:
    """The same row of several views. A function of it gets a run of each."""

    plan: Teams
    views: tuple[View, ...]
    index: Any
    exists: Any  # spare teams go through the last row again, and write nothing
    length: Any
    held: tuple[Any, ...]
    steps: tuple[Any, ...] = ()

    @property
    def leads(self) -> Any:
        """Whether this is the one thread that writes what the row has only one of."""
        return self.exists & (k.thread_id() % self.plan.size == 0)

    @k.plain
    def column(self, slot: Any) -> Any:
        return (slot * self.plan.size + k.thread_id() % self.plan.size) * self.plan.width

    @k.plain
    def at(self, views: Any, column: Any) -> tuple[Any, ...]:
        column = k.minimum(column, self.length - self.plan.width)
        return tuple(read(x, (self.index, column), self.plan.width) for x in views)

    def mapped(self, function: Any) -> Any:
        """The row of the function's results, which are a tuple."""
        return _changed(self, tuple([function(*runs) for runs in self.held]), function)

    def _read_again(self, column: Any) -> Any:
        runs = self.at(self.views, column)
        for step in self.steps:
            runs = step(*runs)
        return runs

    def reduced(self, op: str, function: Any) -> Any:
        plan, neutral = self.plan, 0.0 if op == "add" else -math.inf
        if plan.slots:
            terms = [folded(op, function(*runs)) for runs in self.held]
            total = folded(op, [*terms[:-1], k.where(self.column(plan.slots - 1) < self.length, terms[-1], neutral)])
        else:
            total = k.cast(neutral, widened(self.views[0][0].dtype))
            for column in range(self.column(0), self.length, plan.size * plan.width):
                total = folded(op, (total, folded(op, function(*self._read_again(column)))))
        return across(op, total, plan.size)

    def mean(self, function: Any) -> Any:
        return self.reduced("add", function) / self.length

    def write(self, out: View, function: Any, *others: View) -> None:
        """The function also gets the first column of the runs, and a run of each of the other views."""
        columns = [self.column(slot) for slot in range(self.plan.slots)]
        results = [function(j, *runs, *self.at(others, j)) for j, runs in zip(columns, self.held)]
        for slot, run in enumerate(results):
            if self.exists & (slot < len(results) - 1 or columns[slot] < self.length):
                write(out, (self.index, columns[slot]), run)
        if not results and self.exists:
            for j in range(self.column(0), self.length, self.plan.size * self.plan.width):
                write(out, (self.index, j), function(j, *self._read_again(j), *self.at(others, j)))


@k.plain
def _changed(row: Row, held: tuple[Any, ...], step: Any) -> Row:
    return replace(row, held=held, steps=(*row.steps, step))


@k.plain
def row_of(plan: Teams, *views: View) -> Row:
    (count, length), index = extents(views[0]), k.position() // plan.size
    row = Row(plan, views, k.minimum(index, count - 1), index < count, length, ())
    return replace(row, held=tuple(row.at(views, row.column(slot)) for slot in range(plan.slots)))
