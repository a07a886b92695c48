"""Questions about dtypes and devices, and the standard's constants."""

import math

from ..core import dtypes
from ..core.arguments import dtype_of, one_of, scalar_of
from ..core.backend import CPU, DEVICES, device_of
from ..core.dtypes import BOOL, COMPLEX, FLOAT, INTEGER, NUMERIC, SIGNED, UNSIGNED, DType
from ..core.layout import MAX_RANK
from ..core.tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Union

    from ..core.backend import Device
    from ..core.dtypes import Scalar
    from .creation import Where

    Kind = Union[DType, str, tuple[Union[DType, str], ...]]

e, inf, nan, pi = math.e, math.inf, math.nan, math.pi
newaxis = None

# Mantissa bits and the least exponent of a normal number, as `frexp` counts it.
FLOAT_FORMATS = {
    dtypes.float16: (11, -13),
    dtypes.bfloat16: (8, -125),
    dtypes.float32: (24, -125),
    dtypes.float64: (53, -1021),
}
_KINDS = {
    "bool": BOOL,
    "signed integer": SIGNED,
    "unsigned integer": UNSIGNED,
    "integral": INTEGER,
    "real floating": FLOAT,
    "complex floating": COMPLEX,
    "numeric": NUMERIC,
}


def _dtype(name: str, value: "Any") -> DType:
    return value.dtype if isinstance(value, Tensor) else dtype_of(name, value)


class finfo:
    """The limits of a floating-point dtype, or of a complex dtype's parts."""

    def __init__(self, type: "DType | Tensor") -> None:
        self.dtype = dtypes.real_of(_dtype("finfo", type))
        if self.dtype not in FLOAT_FORMATS:
            raise TypeError(f"finfo: {self.dtype} is not a floating-point dtype; use iinfo for integers")
        digits, least = FLOAT_FORMATS[self.dtype]
        self.bits = 8 * self.dtype.itemsize
        self.eps = math.ldexp(1.0, 1 - digits)
        self.max = math.ldexp(1 - self.eps / 2, 3 - least)
        self.min = -self.max
        self.smallest_normal = self.tiny = math.ldexp(0.5, least)

    def __repr__(self) -> str:
        return f"finfo(eps={self.eps}, max={self.max}, smallest_normal={self.smallest_normal}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: "DType | Tensor") -> None:
        self.dtype = _dtype("iinfo", type)
        if not self.dtype.kind & INTEGER:
            raise TypeError(f"iinfo: {self.dtype} is not an integer dtype; use finfo for floats")
        self.bits = 8 * self.dtype.itemsize
        self.min, self.max = dtypes.integer_range(self.dtype)

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"


def result_type(*arrays_and_dtypes: "Tensor | DType | Scalar") -> DType:
    """The dtype that these operands promote to. Python numbers count for their kind alone."""
    numbers = [None if isinstance(value, Tensor) else scalar_of(value) for value in arrays_and_dtypes]
    if None not in numbers:
        raise ValueError(f"result_type: expected at least one tensor or dtype, not {arrays_and_dtypes}")
    given = [_dtype("result_type", value) for value, number in zip(arrays_and_dtypes, numbers) if number is None]
    result = dtypes.bool_
    # With the highest kind first, the order of the operands cannot matter.
    for dtype in sorted(given, key=lambda dtype: -dtype.kind):
        result = dtypes.promote(result, dtype)
    for number in numbers:
        result = result if number is None else dtypes.promote_scalar(result, number)
    return result


def can_cast(from_: "DType | Tensor", to: DType) -> bool:
    """Whether promotion may turn the first dtype into the second."""
    return dtypes.promote(_dtype("can_cast", from_), dtype_of("can_cast", to)) is dtype_of("can_cast", to)


def isdtype(dtype: DType, kind: "Kind") -> bool:
    """Whether `dtype` is the given one or of the named kind, such as "real floating"; or any of several."""
    dtype = dtype_of("isdtype", dtype)
    if isinstance(kind, tuple):
        return True in [isdtype(dtype, each) for each in kind]
    if isinstance(kind, str):
        return bool(dtype.kind & _KINDS[one_of("isdtype", "kind", kind, sorted(_KINDS))])
    return dtype is dtype_of("isdtype", kind)


class Info:
    """What the library supports, as the array API standard asks it."""

    def capabilities(self) -> "dict[str, Any]":
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> "Device":
        return CPU

    def devices(self) -> "tuple[Device, ...]":
        return tuple(DEVICES)

    def default_dtypes(self, *, device: "Where" = None) -> "dict[str, DType]":
        device_of("default_dtypes", device)
        return {
            "real floating": dtypes.DEFAULTS[float],
            "complex floating": dtypes.DEFAULTS[complex],
            "integral": dtypes.DEFAULTS[int],
            "indexing": dtypes.int64,
        }

    def dtypes(self, *, device: "Where" = None, kind: "Kind | None" = None) -> "dict[str, DType]":
        """The standard's dtypes by name. It does not know the half floats."""
        device_of("dtypes", device)
        standard = [dtype for dtype in dtypes.DTYPES if dtype not in dtypes.HALVES]
        return {dtype.name: dtype for dtype in standard if kind is None or isdtype(dtype, kind)}
