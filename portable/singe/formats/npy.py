"""NumPy's .npy: a magic number, a Python literal that describes one array, and its bytes."""

import struct

from ..exchange.raw import BY_TYPESTR, TYPESTRS, byte_swapped, is_quantized, row_major_bytes
from .decoding import Malformed, brief, checked_layout, counts, json_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.tensor import Tensor
    from .decoding import Reader
    from .files import Write

_MAGIC = b"\x93NUMPY"
_LENGTH_FORMATS = {1: "<H", 2: "<I", 3: "<I"}  # by major version
_MAX_HEADER_BYTES = 10_000  # as in NumPy
_DATA_ALIGNMENT = 64

# The header of an array of numbers is JSON but for these spellings, so no Python need be evaluated.
_AS_JSON = (
    (b" ", b""),
    (b"'", b'"'),
    (b",)", b")"),
    (b",}", b"}"),
    (b"(", b"["),
    (b")", b"]"),
    (b"True", b"true"),
    (b"False", b"false"),
)


def read(reader: "Reader") -> "Tensor":
    header = _read_header(reader)
    descr, fortran = header.get("descr"), header.get("fortran_order")
    if descr == "|O":
        raise Malformed("the array holds pickled Python objects, which are never loaded")
    if not isinstance(descr, str) or descr[:1] not in "<>|=" or descr[1:] not in BY_TYPESTR:
        raise Malformed(f"the array has the unsupported dtype {brief(descr)}")
    if type(fortran) is not bool:
        raise Malformed("the header does not give fortran_order")
    shape = counts(header.get("shape"), "the shape of the array")
    stored = checked_layout(list(reversed(shape)) if fortran else shape, BY_TYPESTR[descr[1:]], "the array")
    x = reader.tensor(stored, f"an array of shape {shape}")
    if reader.left:
        raise Malformed(f"{reader.left} bytes follow the array of shape {shape}")
    if descr[0] == ">":
        x = byte_swapped(x)
    return x.permute(tuple(reversed(range(x.ndim)))) if fortran else x


def _read_header(reader: "Reader") -> "dict[str, Any]":
    start = reader.read(8, "the magic number")
    if not start.startswith(_MAGIC) or start[6] not in _LENGTH_FORMATS:
        raise Malformed(f"not a .npy array of version 1, 2 or 3: it begins with {start!r}")
    code = _LENGTH_FORMATS[start[6]]
    (length,) = struct.unpack(code, reader.read(struct.calcsize(code), "the header's length"))
    text = reader.read(length, "the header", _MAX_HEADER_BYTES)
    for python, json in _AS_JSON:
        text = text.replace(python, json)
    return json_object(text, "the header")


def writer(x: "Tensor", what: str = "the tensor") -> "Write":
    if x.dtype not in TYPESTRS:
        raise TypeError(f"save: NumPy has no {x.dtype}, the dtype of {what}; use safetensors")
    if is_quantized(x):
        raise TypeError(f"save: {what} is quantized; use safetensors, or dequantize it")
    descr = ("<" if x.dtype.itemsize > 1 else "|") + TYPESTRS[x.dtype]
    header = "{" + f"'descr': '{descr}', 'fortran_order': False, 'shape': {x.shape}, " + "}"
    header += " " * (-(len(_MAGIC) + 5 + len(header)) % _DATA_ALIGNMENT) + "\n"

    def write(file: "Any") -> None:
        file.write(_MAGIC + struct.pack("<BBH", 1, 0, len(header)) + header.encode())
        file.write(row_major_bytes(x))

    return write
