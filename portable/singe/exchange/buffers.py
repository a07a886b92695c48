"""Tensors from buffers, and from whatever else `asarray` does not know itself."""

import struct
import sys

from ..core.arguments import dtype_of, integer
from ..core.compat import MICROPYTHON, load
from ..core.dtypes import float32
from .foreign import Foreign, described, refuse_copy
from .raw import BY_TYPESTR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dtypes import DType
    from ..core.tensor import Tensor

# The kinds of the buffer protocol's element formats, in NumPy's letters.
_KINDS = {"b": ("?",), "i": tuple("bhilqn"), "u": tuple("BHILQNc"), "f": tuple("efd"), "c": ("Zf", "Zd", "F", "D")}


def borrow(obj: "Any", copy: "bool | None" = None) -> "Tensor":
    """Another library's array, or a buffer, as a tensor over the same memory where that can be.

    With `copy=False` it is an error if it cannot. Making the copy that `copy=True` asks for is left to the caller.
    """
    x: "Tensor | None" = load("exchange.ndarrays").from_plain_ndarray(obj) if "numpy" in sys.modules else None
    if x is not None:
        return x
    if hasattr(obj, "__array_interface__"):
        x = load("exchange.ndarrays").from_interface("asarray", obj, copy)
    elif hasattr(obj, "__dlpack__"):
        x = load("exchange.dlpack").consume("asarray", obj, copy)
    elif hasattr(obj, "__array__"):
        refuse_copy("asarray", copy, f"a {type(obj).__name__} does not expose its memory")
        x = load("exchange.ndarrays").from_interface("asarray", obj.__array__(), copy)
    else:
        x = _from_typed_buffer(obj, copy)
    return x


def frombuffer(buffer: "Any", dtype: "DType" = float32, count: int = -1, offset: int = 0) -> "Tensor":
    """`count` elements of a contiguous buffer, or all that there are, from byte `offset` on. Memory is shared."""
    dtype = dtype_of("frombuffer", dtype)
    count, offset = integer("frombuffer", "count", count), integer("frombuffer", "offset", offset)
    view = _view_of("frombuffer", buffer)
    if not getattr(view, "c_contiguous", True):
        raise ValueError("frombuffer: the buffer is not contiguous")
    flat = flat_bytes(view)
    if not 0 <= offset <= len(flat):
        raise ValueError(f"frombuffer: offset {offset} is outside a buffer of {len(flat)} bytes")
    left = len(flat) - offset
    size = left if count == -1 else count * dtype.itemsize
    if not 0 <= size <= left or size % dtype.itemsize:
        wanted = "a whole number of" if count == -1 else count
        raise ValueError(f"frombuffer: the {left} bytes after offset {offset} do not hold {wanted} {dtype} elements")
    return from_bytes("frombuffer", described(dtype, (size // dtype.itemsize,)), flat[offset : offset + size], None)


def from_bytes(name: str, array: Foreign, view: memoryview, copy: "bool | None") -> "Tensor":
    """`array` over exactly the bytes that it spans."""
    address: "int | None" = 0  # MicroPython's kernels go through `struct`, which needs no alignment
    if not MICROPYTHON and array.span and array.dtype.itemsize > 1:
        try:
            address = load("exchange.addresses").address_of(view) + array.before
        except ImportError:  # a Python built without ctypes
            address = None
    return array.over(name, view, address, copy)


def flat_bytes(view: memoryview) -> memoryview:
    """A contiguous view as bytes."""
    if not MICROPYTHON:
        return view.cast("B") if view.nbytes else memoryview(b"")
    if not len(view) or len(bytes(view[:1])) == 1:
        return view
    # With no `cast`, the bytes of a wider array cannot be reached in a way that keeps it alive.
    return memoryview(bytearray(view))


def _view_of(name: str, obj: "Any") -> memoryview:
    try:
        if not isinstance(obj, str):  # which is a buffer on MicroPython
            return memoryview(obj)
    except TypeError:
        pass
    raise TypeError(f"{name}: cannot make a tensor from a {type(obj).__name__}")


def _from_typed_buffer(obj: "Any", copy: "bool | None") -> "Tensor":
    view = _view_of("asarray", obj)
    if MICROPYTHON:  # where only an array's repr tells its type
        code = repr(obj[:0])[7] if type(obj).__name__ == "array" else "B"
        shape: "tuple[int, ...]" = (len(view),)
        size = struct.calcsize(code)
        if len(view) and len(bytes(view[:1])) != size:
            raise TypeError("asarray: the type of a memoryview's elements is unknown here; use frombuffer")
        if size > 1:
            refuse_copy("asarray", copy, "MicroPython cannot view an array as bytes")
    else:
        code, size, shape = view.format, view.itemsize, view.shape or ()
        if not view.c_contiguous:
            refuse_copy("asarray", copy, "the buffer is not contiguous")
            view = memoryview(bytearray(view))
    for kind, codes in _KINDS.items():
        if code.lstrip("@=<>!") in codes and f"{kind}{size}" in BY_TYPESTR:
            array = described(BY_TYPESTR[f"{kind}{size}"], shape, swapped=code[0] in ">!")
            return from_bytes("asarray", array, flat_bytes(view), copy)
    raise TypeError(f"asarray: there is no dtype for a buffer of format {code!r}")
