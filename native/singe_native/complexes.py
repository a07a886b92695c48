"""Complex arithmetic as formulas in the parts, for elementwise programs. (a, b) and (c, d) are the operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from singe.core.tensor import Tensor
from singe.ops.elementwise import hypot, isfinite, isinf, isnan, round, where


def _divide(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, Tensor]:
    """Smith's method, which divides by the larger part first so that nothing overflows."""
    wide, vanishes = abs(c) >= abs(d), (c == 0) & (d == 0)
    large, small = where(wide, c, d), where(wide, d, c)
    ratio = small / large
    scale = large + small * ratio
    real, imaginary = where(wide, a + b * ratio, a * ratio + b), where(wide, b - a * ratio, b * ratio - a)
    return where(vanishes, a / 0.0, real / scale), where(vanishes, b / 0.0, imaginary / scale)


def _sign(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    size = hypot(a, b)
    return where(size == 0, 0, a / size), where(size == 0, 0, b / size)


FORMULAS: dict[str, Callable[..., Any]] = {
    "make_complex": lambda a, b: (a, b),
    "negative": lambda a, b: (-a, -b),
    "conj": lambda a, b: (a, -b),
    "round": lambda a, b: (round(a), round(b)),
    "abs": hypot,
    "sign": _sign,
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
