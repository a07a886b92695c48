"""The operating system's side of loading and saving: opening, mapping, and replacing a file atomically."""

import io
import os
import sys

from ..core.compat import MICROPYTHON
from .decoding import Reader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Write = Callable[[Any], None]  # writes a whole file's contents to an open binary file

_BYTES = (bytes, bytearray, memoryview)
_MAX_MAPPINGS = 128

_mappings: "set[Any]" = set()  # weak references to those that are alive


def _is_path(place: "Any") -> bool:
    return isinstance(place, str) or hasattr(place, "__fspath__")


def name_of(place: "Any") -> str:
    """What to call a path, some bytes or an open file."""
    if _is_path(place):
        return place if isinstance(place, str) else os.fsdecode(place)
    return str(getattr(place, "name", f"<{type(place).__name__}>"))


def open_source(name: str, source: "Any") -> Reader:
    """A reader over a seekable file of its own, which the caller closes."""
    file: "Any"
    if _is_path(source):
        file = open(source, "rb")  # noqa: SIM115
        if not MICROPYTHON and not file.seekable():  # a pipe
            with file:
                return open_source(name, file)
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


def write_file(place: "Any", write: "Write") -> None:
    if not _is_path(place):
        if not hasattr(place, "write"):
            raise TypeError(f"save: expected a path or a binary file, not {type(place).__name__}")
        write(place)
    elif MICROPYTHON:  # which knows nothing of links, owners or permissions
        temporary = f"{place}.{id(write):x}.tmp"
        _fill_and_rename(open(temporary, "wb"), write, temporary, place)  # noqa: SIM115
    elif os.path.exists(place) and not os.path.isfile(place):  # a pipe or a device must not be replaced
        with open(place, "wb") as file:
            write(file)
    else:
        _replace(name_of(place), write)


def _replace(path: str, write: "Write") -> None:
    """Write beside the file that `path` leads to, and rename over it. Mappings of the old file stay valid."""
    try:
        descriptor = os.open(path, os.O_WRONLY)  # renaming alone would defeat a file's write protection
    except FileNotFoundError:
        old = None
    else:
        old = os.fstat(descriptor)
        os.close(descriptor)
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".singe-{os.urandom(8).hex()}.tmp")
    try:
        file = open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else 0o666))  # noqa: SIM115
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None

    def write_durably(file: "Any") -> None:
        if old and hasattr(os, "fchown"):
            _inherit(file.fileno(), old)
        write(file)
        file.flush()
        os.fsync(file.fileno())

    _fill_and_rename(file, write_durably, temporary, target)


def _inherit(descriptor: int, old: "os.stat_result") -> None:
    """Give a new file the owner, group and permissions of the one it replaces, as far as we may."""
    mode = old.st_mode & 0o777
    for owner in (old.st_uid, -1):
        try:
            os.fchown(descriptor, owner, old.st_gid)
            break
        except OSError:
            pass
    if os.fstat(descriptor).st_gid != old.st_gid:
        mode &= 0o707 | (mode & 0o007) << 3  # another group gets no more than everyone had
    try:
        os.fchmod(descriptor, mode)
    except OSError:  # a file system without permissions
        pass


def _fill_and_rename(file: "Any", write: "Write", temporary: str, target: str) -> None:
    try:
        with file:
            write(file)
        (os.rename if MICROPYTHON else os.replace)(temporary, target)
    except BaseException:
        os.remove(temporary)
        raise
