"""`save`, which chooses a format by suffix, and the writing of safetensors."""

import json
import struct

from ..core.compat import MICROPYTHON, load, stable_order
from ..core.tensor import Tensor
from ..exchange.raw import is_quantized, row_major_bytes
from .decoding import MAX_HEADER_BYTES, MAX_TENSORS, Malformed, check_json_limits
from .files import name_of
from .replacing import write_file
from .safetensors import DTYPES, METADATA, QUANTIZED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from .files import Write

_CODES = {dtype: code for code, dtype in DTYPES.items()}
_DATA_ALIGNMENT = 64


def save(tensors: "Mapping[str, Tensor] | Tensor", path: "Any", metadata: "Mapping[str, str] | None" = None) -> None:
    """Write a dict of tensors as safetensors, or as .npz if the path ends so; or one tensor as .npy.

    A failed save leaves the old file whole. `path` may also be an open binary file.
    """
    suffix = name_of(path)[-4:].lower()
    if suffix in (".npy", ".npz") and metadata:
        raise ValueError(f"save: a {suffix} file cannot hold metadata; use safetensors")
    if suffix == ".npy":
        if not isinstance(tensors, Tensor):
            raise TypeError(f"save: a .npy file holds one tensor, not a {type(tensors).__name__}; use .npz")
        write = load("formats.npy").writer(tensors)
    elif suffix == ".npz":
        write = load("formats.archives").npz_writer(_entries("tensors", tensors, Tensor))
    else:
        write = _writer(_entries("tensors", tensors, Tensor), _entries("metadata", metadata or {}, str))
    write_file(path, write)


def _entries(what: str, mapping: "Any", kind: type) -> "list[tuple[str, Any]]":
    if not hasattr(mapping, "items"):
        hint = "; save its state_dict()" if hasattr(mapping, "state_dict") else ""
        raise TypeError(f"save: {what} must be a dict of str to {kind.__name__}, not a {type(mapping).__name__}{hint}")
    entries = list(mapping.items())
    if len(entries) > MAX_TENSORS:
        raise ValueError(f"save: {what} has {len(entries)} entries, and the limit is {MAX_TENSORS}")
    for key, value in entries:
        if not isinstance(key, str) or not isinstance(value, kind):
            hint = "; optim.save_checkpoint saves a whole run" if kind is Tensor and isinstance(value, dict) else ""
            raise TypeError(
                f"save: {what} must map str to {kind.__name__}, not {key!r} to {type(value).__name__}{hint}"
            )
    return entries


def _writer(tensors: "list[tuple[str, Tensor]]", metadata: "list[tuple[str, str]]") -> "Write":
    """Check everything first, and return what writes the file."""
    for key, _ in metadata:
        if key.startswith(QUANTIZED):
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
    if METADATA in taken:
        raise ValueError(f"save: the name {METADATA!r} is reserved")
    for name, x in tensors:
        if not is_quantized(x):
            stored.append((name, x))
            continue
        parts, description = load("quantization").to_parts(x)
        records.append((QUANTIZED + name, json.dumps({"parts": sorted(parts), "description": description})))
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
    header: "dict[str, Any]" = {METADATA: metadata} if metadata else {}
    for name, _ in stored:
        header[name] = fields[name]
    options: "dict[str, Any]" = {} if MICROPYTHON else {"ensure_ascii": False, "check_circular": False}
    text = json.dumps(header, separators=(",", ":"), **options).encode()  # refuses half of a surrogate pair
    text += b" " * (-(8 + len(text)) % _DATA_ALIGNMENT)
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(f"save: the header would take {len(text)} bytes, and the limit is {MAX_HEADER_BYTES}")
    try:
        check_json_limits(text, "the header")
    except Malformed as error:
        raise ValueError(f"save: {error}") from None
    return text
