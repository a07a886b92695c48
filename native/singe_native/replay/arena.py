"""One block of memory for all of a graph's temporaries, in which those that never meet share their places."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from weakref import WeakValueDictionary

from singe.core.backend import Backend
from singe.core.storage import Storage

from .tape import Virtual

_PAGE = 4096


class _Space:
    """Gives out the smallest gap that fits, and otherwise what lies above all that is taken."""

    def __init__(self) -> None:
        self.top = self.peak = 0
        self.gaps: list[tuple[int, int]] = []  # sizes and starts, in order
        self.ends: dict[int, int] = {}  # of the gaps, by their starts
        self.starts: dict[int, int] = {}  # and the reverse

    def take(self, size: int) -> int:
        index = bisect_left(self.gaps, (size, 0))
        if index == len(self.gaps):
            self.top += size
            self.peak = max(self.peak, self.top)
            return self.top - size
        start, end = self._close(self.gaps[index][1])
        if start + size < end:
            self.give_back(start + size, end)
        return start

    def give_back(self, start: int, end: int) -> None:
        if start in self.starts:
            start = self._close(self.starts[start])[0]
        if end in self.ends:
            end = self._close(end)[1]
        if end == self.top:
            self.top = start
        else:
            self.ends[start], self.starts[end] = end, start
            insort(self.gaps, (end - start, start))

    def _close(self, start: int) -> tuple[int, int]:
        end = self.ends.pop(start)
        del self.starts[end], self.gaps[bisect_left(self.gaps, (end - start, start))]
        return start, end


def lay_out(uses: Sequence[Iterable[Virtual]], alignment: int) -> tuple[dict[Storage, int], int]:
    """Offsets for the buffers that each of a sequence of stages uses, and the bytes that they span."""
    last_use = {buffer: time for time, buffers in enumerate(uses) for buffer in buffers}
    offsets: dict[Storage, int] = {}
    ending: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    space = _Space()
    for time, buffers in enumerate(uses):
        for buffer in sorted({each for each in buffers if each not in offsets}, key=lambda each: -each.nbytes):
            size = -(-buffer.nbytes // alignment) * alignment
            size += 0 if size % _PAGE else alignment  # addresses a whole number of pages apart compete in the caches
            start = offsets[buffer] = space.take(size)
            ending[last_use[buffer]].append((start, start + size))
        for start, end in ending.pop(time, ()):
            space.give_back(start, end)
    return offsets, space.peak


class Arenas:
    """The idle arenas of one size. A call takes one for itself, so that calls can overlap."""

    def __init__(self, allocate: Callable[[], Storage]) -> None:
        self.allocate = allocate
        self.idle: list[Storage] = []

    def take(self) -> Storage:
        try:
            return self.idle.pop()
        except IndexError:
            arena = self.allocate()
            arena.shared = True  # steps write to it uncounted
            return arena


_arenas: WeakValueDictionary[tuple[Backend, int], Arenas] = WeakValueDictionary()


def arenas_of(backend: Backend, nbytes: int) -> Arenas:
    """Programs of similar sizes share their arenas, which go when the last of them does."""
    grain = 1 << max(nbytes.bit_length() - 2, 12)
    size = -(-max(nbytes, 1) // grain) * grain
    return _arenas.setdefault((backend, size), Arenas(backend.allocator(size)))
