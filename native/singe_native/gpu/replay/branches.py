"""Which of a sequence of tasks must wait for which. A card runs the others side by side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple


class Access(NamedTuple):
    memory: Hashable
    start: int
    end: int
    writes: bool


def prerequisites(tasks: Iterable[list[Access]]) -> Iterator[list[int]]:
    """For each task, the earlier ones that it waits for, without those that it would wait for through others."""
    visible: defaultdict[Hashable, list[tuple[Access, int]]] = defaultdict(list)  # not yet hidden by a later write
    ancestors: list[int] = []  # a bit for each
    for task, accesses in enumerate(tasks):
        clashes = {other for new in accesses for old, other in visible[new.memory] if _clash(old, new)}
        needed, reached = [], 0
        for other in sorted(clashes, reverse=True):
            if not reached >> other & 1:
                needed.append(other)
                reached |= ancestors[other] | 1 << other
        ancestors.append(reached)
        for new in sorted(accesses, key=lambda access: access.writes):
            if new.writes:
                visible[new.memory] = [pair for pair in visible[new.memory] if not _covers(new, pair[0])]
            visible[new.memory].append((new, task))
        yield needed


def _clash(a: Access, b: Access) -> bool:
    return a.start < b.end and b.start < a.end and (a.writes or b.writes)


def _covers(a: Access, b: Access) -> bool:
    return a.start <= b.start and b.end <= a.end
