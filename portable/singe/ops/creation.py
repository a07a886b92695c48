"""New tensors: from Python data, filled with one value, or counting."""

import math

from ..core.arguments import check_kind, dtype_of, scalar_of, shape_of, spread, tensor_of
from ..core.backend import CPU, device_of
from ..core.compat import CHUNK, MICROPYTHON, load
from ..core.dispatch import Op, allocate, apply
from ..core.dtypes import DEFAULTS, INTEGER, REAL, float32, int64, widest_float
from ..core.elements import elements
from ..core.layout import MAX_RANK, dense
from ..core.tensor import Tensor
from .casting import CAST, astype
from .maps import constant, fitted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Optional, Union

    from ..core.arguments import Ints
    from ..core.backend import Device
    from ..core.dtypes import DType, Scalar

    Where = Optional[Union[Device, str]]

_SEQUENCES = (list, tuple, range)
_FEW = 32

# 0, 1, 2, ... as int64.
IOTA = Op("iota", lambda layouts, count, device: dense((count,), int64, device), family="iota")


def asarray(obj: "Any", *, dtype: "DType | None" = None, device: "Where" = None, copy: "bool | None" = None) -> Tensor:
    """A tensor from numbers, nested sequences, a buffer or another library's array.

    Memory is shared where it can be. `copy=True` always copies, and `copy=False` refuses to.
    """
    dtype = None if dtype is None else dtype_of("asarray", dtype)
    if obj.__class__ in DEFAULTS or isinstance(obj, _SEQUENCES):
        if copy is False:
            raise ValueError(f"asarray: a {type(obj).__name__} cannot become a tensor without a copy")
        made = _from_python(obj, dtype)
        return made if device is None else made.to_device(device_of("asarray", device))
    x: Tensor = obj if isinstance(obj, Tensor) else load("exchange").borrow(obj, copy)
    if dtype is None and device is None and not copy:
        return x
    dtype, device = dtype or x.dtype, device_of("asarray", device, x.device)
    if copy is False and (dtype is not x.dtype or device is not x.device):
        raise ValueError(f"asarray: {x.dtype} on {x.device} cannot become {dtype} on {device} without a copy")
    return astype(x, dtype, copy=bool(copy), device=device)


def tensor(data: "Any", dtype: "DType | None" = None, device: "Where" = None, requires_grad: bool = False) -> Tensor:
    """A copy of `data` with no history, as in PyTorch."""
    x = asarray(data.detach() if isinstance(data, Tensor) else data, dtype=dtype, device=device, copy=True)
    return x.requires_grad_() if requires_grad else x


def _from_python(data: "Any", dtype: "DType | None") -> Tensor:
    shape: "list[int]" = []
    level: "Any" = [data]
    kinds = {type(data)}
    while any(kind not in DEFAULTS for kind in kinds):
        if any(kind not in _SEQUENCES for kind in kinds):
            if not all(isinstance(item, _SEQUENCES) for item in level):
                mixed: Tensor = load("ops.mixtures").from_mixed(level, tuple(shape), dtype, len(kinds) == 1)
                return mixed
            level = [list(item) for item in level]
        if len(shape) == MAX_RANK:
            raise ValueError(f"asarray: the sequences are nested more than {MAX_RANK} deep")
        rows, extent = level, len(level[0])
        for length in set(map(len, rows)):
            if length != extent:
                raise ragged(len(shape), f"lengths {extent} and {length}")
        level = rows[0] if len(rows) == 1 else []
        for row in rows if len(rows) > 1 else ():
            level += row
        shape.append(extent)
        kinds = {int} if type(level) is range and extent else set(map(type, level))

    natural = max([DEFAULTS[kind] for kind in kinds], key=lambda dtype: dtype.level, default=float32)
    dtype = dtype or natural
    if len(level) > _FEW and not MICROPYTHON:
        x: "Tensor | None" = load("ops.mixtures").from_many(level, tuple(shape), natural, dtype)
        if x is not None:
            return x
    if len(kinds) > 1 or natural.level != dtype.level:
        level = [fitted("asarray", value, dtype) for value in level]
    elif dtype.kind & INTEGER:
        fitted("asarray", min(level), dtype)
        fitted("asarray", max(level), dtype)
    x = allocate(dense(tuple(shape), dtype, CPU))
    target = elements(x.storage.buffer, dtype)
    for first in range(0, len(level), CHUNK):
        target.write(first, 1, level[first : first + CHUNK])
    return x


def ragged(axis: int, what: str) -> ValueError:
    return ValueError(f"asarray: the sequences are ragged: items at depth {axis} have {what}")


