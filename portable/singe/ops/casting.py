"""Copies: to another dtype, layout or device, or into an existing tensor."""

from ..core.arguments import dtype_of, tensor_of
from ..core.backend import CPU, device_of
from ..core.dispatch import Op, apply
from ..core.dtypes import BOOL, DType
from ..core.layout import dense, layout_of
from ..core.mutation import write
from ..core.rules import partials
from ..core.storage import Storage
from ..core.strides import broadcasts_to
from ..core.tensor import Tensor, wrap
from .maps import checked_operand, constant, following

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.backend import Device
    from ..core.dispatch import Layouts, Tensors
    from ..core.layout import Layout
    from ..core.strides import Shape


def _infer_cast(layouts: "Layouts", dtype: DType, shape: "Shape | None") -> "Layout":
    """With a shape, the result is row-major and the input is broadcast to it."""
    (x,) = layouts
    if x.dtype.is_complex and not dtype.is_complex and dtype.kind != BOOL:
        raise TypeError(f"astype: casting {x.dtype} to {dtype} would drop the imaginary part; use real or abs")
    if shape is None:
        return following(layouts, x.shape, dtype)
    if not broadcasts_to(x.shape, shape):
        raise ValueError(f"copy: cannot broadcast shape {x.shape} to {shape}")
    return x.result(shape, dtype)


def _transfer(inputs: "Tensors", device: "Device") -> Tensor:
    x = contiguous(inputs[0])
    storage, offset = (x.storage, x.offset) if x.device is CPU else (x.device.backend().download_values(x), 0)
    if device is not CPU:
        own_bytes = memoryview(storage.buffer)[offset : offset + x.layout.nbytes]
        storage, offset = device.backend().upload(Storage(own_bytes)), 0
    return wrap(storage, layout_of(x.shape, x.layout.strides, x.dtype, device), offset)


CAST = Op("cast", _infer_cast, family="map", gradient=partials(("", lambda g: g)))
TO_DEVICE = Op(
    "to_device",
    lambda layouts, device: dense(layouts[0].shape, layouts[0].dtype, device),
    decompose=_transfer,
    gradient=partials(("call", lambda g, call: to_device(g, call.inputs[0].device))),
)


def _moved(x: Tensor, device: "Device | str", dtype: DType) -> Tensor:
    """In the narrower dtype, which is quicker, and may be the only one that the device holds."""
    sent = astype(x, dtype, copy=False) if dtype.itemsize <= x.dtype.itemsize else x
    return astype(to_device(sent, device), dtype, copy=False)


def astype(x: Tensor, dtype: DType, *, copy: bool = True, device: "Device | str | None" = None) -> Tensor:
    """`x` in another dtype. Floats become integers by rounding towards zero, and integers wrap around."""
    layout = tensor_of("astype", x).layout
    if device is not None and device != layout.device:
        return _moved(x, device, dtype_of("astype", dtype))
    if dtype is layout.dtype and not copy:
        return x
    return apply(CAST, (x,), (dtype_of("astype", dtype), None))


def clone(x: Tensor) -> Tensor:
    """A copy, with its axes nested in memory as those of `x` are."""
    return apply(CAST, (x,), (x.layout.dtype, None))


def dense_copy(x: Tensor) -> Tensor:
    """A row-major copy."""
    return apply(CAST, (x,), (x.layout.dtype, x.layout.shape))


def contiguous(x: Tensor) -> Tensor:
    """`x` if it is row-major without gaps, and otherwise a copy that is."""
    return x if x.layout.contiguous else dense_copy(x)


def check_fits(name: str, values: Tensor, x: Tensor) -> None:
    """Refuses a write that would silently drop fractions or imaginary parts."""
    if values.dtype.level > x.dtype.level:
        raise TypeError(f"{name}: {values.dtype} values cannot be written to a tensor of {x.dtype}")


def copy_(x: Tensor, source: "Any") -> Tensor:
    """Overwrite `x` with a tensor or a number, broadcast to its shape and cast to its dtype."""
    layout = x.layout
    if not isinstance(source, Tensor):
        source = checked_operand("copy", source)
    if not isinstance(source, Tensor):
        source = constant("copy", source, layout.dtype, layout.device)
    elif source.layout.device is not layout.device:
        source = _moved(source, layout.device, layout.dtype)
    write(x, CAST, (source,), (layout.dtype, layout.shape))
    return x


def zero_(x: Tensor) -> Tensor:
    """Fill with zeros, in place."""
    return copy_(x, 0)


def to_device(x: Tensor, device: "Device | str", *, stream: None = None) -> Tensor:
    """`x` on another device, or `x` itself if it is already there."""
    if stream is not None:
        raise ValueError(f"to_device: streams are not supported, so stream must be None, not {stream!r}")
    target = device_of("to_device", device)
    return x if target is x.device else apply(TO_DEVICE, (x,), (target,))


def to(
    x: Tensor,
    *targets: "Any",
    dtype: "DType | None" = None,
    device: "Device | str | None" = None,
    copy: bool = False,
    non_blocking: bool = False,
) -> Tensor:
    """`x` with the given dtype and device, or with those of another tensor. `non_blocking` has no effect."""
    for target in targets:
        if isinstance(target, Tensor):
            dtype, device = target.dtype, target.device
        elif isinstance(target, type) or hasattr(target, "itemsize"):  # a dtype, ours or NumPy's
            dtype = dtype_of("to", target)
        else:
            device = target
    return astype(x, dtype_of("to", dtype, x.dtype), copy=copy, device=device)
