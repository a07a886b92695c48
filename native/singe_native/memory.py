"""Storage in C memory, and the addresses of any other storage."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from singe.core.storage import Storage
from singe.core.tensor import Tensor

from ._kernels import ffi, lib
from .tuning import SMALL_BLOCK_BYTES

_new = object.__new__


class NativeStorage(Storage):
    """`pointer` owns the memory. Most results are never looked at from Python, so the buffer is made on demand."""

    nbytes: int

    @property
    def buffer(self) -> Any:
        return memoryview(ffi.buffer(self.pointer, self.nbytes))


def allocator(nbytes: int) -> Callable[[], Storage]:
    new, own, allocate, release = ffi.new, ffi.gc, lib.sg_allocate, lib.sg_release

    def pooled() -> Storage:
        block = allocate(nbytes)
        if not block:
            raise MemoryError(f"cannot allocate {nbytes} bytes")
        storage = _new(NativeStorage)
        storage.pointer = own(block, release, nbytes)
        storage.nbytes = nbytes
        return storage

    if nbytes > SMALL_BLOCK_BYTES:
        return pooled
    array = ffi.typeof(f"char[{nbytes // 16 * 16 + 16}]")

    def small() -> Storage:
        storage = _new(NativeStorage)
        storage.pointer = new(array)
        storage.nbytes = nbytes
        return storage

    return small


def pin(x: Tensor) -> Any:
    """The address of storage that was made elsewhere. Use it as `x.storage.pointer or pin(x)`."""
    storage = x.storage
    storage.pointer = pointer = ffi.from_buffer(storage.buffer)
    return pointer
