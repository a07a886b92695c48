"""Scalar ops that are spelled out in simpler ones, so that every target has singe's meaning of them for free.

Each takes numbers of one dtype. It may answer None, to leave the op as it is.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from ..core.dtypes import BOOL, FLOAT, SIGNED, UNSIGNED, DType, dtype_named, int32
from . import ir
from .language import SCALAR_OPS, bitcast
from .values import Number, cast, compute, context

Expansions = dict[str, Callable[..., Any]]

where, copysign, fmod = SCALAR_OPS["where"], SCALAR_OPS["copysign"], SCALAR_OPS["fmod"]
isfinite, isnan = SCALAR_OPS["isfinite"], SCALAR_OPS["isnan"]


def _core(op: str, a: Number, b: Any) -> Any:
    return context().compute(op, [a, cast(b, a.dtype)], a.dtype)


def _constant(x: Number) -> Any:
    return x.held.value if isinstance(x.held, ir.Const) else None


def _is_power_of_two(x: Number) -> bool:
    value = _constant(x)
    return bool(value and value > 0 and not value & (value - 1))


def _truncating(a: Number, b: Number) -> tuple[Any, Any]:
    """C's quotient and remainder, kept from the two divisors that may trap."""
    awkward = (b == 0) | (b == -1) if a.dtype.kind == SIGNED else b == 0
    divisor = where(awkward, 1, b)
    return where(awkward, a * b, _core("quotient", a, divisor)), _core("rest", a, divisor)


def _floor_divide(a: Number, b: Number) -> Any:
    if _is_power_of_two(b):
        return a >> _constant(b).bit_length() - 1
    quotient, rest = _truncating(a, b)
    return quotient if a.dtype.kind == UNSIGNED else where((rest != 0) & ((rest ^ b) < 0), quotient - 1, quotient)


def _remainder(a: Number, b: Number) -> Any:
    if _is_power_of_two(b):
        return a & b - 1
    rest = _truncating(a, b)[1]
    return rest if a.dtype.kind == UNSIGNED else where((rest != 0) & ((rest ^ b) < 0), rest + b, rest)


def _shift(op: str, a: Number, count: Number) -> Any:
    last = 8 * a.dtype.itemsize - 1
    within = (count & last) == count
    if op == "shift_right" and a.dtype.kind == SIGNED:
        return _core(op, a, where(within, count, last))
    return where(within, _core(op, a, count & last), 0)


def _integer_power(base: Number, exponent: Number) -> Any:
    result, factor = cast(1, base.dtype), base
    for bit in range(8 * base.dtype.itemsize):
        result, factor = where(exponent >> bit & 1, result * factor, result), factor * factor
    return where((exponent < 0) & (abs(base) != 1), 0, result)


def _float_remainder(a: Number, b: Number) -> Any:
    rest = fmod(a, b)
    return where(rest == 0, copysign(0, b), where((rest < 0) != (b < 0), rest + b, rest))


def _float_floor_divide(a: Number, b: Number) -> Any:
    rest = fmod(a, b)
    count = compute("round", (a - rest) / b) - ((rest != 0) & ((rest < 0) != (b < 0)))
    return where((b != 0) & isfinite(a) & isfinite(b), where(count == 0, copysign(0, a / b), count), a / b)


def _sigmoid(x: Number) -> Any:
    small = compute("exp", -abs(x))
    return where(x < 0, small, 1) / (1 + small)


def _logaddexp(a: Number, b: Number) -> Any:
    return where(a == b, a + math.log(2), compute("maximum", a, b) + compute("log1p", compute("exp", -abs(a - b))))


def _as_integers(name: str) -> Callable[..., Any]:
    return lambda a, b: compute(name, cast(a, int32), cast(b, int32))


_WHOLE: Expansions = {
    **dict.fromkeys(("ceil", "floor", "round", "trunc"), lambda x: x),
    "isnan": lambda x: False,
    "isinf": lambda x: False,
    "isfinite": lambda x: True,
}
_REAL: Expansions = {
    "relu": lambda x: where(x < 0, 0, x),
    "sign": lambda x: where(x > 0, 1, where(x < 0, -cast(1, x.dtype), where(isnan(x), x, 0))),
}
_BOOLS: Expansions = {
    **_WHOLE,
    "add": operator.or_,
    "maximum": operator.or_,
    "multiply": operator.and_,
    "minimum": operator.and_,
    **{name: _as_integers(name) for name in ("less", "less_equal", "greater", "greater_equal")},
    "abs": lambda x: x,
    "signbit": lambda x: False,
}
_INTEGERS: Expansions = {
    **_WHOLE,
    **_REAL,
    "abs": lambda x: x if x.dtype.kind == UNSIGNED else None,
    "signbit": lambda x: x < 0,
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "fmod": lambda a, b: _truncating(a, b)[1],
    "pow": _integer_power,
    "bitwise_left_shift": lambda a, b: _shift("shift_left", a, b),
    "bitwise_right_shift": lambda a, b: _shift("shift_right", a, b),
}
FLOATS: Expansions = {
    **_REAL,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "signbit": lambda x: bitcast(x, dtype_named(f"int{8 * x.dtype.itemsize}")) < 0,
    "pow": lambda a, b: a * a if _constant(b) == 2 else a * a * a if _constant(b) == 3 else None,
    "rsqrt": lambda x: 1 / compute("sqrt", x),
    "normal_cdf": lambda x: 0.5 + 0.5 * compute("erf", x * math.sqrt(0.5)),
    "sigmoid": _sigmoid,
    "logaddexp": _logaddexp,
    "remainder": _float_remainder,
    "floor_divide": _float_floor_divide,
}


def expansion(name: str, dtype: DType, floats: Expansions) -> Callable[..., Any] | None:
    return (floats if dtype.kind == FLOAT else _BOOLS if dtype.kind == BOOL else _INTEGERS).get(name)
