"""PyPy's and CPython's quicker twins of `StructCells`. They are apart so as to stay out of MicroPython's heap."""

import struct

from .cells import StructCells, packed
from .compat import PYPY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any


class CompiledCells(StructCells):
    """PyPy compiles the methods of a `Struct` to single loads and stores, but refuses them some memoryviews."""

    def pick(self, positions: "Iterable[int]") -> "list[Any]":
        buffer, cell, size = self.buffer, struct.Struct(self.code), self.size
        values = [cell.unpack_from(buffer, position * size)[0] for position in positions]
        return list(map(bool, values)) if self.is_bool else values

    def put(self, positions: "Iterable[int]", values: "Sequence[Any]") -> None:
        buffer, cell, size = self.buffer, struct.Struct(self.code), self.size
        if isinstance(buffer, memoryview):
            super().put(positions, values)
            return
        for index, position in enumerate(positions):
            cell.pack_into(buffer, position * size, values[index])


class CastCells:
    """Through `memoryview.cast`, whose slices do the striding in C."""

    def __init__(self, buffer: "Any", code: "Any") -> None:
        view = memoryview(buffer)
        spare = len(view) % struct.calcsize(code)
        self.row = (view[:-spare] if spare else view).cast(code)
        self.code = code

    def view(self, start: int, count: int, step: int) -> "Any":
        stop = start + count * step
        return self.row[start : stop if stop >= 0 else None : step]

    def read(self, start: int, count: int, step: int) -> "list[Any]":
        values: "list[Any]" = self.view(start, count, step).tolist()
        return values

    def write(self, start: int, step: int, values: "Sequence[Any]") -> None:
        self.view(start, len(values), step)[:] = self._packed(values)

    def pick(self, positions: "Iterable[int]") -> "list[Any]":
        return list(map(self.row.__getitem__, positions))

    def put(self, positions: "Iterable[int]", values: "Sequence[Any]") -> None:
        row = self.row
        for position, value in zip(positions, self._packed(values)):
            row[position] = value

    def _packed(self, values: "Sequence[Any]") -> "Any":
        if isinstance(values, memoryview) and values.format == self.code:
            return values
        return memoryview(packed(self.code, values)).cast(self.code)


Cells = CompiledCells if PYPY else CastCells
