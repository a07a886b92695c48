"""Storage as Python numbers: strided runs of any dtype, read as lists and written with rounding."""

import math

from .cells import StructCells
from .compat import CHUNK, DOUBLES, MICROPYTHON, RUNTIME, load
from .dtypes import COMPLEX, HALVES, INTEGER, INTEGERS, SIGNED, float32, integer_range
from .strides import coalesce, positions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from .dtypes import DType
    from .tensor import Tensor

_Cells: "type[StructCells]" = StructCells if MICROPYTHON else load("core.quick_cells").Cells

# Magnitudes from this on round to infinity.
_FLOAT32_OVERFLOW = 3.4028235677973366e38 if DOUBLES else math.inf


class Elements:
    """A buffer as a row of one dtype. Positions and steps count elements."""

    def __init__(self, buffer: "Any", dtype: "DType") -> None:
        self.cells = _Cells(buffer, dtype.code)
        self.dtype = dtype

    def read(self, start: int, count: int, step: int = 1) -> "list[Any]":
        if step == 0 and count:
            return self.read(start, 1) * count
        return self.decode(self.cells.read(start, count, step or 1))

    def view(self, start: int, count: int, step: int = 1) -> "Sequence[Any]":
        """The same run for a single pass, before the next write. It may be quicker, by not being a list."""
        return self.cells.view(start, count, step) if step else self.read(start, count, step)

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
            super().write(start, step, overflowed(values))

    def put(self, positions: "Sequence[int]", values: "Sequence[Any]") -> None:
        super().put(positions, overflowed(values))


def overflowed(values: "Sequence[Any]") -> "list[Any]":
    return [math.copysign(math.inf, value) if abs(value) >= _FLOAT32_OVERFLOW else value for value in values]


_BITS = {dtype.itemsize: dtype for dtype in INTEGERS if dtype.kind == SIGNED}


def elements(buffer: "Any", dtype: "DType") -> Elements:
    if dtype.code == "d" and not DOUBLES:
        raise TypeError(f"{dtype} is not available on this {RUNTIME}, whose floats are single-precision")
    if dtype.kind & INTEGER:
        return _Integers(buffer, dtype)
    if dtype.kind == COMPLEX or dtype in HALVES:
        encoded: Elements = load("core.encodings").ENCODINGS[dtype.name](buffer, dtype)
        return encoded
    return (_Singles if dtype is float32 else Elements)(buffer, dtype)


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
    if x.layout.contiguous and (x.layout.size <= CHUNK or not MICROPYTHON):
        return source.read(start, x.layout.size)
    shape, (strides,) = coalesce(x.layout.shape, [x.layout.strides])
    values: "list[Any]" = []
    for chunk in chunks(source, start, shape, strides):
        values += chunk
    return values
