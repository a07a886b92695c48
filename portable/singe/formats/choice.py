"""`load`, which tells a file's format by its content."""

from ..core.backend import CPU, device_of
from ..core.compat import load as load_module
from ..core.storage import ReadOnlyStorage
from .decoding import Malformed
from .files import name_of, open_source
from .safetensors import read as read_safetensors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ..core.tensor import Tensor
    from ..ops.creation import Where
    from .decoding import Reader
    from .safetensors import Contents

_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")  # the second begins an empty archive


def load(source: "Any", device: "Where" = None, *, map_location: "Where" = None, weights_only: bool = True) -> "Any":
    """The tensors in a file, given as a path, as bytes or as an open binary file.

    safetensors and .npz give a dict, .npy gives one tensor, and a PyTorch checkpoint gives the containers
    that were saved. They go to `device`, which PyTorch calls `map_location`, or else to the CPU.
    No code from the file is run, whatever `weights_only` says.
    """
    if device is not None and map_location is not None:
        raise TypeError("load: map_location is another name for device, so give only one of them")
    target = device_of("load", map_location if device is None else device)
    loaded = _reading("load", source, _read_any)
    return loaded if target is CPU else load_module("formats.placing").placed(loaded, target, {})


def load_safetensors(source: "Any", names: "Iterable[str] | None" = None, *, copy: bool = True) -> "dict[str, Tensor]":
    """`load` for a small heap: only the tensors with the given `names` are read.

    With `copy=False` the source must be `bytes`, and the tensors are read-only views of it.
    """
    if not (copy or isinstance(source, bytes)):
        raise TypeError(f"load_safetensors: only bytes can be used in place, not {type(source).__name__}")
    wanted = None if names is None else {names} if isinstance(names, str) else set(names)

    def read(reader: "Reader") -> "dict[str, Tensor]":
        if not copy:
            reader.mapping, reader.storage_type = memoryview(source), ReadOnlyStorage
        return read_safetensors(reader, wanted)[0]

    tensors: "dict[str, Tensor]" = _reading("load_safetensors", source, read)
    for name in wanted or ():
        if name not in tensors:
            raise KeyError(f"load_safetensors: {name_of(source)} has no tensor {name!r}")
    return tensors


def load_metadata(source: "Any") -> "dict[str, str]":
    """The metadata of a safetensors file. Only its header is read."""
    return load_contents("load_metadata", source, set())[1]


def load_contents(name: str, source: "Any", names: "set[str] | None" = None) -> "Contents":
    """A safetensors file's tensors and metadata, which belong together even if the file is being replaced."""
    contents: "Contents" = _reading(name, source, lambda reader: read_safetensors(reader, names))
    return contents


def _reading(name: str, source: "Any", read: "Callable[[Reader], Any]") -> "Any":
    reader = open_source(name, source)
    try:
        return read(reader)
    except Malformed as error:
        fault = str(error)
    finally:
        reader.file.close()
    raise ValueError(f"{name}: {name_of(source)}: {fault}")


def format_of(start: bytes) -> "str | None":
    """What a file is, by its first 16 bytes: "safetensors", "npy", "zip" or "old PyTorch"."""
    # safetensors begins with a length, which can look like another format's magic number in its low bytes.
    if start[4:9] == b"\0\0\0\0{":
        return "safetensors"
    if start[:1] == b"\x80" and b"\x8a\nl" in start:
        return "old PyTorch"
    return "npy" if start.startswith(b"\x93NUMPY") else "zip" if start[:4] in _ZIP_MAGICS else None


def _read_any(reader: "Reader") -> "Any":
    kind = format_of(reader.file.read(16))
    reader.file.seek(0)
    if kind == "old PyTorch":
        raise Malformed("this is PyTorch's format from before version 1.6; save it again with a newer PyTorch")
    if kind in ("npy", "zip"):
        return load_module("formats.npy" if kind == "npy" else "formats.archives").read(reader)
    return read_safetensors(reader)[0]
