"""Matrix products: through `lanes` where they pay, and as plain dot products elsewhere."""

from ..core.compat import CHUNK, MICROPYTHON, PYPY, operator
from ..core.dtypes import BOOL, FLOAT, float64
from ..core.elements import locate
from ..core.strides import positions, stretched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ..core.dispatch import Call, Kernel, Tensors
    from ..core.elements import Elements

_multiply = operator("mul")

# Packing an operand costs about as much as this many plain rows, unless it is kept for the next call.
_ROWS_TO_PAY_FOR_PACKING = 6
_LEAST_LANES = 12
_LEAST_DEPTH = 8


class Matrix:
    """A strided matrix in a tensor's storage."""

    def __init__(self, source: "Elements", start: int, shape: "tuple[int, ...]", strides: "tuple[int, ...]") -> None:
        self.source = source
        self.start = start
        self.rows, self.columns = shape[-2:]
        self.row_step, self.column_step = strides[-2:]

    def row(self, index: int, first: int = 0, count: "int | None" = None) -> "list[Any]":
        start = self.start + index * self.row_step + first * self.column_step
        return self.source.read(start, self.columns if count is None else count, self.column_step)

    def column(self, index: int, count: "int | None" = None) -> "list[Any]":
        return self.source.read(self.start + index * self.column_step, count or self.rows, self.row_step)


def dot(first: "Iterable[Any]", second: "Iterable[Any]") -> "Any":
    return sum(map(_multiply, first, second))


def _plain(a: Matrix, b: Matrix, target: "Elements", start: int) -> None:
    """A block of rows is kept as lists, and meets each column in turn."""
    block = max(1, 16 * CHUNK // (a.columns or 1))
    for first in range(0, a.rows, block):
        rows = [a.row(index) for index in range(first, min(first + block, a.rows))]
        for index in range(b.columns):
            column = b.column(index)
            totals = [sum(map(_multiply, row, column)) for row in rows]
            target.write(
                start + first * b.columns + index,
                b.columns,
                list(map(bool, totals)) if target.dtype.kind == BOOL else totals,
            )


def _suits_lanes(call: "Call") -> bool:
    """The choice rests on shapes alone, so that repeating a call repeats its bits."""
    a, b = call.inputs
    if MICROPYTHON or PYPY or a.dtype.kind != FLOAT or a.dtype is float64:
        return False
    reusable = b.size == b.shape[-2] * b.shape[-1]
    return (
        b.shape[-1] >= _LEAST_LANES
        and b.shape[-2] >= _LEAST_DEPTH
        and (reusable or a.shape[-2] >= _ROWS_TO_PAY_FOR_PACKING)
    )


def plan_matmul(call: "Call") -> "Kernel":
    (a, b), (result,) = call.inputs, call.outputs
    batch = result.shape[:-2]
    batch_strides = [stretched(x.shape[:-2], x.strides[:-2], len(batch)) for x in (a, b, result)]
    lanes: "Callable[..., None] | None" = None
    if _suits_lanes(call):
        from .lanes import multiply as lanes

    def kernel(inputs: "Tensors", outputs: "Tensors") -> None:
        (left, i), (right, j), (target, k) = [locate(x) for x in inputs + outputs]
        forms = inputs[1].storage.forms() if lanes else None
        for firsts in zip(*[positions(batch, strides, start) for strides, start in zip(batch_strides, (i, j, k))]):
            pair = Matrix(left, firsts[0], a.shape, a.strides), Matrix(right, firsts[1], b.shape, b.strides)
            if lanes:
                lanes(pair[0], pair[1], target, firsts[2], forms)
            else:
                _plain(pair[0], pair[1], target, firsts[2])

    return kernel
