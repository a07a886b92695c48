"""The operating system's side of saving: replacing a file atomically."""

import os

from ..core.compat import MICROPYTHON
from .files import check_files_exist, is_path, name_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .files import Write


def write_file(place: "Any", write: "Write") -> None:
    if not is_path(place):
        if not hasattr(place, "write"):
            raise TypeError(f"save: expected a path or a binary file, not {type(place).__name__}")
        write(place)
        return
    check_files_exist("save")
    if MICROPYTHON:  # which knows nothing of links, owners or permissions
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
