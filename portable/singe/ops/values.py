"""Tensors as Python values: lists, numbers, truth and iteration."""

import struct

from ..core.backend import CPU
from ..core.compat import MICROPYTHON, PYPY, product, thread_id
from ..core.dtypes import DEFAULTS, HALVES, INTEGER, complex64, complex128, widened
from ..core.elements import flat_values
from ..core.storage import interceptors
from ..core.tensor import Tensor, plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ..core.layout import Layout

_FEW = 256  # elements, up to which Python reads them in less time than ops take to start
_ENCODED = set(HALVES + (complex64, complex128))  # which `struct` cannot read


def host_values(x: "Tensor") -> "list[Any]":
    """The elements of a tensor in any mode and on any device, in row-major order."""
    x = plain(x)
    if thread_id() in interceptors:
        x = interceptors[thread_id()].readable(x)
    elif x.layout.size > _FEW and not MICROPYTHON:  # ops are quicker than Python at stepping and at widening
        x = x.to(CPU, widened(x.dtype)).contiguous()
        return CPU.backend().elements(x.storage.buffer, x.dtype).read(x.offset // x.dtype.itemsize, x.size)
    return flat_values(x if x.layout.device is CPU else x.to_device(CPU)) if x.layout.size else []


def tolist(x: "Tensor") -> "Any":
    """The elements as nested lists, or the number itself if there are no axes."""
    shape = x.shape
    if shape and x.size > _FEW and not (MICROPYTHON or PYPY or interceptors or x.dtype.is_complex):
        x = plain(x).to(CPU, widened(x.dtype)).contiguous()
        cells: "Any" = memoryview(x.storage.buffer)[x.offset : x.offset + x.nbytes]
        return cells.cast(x.dtype.code, shape).tolist()  # which nests them in C
    nested = host_values(x)
    for axis in reversed(range(1, len(shape))):
        extent = shape[axis]
        firsts = range(0, len(nested), extent) if extent else [0] * product(shape[:axis])
        nested = [nested[first : first + extent] for first in firsts]
    return nested if shape else nested[0]


def _is_in_reach(layout: "Layout") -> bool:
    """Whether `struct` can get at the elements, which takes a fraction of an op's time."""
    return layout.device is CPU and not (MICROPYTHON or interceptors or layout.mode or layout.dtype in _ENCODED)


def try_to_store(x: "Tensor", value: "Any") -> bool:
    """Overwrite the only element of a view with a Python number, unless that needs an op's conversions or checks."""
    storage, is_plain_view = x.storage, x.base is not None and not x.base.layout.mode
    if not is_plain_view or not (type(value) in DEFAULTS and storage.writable and _is_in_reach(x.layout)):
        return False
    try:
        packed = struct.pack("=" + x.layout.dtype.code, value)  # with "=", a number out of range is refused
    except (OverflowError, TypeError, struct.error):
        return False
    try:
        storage.buffer[x.offset : x.offset + len(packed)] = packed
    finally:
        storage.count_write()
    return True


def _only(name: str, x: "Tensor", real: bool = False) -> "Any":
    layout = x.layout
    if layout.size == 1 and _is_in_reach(layout):
        return struct.unpack_from(layout.dtype.code, x.storage.buffer, x.offset)[0]
    if layout.size != 1:
        raise ValueError(f"{name}: expected one element, but the shape is {x.shape}")
    if real and x.dtype.is_complex:
        raise TypeError(f"{name}: cannot convert a {x.dtype} tensor")
    return host_values(x)[0]


def item(x: "Tensor") -> "Any":
    """The only element, as a Python number."""
    return _only("item", x)


def as_bool(x: "Tensor") -> bool:
    return bool(_only("bool", x))


def as_int(x: "Tensor") -> int:
    return int(_only("int", x, True))


def as_float(x: "Tensor") -> float:
    return float(_only("float", x, True))


def as_complex(x: "Tensor") -> complex:
    return complex(_only("complex", x))


def as_index(x: "Tensor") -> int:
    if x.shape or not x.dtype.kind & INTEGER:
        raise TypeError(f"index: expected an integer with no axes, not {x.dtype} of shape {x.shape}")
    return as_int(x)


def length(x: "Tensor") -> int:
    if not x.shape:
        raise TypeError("len: the tensor has no axes")
    return x.shape[0]


def rows(x: "Tensor") -> "Iterator[Tensor]":
    count, layout = length(x), x.layout
    if layout.mode or interceptors or not (layout.size and layout.strides[0]):
        return (x[row] for row in range(count))
    return _plain_rows(x, layout, x[0], layout.strides[0] * layout.dtype.itemsize)


def _plain_rows(x: "Tensor", layout: "Layout", first: "Tensor", step: int) -> "Iterator[Tensor]":
    storage, row_layout, start, base, new = first.storage, first.layout, first.offset, first.base, object.__new__
    for offset in range(start, start + layout.shape[0] * step, step):
        if x.layout is layout and x.storage is storage:
            view = new(Tensor)  # `view_of`, inlined: a call would be half of the cost
            view.storage = storage
            view.layout = row_layout
            view.offset = offset
            view.base = base
            yield view
        else:  # it has come to require gradients meanwhile, or been given other data
            yield x[(offset - start) // step]


def contains(x: "Tensor", value: "Any") -> bool:
    return bool(x.__array_namespace__().equal(x, value).any())
