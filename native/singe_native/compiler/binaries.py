"""Compiled kernels on disk, for every target. The folder is the user's own, and each file appears whole."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress

from singe.tuning import cache_folder, store

from ..tuning import KEPT_BINARIES


def cached(identity: str, source: str, build: Callable[[], bytes]) -> bytes:
    """What `build` makes of `source`. `identity` names all else that matters: the compiler, its options, the device."""
    folder = cache_folder("kernels")
    if folder is None:
        return build()
    path = folder / (hashlib.sha256(f"{identity}\0{source}".encode()).hexdigest() + ".bin")
    with suppress(OSError):
        kept = path.read_bytes()
        if _sealed(kept[_DIGEST_BYTES:]) == kept:  # a damaged file is built again
            return kept[_DIGEST_BYTES:]
    binary = build()
    store(path, _sealed(binary), KEPT_BINARIES)
    return binary


_DIGEST_BYTES = hashlib.sha256().digest_size


def _sealed(binary: bytes) -> bytes:
    return hashlib.sha256(binary).digest() + binary
