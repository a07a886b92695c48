"""The scalar ops on Python's numbers, with IEEE 754's answers where `math` would raise.

The ops of one kind alone are in `floats`, `integers` and `complexes`.

An entry is a function, or a function and its rescue: what to answer where the function raises. Kernels map
the bare function over a whole run, and fall back on the rescue only for a run that has such an element.
"""

import math

from ..core.compat import load, operator
from ..core.dtypes import BOOL, COMPLEX, FLOAT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.dtypes import DType

    Function = Callable[..., Any]

MATH_ERRORS = (ValueError, OverflowError, ZeroDivisionError)


def rescued(function: "Function", rescue: "Function | None") -> "Function":
    def total(*values: "Any") -> "Any":
        try:
            return function(*values)
        except MATH_ERRORS:
            if rescue is None:
                raise
            return rescue(*values)

    return total


def maximum(a: float, b: float) -> float:
    return a if a > b or a != a else b


def minimum(a: float, b: float) -> float:
    return a if a < b or a != a else b


_LESS, _LESS_EQUAL = operator("lt"), operator("le")

_ANY_KIND: "dict[str, Any]" = {
    "add": operator("add"),
    "subtract": operator("sub"),
    "multiply": operator("mul"),
    "negative": operator("neg"),
    "abs": abs,
    "maximum": maximum,
    "minimum": minimum,
    "equal": operator("eq"),
    "not_equal": operator("ne"),
    "less": _LESS,
    "less_equal": _LESS_EQUAL,
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
    "isnan": lambda x: x != x,
    "isinf": math.isinf,
    "isfinite": math.isfinite,
    "signbit": lambda x: math.copysign(1.0, x) < 0,
    "relu": lambda x: 0 if x < 0 else x,
    "sign": lambda x: 1 if x > 0 else -1 if x < 0 else x if x != x else 0,
    "where": lambda chosen, a, b: a if chosen else b,
}

_BOOL: "dict[str, Any]" = {"add": lambda a, b: a or b, "bitwise_invert": lambda x: not x}


def scalar_op(name: str, dtype: "DType") -> "tuple[Function, Function]":
    """An op on elements of `dtype`: a quick function that may raise `MATH_ERRORS`, and one that never does."""
    if dtype.kind == COMPLEX:
        entry = load("reference.complexes").OPS.get(name) or _ANY_KIND[name]
    elif name == "nextafter":
        entry = load("reference.floats").nextafter_in(dtype)
    else:
        entry = (dtype.kind == BOOL and _BOOL.get(name)) or _ANY_KIND.get(name)
        entry = entry or load("reference.floats" if dtype.kind == FLOAT else "reference.integers").OPS[name]
    function, rescue = entry if isinstance(entry, tuple) else (entry, None)
    return function, rescued(function, rescue)


def _truncated(x: float) -> int:
    """What no 64-bit integer can hold becomes the least int64, as it does on x86."""
    return int(x) if -(2.0**63) <= x < 2.0**64 else -(2**63)


def _single_of_integer(value: int) -> float:
    """Keeps a trace of the bits that a double drops, so that rounding again to float32 is exact."""
    if abs(value) >> 53 == 0:
        return float(value)
    return math.copysign(abs(value) >> 12 << 12 | (0x1000 if value & 0xFFF else 0), value)


def conversion(source: "DType", target: "DType") -> "Function | None":
    """What makes an element of one dtype ready to be stored as another, if anything is needed."""
    if target.kind == BOOL:
        return bool
    if source.level > target.level:
        return _truncated
    if source.level == target.level or source.kind == FLOAT:
        return None
    if target.level == 1:
        return int
    return _single_of_integer if source.itemsize == 8 and target.code != "d" else float
