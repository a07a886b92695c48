"""Sorting a line too long to hold as a list: a stable merge sort whose positions lie in typed buffers."""

import math

from ..core.compat import CHUNK, stable_order
from ..core.dtypes import int32, int64
from ..core.elements import Elements, chunks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .folds import Line


class Order:
    """The sorted order of one line, in which NaN is the greatest value."""

    def __init__(self, line: "Line", descending: bool) -> None:
        self.line = line
        self.source, self.start, (self.length,), (self.step,) = line
        self.descending = descending

    def keys(self, positions: "list[int]") -> "list[Any]":
        start, step = self.start, self.step
        values = self.source.pick([start + position * step for position in positions])
        return [-value for value in values] if self.descending else values

    def positions(self, of_nans: bool) -> "Iterator[list[int]]":
        """Where the NaNs lie, or else where the numbers do."""
        for index, chunk in enumerate(chunks(*self.line)):
            yield [position for position, value in enumerate(chunk, index * CHUNK) if (value != value) == of_nans]

    def first(self, count: int) -> "Iterator[list[int]]":
        """The first `count` positions in sorted order, a chunk at a time."""
        parts = [self._sorted_numbers(count), self.positions(True)]
        for part in reversed(parts) if self.descending else parts:
            for chunk in part:
                yield chunk[:count]
                count -= len(chunk)
                if count <= 0:
                    return

    def _sorted_numbers(self, count: int) -> "Iterator[list[int]]":
        dtype = int32 if self.length < 1 << 31 else int64
        runs, spare = [Elements(bytearray(self.length * dtype.itemsize), dtype) for _ in range(2)]
        total = 0
        for positions in self.positions(False):
            runs.write(total, 1, positions)
            total += len(positions)
        for index, positions in enumerate(chunks(runs, 0, (total,), (1,))):
            runs.write(index * CHUNK, 1, [positions[rank] for rank in stable_order(self.keys(positions))])
        width = CHUNK
        while width < total:
            for first in range(0, total, 2 * width):
                self._merge(runs, spare, first, min(first + width, total), min(first + 2 * width, total), count)
            runs, spare, width = spare, runs, 2 * width
        yield from chunks(runs, 0, (min(count, total),), (1,))

    def _merge(self, runs: Elements, target: Elements, first: int, middle: int, end: int, count: int) -> None:
        """Join two neighbouring runs. Nothing past the first `count` positions of a run is ever wanted."""
        left = self._pairs(runs, first, min(middle - first, count))
        right = self._pairs(runs, middle, min(end - middle, count))
        a, b, end = next(left), next(right), min(end, first + count)
        for done in range(first, end, CHUNK):
            merged = []
            for _ in range(min(CHUNK, end - done)):
                if b < a:
                    merged.append(b[1])
                    b = next(right)
                else:
                    merged.append(a[1])
                    a = next(left)
            target.write(done, 1, merged)

    def _pairs(self, runs: Elements, first: int, length: int) -> "Iterator[tuple[Any, int]]":
        """A run's keys, each with its position to break ties, and then a pair that is greater than any."""
        for positions in chunks(runs, first, (length,), (1,)):
            yield from zip(self.keys(positions), positions)
        yield math.inf, self.length
