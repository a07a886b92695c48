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


def read(reader: "Reader", names: "list[str] | None" = None) -> "dict[str, Tensor]":
    entries, metadata = _read_header(reader)
    map_privately(reader)
    records = {key[len(QUANTIZED) :]: text for key, text in metadata.items() if key.startswith(QUANTIZED)}
    found = {}
    for _, _, name, layout in _in_file_order(entries):
        owner = name.rsplit(".", 1)[0]
        if names is None or name in names or (owner in records and owner in names):
            found[name] = reader.tensor(layout, f"tensor {brief(name)}")
        else:
            reader.skip(layout.nbytes)
    tensors = {name: found[name] for _, _, name, _ in entries if name in found}
    for name, text in records.items():
        if names is None or name in names:
            _join_quantized(tensors, name, text)
    return tensors


def read_metadata(reader: "Reader") -> "dict[str, str]":
    return {key: text for key, text in _read_header(reader)[1].items() if not key.startswith(QUANTIZED)}


def _read_header(reader: "Reader") -> "tuple[list[Entry], dict[str, str]]":
    start = reader.read(8, "the header's length")
    if start == b"version " and reader.file.read(5) == b"https":
        raise Malformed("this is a Git LFS pointer, not the data; run `git lfs pull`")
    if start[4:] != b"\0\0\0\0":
        raise Malformed(f"the format is not one that can be read here; it begins with {start!r}")
    header = json_object(reader.read(struct.unpack("<Q", start)[0], "the header"), "the header")
    metadata = header.pop(METADATA, None) or {}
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
    if not isinstance(code, str) or code not in DTYPES:
        raise Malformed(f"{what} has the unsupported dtype {brief(code)}")
    layout = checked_layout(fields.get("shape"), DTYPES[code], what)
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
