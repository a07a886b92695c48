"""NumPy's .npy: a magic number, a Python literal that describes one array, and its bytes."""

import struct

from ..core.tensor import plain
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

_KEYS = ["descr", "fortran_order", "shape"]

# A `descr` may be anything that `numpy.dtype` takes, and other libraries' writers use its letters and names.
_ALIASES = dict(zip("?bBhHiIqQefdFD", "b1 i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split()))  # noqa: SIM905
_ALIASES.update({dtype.name: typestr for dtype, typestr in TYPESTRS.items()})
# The header of an array of numbers is JSON but for a few spellings, so no Python need be evaluated.
_AS_JSON = {b"(": b"[", b")": b"]", b"True": b"true", b"False": b"false"}


def read(reader: "Reader") -> "Tensor":
    header = _read_header(reader)
    if sorted(header) != _KEYS:
        raise Malformed(f"the header has the keys {brief(list(header))}, not {_KEYS}")
    descr, fortran, shape = [header[key] for key in _KEYS]
    if descr == "|O":
        raise Malformed("the array holds pickled Python objects, which are never loaded")
    typestr = descr.lstrip("<>|=") if isinstance(descr, str) else ""
    dtype = BY_TYPESTR.get(_ALIASES.get(typestr, typestr))
    if dtype is None or len(descr) > len(typestr) + 1:
        raise Malformed(f"the array has the unsupported dtype {brief(descr)}")
    if type(fortran) is not bool:
        raise Malformed("the header does not give fortran_order")
    shape = counts(shape, "the shape of the array")
    stored = checked_layout(list(reversed(shape)) if fortran else shape, dtype, "the array")
    if reader.left > stored.nbytes:
        raise Malformed(f"{reader.left - stored.nbytes} bytes follow the array of shape {shape}")
    x = reader.tensor(stored, f"an array of shape {shape}")
    if descr[0] == ">":
        x = byte_swapped(x)
    return _transposed(x) if fortran else x


def _transposed(x: "Tensor") -> "Tensor":
    return x.permute(tuple(reversed(range(x.ndim))))


def _read_header(reader: "Reader") -> "dict[str, Any]":
    start = reader.read(8, "the magic number")
    if not start.startswith(_MAGIC) or start[6] not in _LENGTH_FORMATS or start[7]:
        raise Malformed(f"not a .npy array of version 1, 2 or 3: it begins with {start!r}")
    code = _LENGTH_FORMATS[start[6]]
    (length,) = struct.unpack(code, reader.read(struct.calcsize(code), "the header's length"))
    return json_object(_as_json(reader.read(length, "the header", _MAX_HEADER_BYTES)), "the header")


def _as_json(literal: bytes) -> bytes:
    for mark in (b"(", b")", b"{", b"}", b",", b":"):
        literal = literal.replace(mark, b" " + mark + b" ")
    words: "list[bytes]" = []
    for word in literal.replace(b"'", b'"').split():
        if word in (b")", b"}") and len(words) > 1 and words[-1] == b"," and words[-2] != b"[":
            words.pop()
        if word.startswith(b'u"'):  # Python 2 marked its Unicode strings and its long integers
            word = word[1:]
        elif word.endswith(b"L") and word[:-1].isdigit():
            word = word[:-1]
        words.append(_AS_JSON.get(word, word))
    return b" ".join(words)


def writer(x: "Tensor", what: str = "the tensor") -> "Write":
    if x.dtype not in TYPESTRS:
        raise TypeError(f"save: NumPy has no {x.dtype}, the dtype of {what}; use safetensors")
    if is_quantized(x):
        raise TypeError(f"save: {what} is quantized; use safetensors, or dequantize it")
    descr = ("<" if x.dtype.itemsize > 1 else "|") + TYPESTRS[x.dtype]
    x = plain(x)
    fortran = not x.layout.contiguous and _transposed(x).layout.contiguous  # which spares a copy
    header = "{" + f"'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {x.shape}, " + "}"
    header += " " * (-(len(_MAGIC) + 5 + len(header)) % _DATA_ALIGNMENT) + "\n"

    def write(file: "Any") -> None:
        file.write(_MAGIC + struct.pack("<BBH", 1, 0, len(header)) + header.encode())
        file.write(row_major_bytes(_transposed(x) if fortran else x))

    return write
