"""Complex arithmetic as formulas in the parts, for elementwise programs. (a, b) and (c, d) are the operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from singe import (
    copysign,
    cos,
    exp,
    expm1,
    hypot,
    isfinite,
    isinf,
    isnan,
    log,
    log1p,
    maximum,
    round,
    sin,
    square,
    where,
)
from singe.core.dtypes import complex128
from singe.core.tensor import Tensor
from singe.ops.elementwise import make_complex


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


def _expm1(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    real, imaginary = parts(exp(make_complex(a, b)))
    return where((abs(a) < 1) & isfinite(b), expm1(a) * cos(b) - 2 * square(sin(b / 2)) + 0.0, real - 1), imaginary


def _log1p(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    real, imaginary = parts(log(make_complex(1 + a, b)))
    return where((abs(a) < 0.5) & (abs(b) < 0.5), log1p(a * (2 + a) + b * b) / 2, real), imaginary


def _tanh(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """At infinity the array API standard gives the zero the sign of b, where C gives it that of sin(2b)."""
    tracer: Any = a.layout.mode
    real, imaginary = tracer.from_library("tanh", a, b)
    return real, where(isinf(a), copysign(0.0, b), imaginary)


def _tan(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    real, imaginary = _tanh(-b, a)
    return imaginary, -real


def _log_to_base(base: float) -> Callable[[Tensor, Tensor], list[Tensor]]:
    return lambda a, b: [part / math.log(base) for part in parts(log(make_complex(a, b)))]


def _pow(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, ...]:
    """In float64, since the exponential magnifies the logarithm's error. Small whole powers are multiplied out."""
    z, w = make_complex(a, b).astype(complex128), make_complex(c, d).astype(complex128)
    power = where((z == 0) & (c > 0), 0, exp(w * log(z)))
    for exponent, exact in ((0, 1), (1, z), (2, z * z), (3, z * z * z), (-1, 1 / z)):
        power = where(w == exponent, exact, power)
    return parts(power)


def parts(z: Tensor) -> tuple[Tensor, ...]:
    """The parts of a number that is being traced."""
    tracer: Any = z.layout.mode
    return tuple(tracer.parts(z))


FORMULAS: dict[str, Callable[..., Any]] = {
    "make_complex": lambda a, b: (a, b),
    "negative": lambda a, b: (-a, -b),
    "conj": lambda a, b: (a, -b),
    "round": lambda a, b: (round(a), round(b)),
    "abs": hypot,
    "sign": _sign,
    "expm1": _expm1,
    "log1p": _log1p,
    "log2": _log_to_base(2),
    "log10": _log_to_base(10),
    "pow": _pow,
    "tanh": _tanh,
    "tan": _tan,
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
