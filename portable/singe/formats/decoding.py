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
MAX_NESTING = 16

_PIECE_BYTES = 1 << 20  # a decompressor makes a temporary of the size that is asked for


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
            self.file.seek(start + count)
            return _valid(wrap(self.storage_type(self.mapping[start : start + count]), layout))
        x, done = allocate(layout), 0
        while done < count:
            got = self.file.readinto(memoryview(x.storage.buffer)[done : min(count, done + _PIECE_BYTES)])
            if not got:
                raise Malformed(f"truncated in {what}")
            done += got
        return _valid(x)


def _valid(x: "Tensor") -> "Tensor":
    checked: "Tensor" = load("exchange.raw").with_valid_bools(x) if x.dtype is bool_ else x
    return checked


def brief(value: "Any") -> str:
    """A value from a header, cut to fit in a message."""
    text = repr(value)
    return text if len(text) <= 200 else text[:200] + "..."


def counts(values: "Any", what: str) -> "Shape":
    """A shape, or a short list like one."""
    if not isinstance(values, (list, tuple)):
        raise Malformed(f"{what} is not a list")
    if len(values) > MAX_RANK:
        raise Malformed(f"{what} has {len(values)} entries, and the limit is {MAX_RANK}")
    if not all(type(value) is int and 0 <= value <= MAX_BYTES for value in values):
        raise Malformed(f"{what} must hold integers from 0 to 2**62")
    return tuple(values)


def checked_layout(shape: "Any", dtype: "DType", what: str) -> "Layout":
    extents = counts(shape, f"the shape of {what}")
    if product([extent or 1 for extent in extents]) * dtype.itemsize > MAX_BYTES:
        raise Malformed(f"the shape of {what}, {extents}, is larger than any address space")
    return dense(extents, dtype, CPU)


def json_object(text: bytes, what: str) -> "dict[str, Any]":
    import json  # here, since it takes longer to import than a model without JSON takes to read

    _check_nesting(text, what)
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
    entries = {}
    for key, value in pairs:
        if key in entries:
            raise ValueError(f"{brief(key)} appears twice")
        entries[key] = value
    return entries


def _check_nesting(text: bytes, what: str) -> None:
    """JSON parsers recurse, so the depth is measured before they see the text."""
    text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    depth = start = 0
    while True:
        quote = text.find(b'"', start)
        for byte in text[start:] if quote < 0 else text[start:quote]:
            if byte in (0x5B, 0x7B):  # [ {
                depth += 1
                if depth > MAX_NESTING:
                    raise Malformed(f"{what} is nested more than {MAX_NESTING} deep")
            elif byte in (0x5D, 0x7D):  # ] }
                depth -= 1
        start = text.find(b'"', quote + 1) + 1
        if quote < 0 or not start:
            return
