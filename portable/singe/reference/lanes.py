"""Matrix products in which a big integer serves as a SIMD register.

Each row of the right operand becomes one `int`, with its elements in lanes of equal width. Multiplying that by
one element of the left operand does a whole row of multiplications in C, and summing such products does the
additions. Lanes may overflow on the way, since the `int` is exact: only their totals have to fit.

Integers take the narrowest lanes that hold k max|a| max|b|, at depth k, and are exact.

Floats become fixed-point numbers in 64-bit lanes. Every left row is scaled by a power of two to a Euclidean norm
below 2**30, and every right column to one below 2**32. Rounding adds at most sqrt(k) / 2 to either norm, so by the
Cauchy-Schwarz inequality no total reaches 2**63, and none moves by more than

    E = sqrt(k) (2**30 + 2**32) / 2 + k / 4.

A plain float32 dot product may be off by k u S, where u = 2**-24 and S is the sum of the terms' magnitudes.
Converting a total and storing it cost less than 2 u S, which leaves (k - 2) u S for E. So a total is accepted
where S >= E / ((k - 2) u), and is otherwise recomputed in double precision. Two lower bounds on S can show that:
the total's own magnitude less E, and the sum over a sample of the terms. A row or column with an infinity or a NaN
is packed as zeros with a unit of NaN, which passes neither test.
"""

import math
import struct
import sys
from array import array

from ..core.compat import CHUNK, operator
from ..core.dtypes import FLOAT
from ..core.elements import chunks
from .products import dot, multiply_plainly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    from ..core.dtypes import DType
    from ..core.elements import Elements
    from ..core.storage import Derived
    from .products import Matrix

_LEFT_BITS, _RIGHT_BITS = 30, 32  # 30 bits is one digit of a Python int, which multiplies quickest
_PANEL = 768  # lanes to a register: a few kilobytes, which stay in the nearest cache
_SAMPLE = 16  # terms to try for a lower bound on S

# Adding this to a double rounds it to an integer, which is left in the low bits of its representation.
_ROUNDER = 1.5 * 2**52
_LOW_WORD = int(sys.byteorder == "big")

_multiply = operator("mul")


class _Panel:
    """Some columns of the right operand, in lanes of the `struct` type `code`."""

    def __init__(self, b: "Matrix", first: int, code: str) -> None:
        self.first = first
        self.width = min(_PANEL, b.columns - first)
        self.lanes = struct.Struct(f"<{self.width}{code}")
        self.signs = _register(self.lanes, [-1 << 8 * struct.calcsize(code) - 1] * self.width)
        self.registers: "list[int]" = []

    def totals(self, row: "Sequence[int]") -> "tuple[int, ...]":
        # Biasing every lane settles the borrows between them, and flipping the same bits undoes the bias.
        # Adding a zero would copy the sum, and padding and ReLU make many of them.
        biased = sum(filter(None, map(_multiply, self.registers, row)), self.signs)
        return self.lanes.unpack((biased ^ self.signs).to_bytes(self.lanes.size, "little"))


class _IntegerPanel(_Panel):
    def __init__(self, b: "Matrix", first: int, code: str) -> None:
        super().__init__(b, first, code)
        for index in range(b.rows):
            self.registers.append((_register(self.lanes, b.row(index, first, self.width)) ^ self.signs) - self.signs)


class _FloatPanel(_Panel):
    def __init__(self, b: "Matrix", first: int) -> None:
        super().__init__(b, first, "q")
        columns = range(first, first + self.width)
        self.units = array("d", [_unit(_column(b, index), _RIGHT_BITS) for index in columns])
        self.samples = array("f")  # the first rows' magnitudes
        for index in range(min(_SAMPLE, b.rows)):
            self.samples.extend(map(abs, b.row(index, first, self.width)))
        doubles = struct.Struct(f"<{self.width}d")
        rounders = _register(doubles, [_ROUNDER] * self.width)
        scales = [1 / unit if unit > 0 else 0.0 for unit in self.units]
        unfit = [lane for lane, unit in enumerate(self.units) if unit != unit]
        for index in range(b.rows):
            rounded = [value * scale + _ROUNDER for value, scale in zip(b.row(index, first, self.width), scales)]
            for lane in unfit:
                rounded[lane] = _ROUNDER
            self.registers.append(_register(doubles, rounded) - rounders)


def _register(lanes: struct.Struct, values: "Iterable[Any]") -> int:
    return int.from_bytes(lanes.pack(*values), "little")


