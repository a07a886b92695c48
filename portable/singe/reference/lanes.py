"""float32 matrix products in which a big integer serves as a SIMD register.

Each row of the right operand becomes one `int`, with its elements as fixed-point numbers in 64-bit lanes.
Multiplying that by one fixed-point element of the left operand does a whole row of multiplications in C,
and summing such products does the additions.

Every left row is scaled by a power of two to a Euclidean norm below 2**30, and every right column to one
below 2**32. By the Cauchy-Schwarz inequality no lane's total then reaches 2**63, at any depth k.

Rounding the operands moves a total by at most E = sqrt(k) (2**30 + 2**32) / 2 + k / 4. A plain float32 dot
product is allowed k * 2**-24 * S, where S is the sum of the terms' magnitudes. So a total is accepted only
where S is shown to be at least about E * 2**24 / k, and is otherwise recomputed in double precision.
"""

import math
import struct

from ..core.compat import operator
from .products import dot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..core.elements import Elements
    from ..core.storage import Derived
    from .products import Matrix

_LEFT_BITS, _RIGHT_BITS = 30, 32  # 30 bits is one digit of a Python int, which multiplies quickest
_PANEL = 384  # lanes to a register: a few kilobytes, which stay in the nearest cache
_SAMPLE = 16  # terms to try for a lower bound on S

# Adding this to a double rounds it to an integer, which is left in the low bits of its representation.
_ROUNDER = 1.5 * 2**52
_ROUNDER_BYTES = struct.pack("<d", _ROUNDER)
_SIGN_BYTES = struct.pack("<Q", 2**63)

_multiply = operator("mul")


def _unit(values: "Sequence[float]", bits: int) -> float:
    """The value of one fixed-point step: 0 if all the values are zero, and NaN unless all are finite."""
    norm = math.hypot(*values)
    return math.ldexp(1.0, math.frexp(norm)[1] - bits) if 0 < norm < math.inf else norm * 0


class _Panel:
    """Some columns of the right operand, packed."""

    def __init__(self, b: "Matrix", first: int) -> None:
        self.first = first
        self.width = width = min(_PANEL, b.columns - first)
        self.units = [_unit(b.column(first + lane), _RIGHT_BITS) for lane in range(width)]
        self.format = f"<{width}q"
        self.signs = int.from_bytes(_SIGN_BYTES * width, "little")
        rounders = int.from_bytes(_ROUNDER_BYTES * width, "little")
        pack = struct.Struct(f"<{width}d").pack
        scales = [1 / unit if unit > 0 else 0.0 for unit in self.units]
        unfit = [lane for lane, unit in enumerate(self.units) if unit != unit]
        self.registers = []
        for index in range(b.rows):
            rounded = [value * scale + _ROUNDER for value, scale in zip(b.row(index, first, width), scales)]
            for lane in unfit:
                rounded[lane] = _ROUNDER
            self.registers.append(int.from_bytes(pack(*rounded), "little") - rounders)

    def totals(self, fixed: "Sequence[int]") -> "tuple[int, ...]":
        # Biasing every lane settles the borrows between them, and flipping the same bits undoes the bias.
        biased = sum(map(_multiply, self.registers, fixed), self.signs)
        return struct.unpack(self.format, (biased ^ self.signs).to_bytes(8 * self.width, "little"))


def _panels(b: "Matrix", forms: "Derived") -> "list[_Panel]":
    key = ("lanes", b.source.dtype, b.start, b.rows, b.columns, b.row_step, b.column_step)
    panels: "list[_Panel] | None" = forms.entries.get(key)
    if panels is None:
        panels = [_Panel(b, first) for first in range(0, b.columns, _PANEL)]
        forms.keep(key, panels, 9 * b.rows * b.columns)
    return panels


def multiply(a: "Matrix", b: "Matrix", target: "Elements", start: int, forms: "Derived") -> None:
    depth = a.columns
    error = math.sqrt(depth) * (2**_LEFT_BITS + 2**_RIGHT_BITS) / 2 + depth / 4
    enough = int(error * 2**24 / (depth - 2) + error)  # two of the k shares are left for the last roundings
    panels = _panels(b, forms)
    for index in range(a.rows):
        row = a.row(index)
        unit = _unit(row, _LEFT_BITS)
        scale = 1 / unit if unit > 0 else 0.0
        fixed = [round(value * scale) for value in row] if scale else []
        sample = [abs(value) for value in row[:_SAMPLE]]
        for panel in panels:
            totals = panel.totals(fixed)
            results = [total * unit * other for total, other in zip(totals, panel.units)]
            for lane in [lane for lane, total in enumerate(totals) if -enough < total < enough]:
                column, needed = panel.first + lane, enough * unit * panel.units[lane]
                if needed and not dot(sample, map(abs, b.column(column, len(sample)))) >= needed:
                    results[lane] = dot(row, b.column(column))
            target.write(start + index * b.columns + panel.first, 1, results)
