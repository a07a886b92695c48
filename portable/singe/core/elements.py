"""Storage as Python numbers: strided runs of any dtype, read as lists and written with rounding."""

import math
import struct

from .compat import CHUNK, Cells, complex_from
from .dtypes import COMPLEX, INTEGER, INTEGERS, SIGNED, bfloat16, float16, float32, integer_range, real_of
from .strides import coalesce, positions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from .dtypes import DType
    from .tensor import Tensor

# Magnitudes from these on round to infinity.
_FLOAT16_OVERFLOW = 65520.0
_FLOAT32_OVERFLOW = 3.4028235677973366e38


class Elements:
    """A buffer as a row of one dtype. Positions and steps count elements."""

    def __init__(self, buffer: "Any", dtype: "DType") -> None:
        self.cells = Cells(buffer, dtype.code)
        self.dtype = dtype

    def read(self, start: int, count: int, step: int = 1) -> "list[Any]":
        if step == 0 and count:
            return self.read(start, 1) * count
        return self.decode(self.cells.read(start, count, step or 1))

    def write(self, start: int, step: int, values: "Sequence[Any]") -> None:
        """Store `values`, rounded or wrapped around to fit. They must not be of a higher kind."""
        if values:
            self.cells.write(start, step or 1, self.encode(values))

    def pick(self, positions: "Sequence[int]") -> "list[Any]":
        return self.decode(self.cells.pick(positions))

    def put(self, positions: "Sequence[int]", values: "Sequence[Any]") -> None:
        self.cells.put(positions, self.encode(values))

    def decode(self, cells: "list[Any]") -> "list[Any]":
        return cells

    def encode(self, values: "Sequence[Any]") -> "Sequence[Any]":
        return values


class _Integers(Elements):
    def encode(self, values: "Sequence[Any]") -> "Sequence[Any]":
        low, high = integer_range(self.dtype)
        if min(values) >= low and max(values) <= high:
            return values
        mask = high - low
        return [((value - low) & mask) + low for value in values]


class _Singles(Elements):
    def write(self, start: int, step: int, values: "Sequence[Any]") -> None:
        try:
            super().write(start, step, values)
        except OverflowError:  # some runtimes refuse to round to infinity
            super().write(start, step, _overflowed(values))

    def put(self, positions: "Sequence[int]", values: "Sequence[Any]") -> None:
        super().put(positions, _overflowed(values))


class _Float16s(Elements):
    def decode(self, cells: "list[Any]") -> "list[Any]":
        return _reinterpret(cells, "H", "e")

    def encode(self, values: "Sequence[Any]") -> "Sequence[Any]":
        return [_float16_bits(value) for value in values]


class _BFloat16s(Elements):
    def decode(self, cells: "list[Any]") -> "list[Any]":
        return _reinterpret([bits << 16 for bits in cells], "I", "f")

    def encode(self, values: "Sequence[Any]") -> "Sequence[Any]":
        return [
            0x7FC0 if bits & 0x7FFFFFFF > 0x7F800000 else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
            for bits in _reinterpret(_overflowed(values), "f", "I")
        ]


class _Complexes(Elements):
    def __init__(self, buffer: "Any", dtype: "DType") -> None:
        self.parts = elements(buffer, real_of(dtype))
        self.dtype = dtype

    def read(self, start: int, count: int, step: int = 1) -> "list[Any]":
        read = self.parts.read
        return list(map(complex_from, read(2 * start, count, 2 * step), read(2 * start + 1, count, 2 * step)))

    def write(self, start: int, step: int, values: "Sequence[Any]") -> None:
        values = list(map(complex, values))
        self.parts.write(2 * start, 2 * step, [value.real for value in values])
        self.parts.write(2 * start + 1, 2 * step, [value.imag for value in values])

    def pick(self, positions: "Sequence[int]") -> "list[Any]":
        return [self.read(position, 1)[0] for position in positions]

    def put(self, positions: "Sequence[int]", values: "Sequence[Any]") -> None:
        for position, value in zip(positions, values):
            self.write(position, 1, [value])


def _reinterpret(values: "Sequence[Any]", source: str, target: str) -> "list[Any]":
    count = len(values)
    return list(struct.unpack(f"{count}{target}", struct.pack(f"{count}{source}", *values)))


def _overflowed(values: "Sequence[Any]") -> "list[Any]":
    return [value * math.inf if abs(value) >= _FLOAT32_OVERFLOW else value for value in values]


def _float16_bits(value: float) -> int:
    """Round to nearest even, by hand: MicroPython packs format "e" wrongly."""
    sign = 0x8000 if math.copysign(1.0, value) < 0 else 0
    magnitude = abs(value)
    if not magnitude < _FLOAT16_OVERFLOW:
        return 0x7E00 if magnitude != magnitude else sign | 0x7C00
    exponent = math.frexp(max(magnitude, 2.0**-14))[1]
    # A mantissa that rounds up to the next power of two carries into the exponent field.
    return sign | ((exponent + 13 << 10) + round(math.ldexp(magnitude, 11 - exponent)))


_BITS = {dtype.itemsize: dtype for dtype in INTEGERS if dtype.kind == SIGNED}
_FLOAT_CODECS = {float16: _Float16s, bfloat16: _BFloat16s, float32: _Singles}


def elements(buffer: "Any", dtype: "DType") -> Elements:
    if dtype.kind & INTEGER:
        return _Integers(buffer, dtype)
    if dtype.kind == COMPLEX:
        return _Complexes(buffer, dtype)
    return _FLOAT_CODECS.get(dtype, Elements)(buffer, dtype)


def locate(x: "Tensor", raw: bool = False) -> "tuple[Elements, int]":
    """A host tensor's storage as elements, and the position of its first element.

    Kernels that only move elements ask for them `raw`, which is quicker and keeps every bit.
    """
    dtype = x.layout.dtype
    if raw and dtype.itemsize in _BITS:
        return Elements(x.storage.buffer, _BITS[dtype.itemsize]), x.offset // dtype.itemsize
    return elements(x.storage.buffer, dtype), x.offset // dtype.itemsize


def chunks(source: Elements, start: int, shape: "Sequence[int]", strides: "Sequence[int]") -> "Iterator[list[Any]]":
    """A strided array's values in row-major order, a bounded list at a time."""
    extent, step = shape[-1], strides[-1]
    for first in positions(shape[:-1], strides[:-1], start):
        for done in range(0, extent, CHUNK):
            yield source.read(first + done * step, min(CHUNK, extent - done), step)


def flat_values(x: "Tensor") -> "list[Any]":
    """All of a host tensor's values, in row-major order."""
    source, start = locate(x)
    shape, (strides,) = coalesce(x.layout.shape, [x.layout.strides])
    values: "list[Any]" = []
    for chunk in chunks(source, start, shape, strides):
        values += chunk
    return values
