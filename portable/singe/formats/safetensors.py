"""safetensors: a length, a JSON header, and then each tensor's row-major bytes, with no gaps."""

import struct

from ..core import dtypes
from ..core.compat import load
from .decoding import Malformed, brief, checked_layout, counts, json_object
from .files import map_privately

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.layout import Layout
    from ..core.tensor import Tensor
    from .decoding import Reader

    Entry = tuple[int, int, str, Layout]  # first byte, end, name, layout
    Contents = tuple[dict[str, Tensor], dict[str, str]]  # tensors and metadata

DTYPES = {
    "BOOL": dtypes.bool_,
    "U8": dtypes.uint8,
    "U16": dtypes.uint16,
    "U32": dtypes.uint32,
    "U64": dtypes.uint64,
    "I8": dtypes.int8,
    "I16": dtypes.int16,
    "I32": dtypes.int32,
    "I64": dtypes.int64,
    "F16": dtypes.float16,
    "BF16": dtypes.bfloat16,
    "F32": dtypes.float32,
    "F64": dtypes.float64,
    "C64": dtypes.complex64,
}

METADATA = "__metadata__"
# A quantized tensor `w` is stored as plain tensors `w.<part>`, tied together by metadata under this prefix + `w`.
QUANTIZED = "singe.quantized."


def read(reader: "Reader", names: "set[str] | None" = None) -> "Contents":
    """The tensors with these names, by default all, and the metadata."""
    tensors, entries, metadata = _read_header(reader)
    map_privately(reader)
    records = {key[len(QUANTIZED) :]: metadata.pop(key) for key in list(metadata) if key.startswith(QUANTIZED)}
    if names is not None:
        records = {name: text for name, text in records.items() if name in names}
    for _, _, name, layout in entries:
        if names is None or name in names or name.rsplit(".", 1)[0] in records:
            tensors[name] = reader.tensor(layout, "a tensor")
        else:
            del tensors[name]
            reader.skip(layout.nbytes)
    for name, text in records.items():
        _join_quantized(tensors, name, text)
    return tensors, metadata


def _read_header(reader: "Reader") -> "tuple[dict[str, Any], list[Entry], dict[str, str]]":
    """The header itself, whose order the result keeps, its entries in the order of their bytes, and the metadata."""
    start = reader.read(8, "the header's length")
    if start == b"version " and reader.file.read(5) == b"https":
        raise Malformed("this is a Git LFS pointer, not the data; run `git lfs pull`")
    if start[4:] != b"\0\0\0\0":
        raise Malformed(f"the format is not one that can be read here; it begins with {start!r}")
    header = json_object(reader.read(struct.unpack("<Q", start)[0], "the header"), "the header")
    metadata = header.pop(METADATA, None)
    metadata = {} if metadata is None else metadata
    if not isinstance(metadata, dict) or not all(isinstance(text, str) for text in metadata.values()):
        raise Malformed("the metadata does not map strings to strings")
    layouts: "dict[str, Layout]" = {}
    entries = sorted([_entry(name, fields, layouts) for name, fields in header.items()])
    position = 0
    for first, end, name, _ in entries:
        if first != position:
            fault = "overlaps another" if first < position else "follows a gap"
            raise Malformed(f"tensor {brief(name)} {fault}: it starts at byte {first} of the data, not {position}")
        if end > reader.left:
            raise Malformed(f"truncated: tensor {brief(name)} ends at byte {end} of the data, which has {reader.left}")
        position = end
    if position < reader.left:
        raise Malformed(f"{reader.left - position} bytes follow the last tensor")
    return header, entries, metadata


def _entry(name: str, fields: "Any", layouts: "dict[str, Layout]") -> "Entry":
    if not isinstance(fields, dict):
        raise Malformed(f"tensor {brief(name)} is not described by a dictionary")
    code, shape, offsets = fields.get("dtype"), fields.get("shape"), fields.get("data_offsets")
    if not isinstance(code, str) or code not in DTYPES:
        raise Malformed(f"tensor {brief(name)} has the unsupported dtype {brief(code)}")
    spelling = code + repr(shape)  # a model has few shapes; as a tuple, (1.0,) would pass for (1,)
    layout = layouts.get(spelling)
    if layout is None:
        layout = layouts[spelling] = checked_layout(shape, DTYPES[code], f"tensor {brief(name)}")
    if isinstance(offsets, list) and len(offsets) == 2:
        first, end = offsets
        if type(first) is type(end) is int and end - first == layout.nbytes:
            return first, end, name, layout
    what = f"tensor {brief(name)}"
    offsets = counts(offsets, f"the byte range of {what}")
    raise Malformed(f"{what} is {code} of shape {layout.shape}, {layout.nbytes} bytes, but its range is {offsets}")


def _join_quantized(tensors: "dict[str, Tensor]", name: str, text: str) -> None:
    what = f"quantized tensor {brief(name)}"
    try:
        record = json_object(text.encode(), "its description")
        parts = {part: tensors.pop(f"{name}.{part}") for part in record["parts"]}
        if name in tensors:
            raise ValueError("a plain tensor has the same name")
        tensors[name] = load("quantization").from_parts(parts, record["description"])
        return
    except KeyError as error:
        fault = f"{error} is missing"
    except (IndexError, TypeError, ValueError) as error:
        fault = str(error)
    raise Malformed(f"{what} is inconsistent: {fault}")
