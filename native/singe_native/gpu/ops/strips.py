"""Matrices that stay in the registers of tensor cores. Each warp has a strip of the rows, and four threads each row."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

from singe import kernel as k
from singe.core.dtypes import float32
from singe.kernel.values import context

WARP, TEAM = 32, 4


class Strips(NamedTuple):
    """`mine` is a thread's part: of each piece of 16 by 8, two neighbours in each of two rows."""

    shape: tuple[int, int]
    mine: Any

    @property
    def height(self) -> int:
        """How many rows a thread has."""
        return int(self.mine.size * TEAM // self.shape[1])

    @k.plain
    def slot(self, own: Any, at: Any) -> Any:
        """Of the thread's element `at` in its row `own`."""
        return (own // 2 * (self.shape[1] // 8) + at // 2) * 4 + own % 2 * 2 + at % 2

    @k.plain
    def row(self, own: Any) -> Any:
        return (k.thread_id() // WARP * self.height + own) * 8 + k.thread_id() % WARP // TEAM

    @k.plain
    def get(self, own: int) -> Any:
        return k.Vector(self.mine[self.slot(own, at)] for at in range(self.shape[1] // TEAM))

    @k.plain
    def put(self, own: int, values: Any) -> None:
        for at, value in enumerate(values):
            self.mine[self.slot(own, at)] = value


@k.plain
def column(at: Any) -> Any:
    """Of a thread's element `at` in any of its rows."""
    return at // 2 * 8 + k.thread_id() % TEAM * 2 + at % 2


@k.plain
def zeros(rows: int, columns: int) -> Strips:
    strips = Strips((rows, columns), k.local(rows * columns // k.block_size(), float32))
    for slot in range(strips.mine.size):
        strips.mine[slot] = 0
    return strips


@k.plain
def add_product(sums: Strips, a: Any, b: Any) -> None:
    """sums += a @ b, where `b` is in shared memory, and `a` there too or in strips. The block does not meet."""
    tiles = [replace(x.mine, shape=x.shape, strides=(0, 0)) if type(x) is Strips else x for x in (sums, a, b)]
    with context().special("multiply_strips", tiles):
        sums.mine[0] = math.nan  # only a dialect with tensor cores has this product, and puts it in this line's place
