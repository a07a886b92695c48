"""The user's cache folder. Whatever goes wrong with it costs only time."""

import contextlib
import os
import re
import stat
import sys
from pathlib import Path
from typing import Any

from ..formats.replacing import write_file

_OURS = re.compile("[0-9a-f]{16}")  # SINGE_CACHE may name a folder that holds other files too


def cache_root() -> Path:
    """Where the cache belongs, whether or not it can be used."""
    chosen = os.environ.get("SINGE_CACHE")
    if chosen:
        return Path(chosen).expanduser().absolute()
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches" / "singe"
    caches = Path(os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME", ""))
    return (caches if caches.is_absolute() else Path.home() / ".cache") / "singe"


def cache_folder(*parts: str, create: bool = True) -> "Path | None":
    """A folder of the cache, perhaps read-only. None if there is none, or if strangers could have written to it."""
    try:
        root = cache_root()
        folders = [root.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)]
        for folder in folders:
            if create and not folder.is_dir():
                folder.mkdir(0o700, parents=True, exist_ok=True)
            if not _is_private(folder, root, is_last=folder is folders[-1]):
                return None
    except (OSError, RuntimeError):  # the latter means that the user has no home
        return None
    return folders[-1]


def _is_private(folder: Path, root: Path, is_last: bool) -> bool:
    """Compiled code is loaded from the cache, so only the user, root or whoever shipped it may be able to write it."""
    status = folder.stat()
    if sys.platform == "win32":  # where the mode says nothing, and the user's profile is private
        return stat.S_ISDIR(status.st_mode)
    owners = [os.geteuid(), 0, *([root.stat().st_uid] if os.environ.get("SINGE_CACHE") else [])]
    guarded = not status.st_mode & 0o022 or (not is_last and bool(status.st_mode & stat.S_ISVTX))
    return stat.S_ISDIR(status.st_mode) and status.st_uid in owners and guarded


def store(path: Path, data: bytes, keep: int) -> None:
    """Write a file whole or not at all, and leave the `keep` newest in its folder.

    Files are named by a digest, in 16 or more hexadecimal digits. No others are ever removed.
    """

    def write(file: Any) -> None:
        file.write(data)

    with contextlib.suppress(OSError):
        write_file(path, write)
        others = [other for other in path.parent.iterdir() if other != path and _OURS.search(other.name)]
        if len(others) >= keep:
            for other in sorted(others, key=_written)[: len(others) + 1 - keep]:
                with contextlib.suppress(OSError):
                    other.unlink()


def _written(path: Path) -> int:
    try:
        return path.lstat().st_mtime_ns
    except OSError:  # another process has just removed it
        return 0
