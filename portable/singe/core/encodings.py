"""The elements that are not machine numbers: half floats and complex numbers."""

import math
import struct

from .cells import packed
from .compat import complex_from
from .dtypes import real_of
from .elements import Elements, elements, overflowed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .dtypes import DType

_FLOAT16_OVERFLOW = 65520.0  # magnitudes from this on round to infinity


class _Encoded(Elements):
    def view(self, start: int, count: int, step: int = 1) -> "Sequence[Any]":
        return self.read(start, count, step)


class _Float16s(_Encoded):
    def decode(self, cells: "list[Any]") -> "list[Any]":
        return _reinterpret(cells, "H", "e")

    def encode(self, values: "Sequence[Any]") -> "Sequence[Any]":
        return [_float16_bits(value) for value in values]


class _BFloat16s(_Encoded):
    def decode(self, cells: "list[Any]") -> "list[Any]":
        return _reinterpret([bits << 16 for bits in cells], "I", "f")

    def encode(self, values: "Sequence[Any]") -> "Sequence[Any]":
        return [
            0x7FC0 if bits & 0x7FFFFFFF > 0x7F800000 else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
            for bits in _reinterpret(overflowed(values), "f", "I")
        ]


class Complexes(_Encoded):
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
    return list(struct.unpack(f"{len(values)}{target}", packed(source, values)))


def _float16_bits(value: float) -> int:
    """Round to nearest even, by hand: MicroPython packs format "e" wrongly."""
    sign = 0x8000 if math.copysign(1.0, value) < 0 else 0
    magnitude = abs(value)
    if not magnitude < _FLOAT16_OVERFLOW:
        return 0x7E00 if magnitude != magnitude else sign | 0x7C00
    exponent = math.frexp(max(magnitude, 2.0**-14))[1]
    # A mantissa that rounds up to the next power of two carries into the exponent field.
    return sign | ((exponent + 13 << 10) + round(math.ldexp(magnitude, 11 - exponent)))


ENCODINGS = {"float16": _Float16s, "bfloat16": _BFloat16s, "complex64": Complexes, "complex128": Complexes}
