"""The operating system's side of saving: replacing a file atomically."""

import io
import os

from ..core.compat import MICROPYTHON, load
from .files import check_files_exist, is_path, name_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .files import Write

_ACCESS_LIST = "system.posix_acl_access"


def write_file(place: "Any", write: "Write") -> None:
    if not is_path(place):
        if not hasattr(place, "write"):
            raise TypeError(f"save: expected a path or a binary file, not {type(place).__name__}")
        _write_to_open_file(place, write)
        return
    check_files_exist("save")
    path = name_of(place)
    if MICROPYTHON:
        _rename_over(path, write)
    elif not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        with open(path, "wb") as file:  # a pipe or a device must not be replaced, and a folder is refused
            write(file)
    else:
        try:
            _replace(path, write)
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(error.errno, error.strerror, path) from None  # not the temporary file's name


def _write_to_open_file(file: "Any", write: "Write") -> None:
    if MICROPYTHON or not isinstance(file, io.RawIOBase):
        write(file)
        return
    buffered = io.BufferedWriter(file)  # an unbuffered file may take only part of a write, and raise nothing
    try:
        write(buffered)
    finally:
        buffered.detach()


def _rename_over(path: str, write: "Write") -> None:
    """For MicroPython, which knows nothing of links, owners, permissions or locks."""
    temporary = path + ".singe.tmp"
    file = open(temporary, "wb")  # noqa: SIM115
    try:
        with file:
            write(file)
        os.rename(temporary, path)
    except BaseException:
        os.remove(temporary)
        raise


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
    with load("formats.temporaries").replacement(target, 0o600 if old else 0o666) as file:
        if old and hasattr(os, "fchown"):
            _inherit(file.fileno(), old, target)
        write(file)


def _inherit(descriptor: int, old: "os.stat_result", path: str) -> None:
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
    try:  # the folder's default list may admit users whom the old file did not
        os.removexattr(descriptor, _ACCESS_LIST)
    except (AttributeError, OSError):
        pass
    try:  # with an access list, the group's bits are only a ceiling on the list's entries
        os.setxattr(descriptor, _ACCESS_LIST, os.getxattr(path, _ACCESS_LIST))
    except (AttributeError, OSError):
        pass
    try:
        os.fchmod(descriptor, mode)
    except OSError:  # a file system without permissions
        pass
