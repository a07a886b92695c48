"""The tensors that a model stores. Those that are stored as plain bytes stay where they are."""

from ..core.compat import CHUNK, load
from ..core.dispatch import allocate
from ..core.dtypes import bool_, real_of, uint8
from ..core.storage import DeferredStorage, ReadOnlyStorage, Storage
from ..core.tensor import wrap
from ..formats.decoding import Malformed, brief, checked_layout
from .sources import READS_UNALIGNED
from .types import DTYPES, NARROW
from .wire import integers, joined

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.layout import Layout
    from ..core.tensor import Tensor
    from .sources import Source
    from .wire import Message

MAX_SPARSE_BYTES = 2**31  # of a sparse tensor made dense. Any other must have its bytes in a file.

_EXTERNAL = 1
_SMALL_BYTES = 64  # a copy of these costs less than a view


def is_readable(code: "Any") -> bool:
    return code in DTYPES or code in NARROW


def read_tensor(source: "Source", message: "Message") -> "Tensor":
    what, code = f"tensor {brief(message.get('name', ''))}", message["type"]
    shape = integers(source.data, message.get("shape", ()))
    if code not in NARROW:
        return _stored(source, message, checked_layout(shape, DTYPES[code], what), what)
    bits, holder = NARROW[code]
    layout = checked_layout(shape, DTYPES[holder], what)
    packed = _stored(source, message, layout.result(((layout.size * bits + 7) // 8,), uint8), what)
    return _deferred(
        layout, lambda: load("onnx.operators.packing").bit_fields(packed, bits, layout.dtype)[: layout.size]
    )


def read_sparse(source: "Source", message: "Message") -> "Tensor":
    what = f"sparse tensor {brief(message['values'].get('name', ''))}"
    if message.get("indices", {}).get("type") not in DTYPES:
        raise Malformed(f"{what} has no indices")
    values, indices = read_tensor(source, message["values"]), read_tensor(source, message["indices"])
    layout = checked_layout(integers(source.data, message.get("shape", ())), values.dtype, what)
    if layout.nbytes > MAX_SPARSE_BYTES:
        raise Malformed(f"{what} would take {layout.nbytes} bytes, and the limit is {MAX_SPARSE_BYTES}")

    def densify() -> "Tensor":
        zeros = allocate(layout).zero_()
        target, places = (zeros, indices) if indices.ndim == 2 else (zeros.reshape(-1), indices.unsqueeze(1))
        return load("ops.scattering").scatter_nd(target, places, values)  # type: ignore[no-any-return]

    return _deferred(layout, densify)


def _deferred(layout: "Layout", compute: "Callable[[], Tensor]") -> "Tensor":
    def contents() -> bytearray:
        with load("core.interception").intercepted(None):  # the first use may be in a capture
            return bytearray(load("exchange.raw").row_major_bytes(compute()))

    return wrap(DeferredStorage(contents), layout)


def _stored(source: "Source", message: "Message", layout: "Layout", what: str) -> "Tensor":
    data: "Any" = source.data
    size = layout.nbytes
    spans = [message["raw"]] if "raw" in message else message.get("fixed", ())
    if message.get("location") == _EXTERNAL:
        data, start = _external(source, message, size, what)
    elif len(spans) == 1:
        start = spans[0][0]
        _check_size(what, layout, spans[0][1] - start)
    else:
        width = real_of(layout.dtype).itemsize
        data = joined(data, spans) if spans else _packed(integers(data, message.get("varints", ())), width)
        _check_size(what, layout, len(data))
        return _valid(wrap(Storage(bytearray(data)), layout))
    view = data[start : start + size]
    if size <= _SMALL_BYTES or (start % layout.dtype.itemsize and not READS_UNALIGNED):
        return _valid(wrap(Storage(bytearray(view)), layout))
    # Tied weights may name the same bytes, and must then see each other's writes.
    storage = source.storages.setdefault(
        (id(data), start, size), (Storage if source.writable else ReadOnlyStorage)(view)
    )
    return _valid(wrap(storage, layout))


def _valid(x: "Tensor") -> "Tensor":
    return load("exchange.raw").with_valid_bools(x) if x.dtype is bool_ else x


def _packed(values: "list[int]", width: int) -> "Any":
    """Half floats are stored by their bits too, so every type that is stored as numbers is cut to its width alike."""
    packed, mask = bytearray(), (1 << 8 * width) - 1
    for first in range(0, len(values), CHUNK):
        packed.extend(b"".join([(value & mask).to_bytes(width, "little") for value in values[first : first + CHUNK]]))
    return packed


def _check_size(what: str, layout: "Layout", found: int) -> None:
    if found != layout.nbytes:
        raise Malformed(f"{what} has {found} bytes, but {layout.size} of {layout.dtype} need {layout.nbytes}")


def _external(source: "Source", message: "Message", size: int, what: str) -> "tuple[memoryview, int]":
    entries = {entry.get("key"): entry.get("value", "") for entry in message.get("external", ())}
    numbers = [entries.get("offset", "0"), entries.get("length", str(size))]
    if not all(0 < len(text) < 20 and not text.strip("0123456789") for text in numbers):
        raise Malformed(f"the offset and length of {what} are not numbers: {brief(numbers)}")
    (start, length), location = map(int, numbers), entries.get("location", "")
    if length not in (0, size):
        raise Malformed(f"{what} has {length} bytes of external data, but its shape needs {size}")
    data = source.external(location)
    if start + size > len(data):
        raise Malformed(f"{brief(location)} is truncated: {what} ends at byte {start + size} of {len(data)}")
    return data, start
