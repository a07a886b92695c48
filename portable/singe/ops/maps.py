"""What all elementwise ops share: broadcasting, promotion, and Python numbers as operands."""

import math
import struct

from ..core.arguments import check_kind, scalar_of
from ..core.backend import CPU
from ..core.cache import remember
from ..core.compat import load
from ..core.dispatch import Op
from ..core.dtypes import (
    BOOL,
    DEFAULTS,
    FLOAT,
    INTEGER,
    float32,
    inexact_of,
    int64,
    integer_range,
    promote,
    promote_scalar,
)
from ..core.elements import elements
from ..core.layout import dense, layout_of
from ..core.storage import ReadOnlyStorage
from ..core.strides import broadcast, memory_order
from ..core.tensor import Tensor, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Union

    from ..core.backend import Device
    from ..core.dispatch import Layouts
    from ..core.dtypes import DType, Scalar
    from ..core.layout import Layout
    from ..core.rules import Gradient
    from ..core.strides import Shape

    Operand = Union[Tensor, Scalar]
    Promotion = Callable[[Sequence[DType]], Sequence[DType]]

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")

_constants: "dict[Any, Tensor]" = {}


def common(dtypes: "Sequence[DType]") -> "list[DType]":
    """Promotes all the inputs to one dtype."""
    result = dtypes[0]
    for dtype in dtypes:
        result = promote(result, dtype)
    return [result] * len(dtypes)


def common_inexact(dtypes: "Sequence[DType]") -> "list[DType]":
    return [inexact_of(dtype) for dtype in common(dtypes)]


def following(layouts: "Layouts", shape: "Shape", dtype: "DType") -> "Layout":
    """A dense layout whose axes nest as in the first full-sized input, so that both are walked in step."""
    for layout in layouts:
        if layout.shape == shape and not layout.overlaps:
            return dense(shape, dtype, layout.device, None if layout.contiguous else memory_order(layout.strides))
    return dense(shape, dtype, layouts[0].device)


def map_op(
    name: str,
    kinds: int,
    gradient: "Gradient | None" = None,
    *,
    promotion: "Promotion" = common,
    result: "Callable[[DType], DType]" = lambda dtype: dtype,
    decompose: "Callable[..., Tensor] | None" = None,
) -> Op:
    """An elementwise op on dtypes of the given kinds: a primitive, unless it has a decomposition."""

    def infer(layouts: "Layouts", *attrs: "Any") -> "Layout":
        dtype = layouts[-1].dtype
        check_kind(name, dtype, kinds)
        return following(layouts, broadcast(name, *[layout.shape for layout in layouts]), result(dtype))

    family = None if decompose else "map"
    return Op(name, infer, family=family, promote=promotion, decompose=decompose, gradient=gradient, elementwise=True)


def fitted(name: str, value: "Scalar", dtype: "DType") -> "Scalar":
    """A Python number as the kind of number that `dtype` holds."""
    if dtype.kind == BOOL:
        return bool(value)
    if isinstance(value, complex):
        if not dtype.is_complex:
            raise TypeError(f"{name}: {value} cannot be stored as {dtype}")
        return value
    if not dtype.kind & INTEGER:
        return float(value)
    low, high = integer_range(dtype)
    if value != value:
        raise ValueError(f"{name}: nan cannot be stored as {dtype}")
    whole = value if value.__class__ is int or value in (math.inf, -math.inf) else int(value)
    if not low <= whole <= high:
        raise OverflowError(f"{name}: {value} is out of range for {dtype}")
    return whole


def constant(name: str, value: "Scalar", dtype: "DType", device: "Device") -> Tensor:
    """A Python number as a shared, read-only tensor with no axes."""
    if type(value) is not value.__class__:
        return value.as_tensor(name, dtype, device)  # type: ignore[no-any-return, union-attr]
    # Equality would confuse the two zeros, also inside a complex number, and never find a NaN.
    key = (value if value and value == value and type(value) is not complex else repr(value), dtype, id(device))
    x = _constants.get(key)
    if x is not None:
        return x
    make = device is not CPU and getattr(device, "numbers", {}).get(dtype)  # a GPU takes numbers with each launch
    if make:
        return remember(_constants, key, make(fitted(name, value, dtype)))
    if dtype is float32 and type(value) is float and abs(value) < 1e38:  # such as a rate that is new at each step
        buffer = bytearray(struct.pack("f", value))
    elif dtype.kind & INTEGER:  # such as the count of random draws
        buffer = bytearray(struct.pack(dtype.code, fitted(name, value, dtype)))
    else:
        buffer = bytearray(dtype.itemsize)
        elements(buffer, dtype).write(0, 1, [fitted(name, value, dtype)])
    x = wrap(ReadOnlyStorage(buffer), layout_of((), (), dtype, CPU))
    if device is not CPU:
        with load("core.interception").intercepted(None):  # it outlives any capture
            x = x.to_device(device)
    return remember(_constants, key, x)


def operand_of(value: "Any", device: "Device | None" = None) -> "Operand | None":
    """A tensor or a Python number for anything that can stand as one; otherwise None. A list goes to `device`."""
    if value.__class__ in DEFAULTS or isinstance(value, Tensor):
        return value  # type: ignore[return-value]
    if isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0:
        return load("ops.creation").asarray(value, device=device)  # type: ignore[no-any-return]
    return scalar_of(value)


def checked_operand(name: str, value: "Any", device: "Device | None" = None) -> "Operand":
    operand = operand_of(value, device)
    if operand is None:
        raise TypeError(f"{name}: expected a tensor or a number, not {type(value).__name__}")
    return operand


def beside(op: Op, value: "Scalar", x: Tensor) -> Tensor:
    """A Python number as a constant of the dtype in which `op` combines it with `x`."""
    layout, kind = x.layout, type(value)
    key = (op, layout, kind, value or repr(value)) if kind is value.__class__ else None
    known = _constants.get(key)
    if known is not None:
        return known
    dtype, numbers = layout.dtype, layout.device is not CPU and getattr(layout.device, "numbers", None)
    if numbers and (kind is float or kind is int):  # the general way would cost half as much as the launch
        is_index = dtype is int64 and kind is int and op.promote is common and abs(value) < 2**63
        if is_index or (dtype.kind == FLOAT and value == value):
            return remember(_constants, key, numbers[dtype](value))
    dtype = promote_scalar(dtype, value)
    if dtype.kind & (BOOL | INTEGER):
        dtype = op.promote((dtype, dtype))[-1] if op.promote else dtype
        if op.name in COMPARISONS and dtype.kind & INTEGER:
            low, high = integer_range(dtype)
            if not low <= value <= high:  # type: ignore[operator]
                value, dtype = math.inf if value > high else -math.inf, DEFAULTS[float]  # type: ignore[operator]
    known = constant(op.name, value, dtype, layout.device)
    return known if key is None or kind is complex or value != value else remember(_constants, key, known)


def pair(op: Op, first: "Any", second: "Any", device: "Device" = CPU) -> "tuple[Tensor, Tensor]":
    """Two operands as tensors."""
    if type(first) not in DEFAULTS and not isinstance(first, Tensor):
        first = checked_operand(op.name, first, second.device if isinstance(second, Tensor) else device)
    if type(second) not in DEFAULTS and not isinstance(second, Tensor):
        second = checked_operand(op.name, second, first.device if isinstance(first, Tensor) else device)
    if isinstance(first, Tensor):
        return first, second if isinstance(second, Tensor) else beside(op, second, first)
    if not isinstance(second, Tensor):
        second = constant(op.name, second, DEFAULTS[second.__class__], device)
    return beside(op, first, second), second
