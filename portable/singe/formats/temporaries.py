"""The temporary file of a save, which is either renamed into place or removed.

A killed process can do neither. So temporaries take the first free name of a fixed series and are locked while
in use, and the next save in the folder takes over a name whose lock has died with its process.
"""

import contextlib
import errno
import itertools
import os
import platform
import sys
import zlib
from collections.abc import Iterator
from typing import BinaryIO


@contextlib.contextmanager
def replacement(target: str, mode: int) -> Iterator[BinaryIO]:
    """A new file that takes the place of `target` if the block ends without an exception."""
    descriptor, path = _create(os.path.dirname(target), mode)
    identity, file = os.fstat(descriptor), open(descriptor, "wb")  # noqa: SIM115
    try:
        try:
            yield file
            file.flush()
            os.fsync(descriptor)
        finally:
            if sys.platform == "win32":  # which cannot move an open file; elsewhere, closing would drop the lock
                file.close()
        if not _is_at(identity, path):
            raise FileNotFoundError(errno.ENOENT, "another program removed the temporary file")
        os.replace(path, target)
    except BaseException:
        if _is_at(identity, path):
            os.remove(path)
        raise
    finally:
        with contextlib.suppress(OSError):  # a write that failed is tried again here
            file.close()


def _create(folder: str, mode: int) -> tuple[int, str]:
    host = zlib.crc32(os.fsencode(platform.node()))  # not every shared file system shares its locks
    for number in itertools.count():
        path = os.path.join(folder, f".singe-{host:08x}-{number}.tmp")
        _remove_if_abandoned(path)
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), mode)
        except FileExistsError:
            continue
        try:
            _lock(descriptor)
        except BlockingIOError:  # another save took it for abandoned in the moment before this
            pass
        except (ImportError, OSError):  # without locks, nobody takes it for abandoned
            break
        else:
            if _is_at(os.fstat(descriptor), path):
                break
        os.close(descriptor)
    return descriptor, path


def _remove_if_abandoned(path: str) -> None:
    if sys.platform == "win32":
        return
    with contextlib.suppress(ImportError, OSError):
        descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            _lock(descriptor)
            if _is_at(os.fstat(descriptor), path):
                os.remove(path)
        finally:
            os.close(descriptor)


def _lock(descriptor: int) -> None:
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _is_at(identity: os.stat_result, path: str) -> bool:
    try:
        return os.path.samestat(identity, os.lstat(path))
    except FileNotFoundError:
        return False
