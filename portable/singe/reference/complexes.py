"""The scalar ops on complex numbers, in the form of `scalars`."""

import cmath
import math

from ..core.dtypes import float64
from .scalars import INF, NAN, divide_by_zero, hypot, scalar_op

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_round = scalar_op("round", float64)[1]


def _nan(*values: complex) -> complex:
    return complex(NAN, NAN)


OPS: "dict[str, Any]" = {
    "abs": (lambda z: hypot(z.real, z.imag), lambda z: INF),
    "conj": lambda z: complex(z.real, -z.imag),
    "divide": (lambda a, b: a / b, lambda a, b: complex(divide_by_zero(a.real, 0.0), divide_by_zero(a.imag, 0.0))),
    "pow": (lambda a, b: a**b, _nan),
    "isinf": lambda z: math.isinf(z.real) or math.isinf(z.imag),
    "isfinite": lambda z: math.isfinite(z.real) and math.isfinite(z.imag),
    "sign": (lambda z: z / abs(z) if z else 0j, _nan),
    "round": lambda z: complex(_round(z.real), _round(z.imag)),
    "sqrt": cmath.sqrt,
    "exp": (cmath.exp, _nan),
    "log": (cmath.log, lambda z: complex(-INF, cmath.phase(z))),
}
