"""Buffers as rows of machine numbers."""

import struct
from array import array

from .compat import MICROPYTHON, PYPY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any


def packed(code: str, values: "Sequence[Any]") -> "bytes | bytearray":
    """Spreading values as arguments is quickest on CPython, slow on PyPy, and overflows MicroPython's stack."""
    if MICROPYTHON:
        return bytearray(array(code, values))  # `bytes` would be hashed
    if PYPY:
        return array(code, values).tobytes()
    return struct.Struct(f"{len(values)}{code}").pack(*values)


class StructCells:
    """A buffer as a row of machine numbers, read and written in strided runs."""

    def __init__(self, buffer: "Any", code: str) -> None:
        self.buffer = buffer
        self.is_bool = code == "?"
        self.code = "B" if self.is_bool else code
        self.size = struct.calcsize(self.code)

    def view(self, start: int, count: int, step: int) -> "Sequence[Any]":
        if step == 1 and not self.is_bool:
            return self._stretch(start, count)
        return self.read(start, count, step)

    def read(self, start: int, count: int, step: int) -> "list[Any]":
        if step == 1:
            values = list(self._stretch(start, count))
        elif 0 < step <= 8 and count:  # copying the gaps too is quicker than stepping over them
            stretch = self._stretch(start, (count - 1) * step + 1)
            values = [stretch[position] for position in range(0, count * step, step)]
        else:
            return self.pick(range(start, start + count * step, step))
        return list(map(bool, values)) if self.is_bool else values

    def pick(self, positions: "Iterable[int]") -> "list[Any]":
        buffer, code, size = self.buffer, self.code, self.size
        values = [struct.unpack_from(code, buffer, position * size)[0] for position in positions]
        return list(map(bool, values)) if self.is_bool else values

    def write(self, start: int, step: int, values: "Sequence[Any]") -> None:
        if step == 1:
            self._store(start, packed(self.code, values))
        else:
            self.put(range(start, start + len(values) * step, step), values)

    def put(self, positions: "Iterable[int]", values: "Sequence[Any]") -> None:
        for position, value in zip(positions, values):
            self._store(position, struct.pack(self.code, value))

    def _stretch(self, start: int, count: int) -> "Sequence[Any]":
        data = self.buffer[start * self.size : (start + count) * self.size]
        return array(self.code, bytes(data) if isinstance(data, memoryview) else data)

    def _store(self, position: int, data: "bytes | bytearray") -> None:
        self.buffer[position * self.size : position * self.size + len(data)] = data
