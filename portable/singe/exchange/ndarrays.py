"""NumPy's arrays in both directions, through its array interface."""

import sys

from ..core.backend import CPU
from ..core.cache import remember
from ..core.compat import RUNTIME
from ..core.dtypes import REAL, bfloat16
from ..core.layout import dense
from ..core.tensor import wrap
from .buffers import flat_bytes, from_bytes
from .foreign import described, refuse_copy, storage_over
from .lending import lendable, may_write
from .raw import BY_TYPESTR, TYPESTRS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.layout import Layout
    from ..core.strides import Shape
    from ..core.tensor import Tensor

_REAL = {("<" if dtype.itemsize > 1 else "|") + name: dtype for name, dtype in BY_TYPESTR.items() if dtype.kind & REAL}
_layouts: "dict[Any, Layout]" = {}  # by NumPy's dtype and the shape
_terms: "dict[Layout, tuple[Any, Any, Shape]]" = {}  # NumPy itself, its dtype, and the strides in bytes


def from_numpy(array: "Any") -> "Tensor":
    """A tensor over a NumPy array's memory, or over a copy if that is misaligned or byte-swapped."""
    x = from_plain_ndarray(array)
    if x is not None:
        return x
    if not hasattr(array, "__array_interface__"):
        raise TypeError(f"from_numpy: expected a NumPy array, not {type(array).__name__}")
    return from_interface("from_numpy", array, None)


def from_plain_ndarray(array: "Any") -> "Tensor | None":
    """The usual array, which is row-major and of real numbers, in a fraction of the time that its interface takes."""
    if type(array) is not getattr(sys.modules.get("numpy"), "ndarray", None):
        return None
    kind, flags = (array.dtype, array.shape), array.flags
    layout = _layouts.get(kind)
    if layout is None and array.dtype.str in _REAL and array.size and array.ndim:
        layout = remember(_layouts, kind, dense(array.shape, _REAL[array.dtype.str], CPU))
    if layout is None or not (flags.c_contiguous and flags.aligned):
        return None
    return wrap(storage_over(memoryview(array).cast("B")), layout)


def from_interface(name: str, obj: "Any", copy: "bool | None") -> "Tensor":
    interface = obj.__array_interface__
    typestr, data = interface["typestr"], interface.get("data")
    # An extension can give NumPy bfloat16, which the interface shows only as two opaque bytes.
    extended = typestr[1:] == "V2" and str(getattr(obj, "dtype", "")) == "bfloat16"
    dtype = bfloat16 if extended else BY_TYPESTR.get(typestr[1:])
    if dtype is None:
        raise TypeError(f"{name}: there is no dtype for an array of {getattr(obj, 'dtype', typestr)}")
    array = described(dtype, tuple(interface["shape"]), interface.get("strides"), swapped=typestr[0] == ">")
    if not isinstance(data, tuple):  # a buffer, as in Pillow's images
        view = flat_bytes(memoryview(obj if data is None else data))
        start = interface.get("offset", 0) - array.before
        if start < 0 or start + array.span > len(view):
            raise ValueError(f"{name}: an array of shape {array.shape} overruns its buffer of {len(view)} bytes")
        return from_bytes(name, array, view[start : start + array.span], copy)
    x = array.at(name, data[0], (obj, interface), not data[1], copy)
    if array.shape or hasattr(obj, "__setitem__"):
        return x
    refuse_copy(name, copy, "it is a scalar")
    return x.clone()


def _numpy(name: str) -> "Any":
    try:
        return __import__("numpy")
    except ImportError as error:
        raise ImportError(f"{name}: NumPy is not available on this {RUNTIME}: {error}")


def _in_numpy_terms(name: str, layout: "Layout") -> "tuple[Any, Any, Shape]":
    dtype = layout.dtype
    if dtype not in TYPESTRS:
        raise TypeError(f"{name}: NumPy has no {dtype}; use float() first")
    numpy, strides = _numpy(name), tuple([step * dtype.itemsize for step in layout.strides])
    return remember(_terms, layout, (numpy, numpy.dtype(dtype.name), strides))


def _ndarray(name: str, x: "Tensor") -> "Any":
    layout = x.layout
    numpy, dtype, strides = _terms.get(layout) or _in_numpy_terms(name, layout)
    if not layout.size:
        return numpy.empty(layout.shape, dtype)
    view = memoryview(x.storage.share())
    # An array holds on to the view, where `ndarray` would keep only the view's owner, which could then be resized.
    memory = numpy.frombuffer(view if may_write(x) else view.toreadonly(), numpy.uint8)
    return numpy.ndarray(layout.shape, dtype, memory, x.offset, strides)


def to_numpy(x: "Tensor") -> "Any":
    """A NumPy array over the same memory. A tensor that is quantized, or on another device, is copied."""
    return _ndarray("numpy", lendable("numpy", x, None, ValueError))


def as_ndarray(x: "Tensor", dtype: "Any" = None, copy: "bool | None" = None) -> "Any":
    """NumPy's `__array__` protocol."""
    cast = dtype is not None and str(_numpy("__array__").dtype(dtype)) != x.dtype.name
    host = lendable("__array__", x, copy, ValueError, f"{x.dtype} must be cast to {dtype}" if cast else "")
    if cast and host.dtype is bfloat16:
        host = host.float()
    array = _ndarray("__array__", host)
    return array.astype(dtype) if cast else array