def _whole(
    read: "Callable[[int, int, int], Sequence[Any]]", index: int, length: int, dtype: "DType"
) -> "Sequence[Any]":
    """A row or a column: as a list, which is quicker, unless it is longer than a chunk."""
    if length <= CHUNK:
        return read(index, 0, length)
    values = array("f" if dtype.kind == FLOAT else dtype.code)
    for first in range(0, length, CHUNK):
        values.extend(read(index, first, min(CHUNK, length - first)))
    return values


def _row(x: "Matrix", index: int) -> "Sequence[Any]":
    return _whole(x.row, index, x.columns, x.source.dtype)


def _column(x: "Matrix", index: int) -> "Sequence[Any]":
    return _whole(x.column, index, x.rows, x.source.dtype)


def _unit(values: "Sequence[float]", bits: int) -> float:
    """The value of one fixed-point step: 0 if all the values are zero, and NaN unless all are finite."""
    norm = 0.0
    for first in range(0, len(values), CHUNK):
        norm = math.hypot(norm, *values[first : first + CHUNK])
    return math.ldexp(1.0, math.frexp(norm)[1] - bits) if 0 < norm < math.inf else norm * 0


def _fixed(values: "Sequence[float]", unit: float) -> "Sequence[int]":
    """The nearest whole numbers of units, at a third of the cost of `round`."""
    rounder = _ROUNDER * unit
    doubles = bytearray()
    for first in range(0, len(values), CHUNK):
        rounded = [value + rounder for value in values[first : first + CHUNK]]
        doubles += struct.Struct(f"{len(rounded)}d").pack(*rounded)
    return memoryview(doubles).cast("i")[_LOW_WORD::2]


def _magnitude(x: "Matrix") -> int:
    runs = chunks(x.source, x.start, (x.rows, x.columns), (x.row_step, x.column_step))
    greatest: int = max(max(map(abs, run)) for run in runs)
    return greatest


def _kept(forms: "Derived", b: "Matrix", nbytes: int, make: "Callable[[], Any]") -> "Any":
    key = ("lanes", b.source.dtype, b.start, b.rows, b.columns, b.row_step, b.column_step)
    form = forms.entries.get(key)
    if form is None:
        form = make()
        forms.keep(key, form, nbytes)
    return form


def _multiply_integers(a: "Matrix", b: "Matrix", target: "Elements", start: int, forms: "Derived") -> None:
    magnitude, packings = _kept(forms, b, 9 * b.rows * b.columns, lambda: (_magnitude(b), {}))
    bound = a.columns * (_magnitude(a) or 1) * magnitude
    if bound >= 2**63:
        multiply_plainly(a, b, target, start)
        return
    code = "i" if bound < 2**31 else "q"
    if code not in packings:
        packings[code] = [_IntegerPanel(b, first, code) for first in range(0, b.columns, _PANEL)]
    for index in range(a.rows):
        row = _row(a, index)
        for panel in packings[code]:
            target.write(start + index * b.columns + panel.first, 1, panel.totals(row))


def _multiply_floats(a: "Matrix", b: "Matrix", target: "Elements", start: int, forms: "Derived") -> None:
    depth = a.columns
    error = math.sqrt(depth) * (2**_LEFT_BITS + 2**_RIGHT_BITS) / 2 + depth / 4
    enough = math.ceil(error * 2**24 / (depth - 2) + error)
    firsts = range(0, b.columns, _PANEL)
    panels = _kept(forms, b, (9 * depth + 72) * b.columns, lambda: [_FloatPanel(b, n) for n in firsts])
    for index in range(a.rows):
        row = _row(a, index)
        unit = _unit(row, _LEFT_BITS)
        fixed = _fixed(row, unit) if unit > 0 else []
        sample = list(map(abs, row[:_SAMPLE]))
        for panel in panels:
            totals = panel.totals(fixed)
            results = [unit * other * total for total, other in zip(totals, panel.units)]
            for lane in [lane for lane, total in enumerate(totals) if abs(total) < enough]:
                if not dot(sample, panel.samples[lane :: panel.width]) >= enough * unit * panel.units[lane]:
                    results[lane] = dot(row, _column(b, panel.first + lane))
            target.write(start + index * b.columns + panel.first, 1, results)


def multiply(a: "Matrix", b: "Matrix", target: "Elements", start: int, forms: "Derived") -> None:
    """Write a @ b from `start` on, keeping the packed `b` among the `forms` of its storage."""
    (_multiply_floats if target.dtype.kind == FLOAT else _multiply_integers)(a, b, target, start, forms)
