"""Tensors as text."""

import math

from ..core.arguments import integer, real_number
from ..core.backend import CPU
from ..core.dtypes import COMPLEX, DEFAULTS, FLOAT
from ..core.tensor import plain
from .values import host_values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.tensor import Tensor

_options: "dict[str, float]" = {"precision": 4, "threshold": 1000}
_MAX_PRECISION = 17  # no float has more digits to show
_EDGE = 3
_LINE_WIDTH = 88
_PREFIX = "tensor("


def set_printoptions(precision: "int | None" = None, threshold: "float | None" = None) -> None:
    """Print floats with `precision` decimals, and only the edges of tensors with over `threshold` elements."""
    places = _options["precision"] if precision is None else integer("set_printoptions", "precision", precision)
    size = _options["threshold"] if threshold is None else real_number("set_printoptions", "threshold", threshold)
    if not (0 <= places <= _MAX_PRECISION and size >= 0):
        raise ValueError(
            f"set_printoptions: expected a precision from 0 to {_MAX_PRECISION} and a threshold of at least 0, "
            f"not {places} and {size}"
        )
    _options.update(precision=places, threshold=size)


def describe(x: "Tensor") -> str:
    edges_only = x.size > _options["threshold"]
    shown: "list[Any]" = []
    rows = _shown(plain(x), edges_only, shown) if x.size else []
    write = _writer(shown, x.dtype.kind)
    width = max([len(write(value)) for value in shown], default=0)
    parts = [_nested(rows, lambda value: " " * (width - len(write(value))) + write(value), len(_PREFIX), x.ndim)]
    if edges_only or (not x.size and x.ndim != 1):
        parts.append(f"shape={x.shape}")
    if x.dtype not in DEFAULTS.values() or not x.size:
        parts.append(f"dtype={x.dtype}")
    if x.device is not CPU:
        parts.append(f"device={x.device.name!r}")
    if x.layout.mode:
        parts.append(x.layout.mode.describe(x))
    return _PREFIX + ", ".join(parts) + ")"


def formatted(x: "Tensor", spec: str) -> str:
    """Lets `f"{loss:.3f}"` work on a tensor with no axes."""
    return format(repr(x) if x.ndim else x.item(), spec)


def _shown(x: "Tensor", edges_only: bool, seen: "list[Any]") -> "Any":
    """The values to print as nested lists, with None for what is left out. They are also added to `seen`."""
    if not x.ndim or (x.ndim == 1 and (len(x) <= 2 * _EDGE or not edges_only)):
        values = host_values(x)
        seen += values
        return values if x.ndim else values[0]
    rows: "list[Any]" = list(range(_EDGE)) + [None] + list(range(-_EDGE, 0))
    if len(x) <= 2 * _EDGE or not edges_only:
        rows = list(range(len(x)))
    return [None if row is None else _shown(x[row], edges_only, seen) for row in rows]


def _writer(values: "list[Any]", kind: int) -> "Callable[[Any], str]":
    """One notation that suits all the values."""
    if kind == COMPLEX:
        part = _writer([value.real for value in values] + [value.imag for value in values], FLOAT)
        return lambda z: part(z.real) + ("" if part(z.imag).startswith("-") else "+") + part(z.imag) + "j"
    if kind != FLOAT:
        return str
    sizes = [abs(value) for value in values if value and math.isfinite(value)] or [1.0]
    if max(sizes) < 1e8 and all(size == int(size) for size in sizes):
        pattern = "%.0f."
    else:
        pattern = f"%.{_options['precision']}" + ("f" if max(sizes) < 1e8 and min(sizes) >= 1e-4 else "e")
    return lambda value: pattern % value if math.isfinite(value) else str(value)


def _nested(rows: "Any", write: "Callable[[Any], str]", indent: int, rank: int) -> str:
    if not rank:
        return write(rows)
    cells = ["..." if row is None else _nested(row, write, indent + 1, rank - 1) for row in rows]
    if rank == 1 and cells:
        count = max(1, (_LINE_WIDTH - indent) // (len(cells[0]) + 2))
        cells = [", ".join(cells[first : first + count]) for first in range(0, len(cells), count)]
    return "[" + ("," + "\n" * max(rank - 1, 1) + " " * (indent + 1)).join(cells) + "]"
