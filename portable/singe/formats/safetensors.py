"""safetensors: a length, a JSON header, and then each tensor's row-major bytes, with no gaps."""

import json
import struct

from ..core import dtypes
from ..core.compat import load, stable_order
from ..exchange.raw import is_quantized, row_major_bytes
from .decoding import MAX_HEADER_BYTES, Malformed, brief, checked_layout, counts, json_object
from .files import map_privately

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.layout import Layout
    from ..core.tensor import Tensor
    from .decoding import Reader
    from .files import Write

    Entry = tuple[int, int, str, Layout]  # first byte, end, name, layout

_DTYPES = {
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
_CODES = {dtype: code for code, dtype in _DTYPES.items()}

_METADATA = "__metadata__"
# A quantized tensor `w` is stored as plain tensors `w.<part>`, tied together by metadata under this prefix + `w`.
_QUANTIZED = "singe.quantized."
_DATA_ALIGNMENT = 64


def read(reader: "Reader") -> "dict[str, Tensor]":
    entries, metadata = _read_header(reader)
    map_privately(reader)
    found = {name: reader.tensor(layout, f"tensor {brief(name)}") for _, _, name, layout in _in_file_order(entries)}
    tensors = {name: found[name] for _, _, name, _ in entries}
    for key, text in metadata.items():
        if key.startswith(_QUANTIZED):
            _join_quantized(tensors, key[len(_QUANTIZED) :], text)
    return tensors


def read_metadata(reader: "Reader") -> "dict[str, str]":
    return {key: text for key, text in _read_header(reader)[1].items() if not key.startswith(_QUANTIZED)}


def _read_header(reader: "Reader") -> "tuple[list[Entry], dict[str, str]]":
    start = reader.read(8, "the header's length")
    if start[4:] != b"\0\0\0\0":
        raise Malformed(f"the format is not one that can be read here; it begins with {start!r}")
    header = json_object(reader.read(struct.unpack("<Q", start)[0], "the header"), "the header")
    metadata = header.pop(_METADATA, None) or {}
    if not isinstance(metadata, dict) or not all(isinstance(text, str) for text in metadata.values()):
        raise Malformed("the metadata does not map strings to strings")
    entries = [_entry(name, fields) for name, fields in header.items()]
    position = 0
    for first, end, name, _ in _in_file_order(entries):
        if first != position:
            fault = "overlaps another" if first < position else "follows a gap"
            raise Malformed(f"tensor {brief(name)} {fault}: it starts at byte {first} of the data, not {position}")
        if end > reader.left:
            raise Malformed(f"truncated: tensor {brief(name)} ends at byte {end} of the data, which has {reader.left}")
        position = end
    if position < reader.left:
        raise Malformed(f"{reader.left - position} bytes follow the last tensor")
    return entries, metadata


def _in_file_order(entries: "list[Entry]") -> "list[Entry]":
    return sorted(entries, key=lambda entry: entry[:2])


def _entry(name: str, fields: "Any") -> "Entry":
    what = f"tensor {brief(name)}"
    if not isinstance(fields, dict):
        raise Malformed(f"{what} is not described by a dictionary")
    code = fields.get("dtype")
    if not isinstance(code, str) or code not in _DTYPES:
        raise Malformed(f"{what} has the unsupported dtype {brief(code)}")
    layout = checked_layout(fields.get("shape"), _DTYPES[code], what)
    offsets = counts(fields.get("data_offsets"), f"the byte range of {what}")
    if len(offsets) != 2 or offsets[1] - offsets[0] != layout.nbytes:
        raise Malformed(f"{what} is {code} of shape {layout.shape}, {layout.nbytes} bytes, but its range is {offsets}")
    return offsets[0], offsets[1], name, layout


def _join_quantized(tensors: "dict[str, Tensor]", name: str, text: str) -> None:
    what = f"quantized tensor {brief(name)}"
    record = json_object(text.encode(), f"the description of {what}")
    try:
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


def writer(tensors: "list[tuple[str, Tensor]]", metadata: "list[tuple[str, str]]") -> "Write":
    """Check everything first, and return what writes the file."""
    for key, _ in metadata:
        if key.startswith(_QUANTIZED):
            raise ValueError(f"save: the metadata key {key!r} is reserved")
    stored, records = _split_quantized(tensors)
    # With the widest elements first, every tensor is aligned without gaps.
    order = stable_order([-x.dtype.itemsize for _, x in stored])
    header = _header(stored, order, dict(metadata + records))

    def write(file: "Any") -> None:
        file.write(struct.pack("<Q", len(header)) + header)
        for index in order:
            file.write(row_major_bytes(stored[index][1]))

    return write


def _split_quantized(tensors: "list[tuple[str, Tensor]]") -> "tuple[list[tuple[str, Tensor]], list[tuple[str, str]]]":
    stored, records = [], []
    taken = {name for name, _ in tensors}
    if _METADATA in taken:
        raise ValueError(f"save: the name {_METADATA!r} is reserved")
    for name, x in tensors:
        if not is_quantized(x):
            stored.append((name, x))
            continue
        parts, description = load("quantization").to_parts(x)
        records.append((_QUANTIZED + name, json.dumps({"parts": sorted(parts), "description": description})))
        for part in sorted(parts):
            full = f"{name}.{part}"
            if full in taken:
                raise ValueError(f"save: the quantized tensor {name!r} needs the name {full!r}, which is taken")
            taken.add(full)
            stored.append((full, parts[part]))
    return stored, records


def _header(stored: "list[tuple[str, Tensor]]", order: "list[int]", metadata: "dict[str, str]") -> bytes:
    fields, position = {}, 0
    for index in order:
        name, x = stored[index]
        if x.dtype not in _CODES:
            raise TypeError(f"save: safetensors has no {x.dtype}, the dtype of {name!r}; use .npz")
        end = position + x.layout.nbytes
        fields[name] = {"dtype": _CODES[x.dtype], "shape": list(x.shape), "data_offsets": [position, end]}
        position = end
    header: "dict[str, Any]" = {_METADATA: metadata} if metadata else {}
    for name, _ in stored:
        header[name] = fields[name]
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % _DATA_ALIGNMENT)
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(f"save: the header would take {len(text)} bytes, and the limit is {MAX_HEADER_BYTES}")
    return text
