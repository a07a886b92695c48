"""The operating system's side of loading: opening and mapping a file."""

import builtins
import io
import os
import sys

from ..core.compat import MICROPYTHON, RUNTIME, load
from .decoding import Reader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Write = Callable[[Any], None]  # writes a whole file's contents to an open binary file

_BYTES = (bytes, bytearray, memoryview)
_MAX_MAPPINGS = 128

_mappings: "set[Any]" = set()  # weak references to those that are alive


def is_path(place: "Any") -> bool:
    return isinstance(place, str) or hasattr(place, "__fspath__")


def name_of(place: "Any") -> str:
    """What to call a path, some bytes or an open file."""
    if is_path(place):
        return place if isinstance(place, str) else os.fsdecode(place)
    return str(getattr(place, "name", f"<{type(place).__name__}>"))


def check_files_exist(name: str) -> None:
    if getattr(builtins, "open", None) is None:
        raise OSError(
            f"{name}: files are not available on this {RUNTIME}, which has no `open`; pass bytes or a binary file"
        )


def open_source(name: str, source: "Any") -> Reader:
    """A reader over a seekable file of its own, which the caller closes."""
    file: "Any"
    if is_path(source):
        check_files_exist(name)
        file = open(source, "rb")  # noqa: SIM115
        if not MICROPYTHON and not file.seekable():  # a pipe
            with file:
                return open_source(name, file)
    elif not MICROPYTHON and isinstance(source, io.BufferedReader) and source.seekable() and not source.tell():
        file = load("formats.borrowing").Borrowed(source)  # so that its bytes are not held twice
    else:
        data = source.read() if hasattr(source, "read") else source
        if not isinstance(data, _BYTES):
            raise TypeError(f"{name}: expected a path, bytes or a binary file, not {type(source).__name__}")
        file = io.BytesIO(bytes(data))
    size = file.seek(0, 2)
    file.seek(0)
    return Reader(file, size)


def map_privately(reader: Reader) -> None:
    """Let `reader` hand out copy-on-write slices of its file, where the runtime and the file allow."""
    if sys.platform == "win32":  # where a mapped file cannot be replaced, so that saving over it would fail
        return
    try:
        import mmap
        import weakref

        # Before Python 3.13 a mapping holds a file descriptor, and a process may have as few as 256.
        options = {"trackfd": False} if sys.version_info >= (3, 13) else {}
        if options or len(_mappings) < _MAX_MAPPINGS:
            mapping = mmap.mmap(reader.file.fileno(), reader.size, access=mmap.ACCESS_COPY, **options)
            _mappings.add(weakref.ref(mapping, _mappings.discard))
            reader.mapping = memoryview(mapping)
    except (ImportError, OSError, ValueError):
        pass
