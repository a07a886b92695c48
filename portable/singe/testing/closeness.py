"""Comparing tensors. The arithmetic is Python's, so a faulty kernel cannot vouch for itself."""

import math

from ..core.dtypes import (
    DEFAULTS,
    INEXACT,
    bfloat16,
    bool_,
    complex128,
    float16,
    float32,
    float64,
    int64,
    real_of,
    uint64,
)
from ..core.tensor import Tensor
from ..ops.creation import asarray
from ..ops.values import host_values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.strides import Shape

# rtol and atol, as in torch.testing.
_TOLERANCES = {float16: (1e-3, 1e-5), bfloat16: (1.6e-2, 1e-5), float32: (1.3e-6, 1e-5), float64: (1e-7, 1e-7)}


def assert_close(
    actual: "Any",
    expected: "Any",
    *,
    rtol: "float | None" = None,
    atol: "float | None" = None,
    equal_nan: bool = False,
    check_dtype: bool = True,
) -> None:
    """Raise AssertionError unless shapes and dtypes agree, and |actual - expected| <= atol + rtol * |expected|.

    Either side may be anything that `asarray` takes, or lists, tuples and dicts of tensors. Python numbers
    take the other side's dtype. The default tolerances depend on the dtype, and are zero for integers.
    """
    if not all(tolerance is None or tolerance >= 0 for tolerance in (rtol, atol)):
        raise ValueError(f"assert_close: tolerances cannot be negative, but rtol is {rtol} and atol is {atol}")

    def fault_between(a: "Any", b: "Any") -> str:
        x, y = _as_tensor(a, b), _as_tensor(b, a)
        if check_dtype and x.dtype is not y.dtype and not (_is_python(a) or _is_python(b)):
            return f"the dtype is {x.dtype}, not {y.dtype}"
        usual = [_TOLERANCES[real_of(z.dtype)] if z.dtype.kind & INEXACT else (0, 0) for z in (x, y)]
        relative, absolute = max(usual)
        close = within(relative if rtol is None else rtol, absolute if atol is None else atol, equal_nan)
        return difference(x, y, close)

    _compare(actual, expected, "", fault_between)


def _is_python(value: "Any") -> bool:
    return type(value) in (bool, int, float, complex, list, tuple)


def _as_tensor(value: "Any", other: "Any") -> Tensor:
    """Python numbers are rounded as the other side's were, if it holds floats, and otherwise lose nothing."""
    if not _is_python(value):
        return asarray(value)
    leaves = [value]
    while any(isinstance(leaf, (list, tuple)) for leaf in leaves):
        leaves = [item for leaf in leaves for item in (leaf if isinstance(leaf, (list, tuple)) else [leaf])]
    if not all(map(_is_python, leaves)):
        return asarray(value)
    level = max([DEFAULTS[type(leaf)].level for leaf in leaves], default=0)
    widest = (bool_, int64, float64, complex128)[level]
    peer = widest if _is_python(other) else asarray(other).dtype
    if peer.level < level or not peer.kind & INEXACT:
        return asarray(value, dtype=uint64 if widest is int64 and max(leaves) >= 2**63 else widest)
    rounded = asarray(value, dtype=peer)
    overflowed = math.inf in [magnitude(a) for a, b in zip(host_values(rounded), leaves) if a != b]
    return asarray(value, dtype=widest) if overflowed else rounded


def _compare(actual: "Any", expected: "Any", path: str, fault_between: "Callable[[Any, Any], str]") -> None:
    keys: "Any" = ()
    fault = ""
    if hasattr(actual, "items") or hasattr(expected, "items"):
        both = hasattr(actual, "items") and hasattr(expected, "items")
        if both and set(actual) == set(expected):
            keys = list(expected)
        else:
            fault = f"the keys are {list(actual)}, not {list(expected)}" if both else "only one side is a dict"
    elif isinstance(actual, (list, tuple)) and isinstance(expected, (list, tuple)):
        if len(actual) == len(expected):
            keys = range(len(expected))
        else:
            fault = f"the length is {len(actual)}, not {len(expected)}"
    elif actual is None or expected is None or isinstance(actual, str) or isinstance(expected, str):
        fault = "" if type(actual) is type(expected) and actual == expected else f"{actual!r} is not {expected!r}"
    else:
        fault = fault_between(actual, expected)
    if fault:
        raise AssertionError(f"assert_close: at {path}, {fault}" if path else f"assert_close: {fault}")
    for key in keys:
        _compare(actual[key], expected[key], f"{path}[{key!r}]", fault_between)


def magnitude(value: "Any") -> "Any":
    """`abs`, without the OverflowError that a complex number can raise."""
    try:
        return abs(value)
    except OverflowError:
        return math.inf


def within(rtol: float, atol: float, equal_nan: bool) -> "Callable[[Any, Any], bool]":
    """Whether a number is close to the expected one. An infinity is close only to itself."""

    def close(a: "Any", b: "Any") -> bool:
        if a == b or magnitude(a - b) <= atol + rtol * magnitude(b) < math.inf:
            return True
        if isinstance(a, complex) and isinstance(b, complex) and not magnitude(b) < math.inf:
            return close(a.real, b.real) and close(a.imag, b.imag)
        return equal_nan and a != a and b != b

    return close


def identical(a: "Any", b: "Any") -> bool:
    """Equal, with NaN equal to NaN and the two zeros apart."""
    if isinstance(a, complex):
        return identical(a.real, b.real) and identical(a.imag, b.imag)
    return math.copysign(1, a) == math.copysign(1, b) if a == b else bool(a != a and b != b)


def difference(actual: Tensor, expected: Tensor, close: "Callable[[Any, Any], bool]") -> str:
    """How two tensors differ in shape or values, or "" if they do not."""
    if actual.shape != expected.shape:
        return f"the shape is {actual.shape}, not {expected.shape}"
    got, wanted = host_values(actual), host_values(expected)
    wrong = [position for position in range(len(got)) if not close(got[position], wanted[position])]
    if not wrong:
        return ""

    def error(position: int) -> "Any":
        gap = magnitude(got[position] - wanted[position])
        return gap if gap == gap else math.inf

    worst = max(wrong, key=error)
    where = f"the worst, at {unraveled(worst, actual.shape)}, is {got[worst]}, not {wanted[worst]}"
    return f"{len(wrong)} of {len(got)} elements differ; {where}"


def unraveled(position: int, shape: "Shape") -> "Shape":
    index: "list[int]" = []
    for extent in reversed(shape):
        index.insert(0, position % extent)
        position //= extent
    return tuple(index)
