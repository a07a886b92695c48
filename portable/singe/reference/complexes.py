"""The scalar ops on complex numbers, in the form of `scalars`.

They are built on real functions, because MicroPython's `cmath` lacks most of them and CPython's raises where
the standard wants an infinity. Branch cuts follow the sign of zero, by Kahan's formulas.
"""

import math

from ..core.compat import complex_from
from ..core.dtypes import float64
from .floats import INF, NAN, divide_by_zero, hypot, log1p
from .scalars import scalar_op

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Parts = tuple[float, float]
    OnParts = Callable[[float, float], Parts]

_real_exp, _real_round, _modulus = [scalar_op(name, float64)[1] for name in ("exp", "round", "hypot")]

_LOG2 = math.log(2)
_EXP_LIMIT = 700.0  # `exp` overflows a little above this
_SQUARE_LIMIT = 1e150  # and squares a little above this


def _huge(x: float, y: float) -> bool:
    return abs(x) > _SQUARE_LIMIT or abs(y) > _SQUARE_LIMIT


def _times_exp(factor: float, x: float) -> float:
    """factor * exp(x), which may be finite where exp(x) is not."""
    if x < _EXP_LIMIT:
        return factor * math.exp(x)
    root: float = _real_exp(x / 2)
    return factor * root * root if factor else factor


def _exp(x: float, y: float) -> "Parts":
    if y == 0:
        return _real_exp(x), y
    if not math.isfinite(y):
        return (0.0, 0.0) if x == -INF else (INF if x == INF else NAN, NAN)
    return _times_exp(math.cos(y), x), _times_exp(math.sin(y), x)


def _expm1(x: float, y: float) -> "Parts":
    real, imag = _exp(x, y)
    if abs(x) < 1 and math.isfinite(y):
        return math.expm1(x) * math.cos(y) - 2 * math.sin(y / 2) ** 2 + 0.0, imag
    return real - 1, imag


def _times_cosh_and_sinh(x: float, first: float, second: float) -> "Parts":
    """first * cosh(x) and second * sinh(x)."""
    if abs(x) < _EXP_LIMIT:
        return first * math.cosh(x), second * math.sinh(x)
    return _times_exp(first / 2, abs(x)), _times_exp(second * math.copysign(0.5, x), abs(x))


def _cosh(x: float, y: float) -> "Parts":
    if not math.isfinite(y):
        return INF if math.isinf(x) else NAN, 0.0 if x == 0 else NAN
    return _times_cosh_and_sinh(x, math.cos(y), math.sin(y))


def _sinh(x: float, y: float) -> "Parts":
    if not math.isfinite(y):
        return x if x == 0 or math.isinf(x) else NAN, NAN
    imag, real = _times_cosh_and_sinh(x, math.sin(y), math.cos(y))
    return real, imag


def _tanh(x: float, y: float) -> "Parts":
    if y == 0 or math.isinf(x):
        return math.tanh(x), math.copysign(0.0, y)
    if not math.isfinite(y):
        return x if x == 0 else NAN, NAN
    if abs(x) > 20:  # the real part has rounded to 1
        return math.copysign(1.0, x), 4 * math.sin(y) * math.cos(y) * math.exp(-2 * abs(x))
    tangent, sinh = math.tan(y), math.sinh(x)
    secant_squared = 1 + tangent * tangent
    denominator = 1 + secant_squared * sinh * sinh
    return secant_squared * sinh * math.cosh(x) / denominator, tangent / denominator


def _sqrt(x: float, y: float) -> "Parts":
    if math.isinf(y):
        return INF, y
    if x == 0 and y == 0:
        return 0.0, y
    if math.isfinite(x) and y == y:
        shift = math.frexp(max(abs(x), abs(y)))[1] // 2
        a, b = math.ldexp(abs(x), -2 * shift), math.ldexp(y, -2 * shift)
        major = math.ldexp(math.sqrt((a + hypot(a, b)) / 2), shift)
    else:
        major = INF if math.isinf(x) else NAN
    minor = abs(y) / (2 * major)
    return (minor, math.copysign(major, y)) if x < 0 else (major, math.copysign(minor, y))


def _log_modulus(x: float, y: float) -> float:
    if not (math.isfinite(x) and math.isfinite(y)):
        return INF if math.isinf(x) or math.isinf(y) else NAN
    small, large = sorted([abs(x), abs(y)])
    if 0.5 < large < 2:
        return float(log1p((large - 1) * (large + 1) + small * small) / 2)
    return math.log(large) + log1p((small / large) ** 2) / 2 if large else -INF


