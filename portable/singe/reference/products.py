"""Matrix products: through `lanes` where they pay, and as plain dot products elsewhere."""

import math

from ..core.compat import CHUNK, MICROPYTHON, PYPY, SMALL_HEAP, load, operator
from ..core.dtypes import BOOL, FLOAT, INTEGER, float64
from ..core.elements import locate
from ..core.strides import positions, stretched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from ..core.dispatch import Call, Kernel, Tensors
    from ..core.elements import Elements

_multiply = operator("mul")

# CPython's `map` and `sumprod` are quicker than any loop.
_add_dots = load("reference.shortcuts").add_dots if (PYPY or MICROPYTHON) and not SMALL_HEAP else None

_HELD = 2 * CHUNK if SMALL_HEAP else 32 * CHUNK  # elements of the left operand, and totals, that are objects at once

# Packing an operand costs about as much as this many plain rows, unless it is kept for the next call.
_ROWS_TO_PAY_FOR_PACKING = 6
_LEAST_LANES = 12
_LEAST_DEPTH = 8


class Matrix:
    """A strided matrix in a tensor's storage."""

    def __init__(self, source: "Elements", start: int, shape: "tuple[int, ...]", strides: "tuple[int, ...]") -> None:
        self.source = source
        # On a small heap an array takes a tenth of a list's room. On PyPy a list pays only if it is read many times.
        self.read_row = source.view if SMALL_HEAP else source.read
        self.read_column = source.view if PYPY else self.read_row
        self.start = start
        self.rows, self.columns = shape[-2:]
        self.row_step, self.column_step = strides[-2:]

    def row(self, index: int, first: int, count: int) -> "Sequence[Any]":
        start = self.start + index * self.row_step + first * self.column_step
        return self.read_row(start, count, self.column_step)

    def column(self, index: int, first: int, count: int) -> "Sequence[Any]":
        start = self.start + index * self.column_step + first * self.row_step
        return self.read_column(start, count, self.row_step)


def _mapped_dot(first: "Sequence[Any]", second: "Sequence[Any]") -> "Any":
    return sum(map(_multiply, first, second))


def _looped_dot(first: "Sequence[Any]", second: "Sequence[Any]") -> "Any":
    """PyPy compiles this loop, and MicroPython is spared a call for each term."""
    total = 0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


dot: "Callable[[Sequence[Any], Sequence[Any]], Any]" = (
    _looped_dot if MICROPYTHON or PYPY else getattr(math, "sumprod", _mapped_dot)
)


def _tile(a: Matrix, b: Matrix, rows: range, columns: range) -> "list[list[Any]]":
    """Some totals of a @ b. A stretch of each row is kept as a list, and meets each column in turn."""
    totals = [[0] * len(columns) for _ in rows]
    for first in range(0, a.columns, CHUNK):
        count = min(CHUNK, a.columns - first)
        held = [a.row(index, first, count) for index in rows]
        for place, index in enumerate(columns):
            column = b.column(index, first, count)
            taken = _add_dots(totals, place, held, column) if _add_dots else 0
            for line in range(taken, len(held)):
                totals[line][place] += dot(held[line], column)
    return totals


def multiply_plainly(a: Matrix, b: Matrix, target: "Elements", start: int) -> None:
    width = min(b.columns, CHUNK)
    height = _HELD // max(width, min(a.columns, CHUNK))
    for top in range(0, a.rows, height):
        rows = range(top, min(top + height, a.rows))
        for left in range(0, b.columns, width):
            for index, line in zip(rows, _tile(a, b, rows, range(left, min(left + width, b.columns)))):
                values = list(map(bool, line)) if target.dtype.kind == BOOL else line
                target.write(start + index * b.columns + left, 1, values)


def _suits_lanes(call: "Call") -> bool:
    """PyPy's loops are quicker than its big integers, and MicroPython has no heap to spare for them."""
    b = call.inputs[1]
    if MICROPYTHON or PYPY or not b.dtype.kind & (FLOAT | INTEGER) or b.dtype is float64:
        return False
    return b.shape[-1] >= _LEAST_LANES and b.shape[-2] >= _LEAST_DEPTH


def plan_matmul(call: "Call") -> "Kernel":
    (a, b), (result,) = call.inputs, call.outputs
    batch = result.shape[:-2]
    batch_strides = [stretched(x.shape[:-2], x.strides[:-2], len(batch)) for x in (a, b, result)]
    lanes = load("reference.lanes") if _suits_lanes(call) else None
    many_rows, one_matrix = a.shape[-2] >= _ROWS_TO_PAY_FOR_PACKING, b.size == b.shape[-2] * b.shape[-1]

    def kernel(inputs: "Tensors", outputs: "Tensors") -> None:
        (left, i), (right, j), (target, k) = [locate(x) for x in inputs + outputs]
        # Whether a packed form happens to be kept plays no part, so that repeating a call repeats its bits.
        storage = inputs[1].storage
        forms = storage.forms() if lanes and (many_rows or (one_matrix and not storage.shared)) else None
        for firsts in zip(*[positions(batch, strides, start) for strides, start in zip(batch_strides, (i, j, k))]):
            pair = Matrix(left, firsts[0], a.shape, a.strides), Matrix(right, firsts[1], b.shape, b.strides)
            if lanes and forms:
                lanes.multiply(pair[0], pair[1], target, firsts[2], forms)
            else:
                multiply_plainly(pair[0], pair[1], target, firsts[2])

    return kernel
