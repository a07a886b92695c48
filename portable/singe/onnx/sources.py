"""The bytes of a model, and of the files beside it that hold its external data."""

import os

from ..core.compat import MICROPYTHON
from ..formats.decoding import Malformed, brief
from ..formats.files import is_path, map_privately, name_of, open_source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# ONNX does not align its tensors. These processors read a number at any address, and the interpreter always can.
READS_UNALIGNED = MICROPYTHON or (hasattr(os, "uname") and os.uname().machine in ("x86_64", "aarch64", "arm64"))
MAX_LOCATION = 1024  # characters in the path of external data


class Source:
    """`data` is private to the model, so that training may write to it, except where `writable` is false."""

    def __init__(self, source: "Any") -> None:
        self.path = name_of(source) if is_path(source) else None
        self.writable = not (MICROPYTHON and isinstance(source, bytes))  # a board has no room for a copy
        self.data = _contents(source, "it") if self.writable else _checked(memoryview(source), "it")
        self.files: "dict[str, memoryview]" = {}  # by their real paths
        self.storages: "dict[tuple[int, int, int], Any]" = {}  # over parts of them, by file, start and size
        self.sparse_bytes = 0  # what its sparse tensors take once they are dense
        self._locations: "dict[str, str]" = {}

    def external(self, location: str) -> memoryview:
        """The contents of a file in the model's folder."""
        if location not in self._locations:
            what = f"its external data {brief(location)}"
            path = self._locations[location] = self._resolved(location, what)
            if path not in self.files:
                self.files[path] = _contents(path, what)
        return self.files[self._locations[location]]

    def _resolved(self, location: str, what: str) -> str:
        if self.path is None or MICROPYTHON:
            raise Malformed(f"{what} can only be found if a full Python loads the model from a path")
        if not 0 < len(location) <= MAX_LOCATION:
            raise Malformed(f"{what} must have a path of 1 to {MAX_LOCATION} characters")
        folder = os.path.realpath(os.path.dirname(self.path))
        if "\0" in location or os.path.isabs(location) or ".." in location.replace("\\", "/").split("/"):
            raise Malformed(f"{what} is outside the model's folder")
        path = os.path.realpath(os.path.join(folder, location))
        # In a Hugging Face cache, the model and its data are both links into one folder of blobs.
        blobs = os.path.dirname(os.path.realpath(self.path))
        cached = os.path.basename(blobs) == "blobs" and os.path.dirname(path) == blobs
        if not (cached or path.startswith(os.path.join(folder, ""))):
            raise Malformed(f"{what} is outside the model's folder")
        if not os.path.isfile(path):
            raise FileNotFoundError(f"onnx.load: {self.path}: {what} is not a file in {folder}")
        return path


def _contents(source: "Any", what: str) -> memoryview:
    reader = open_source("onnx.load", source)
    try:
        map_privately(reader)
        if reader.mapping is None:
            reader.mapping = memoryview(bytearray(reader.size))
            reader.file.readinto(reader.mapping)
    finally:
        reader.file.close()
    return _checked(reader.mapping, what)


def _checked(data: memoryview, what: str) -> memoryview:
    if bytes(data[:24]) == b"version https://git-lfs.":
        raise Malformed(f"{what} is a Git LFS pointer, not the data; run `git lfs pull`")
    return data