def _log(x: float, y: float) -> "Parts":
    return _log_modulus(x, y), math.atan2(y, x)


def _log1p(x: float, y: float) -> "Parts":
    if abs(x) < 0.5 and abs(y) < 0.5:
        return log1p(x * (2 + x) + y * y) / 2, math.atan2(y, 1 + x)
    return _log(1 + x, y)


def _log_to_base(base: float) -> "OnParts":
    unit = math.log(base)
    return lambda x, y: (_log_modulus(x, y) / unit, math.atan2(y, x) / unit)


def _asinh(x: float, y: float) -> "Parts":
    if _huge(x, y):
        return math.copysign(_log_modulus(x, y) + _LOG2, x), math.atan2(y, abs(x))
    if y == 0:
        return math.asinh(x), y
    (a, b), (c, d) = _sqrt(1 + y, -x), _sqrt(1 - y, x)
    return math.asinh(a * d - b * c), math.atan2(y, a * c - b * d)


def _acos(x: float, y: float) -> "Parts":
    if _huge(x, y):
        return math.atan2(abs(y), x), -math.copysign(_log_modulus(x, y) + _LOG2, y)
    (a, b), (c, d) = _sqrt(1 - x, -y), _sqrt(1 + x, y)
    return math.pi / 2 if x == 0 else 2 * math.atan2(a, c), math.asinh(b * c - a * d)


def _acosh(x: float, y: float) -> "Parts":
    angle, logarithm = _acos(x, y)
    return abs(logarithm), math.copysign(angle, y)


def _atanh(x: float, y: float) -> "Parts":
    a = abs(x)
    if _huge(x, y):
        half = _modulus(x / 2, y / 2)
        if half != half:
            return NAN, NAN
        real = 0.0 if half == INF else a / 4 / half / half
        return math.copysign(real, x), math.copysign(math.pi / 2, y) if y == y else y
    if x == 0:
        return x, math.atan(y)
    if a == 1 and abs(y) < 1:  # where y * y may vanish
        real = (_log_modulus(2.0, y) - _log_modulus(0.0, y)) / 2
    else:
        real = log1p(4 * a / ((1 - a) * (1 - a) + y * y)) / 4
    return math.copysign(real, x), math.atan2(2 * y, (1 - a) * (1 + a) - y * y) / 2


def _sign(x: float, y: float) -> "Parts":
    if x != x or y != y or (math.isinf(x) and math.isinf(y)):
        return NAN, NAN
    large = max(abs(x), abs(y))
    if not large:
        return 0.0, 0.0
    x, y = [math.copysign(1.0, part) if abs(part) == large else part / large for part in (x, y)]
    return x / hypot(x, y), y / hypot(x, y)


def _circular(hyperbolic: "OnParts") -> "OnParts":
    """-i f(iz), which turns sinh into sin, and so on."""

    def function(x: float, y: float) -> "Parts":
        real, imag = hyperbolic(-y, x)
        return imag, -real

    return function


def _whole(function: "OnParts") -> "Callable[[complex], complex]":
    return lambda z: complex_from(*function(z.real, z.imag))


def _pow_rescue(a: complex, b: complex) -> complex:
    return _whole(_exp)(b * _whole(_log)(a))


_ON_PARTS: "dict[str, OnParts]" = {
    "conj": lambda x, y: (x, -y),
    "round": lambda x, y: (_real_round(x), _real_round(y)),
    "sign": _sign,
    "sqrt": _sqrt,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "log2": _log_to_base(2),
    "log10": _log_to_base(10),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
    "sin": _circular(_sinh),
    "cos": lambda x, y: _cosh(-y, x),
    "tan": _circular(_tanh),
    "asin": _circular(_asinh),
    "acos": _acos,
    "atan": _circular(_atanh),
}

OPS: "dict[str, Any]" = {
    "abs": lambda z: _modulus(z.real, z.imag),
    "multiply": lambda a, b: complex_from(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real),
    "divide": (lambda a, b: a / b, lambda a, b: complex(divide_by_zero(a.real, 0.0), divide_by_zero(a.imag, 0.0))),
    "pow": (lambda a, b: a**b, _pow_rescue),
    "isinf": lambda z: math.isinf(z.real) or math.isinf(z.imag),
    "isfinite": lambda z: math.isfinite(z.real) and math.isfinite(z.imag),
}
OPS.update({name: _whole(function) for name, function in _ON_PARTS.items()})
