"""The scalar ops that only floats have, as entries for `scalars`."""

import math

from ..core.compat import PYPY, complex_from, load, operator
from .scalars import maximum, minimum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dtypes import DType
    from .scalars import Function

INF, NAN = math.inf, math.nan


def _nan(*values: float) -> float:
    return NAN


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
    large, small = maximum(abs(a), abs(b)), minimum(abs(a), abs(b))
    return large * math.sqrt(1 + (small / large) ** 2) if large else 0.0


hypot = getattr(math, "hypot", _hypot)


def _erfc(x: float) -> float:
    """PyPy's loses digits for positive x. Laplace's continued fraction, with x split to square exactly, does not."""
    if not 0.5 <= x < 28:
        return math.erfc(x)
    tail = x
    for term in range(int(250 / (x * x)) + 20, 0, -1):
        tail = x + term / 2 / tail
    high = round(x * 2**20) / 2**20
    return math.exp((high - x) * (high + x)) / (math.sqrt(math.pi) * tail) * math.exp(-high * high)


def _logaddexp(a: float, b: float) -> float:
    return a + math.log(2) if a == b else maximum(a, b) + log1p(math.exp(-abs(a - b)))


def _rounder(to_integer: "Function") -> "tuple[Function, Function]":
    return lambda x: math.copysign(to_integer(x), x), float


def nextafter_in(dtype: "DType") -> "Function":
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


OPS: "dict[str, Any]" = {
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
    "erfc": _erfc if PYPY else math.erfc,
}
