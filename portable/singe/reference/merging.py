"""Sorting a line too long to hold as a list: a stable merge sort whose positions lie in typed buffers."""

from ..core.compat import CHUNK, SMALL_HEAP, stable_order
from ..core.dtypes import int32, int64
from ..core.elements import Elements, chunks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .folds import Line

_WAYS = 2 if SMALL_HEAP else 8  # runs that are merged at once, and so chunks that are objects at once


class Order:
    """The sorted order of one line, in which NaN is the greatest value."""

    def __init__(self, line: "Line", descending: bool) -> None:
        self.line = line
        self.source, self.start, (self.length,), (self.step,) = line
        self.descending = descending

    def keys(self, positions: "list[int]") -> "list[Any]":
        start, step = self.start, self.step
        values = self.source.pick(positions if (start, step) == (0, 1) else [start + each * step for each in positions])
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

    def _sorted(self, positions: "list[int]") -> "list[int]":
        return [positions[rank] for rank in stable_order(self.keys(positions))]

    def _sorted_numbers(self, count: int) -> "Iterator[list[int]]":
        dtype = int32 if self.length < 1 << 31 else int64
        runs, spare = [Elements(bytearray(self.length * dtype.itemsize), dtype) for _ in range(2)]
        total = 0
        for positions in self.positions(False):
            runs.write(total, 1, positions)
            total += len(positions)
        width = _WAYS * CHUNK
        for first in range(0, total, width):
            runs.write(first, 1, self._sorted(runs.read(first, min(width, total - first))))
        while width < total:
            for first in range(0, total, _WAYS * width):
                starts = range(first, min(first + _WAYS * width, total), width)
                # Nothing past the first `count` positions of a run is ever wanted.
                spans = [(start, min(start + width, start + count, total)) for start in starts]
                self._merge(runs, spans, spare, first + count)
            runs, spare, width = spare, runs, _WAYS * width
        yield from chunks(runs, 0, (min(count, total),), (1,))

    def _merge(self, runs: Elements, spans: "list[tuple[int, int]]", target: Elements, stop: int) -> None:
        """Join neighbouring runs, as far as `stop`.

        Of their next chunks one ends lowest, and whatever precedes that end lies in those chunks. Such pieces are in
        order already, so the built-in sort only has to merge them.
        """
        done = spans[0][0]
        while spans and done < stop:
            ahead = [(start, min(start + CHUNK, end)) for start, end in spans]
            limit = min([self._rank(runs, end - 1) for _, end in ahead])
            cuts = [self._first_beyond(limit, runs, *span) for span in ahead]
            positions = []
            for (start, _), cut in zip(spans, cuts):
                positions += runs.read(start, cut - start)
            target.write(done, 1, self._sorted(positions))
            done += len(positions)
            spans = [(cut, end) for cut, (_, end) in zip(cuts, spans) if cut < end]

    def _rank(self, runs: Elements, index: int) -> "tuple[Any, int]":
        """The key of one entry, with its position to break ties."""
        positions = runs.read(index, 1)
        return self.keys(positions)[0], positions[0]

    def _first_beyond(self, limit: "tuple[Any, int]", runs: Elements, low: int, high: int) -> int:
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self._rank(runs, middle) <= limit else (low, middle)
        return low
