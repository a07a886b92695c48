"""The analytic functions of a + bi, as formulas in its parts. Branch cuts follow the sign of zero."""

from __future__ import annotations

import math
from collections.abc import Callable

from singe import (
    asinh,
    atan2,
    copysign,
    cos,
    cosh,
    exp,
    expm1,
    hypot,
    isfinite,
    isinf,
    log,
    log1p,
    maximum,
    minimum,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
    where,
)
from singe.core.tensor import Tensor

Parts = tuple[Tensor, Tensor]
Function = Callable[[Tensor, Tensor], Parts]

# These suit float32, and so float64 too.
_NEAR_OVERFLOW = 80.0  # of the exponential
_HUGE = 1e15  # its square is finite, and a 1 beside it is lost
_SATURATED = 20.0  # tanh has rounded to 1


def _scaled(factor: Tensor, size: Tensor, a: Tensor, share: float) -> Tensor:
    """factor * size, which may be finite although the size, share * exp(a) when a is great, is not."""
    root = exp(a / 2)
    return where(factor == 0, factor, where(a < _NEAR_OVERFLOW, factor * size, factor * share * root * root))


def _exp(a: Tensor, b: Tensor) -> Parts:
    size, vanishes = exp(a), (a == -math.inf) & ~isfinite(b)
    real, imaginary = [where(vanishes, 0, _scaled(part, size, a, 1.0)) for part in (cos(b), sin(b))]
    return where((a == math.inf) & ~isfinite(b), a, real), imaginary


def _expm1(a: Tensor, b: Tensor) -> Parts:
    real, imaginary = _exp(a, b)
    return where((abs(a) < 1) & isfinite(b), expm1(a) * cos(b) - 2 * square(sin(b / 2)) + 0.0, real - 1), imaginary


def _hyperbolic(a: Tensor, first: Tensor, second: Tensor) -> Parts:
    """first * cosh(a) and second * sinh(a)."""
    size = abs(a)
    odd = _scaled(second * copysign(1.0, a), sinh(size), size, 0.5)
    return _scaled(first, cosh(size), size, 0.5), where((a == 0) & ~isfinite(second), a, odd)


def _cosh(a: Tensor, b: Tensor) -> Parts:
    real, imaginary = _hyperbolic(a, cos(b), sin(b))
    return where(isinf(a) & ~isfinite(b), math.inf, real), imaginary


def _sinh(a: Tensor, b: Tensor) -> Parts:
    imaginary, real = _hyperbolic(a, sin(b), cos(b))
    return where(isinf(a) & ~isfinite(b), a, real), imaginary


def _tanh(a: Tensor, b: Tensor) -> Parts:
    slope, rise, far = tan(b), sinh(a), abs(a) > _SATURATED
    stretch = 1 + square(slope)
    below = 1 + stretch * square(rise)
    real = where((b == 0) | (a == 0) | isinf(a) | (far & isfinite(b)), tanh(a), stretch * rise * cosh(a) / below)
    imaginary = where(far, 4 * sin(b) * cos(b) * exp(-2 * abs(a)), slope / below)
    return real, where((b == 0) | isinf(a), copysign(0.0, b), imaginary)


def _sqrt(a: Tensor, b: Tensor) -> Parts:
    root = where((abs(a) > 1) | (abs(b) > 1), 0.5, 2.0**16).astype(a.dtype)  # keeps the sum normal and finite
    x, y = a * square(root), b * square(root)
    major = where(isinf(a), math.inf, sqrt((abs(x) + hypot(x, y)) / 2) / root)
    minor = where(major == 0, 0, abs(b) / (2 * major))
    real, imaginary = where(a < 0, minor, major), copysign(where(a < 0, major, minor), b)
    return where(isinf(b), math.inf, real), where(isinf(b), b, imaginary)


def _log_size(a: Tensor, b: Tensor) -> Tensor:
    small, large = minimum(abs(a), abs(b)), maximum(abs(a), abs(b))
    near_one = log1p((large - 1) * (large + 1) + square(small)) / 2
    elsewhere = log(large) + where(large == 0, 0, log1p(square(small / large)) / 2)
    return where(isinf(a) | isinf(b), math.inf, where((large > 0.5) & (large < 2), near_one, elsewhere))


def _log1p(a: Tensor, b: Tensor) -> Parts:
    near_zero = (abs(a) < 0.5) & (abs(b) < 0.5)
    return where(near_zero, log1p(a * (2 + a) + square(b)) / 2, _log_size(1 + a, b)), atan2(b, 1 + a)


def _log_to_base(base: float) -> Function:
    return lambda a, b: (_log_size(a, b) / math.log(base), atan2(b, a) / math.log(base))


def _is_huge(a: Tensor, b: Tensor) -> Tensor:
    return (abs(a) > _HUGE) | (abs(b) > _HUGE)


def _asinh(a: Tensor, b: Tensor) -> Parts:
    (p, q), (r, s), huge = _sqrt(1 + b, -a), _sqrt(1 - b, a), _is_huge(a, b)
    real = where(huge, copysign(_log_size(a, b) + math.log(2), a), asinh(p * s - q * r))
    return real, where(b == 0, b, atan2(b, where(huge, abs(a), p * r - q * s)))


def _acos(a: Tensor, b: Tensor) -> Parts:
    (p, q), (r, s), huge = _sqrt(1 - a, -b), _sqrt(1 + a, b), _is_huge(a, b)
    angle = where(a == 0, math.pi / 2, where(huge, atan2(abs(b), a), 2 * atan2(p, r)))
    return angle, where(huge, -copysign(_log_size(a, b) + math.log(2), b), asinh(q * r - p * s))


def _acosh(a: Tensor, b: Tensor) -> Parts:
    angle, size = _acos(a, b)
    return abs(size), copysign(angle, b)


def _atanh(a: Tensor, b: Tensor) -> Parts:
    x, half, huge = abs(a), hypot(a / 2, b / 2), _is_huge(a, b)
    at_pole = (log(hypot(b, 2.0)) - log(abs(b))) / 2
    near = where((x == 1) & (abs(b) < 1), at_pole, log1p(4 * x / (square(1 - x) + square(b))) / 4)
    real = where((x == 0) | isinf(half), 0, where(huge, x / 4 / half / half, near))
    angle = atan2(2 * b, (1 - x) * (1 + x) - square(b)) / 2
    return copysign(real, a), where(huge & (a == a) & (b == b) | isinf(b), copysign(math.pi / 2, b), angle)


def _turned(function: Function) -> Function:
    """The circular function for a hyperbolic one: f(iz) / i."""

    def circular(a: Tensor, b: Tensor) -> Parts:
        real, imaginary = function(-b, a)
        return imaginary, -real

    return circular


FUNCTIONS: dict[str, Function] = {
    "exp": _exp,
    "expm1": _expm1,
    "log1p": _log1p,
    "log2": _log_to_base(2),
    "log10": _log_to_base(10),
    "log": lambda a, b: (_log_size(a, b), atan2(b, a)),
    "sqrt": _sqrt,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
    "sin": _turned(_sinh),
    "cos": lambda a, b: _cosh(-b, a),
    "tan": _turned(_tanh),
    "asin": _turned(_asinh),
    "acos": _acos,
    "atan": _turned(_atanh),
}
