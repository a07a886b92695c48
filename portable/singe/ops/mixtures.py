"""What `asarray` does with sequences that are long, or that hold more than Python's own numbers."""

import struct

from ..core.backend import CPU
from ..core.compat import CHUNK, MICROPYTHON
from ..core.dispatch import allocate
from ..core.dtypes import DEFAULTS, HALVES, INTEGER, float64, integer_range, promote, promote_scalar
from ..core.layout import dense
from ..core.storage import Storage
from ..core.tensor import Tensor, wrap
from .assembly import stack
from .creation import asarray, ragged
from .maps import constant

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core.dtypes import DType
    from ..core.strides import Shape


def from_many(numbers: "Sequence[Any]", shape: "Shape", natural: "DType", dtype: "DType") -> "Tensor | None":
    """Leaves converting and checking the numbers to the runtime's own packing. None if that finds fault with any."""
    truncates = natural.level > dtype.level
    if truncates and (natural.is_complex or not dtype.kind & INTEGER):
        return None
    if truncates:  # ops are quicker at it, where they cannot differ
        wide = from_many(numbers, shape, natural, float64)
        low, high = integer_range(dtype)
        fits = wide is not None and max(low, -(2**53)) < wide.min().item() and wide.max().item() < min(high, 2**53)
        return wide.astype(dtype) if wide is not None and fits else None
    x = allocate(dense(shape, float64 if dtype in HALVES else dtype, CPU))
    target = CPU.backend().elements(x.storage.buffer, x.dtype)
    write = target.write if dtype.is_complex else target.cells.write  # integers must not wrap around
    try:
        for first in range(0, len(numbers), CHUNK):
            write(first, 1, numbers[first : first + CHUNK])
    except (OverflowError, ValueError, struct.error):
        return None
    return x.astype(dtype, copy=False)


def _joined_bytes(items: "Sequence[Any]") -> "Tensor | None":
    """NumPy's arrays or scalars of one type as one tensor, if they are dense and alike."""
    first = items[0]
    if MICROPYTHON or type(first).__module__ != "numpy":
        return None
    kinds = {(item.shape, item.dtype) for item in items} if hasattr(first, "__setitem__") else ()
    if len(kinds) > 1 or not (hasattr(first, "dtype") and first.dtype.isnative):
        return None
    layout = dense((len(items),) + first.shape, asarray(first).dtype, CPU)
    try:
        return wrap(Storage(bytearray().join(items)), layout) if layout.size else None
    except (TypeError, ValueError):  # one has gaps, or a dtype that buffers lack
        return None


def _stacked(items: "Sequence[Any]", depth: int, dtype: "DType | None") -> Tensor:
    """Python numbers count for their kind alone. The result is on the device of any item that has left the CPU."""
    parts: "list[Any]" = [
        item if item.__class__ in DEFAULTS or isinstance(item, Tensor) else asarray(item, dtype=dtype) for item in items
    ]
    tensors = [part for part in parts if isinstance(part, Tensor)]
    layouts = {x.layout for x in tensors}
    numbers = [part for part in parts if not isinstance(part, Tensor)]
    shape = getattr(parts[0], "shape", ())
    for other in [layout.shape for layout in layouts] + [()] * bool(numbers):
        if other != shape:
            raise ragged(depth, f"shapes {shape} and {other}")
    if dtype is None:
        dtype = DEFAULTS[bool]
        for tensor in tensors:
            dtype = dtype if tensor.layout.dtype is dtype else promote(dtype, tensor.dtype)
        for number in numbers:
            dtype = promote_scalar(dtype, number)
    devices = {layout.device for layout in layouts} - {CPU}
    device = devices.pop() if len(devices) == 1 else CPU
    if numbers or any(layout.dtype is not dtype or layout.device is not device for layout in layouts):
        parts = [
            part.to(device, dtype) if isinstance(part, Tensor) else constant("asarray", part, dtype, device)
            for part in parts
        ]
    return stack(parts)


def from_mixed(items: "Sequence[Any]", outer: "Shape", dtype: "DType | None", of_one_type: bool) -> Tensor:
    """Stack items of which some are arrays, as the axes `outer`."""
    x = _joined_bytes(items) if of_one_type else None
    x = _stacked(items, len(outer), dtype) if x is None else x.astype(dtype or x.dtype, copy=False)
    return x.reshape(outer + x.shape[1:]) if outer[1:] else x
