"""The fifteen element types, and the rules for mixing them."""

from .compat import DOUBLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Union

    Scalar = Union[bool, int, float, complex]

# Kinds are bits, so that a set of them is a mask.
BOOL, UNSIGNED, SIGNED, FLOAT, COMPLEX = 1, 2, 4, 8, 16
INTEGER = UNSIGNED | SIGNED
INEXACT = FLOAT | COMPLEX
REAL = INTEGER | FLOAT
NUMERIC = REAL | COMPLEX
ANY = BOOL | NUMERIC

# A value of a lower level fits, at least roughly, in any dtype of a higher one.
_LEVELS = {BOOL: 0, UNSIGNED: 1, SIGNED: 1, FLOAT: 2, COMPLEX: 3}


class DType:
    """An element type. There is one object per type, so they compare by identity."""

    def __init__(self, name: str, kind: int, itemsize: int, code: str) -> None:
        self.name = name
        self.kind = kind
        self.level = _LEVELS[kind]
        self.itemsize = itemsize
        self.code = code  # `struct` code of the machine numbers that hold an element

    def __repr__(self) -> str:
        return "singe." + self.name

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> "tuple[Any, ...]":
        return dtype_named, (self.name,)

    @property
    def is_floating_point(self) -> bool:
        """Whether it is one of the real floating-point dtypes."""
        return self.kind == FLOAT

    @property
    def is_complex(self) -> bool:
        """Whether it is complex64 or complex128."""
        return self.kind == COMPLEX


bool_ = DType("bool", BOOL, 1, "?")
uint8 = DType("uint8", UNSIGNED, 1, "B")
uint16 = DType("uint16", UNSIGNED, 2, "H")
uint32 = DType("uint32", UNSIGNED, 4, "I")
uint64 = DType("uint64", UNSIGNED, 8, "Q")
int8 = DType("int8", SIGNED, 1, "b")
int16 = DType("int16", SIGNED, 2, "h")
int32 = DType("int32", SIGNED, 4, "i")
int64 = DType("int64", SIGNED, 8, "q")
float16 = DType("float16", FLOAT, 2, "H")
bfloat16 = DType("bfloat16", FLOAT, 2, "H")
float32 = DType("float32", FLOAT, 4, "f")
float64 = DType("float64", FLOAT, 8, "d")
complex64 = DType("complex64", COMPLEX, 8, "f")
complex128 = DType("complex128", COMPLEX, 16, "d")

# For working values that should be as precise as the runtime allows.
widest_float = float64 if DOUBLES else float32

HALVES = (float16, bfloat16)
INTEGERS = (uint8, uint16, uint32, uint64, int8, int16, int32, int64)
DTYPES = (bool_,) + INTEGERS + HALVES + (float32, float64, complex64, complex128)

# What a Python scalar becomes when nothing else decides.
DEFAULTS: "dict[type, DType]" = {bool: bool_, int: int64, float: float32, complex: complex64}

_BY_NAME = {dtype.name: dtype for dtype in DTYPES}


def dtype_named(name: str) -> DType:
    if name not in _BY_NAME:
        raise TypeError(f"there is no dtype named {name!r}")
    return _BY_NAME[name]


def integer_range(dtype: DType) -> "tuple[int, int]":
    """The least and the greatest value of an integer dtype."""
    count = 1 << 8 * dtype.itemsize
    return (0, count - 1) if dtype.kind == UNSIGNED else (-count // 2, count // 2 - 1)


def real_of(dtype: DType) -> DType:
    """The dtype of a complex number's parts; any other dtype is its own."""
    return float32 if dtype is complex64 else float64 if dtype is complex128 else dtype


def complex_of(dtype: DType) -> DType:
    """The complex dtype of the same precision."""
    return complex128 if real_of(dtype) is float64 else complex64


def inexact_of(dtype: DType) -> DType:
    """The dtype in which `exp`, `/` or `mean` of this dtype is computed."""
    return dtype if dtype.kind & INEXACT else float32


def widened(dtype: DType) -> DType:
    """The dtype in which values of this dtype are accumulated."""
    return float32 if dtype in HALVES else dtype


def promote(first: DType, second: DType) -> DType:
    """The array API standard's promotion within a kind, and PyTorch's between kinds."""
    if first is second:
        return first
    low, high = (first, second) if first.kind < second.kind else (second, first)
    if low.kind == high.kind:
        if low.itemsize == high.itemsize:  # float16 and bfloat16
            return float32
        return low if low.itemsize > high.itemsize else high
    if low.kind == UNSIGNED and high.kind == SIGNED and low.itemsize >= high.itemsize:
        return widest_float if low is uint64 else _BY_NAME[f"int{16 * low.itemsize}"]
    return complex128 if low is float64 else high


def promote_scalar(dtype: DType, value: "Scalar") -> DType:
    """The dtype of a tensor combined with a Python scalar, which counts for its kind alone."""
    default = DEFAULTS[value.__class__]
    return dtype if default.level <= dtype.level else promote(dtype, default)
