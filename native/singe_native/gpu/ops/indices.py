"""Checking indices on the device. The first that is out of range leaves a note, for the error at the next wait."""

from __future__ import annotations

import copy
import struct
import zlib
from typing import TYPE_CHECKING, Any, NamedTuple

from singe import kernel as k
from singe.core.backend import CPU
from singe.core.dtypes import int32, int64
from singe.core.layout import dense
from singe.core.storage import Storage
from singe.core.tensor import wrap

if TYPE_CHECKING:
    from singe.ops.gathering import Selection

    from ..runtime import Launch, Runtime

_NOTE = struct.Struct("<iqq")  # the site, or 0; the index; the extent


class Sites(NamedTuple):
    """A number for each of an op's indexed axes, which is the same in every process, as cached binaries need."""

    numbers: tuple[int, ...]
    wraps: bool


class Complaints:
    """A kernel that checks indices has `note` as its first output."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._sites: dict[int, tuple[Selection, int]] = {}
        storage = Storage(None)
        storage.pointer = runtime.reserve(_NOTE.size)
        self.note = wrap(storage, dense((_NOTE.size // 4,), int32, CPU))
        self._clear()

    def sites(self, selection: Selection) -> Sites:
        numbers = tuple([zlib.crc32(f"{selection.name} {axis}".encode()) >> 1 | 1 for axis in selection.axes])
        self._sites.update({number: (selection, which) for which, number in enumerate(numbers)})
        return Sites(numbers, selection.wraps)

    def explaining(self, launch: Launch) -> Launch:
        for fault in getattr(launch, "faults", ()):
            fault.kind = self._error
        return launch

    def _clear(self) -> None:
        self._runtime.write(self.note.storage.pointer, memoryview(bytes(_NOTE.size)))

    def _error(self, message: str) -> Exception:
        data = bytearray(_NOTE.size)
        with self._runtime.lock:
            self._runtime.read(self.note.storage.pointer, memoryview(data))
            self._clear()
        site, index, extent = _NOTE.unpack(data)
        if not site:
            return IndexError(message)
        selection, which = copy.copy(self._sites[site][0]), self._sites[site][1]
        selection.extents = [extent] * len(selection.axes)  # it may have been planned for another shape
        return selection.out_of_range(which, index)


def located(indices: Any, place: Any, extents: Any, sites: Sites, note: Any) -> tuple[Any, Any]:
    """The positions that the index tensors hold at a place, with 0 for one out of range, and whether none was."""
    positions: Any = ()
    is_valid = True
    for array, extent, site in zip(indices, extents, sites.numbers):
        index = array[place]
        position = index + extent if sites.wraps and index < 0 else index
        is_inside = (position >= 0) & (position < extent)
        if not is_inside:
            k.fail(IndexError("an index is out of range"))
            if k.atomic_compare_exchange(note, 0, 0, site) == 0:
                for at, number in ((1, index), (3, k.cast(extent, int64))):
                    note[at], note[at + 1] = number, number >> 32
        positions += (k.cast(position if is_inside else 0, k.index_dtype()),)
        is_valid &= is_inside
    return positions, is_valid
