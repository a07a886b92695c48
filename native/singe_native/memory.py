"""Storage in C memory, and the addresses of any other storage."""

from __future__ import annotations

import sys
from _weakref import ref  # `weakref` would add to the start-up time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from singe.core.storage import Storage
from singe.core.tensor import Tensor

from ._kernels import ffi, lib
from .machine import usable_bytes
from .tuning import CACHED_SHARE, RECYCLED_BLOCK_BYTES, SMALL_BLOCK_BYTES, SPARE_BLOCKS

_ADDRESS, _BYTES = ffi.typeof("char *"), ffi.typeof("char[]")
_COUNTS_REFERENCES = sys.implementation.name == "cpython"
REUSES_MEMORY = bool(lib.sg_reuses_memory())  # otherwise each storage is a new block of its exact size

lib.sg_limit_cache(usable_bytes() // CACHED_SHARE)


class NoData(Exception):
    """The memory does not exist yet, because a graph is being turned into steps."""


class NativeStorage(Storage):
    """`pointer` owns the memory. Most results are never looked at from Python, so the buffer is made on demand."""

    nbytes = -1  # cffi's word for the whole of an array

    if TYPE_CHECKING:

        def __init__(self) -> None: ...
    else:
        __init__ = object.__init__  # so that making one runs no Python

    @property
    def buffer(self) -> Any:
        return memoryview(ffi.buffer(self.pointer, self.nbytes))


class _Receipt(ref):  # type: ignore[type-arg]
    """Puts itself among the spares when the storage that holds it dies.

    Unlike `__del__` this runs no Python, in which a KeyboardInterrupt would be lost. It does nothing if the storage
    dies in a cycle, where the collector frees the block.
    """

    __slots__ = ("block",)
    block: Any


class RecycledStorage(NativeStorage):
    """Hands its block to the next storage of its size, which is several times quicker than going through C."""

    receipt: _Receipt | None

    @property
    def buffer(self) -> Any:
        self.receipt = None  # the buffer may outlive the storage
        return super().buffer


_spares: defaultdict[int, deque[Any]] = defaultdict(lambda: deque(maxlen=SPARE_BLOCKS))


def small_array(nbytes: int) -> Any:
    """The type to ask `ffi.new` for, or None if the size is not small. cffi keeps each type for ever."""
    return ffi.typeof(f"char[{nbytes or 1}]") if nbytes <= SMALL_BLOCK_BYTES and REUSES_MEMORY else None


def _block(nbytes: int) -> Any:
    block = lib.sg_allocate(nbytes)
    if not block:
        raise MemoryError(f"cannot allocate {nbytes} bytes")
    return ffi.gc(block, lib.sg_release, nbytes)


def allocator(nbytes: int) -> Callable[[], Storage]:
    def direct() -> Storage:
        storage = NativeStorage()
        storage.pointer = make(request)
        storage.nbytes = nbytes
        return storage

    def recycled() -> Storage:
        storage = RecycledStorage()
        try:
            block = spares.pop().block
        except IndexError:
            block = _block(rounded)
        storage.receipt = receipt = _Receipt(storage, spare)
        storage.pointer = receipt.block = block
        storage.nbytes = nbytes
        return storage

    if array := small_array(nbytes):
        make, request = ffi.new, array
    elif nbytes > RECYCLED_BLOCK_BYTES or not (_COUNTS_REFERENCES and REUSES_MEMORY):
        make, request = _block, nbytes
    else:
        grain = 1 << nbytes.bit_length() - 3
        rounded = -(-nbytes // grain) * grain
        spares = _spares[rounded]
        spare = spares.append
        return recycled
    return direct


def is_aligned(x: Tensor, nbytes: int) -> bool:
    try:
        return (int(ffi.cast("size_t", x.storage.pointer or pin(x))) + x.offset) % nbytes == 0
    except NoData:
        return x.offset % nbytes == 0


def pin(x: Tensor) -> Any:
    """The address of storage that was made elsewhere. Use it as `x.storage.pointer or pin(x)`."""
    return pin_storage(x.storage)


def pin_storage(storage: Storage) -> Any:
    # The storage keeps the memory alive. Were the pointer to hold on to a memoryview as well, CPython before 3.13
    # would crash on finding both in a cycle of garbage.
    storage.pointer = pointer = ffi.cast(_ADDRESS, ffi.from_buffer(_BYTES, storage.buffer))
    return pointer
