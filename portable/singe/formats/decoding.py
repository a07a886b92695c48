"""What every reader needs in order to distrust its file."""

from ..core.backend import CPU
from ..core.compat import MICROPYTHON, load, product
from ..core.dispatch import allocate
from ..core.dtypes import bool_
from ..core.layout import MAX_BYTES, MAX_RANK, dense
from ..core.storage import Storage
from ..core.tensor import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.strides import Shape
    from ..core.tensor import Tensor

MAX_HEADER_BYTES = 100_000_000  # as in the safetensors specification
MAX_TENSORS = 100_000
MAX_VALUES = 2_000_000  # in a header: a byte of JSON can become a hundred of objects
MAX_NESTING = 16

_PIECE_BYTES = 1 << 18  # stays in the cache for a checksum, and bounds a decompressor's temporary


class Malformed(ValueError):
    """A fault in a file. `load` adds the file's name."""


class Reader:
    """A binary file of known size, read from front to back. It allocates only for bytes that are there."""

    def __init__(self, file: "Any", size: int) -> None:
        self.file = file
        self.left = self.size = size
        self.mapping: "memoryview | None" = None
        self.storage_type = Storage  # of the slices of the mapping

    def skip(self, count: int) -> None:
        self.left -= count
        self.file.seek(self.size - self.left)

    def claim(self, count: int, what: str) -> None:
        if count > self.left:
            raise Malformed(f"truncated: {what} needs {count} bytes, but {self.left} are left")
        self.left -= count

    def read(self, count: int, what: str, limit: int = MAX_HEADER_BYTES) -> bytes:
        if count > limit:
            raise Malformed(f"{what} claims {count} bytes, and the limit is {limit}")
        self.claim(count, what)
        data: bytes = self.file.read(count)
        if len(data) < count:
            raise Malformed(f"truncated in {what}")
        return data

    def tensor(self, layout: "Layout", what: str) -> "Tensor":
        """The next bytes as a tensor with storage of its own: a slice of the mapping, if that is aligned."""
        start, count = self.size - self.left, layout.nbytes
        self.claim(count, what)
        if self.mapping is not None and count and start % layout.dtype.itemsize == 0:
            x = wrap(self.storage_type(self.mapping[start : start + count]), layout)
        else:
            if self.mapping is not None:
                self.file.seek(start)
            x = allocate(layout)
            rest = memoryview(x.storage.buffer)[:count]
            while len(rest):
                got = self.file.readinto(rest[:_PIECE_BYTES])
                if not got:
                    raise Malformed(f"truncated in {what}")
                rest = rest[got:]
        if layout.dtype is bool_:
            x = load("exchange.raw").with_valid_bools(x)
        return x


def brief(value: "Any") -> str:
    """A value from a header, cut to fit in a message."""
    text = repr(value[:200] if isinstance(value, str) else value)
    return text if len(text) <= 200 else text[:200] + "..."


def counts(values: "Any", what: str) -> "Shape":
    """A shape, or a short list like one."""
    if not isinstance(values, (list, tuple)):
        raise Malformed(f"{what} is not a list")
    if len(values) > MAX_RANK:
        raise Malformed(f"{what} has {len(values)} entries, and the limit is {MAX_RANK}")
    for value in values:
        if type(value) is not int or not 0 <= value <= MAX_BYTES:
            raise Malformed(f"{what} must hold integers from 0 to 2**62")
    return tuple(values)


def checked_layout(shape: "Any", dtype: "DType", what: str) -> "Layout":
    extents = counts(shape, f"the shape of {what}")
    if product([extent or 1 for extent in extents]) * dtype.itemsize > MAX_BYTES:
        raise Malformed(f"the shape of {what}, {extents}, is larger than any address space")
    return dense(extents, dtype, CPU)


def json_object(text: bytes, what: str) -> "dict[str, Any]":
    import json  # here, since it takes longer to import than a model without JSON takes to read

    check_json_limits(text, what)
    try:
        value = json.loads(text.decode()) if MICROPYTHON else json.loads(text.decode(), object_pairs_hook=_unique)
    except ValueError as error:
        fault = f"cannot be parsed: {error}"
    else:
        if isinstance(value, dict):
            return value
        fault = "is not a dictionary"
    raise Malformed(f"{what} {fault}")


def _unique(pairs: "list[tuple[str, Any]]") -> "dict[str, Any]":
    entries = dict(pairs)
    if len(entries) < len(pairs):
        for key, _ in pairs:
            if entries.pop(key, pairs) is pairs:
                raise ValueError(f"{brief(key)} appears twice")
    return entries


def _punctuation(text: bytes) -> bytes:
    if MICROPYTHON:
        return bytes(byte for byte in text if chr(byte) in '"[]{},')
    return text.translate(None, bytes(range(256)).translate(None, b'"[]{},'))


def check_json_limits(text: bytes, what: str) -> None:
    """JSON parsers recurse and allocate freely, so the text's punctuation is measured before they see it."""
    if b'\\"' in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    marks, quotes = b"", 0  # the marks outside strings
    for start in range(0, len(text), _PIECE_BYTES):
        piece = _punctuation(text[start : start + _PIECE_BYTES])
        marks += b"".join(piece.replace(b'""', b"").split(b'"')[quotes % 2 :: 2])
        quotes += piece.count(b'"')
        if max(len(marks), quotes // 4) > MAX_VALUES:  # a comma may have a key and a value to itself
            raise Malformed(f"{what} has more than {MAX_VALUES} commas and brackets")
    if marks.count(b"{") > MAX_TENSORS + 2:
        raise Malformed(f"{what} describes more than {MAX_TENSORS} tensors")
    marks = marks.replace(b",", b"").replace(b"{", b"[").replace(b"}", b"]")
    for _ in range(MAX_NESTING):
        marks = marks.replace(b"[]", b"")  # the innermost level
    if b"[]" in marks or marks.count(b"[") > MAX_NESTING:
        raise Malformed(f"{what} is nested more than {MAX_NESTING} deep")
