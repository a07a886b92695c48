"""The tensors that a model stores. Those that are stored as plain bytes stay where they are."""

from ..core.compat import load
from ..core.dispatch import allocate
from ..core.dtypes import SIGNED, bool_, real_of, uint8
from ..core.layout import MAX_RANK
from ..core.storage import DeferredStorage, ReadOnlyStorage, Storage
from ..core.tensor import wrap
from ..formats.decoding import Malformed, brief, checked_layout
from .sources import READS_UNALIGNED
from .types import DTYPES, NARROW
from .wire import contents, integers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..core.layout import Layout
    from ..core.tensor import Tensor
    from .sources import Source
    from .wire import Message

MAX_SPARSE_BYTES = 2**31  # of all sparse tensors made dense. Any other must have its bytes in a file.

_EXTERNAL = 1
_SMALL_BYTES = 64  # a copy of these costs less than a view
# Where the numbers of a dtype are listed. All others are among the int32s.
_LISTS = {"float32": "float32", "float64": "float64", "int64": "int64", "uint32": "uint64", "uint64": "uint64"}


def is_readable(code: "Any") -> bool:
    return code in DTYPES or code in NARROW


def read_tensor(source: "Source", message: "Message") -> "Tensor":
    what, code = f"tensor {brief(message.get('name', ''))}", message["type"]
    shape = _shape(source, message, what)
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
    if DTYPES.get(message.get("indices", {}).get("type"), bool_).kind != SIGNED:
        raise Malformed(f"{what} needs signed integers as its indices")
    values, indices = read_tensor(source, message["values"]), read_tensor(source, message["indices"])
    layout = checked_layout(_shape(source, message, what), values.dtype, what)
    source.sparse_bytes += layout.nbytes
    if source.sparse_bytes > MAX_SPARSE_BYTES:
        raise Malformed(f"{what} would take {layout.nbytes} bytes, and the limit for all is {MAX_SPARSE_BYTES}")
    if values.ndim != 1 or indices.shape not in (values.shape, values.shape + (layout.ndim,)):
        raise Malformed(f"{what} has values of shape {values.shape}, but indices of shape {indices.shape}")
    extents = layout.shape if indices.ndim == 2 else (layout.size,)
    places = indices.reshape(values.size, len(extents))
    for column, extent in zip(places.unbind(1) if values.size else (), extents):
        if not 0 <= column.min().item() <= column.max().item() < extent:
            raise Malformed(f"{what} has an index outside its shape, {layout.shape}")
    return _deferred(
        layout, lambda: load("ops.scattering").scatter_nd(allocate(layout.result(extents)).zero_(), places, values)
    )


def _shape(source: "Source", message: "Message", what: str) -> "list[int]":
    packed = contents(source.data, message.get("shape"))
    if len(packed) > 10 * MAX_RANK:
        raise Malformed(f"the shape of {what} has too many entries, and the limit is {MAX_RANK}")
    return list(integers(packed))


def _deferred(layout: "Layout", compute: "Callable[[], Tensor]") -> "Tensor":
    def recipe() -> bytearray:
        with load("core.interception").intercepted(None):  # the first use may be in a capture
            return bytearray(load("exchange.raw").row_major_bytes(compute()))

    return wrap(DeferredStorage(recipe), layout)


def _stored(source: "Source", message: "Message", layout: "Layout", what: str) -> "Tensor":
    data: "Any" = source.data
    size, number = layout.nbytes, real_of(layout.dtype)
    listed = "raw" if "raw" in message else _LISTS.get(number.name, "int32")
    field, are_varints = message.get(listed), "int" in listed
    if message.get("location") == _EXTERNAL:
        data, start = _external(source, message, size, what)
    elif type(field) is tuple and not are_varints:
        start = field[0]
        _check_size(what, layout, field[1] - start)
    else:
        data = _packed(contents(data, field), number.itemsize) if are_varints else field or bytearray()
        _check_size(what, layout, len(data))
        return _valid(wrap(Storage(data), layout))
    view = data[start : start + size]
    if size <= _SMALL_BYTES:
        return _valid(wrap(Storage(bytearray(view)), layout))
    key = id(data), start, size
    if key not in source.storages:  # tied weights may name the same bytes, and must then see each other's writes
        if start % layout.dtype.itemsize and not READS_UNALIGNED:
            source.storages[key] = DeferredStorage(lambda: bytearray(view))
        else:
            source.storages[key] = (Storage if source.writable else ReadOnlyStorage)(view)
    return _valid(wrap(source.storages[key], layout))


def _valid(x: "Tensor") -> "Tensor":
    """Bools are copied, though not at load, since any number of tensors may name the same external bytes."""
    return _deferred(x.layout, lambda: load("exchange.raw").with_valid_bools(x)) if x.dtype is bool_ else x


def _packed(varints: "Any", width: int) -> bytearray:
    """Half floats are stored by their bits too, so every type that is stored as numbers is cut to its width alike."""
    packed, mask = bytearray(), (1 << 8 * width) - 1
    for value in integers(varints):
        packed.extend((value & mask).to_bytes(width, "little"))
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
