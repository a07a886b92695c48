"""Complex arithmetic as formulas in the parts, for elementwise programs. (a, b) and (c, d) are the operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from singe import copysign, exp, hypot, isfinite, isinf, isnan, log, maximum, round, where
from singe.core.dtypes import complex128
from singe.core.tensor import Tensor
from singe.ops.elementwise import make_complex

from .complex_functions import FUNCTIONS


def _divide(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, Tensor]:
    """Smith's method, which divides by the larger part first so that nothing overflows."""
    wide, vanishes = abs(c) >= abs(d), (c == 0) & (d == 0)
    large, small = where(wide, c, d), where(wide, d, c)
    ratio = small / large
    scale = large + small * ratio
    real, imaginary = where(wide, a + b * ratio, a * ratio + b), where(wide, b - a * ratio, b * ratio - a)
    return where(vanishes, a / 0.0, real / scale), where(vanishes, b / 0.0, imaginary / scale)


def _sign(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    large = maximum(abs(a), abs(b))
    x, y = [where(abs(part) == large, copysign(1.0, part), part / large) for part in (a, b)]
    size = where(isinf(a) & isinf(b), math.nan, hypot(x, y))
    return where(large == 0, 0, x / size), where(large == 0, 0, y / size)


def _pow(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, ...]:
    """In float64, since the exponential magnifies the logarithm's error. Small whole powers are multiplied out."""
    z, w = make_complex(a, b).astype(complex128), make_complex(c, d).astype(complex128)
    power = where((z == 0) & (c > 0), 0, exp(w * log(z)))
    for exponent, exact in ((0, 1), (1, z), (2, z * z), (3, z * z * z), (-1, 1 / z)):
        power = where(w == exponent, exact, power)
    tracer: Any = power.layout.mode
    return tuple(tracer.parts(power))


FORMULAS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    "make_complex": lambda a, b: (a, b),
    "negative": lambda a, b: (-a, -b),
    "conj": lambda a, b: (a, -b),
    "round": lambda a, b: (round(a), round(b)),
    "abs": hypot,
    "sign": _sign,
    "pow": _pow,
    "add": lambda a, b, c, d: (a + c, b + d),
    "subtract": lambda a, b, c, d: (a - c, b - d),
    "multiply": lambda a, b, c, d: (a * c - b * d, a * d + b * c),
    "divide": _divide,
    "equal": lambda a, b, c, d: (a == c) & (b == d),
    "not_equal": lambda a, b, c, d: (a != c) | (b != d),
    "isnan": lambda a, b: isnan(a) | isnan(b),
    "isinf": lambda a, b: isinf(a) | isinf(b),
    "isfinite": lambda a, b: isfinite(a) & isfinite(b),
    "where": lambda chosen, a, b, c, d: (where(chosen, a, c), where(chosen, b, d)),
}
