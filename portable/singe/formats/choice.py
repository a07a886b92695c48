"""`load` and `save`, which choose a format: by content when reading, and by suffix when writing."""

from ..core.compat import load as load_module
from ..core.tensor import Tensor
from . import safetensors
from .decoding import Malformed
from .files import name_of, open_source, write_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from .decoding import Reader

_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")  # the second begins an empty archive


def load(source: "Any") -> "Any":
    """The tensors in a file, given as a path, as bytes or as an open binary file.

    safetensors and .npz give a dict, .npy gives one tensor, and a PyTorch checkpoint gives the containers
    that were saved. No code from the file is run.
    """
    return _reading("load", source, _read_any)


def load_metadata(source: "Any") -> "dict[str, str]":
    """The metadata of a safetensors file. Only its header is read."""
    metadata: "dict[str, str]" = _reading("load_metadata", source, safetensors.read_metadata)
    return metadata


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
        write = load_module("formats.npy").writer(tensors)
    elif suffix == ".npz":
        write = load_module("formats.archives").npz_writer(_entries("tensors", tensors, Tensor))
    else:
        write = safetensors.writer(_entries("tensors", tensors, Tensor), _entries("metadata", metadata or {}, str))
    write_file(path, write)


def _entries(what: str, mapping: "Any", kind: type) -> "list[tuple[str, Any]]":
    if not hasattr(mapping, "items"):
        raise TypeError(f"save: {what} must be a dict of str to {kind.__name__}, not a {type(mapping).__name__}")
    entries = list(mapping.items())
    for key, value in entries:
        if not isinstance(key, str) or not isinstance(value, kind):
            raise TypeError(f"save: {what} must map str to {kind.__name__}, not {key!r} to {type(value).__name__}")
    return entries


def _reading(name: str, source: "Any", read: "Callable[[Reader], Any]") -> "Any":
    reader = open_source(name, source)
    try:
        return read(reader)
    except Malformed as error:
        fault = str(error)
    finally:
        reader.file.close()
    raise ValueError(f"{name}: {name_of(source)}: {fault}")


def _read_any(reader: "Reader") -> "Any":
    start = reader.file.read(16)
    reader.file.seek(0)
    # safetensors begins with a length, which can look like another format's magic number in its low bytes.
    if start[4:9] != b"\0\0\0\0{":
        if start.startswith(b"\x93NUMPY"):
            return load_module("formats.npy").read(reader)
        if start[:4] in _ZIP_MAGICS:
            return load_module("formats.archives").read(reader)
        if start[:1] == b"\x80" and b"\x8a\nl" in start:
            raise Malformed("this is PyTorch's format from before version 1.6; save it again with a newer PyTorch")
        if start.startswith(b"version https:"):
            raise Malformed("this is a Git LFS pointer, not the data; run `git lfs pull`")
    return safetensors.read(reader)
