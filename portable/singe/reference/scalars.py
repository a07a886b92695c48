"""The scalar ops on Python's numbers, with IEEE 754's answers where `math` would raise.

An entry is a function, or a function and its rescue: what to answer where the function raises. Kernels map
the bare function over a whole run, and fall back on the rescue only for a run that has such an element.
"""

import math

from ..core.compat import complex_from, load, operator
from ..core.dtypes import BOOL, COMPLEX, FLOAT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.dtypes import DType

    Function = Callable[..., Any]

MATH_ERRORS = (ValueError, OverflowError, ZeroDivisionError)
INF, NAN = math.inf, math.nan


def rescued(function: "Function", rescue: "Function | None") -> "Function":
    def total(*values: "Any") -> "Any":
        try:
            return function(*values)
        except MATH_ERRORS:
            if rescue is None:
                raise
            return rescue(*values)

    return total


def _nan(*values: float) -> float:
    return NAN


def _same(x: float) -> float:
    return x


def _log_rescue(x: float) -> float:
    return -INF if x == 0 else INF if x == INF else NAN


def divide_by_zero(a: float, b: float) -> float:
    return a * math.copysign(INF, b)


def _floor_divide(a: float, b: float) -> float:
    return a // b if math.isfinite(a) and math.isfinite(b) else a / b


def _pow_rescue(a: float, b: float) -> float:
    if a < 0 and b != math.floor(b):
        return NAN
    return math.copysign(INF, a) if b % 2 == 1 else INF


def _integer_pow(a: int, b: int) -> int:
    return pow(a, b, 1 << 64) if b >= 0 else a ** (b % 2) if a in (1, -1) else 0


def _maximum(a: float, b: float) -> float:
    return a if a > b or a != a else b


def _minimum(a: float, b: float) -> float:
    return a if a < b or a != a else b


def _sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


def _log1p(x: float) -> float:
    """The rounding of 1 + x is undone by the ratio of the exact to the rounded increment."""
    grown = 1 + x
    return x if grown == 1 or x == INF else math.log(grown) * (x / (grown - 1))


log1p = getattr(math, "log1p", _log1p)


def _hypot(a: float, b: float) -> float:
    if math.isinf(a) or math.isinf(b):
        return INF
    large, small = _maximum(abs(a), abs(b)), _minimum(abs(a), abs(b))
    return large * math.sqrt(1 + (small / large) ** 2) if large else 0.0


hypot = getattr(math, "hypot", _hypot)


def _logaddexp(a: float, b: float) -> float:
    return a + math.log(2) if a == b else _maximum(a, b) + log1p(math.exp(-abs(a - b)))


def _rounder(to_integer: "Function") -> "tuple[Function, Function]":
    return lambda x: math.copysign(to_integer(x), x), _same


def _nextafter(dtype: "DType") -> "Function":
    inspection = load("ops.inspection")
    (bits, least), greatest = inspection.FLOAT_FORMATS[dtype], inspection.finfo(dtype).max

    def nextafter(a: float, b: float) -> float:
        if not (a < b or a > b):
            return b if a == b else NAN
        if math.isinf(a):
            return math.copysign(greatest, a)
        mantissa, exponent = math.frexp(a) if a else (0.0, least)
        if abs(mantissa) == 0.5 and (a < b) == (a < 0):  # below a power of two the spacing halves
            exponent -= 1
        spacing = math.ldexp(1.0, max(exponent, least) - bits)
        return (a + spacing if a < b else a - spacing) or math.copysign(0.0, a)

    return nextafter


_LESS, _LESS_EQUAL = operator("lt"), operator("le")

_ANY_KIND: "dict[str, Any]" = {
    "add": operator("add"),
    "subtract": operator("sub"),
    "multiply": operator("mul"),
    "negative": operator("neg"),
    "abs": abs,
    "maximum": _maximum,
    "minimum": _minimum,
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

_INTEGER: "dict[str, Any]" = {
    "floor_divide": (operator("floordiv"), lambda a, b: 0),
    "remainder": (operator("mod"), lambda a, b: 0),
    "fmod": (lambda a, b: a % abs(b) if a >= 0 else -(-a % abs(b)), lambda a, b: 0),
    "pow": _integer_pow,
    "bitwise_and": operator("and_"),
    "bitwise_or": operator("or_"),
    "bitwise_xor": operator("xor"),
    "bitwise_invert": lambda x: ~x,
    "bitwise_left_shift": lambda a, b: a << b if 0 <= b < 64 else 0,
    "bitwise_right_shift": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "ceil": _same,
    "floor": _same,
    "trunc": _same,
    "round": _same,
}

_BOOL: "dict[str, Any]" = {"add": lambda a, b: a or b, "bitwise_invert": lambda x: not x}

_FLOAT: "dict[str, Any]" = {
    "divide": (operator("truediv"), divide_by_zero),
    "floor_divide": (_floor_divide, divide_by_zero),
    "remainder": (operator("mod"), _nan),
    "fmod": (math.fmod, _nan),
    "pow": (math.pow, _pow_rescue),
    "atan2": math.atan2,
    "hypot": (hypot, lambda a, b: INF),
    "logaddexp": _logaddexp,
    "copysign": math.copysign,
    "make_complex": complex_from,
    "ceil": _rounder(math.ceil),
    "floor": _rounder(math.floor),
    "trunc": _rounder(int),
    "round": _rounder(round),
    "sqrt": (math.sqrt, _nan),
    "rsqrt": (lambda x: 1 / math.sqrt(x), lambda x: NAN if x else math.copysign(INF, x)),
    "exp": (math.exp, lambda x: INF),
    "expm1": (math.expm1, lambda x: INF),
    "log": (math.log, _log_rescue),
    "log1p": (log1p, lambda x: _log_rescue(1 + x)),
    "log2": (math.log2, _log_rescue),
    "log10": (math.log10, _log_rescue),
    "sin": (math.sin, _nan),
    "cos": (math.cos, _nan),
    "tan": (math.tan, _nan),
    "asin": (math.asin, _nan),
    "acos": (math.acos, _nan),
    "atan": math.atan,
    "sinh": (math.sinh, lambda x: x * INF),
    "cosh": (math.cosh, lambda x: INF),
    "tanh": math.tanh,
    "asinh": math.asinh,
    "acosh": (math.acosh, _nan),
    "atanh": (math.atanh, lambda x: x * INF if abs(x) == 1 else NAN),
    "sigmoid": (_sigmoid, math.exp),
    "erf": math.erf,
    "erfc": math.erfc,
}


def scalar_op(name: str, dtype: "DType") -> "tuple[Function, Function]":
    """An op on elements of `dtype`: a quick function that may raise `MATH_ERRORS`, and one that never does."""
    if name == "nextafter":
        entry = _nextafter(dtype)
    else:
        own = load("reference.complexes").OPS if dtype.kind == COMPLEX else _FLOAT if dtype.kind == FLOAT else _INTEGER
        entry = (dtype.kind == BOOL and _BOOL.get(name)) or own.get(name) or _ANY_KIND[name]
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
