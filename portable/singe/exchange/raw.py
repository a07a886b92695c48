"""Tensors as bytes and bytes as tensors: what files, pickles and foreign memory have in common."""

import sys

from ..core.backend import CPU
from ..core.compat import ROOT
from ..core.dispatch import allocate
from ..core.dtypes import BOOL, COMPLEX, DTYPES, FLOAT, SIGNED, UNSIGNED, bfloat16, bool_, real_of, uint8
from ..core.layout import dense, layout_of
from ..core.tensor import plain, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.tensor import Tensor

_LETTERS = {BOOL: "b", UNSIGNED: "u", SIGNED: "i", FLOAT: "f", COMPLEX: "c"}

# NumPy's names for element types, such as "f4", less the mark for byte order.
TYPESTRS = {dtype: _LETTERS[dtype.kind] + str(dtype.itemsize) for dtype in DTYPES if dtype is not bfloat16}
BY_TYPESTR = {typestr: dtype for dtype, typestr in TYPESTRS.items()}


def is_quantized(x: "Tensor") -> bool:
    quantization = sys.modules.get(ROOT + ".quantization")  # until it is loaded, no tensor can be
    return quantization is not None and bool(quantization.is_quantized(x))


def row_major_bytes(x: "Tensor") -> memoryview:
    """The elements of any tensor, to be read at once: they may be its own memory."""
    x = plain(x).to_device(CPU).contiguous()
    return memoryview(x.storage.buffer)[x.offset : x.offset + x.layout.nbytes] if x.size else memoryview(b"")


def as_bytes(x: "Tensor") -> "Tensor":
    """A view of a bool tensor as uint8."""
    return wrap(x.storage, layout_of(x.shape, x.layout.strides, uint8, CPU), x.offset)


def with_valid_bools(x: "Tensor") -> "Tensor":
    """`x`, unless it is bool: then a copy of 0s and 1s. Kernels rely on that, and outside bytes may be anything."""
    return as_bytes(x).astype(bool_) if x.dtype is bool_ else x


def byte_swapped(x: "Tensor") -> "Tensor":
    """A row-major copy with the bytes of each number reversed."""
    x, width = x.contiguous(), real_of(x.dtype).itemsize
    numbers = dense((x.layout.nbytes // width, width), uint8, CPU)
    return wrap(allocate(numbers).copy_(wrap(x.storage, numbers, x.offset).flip(1)).storage, x.layout.result())
