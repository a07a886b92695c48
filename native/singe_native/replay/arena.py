"""One block of memory for all of a graph's temporaries, in which those that never meet share their places."""

from __future__ import annotations

from bisect import insort
from collections.abc import Callable, Iterable, Sequence
from weakref import WeakValueDictionary

from singe.core.backend import Backend
from singe.core.storage import Storage

from .tape import Virtual

_PAGE = 4096


def lay_out(uses: Sequence[Iterable[Virtual]], alignment: int) -> tuple[dict[Storage, int], int]:
    """Offsets for the buffers that each of a sequence of stages uses, and the bytes that they span."""
    last_use = {buffer: time for time, buffers in enumerate(uses) for buffer in buffers}
    offsets: dict[Storage, int] = {}
    live: list[tuple[int, int, int]] = []  # start, end, last use
    total = 0
    for time, buffers in enumerate(uses):
        live = [each for each in live if each[2] >= time]
        for buffer in sorted({each for each in buffers if each not in offsets}, key=lambda each: -each.nbytes):
            size = -(-buffer.nbytes // alignment) * alignment
            size += 0 if size % _PAGE else alignment  # addresses a whole number of pages apart compete in the caches
            start = 0
            for other_start, other_end, _ in live:
                if other_start - start >= size:
                    break
                start = other_end
            offsets[buffer], total = start, max(total, start + size)
            insort(live, (start, start + size, last_use[buffer]))
    return offsets, total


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
