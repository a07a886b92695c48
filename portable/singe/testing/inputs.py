"""The inputs of samples. Their bytes are written directly, so that no kernel has a hand in them."""

import math

from ..core.backend import CPU
from ..core.compat import complex_from
from ..core.dtypes import BOOL, COMPLEX, INTEGER, bfloat16, float16, float32, float64, integer_range, real_of
from ..core.elements import elements
from ..core.layout import layout_of
from ..core.storage import Storage
from ..core.strides import dense_strides, positions
from ..core.tensor import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dtypes import DType
    from ..core.strides import Shape
    from ..core.tensor import Tensor
    from .chance import Chance

LAYOUTS = ("dense", "transposed", "flipped", "strided", "offset", "broadcast")

# The gap above 1, the least normal number and the greatest finite one.
LIMITS = {
    float16: (2.0**-10, 2.0**-14, 65504.0),
    bfloat16: (2.0**-7, 2.0**-126, 2.0**127 * (2 - 2.0**-7)),
    float32: (2.0**-23, 2.0**-126, 2.0**127 * (2 - 2.0**-23)),
    float64: (2.0**-52, 2.0**-1022, 2.0**1023 * (2 - 2.0**-52)),
}

_PERIOD = 1009  # a large input repeats this many random values: a prime, so that no block lines up with it
_MARGIN = 64  # bytes after the last element, where a write by a whole vector would show


class Input:
    """A tensor that a case takes. Without a dtype it has the sample's, and without a domain the case's."""

    def __init__(self, shape: "Shape", dtype: "DType | None" = None, domain: "tuple[Any, Any] | None" = None) -> None:
        self.shape = shape
        self.dtype = dtype
        self.domain = domain


def ordinary(dtype: "DType", domain: "tuple[Any, Any]", chance: "Chance") -> "Any":
    """A random value. Integer bounds are inclusive; float bounds do not bind integers, which are then small."""
    low, high = domain
    if dtype.kind == BOOL:
        return chance.unit() < 0.5
    if dtype.kind & INTEGER:
        low, high = domain if type(low) is int else (max(-9, integer_range(dtype)[0]), 9)
        return low + chance.below(high - low + 1)
    value = chance.between(low, high)
    return complex(value, chance.between(low, high)) if dtype.kind == COMPLEX else value


def special_values(dtype: "DType", finite_extremes: bool) -> "list[Any]":
    """Where kernels go wrong. Huge finite floats are optional, as a sum of them depends on its order."""
    if dtype.kind == BOOL:
        return [False, True]
    if dtype.kind & INTEGER:
        (low, high), bits = integer_range(dtype), 8 * dtype.itemsize
        values = [0, 1, 2, 7, -1, -7, bits - 1, bits, 2**24 + 1, 2**53 + 1, low, low + 1, high // 2 + 1, high - 1, high]
        return [value for value in values if low <= value <= high]
    floats = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan]
    if dtype.kind == COMPLEX:
        return [complex_from(a, b) for a in floats[:3] for b in floats[:2] + floats[3:4]] + [
            complex(math.inf, math.nan)
        ]
    epsilon, least, greatest = LIMITS[real_of(dtype)]
    extremes = [0.5, -1.5, 2.5, 3.0, 1 + epsilon, 1e-5, least * epsilon, -least, 88.5, -100.0, 800.0, 3e9, greatest]
    return floats + extremes + [-greatest] if finite_extremes else floats


def laid_out(shape: "Shape", dtype: "DType", style: str, value_at: "Any") -> "Tensor":
    """A host tensor in one of `LAYOUTS`, whose element at each row-major position is `value_at(position)`."""
    strides = dense_strides(shape, list(reversed(range(len(shape)))) if style == "transposed" else None)
    stored = shape
    if style == "broadcast" and shape:
        stored = (min(shape[0], 1),) + shape[1:]
        strides = (0,) + strides[1:]
    factor = {"flipped": -1, "strided": 3}.get(style, 1)
    layout = layout_of(shape, tuple([stride * factor for stride in strides]), dtype, CPU)
    offset = (3 * dtype.itemsize if style == "offset" else 0) - layout.low
    buffer = bytearray(b"\1" * (offset + layout.high + _MARGIN))
    places = list(positions(stored, layout.strides, offset // dtype.itemsize))
    values = [value_at(position) for position in range(min(len(places), _PERIOD))]
    if places:
        elements(buffer, dtype).put(places, (values * (len(places) // _PERIOD + 1))[: len(places)])
    return wrap(Storage(buffer), layout, offset)