def _filled(name: str, shape: "Ints", value: "Any", dtype: "DType | None", device: "Where") -> Tensor:
    number = scalar_of(value)
    if number is None:
        raise TypeError(f"{name}: the fill value must be a number, not {type(value).__name__}")
    dtype = dtype_of(name, dtype, DEFAULTS[number.__class__])
    return apply(CAST, (constant(name, number, dtype, device_of(name, device)),), (dtype, shape_of(name, shape)))


def _filled_like(name: str, x: Tensor, value: "Any", dtype: "DType | None", device: "Where") -> Tensor:
    layout = tensor_of(name, x).layout
    return _filled(name, layout.shape, value, dtype or layout.dtype, device or layout.device)


def _sizes(shape: "Ints", more: "tuple[int, ...]") -> "Ints":
    return spread((shape,) + more)  # type: ignore[no-any-return]


def full(shape: "Ints", fill_value: "Scalar", *, dtype: "DType | None" = None, device: "Where" = None) -> Tensor:
    """A tensor with `fill_value` everywhere."""
    return _filled("full", shape, fill_value, dtype, device)


def zeros(
    shape: "Ints", *more: int, dtype: "DType | None" = None, device: "Where" = None, requires_grad: bool = False
) -> Tensor:
    """A tensor of zeros. The shape may also be spelled out, as in `zeros(2, 3)`."""
    x = _filled("zeros", _sizes(shape, more), 0.0, dtype, device)
    return x.requires_grad_() if requires_grad else x


def ones(
    shape: "Ints", *more: int, dtype: "DType | None" = None, device: "Where" = None, requires_grad: bool = False
) -> Tensor:
    """A tensor of ones. The shape may also be spelled out, as in `ones(2, 3)`."""
    x = _filled("ones", _sizes(shape, more), 1.0, dtype, device)
    return x.requires_grad_() if requires_grad else x


def empty(shape: "Ints", *more: int, dtype: "DType | None" = None, device: "Where" = None) -> Tensor:
    """A tensor to be overwritten. It holds zeros, so that no freed tensor's data shows through."""
    return _filled("empty", _sizes(shape, more), 0.0, dtype, device)


def full_like(x: Tensor, fill_value: "Scalar", *, dtype: "DType | None" = None, device: "Where" = None) -> Tensor:
    """`full` with the shape, dtype and device of `x`."""
    return _filled_like("full_like", x, fill_value, dtype, device)


def zeros_like(x: Tensor, *, dtype: "DType | None" = None, device: "Where" = None) -> Tensor:
    """`zeros` with the shape, dtype and device of `x`."""
    return _filled_like("zeros_like", x, 0, dtype, device)


def ones_like(x: Tensor, *, dtype: "DType | None" = None, device: "Where" = None) -> Tensor:
    """`ones` with the shape, dtype and device of `x`."""
    return _filled_like("ones_like", x, 1, dtype, device)


def empty_like(x: Tensor, *, dtype: "DType | None" = None, device: "Where" = None) -> Tensor:
    """`empty` with the shape, dtype and device of `x`."""
    return _filled_like("empty_like", x, 0, dtype, device)


def widest_on(device: "Device") -> "DType":
    """The widest float that a device holds."""
    return getattr(device, "widest_float", widest_float)


def precise(device: "Device") -> "Device":
    """Where to work out values for `device` that come from Python numbers alone, and need the widest float."""
    return device if widest_on(device) is widest_float else CPU


def iota(count: int, device: "Device") -> Tensor:
    return apply(IOTA, (), (count, device))


def arange(
    start: float, stop: "float | None" = None, step: float = 1, *, dtype: "DType | None" = None, device: "Where" = None
) -> Tensor:
    """The numbers from `start` up to but not including `stop`, `step` apart."""
    given = (0, start, step) if stop is None else (start, stop, step)
    numbers: "list[Any]" = [scalar_of(number) for number in given]
    if any(number is None or isinstance(number, complex) for number in numbers):
        raise TypeError(f"arange: start, stop and step must be real numbers, not {given}")
    first, last, stride = numbers
    exact = not any(isinstance(number, float) for number in numbers)
    if stride == 0 or not (exact or all(math.isfinite(number) for number in numbers)):
        raise ValueError(f"arange: start, stop and step must be finite and the step not zero, but are {given}")
    dtype = dtype_of("arange", dtype, int64 if exact else float32)
    check_kind("arange", dtype, REAL)
    count = max(0, -((first - last) // stride) if exact else math.ceil((last - first) / stride))
    device = device_of("arange", device)
    if count and dtype.kind & INTEGER:
        fitted("arange", first, dtype)
        fitted("arange", first + (count - 1) * stride, dtype)
    return load("ops.progressions").stepped(first, stride, count, dtype, device)  # type: ignore[no-any-return]
