"""Storage on a device, and the caching allocator behind it.

A device runs its work in order, so a freed block can be handed out again at once, while kernels that use it are queued.
"""

from __future__ import annotations

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from singe.core.dispatch import forget_plans
from singe.core.storage import _DERIVED_FACTOR, Derived, Storage

from ..tuning import DEVICE_BLOCK_BYTES, DEVICE_CACHE_FACTOR, DEVICE_CACHE_SLACK, DEVICE_GRAIN_BYTES, LENT_BLOCKS

if TYPE_CHECKING:
    from .runtime import Runtime

T = TypeVar("T")


class DeviceStorage(Storage):
    """`pointer` is the runtime's handle for a block, which returns to `spares` when the storage dies."""

    nbytes: int
    spares: list[Any] | _Loan | None = None

    if TYPE_CHECKING:

        def __init__(self) -> None: ...
    else:
        __init__ = object.__init__  # so that making one runs no Python

    @property
    def buffer(self) -> Any:
        raise BufferError("the tensor's memory is on a GPU; use to_device('cpu') first")

    def forms(self) -> Derived:
        derived = self.derived or Derived(_DERIVED_FACTOR * self.nbytes)
        if not self.shared:
            self.derived = derived
        return derived

    def __del__(self) -> None:
        spares = self.spares
        if spares is not None:
            spares.append(self.pointer)


class _Loan(NamedTuple):
    """Stands for the spares of a block that another library knows of, and may still have work queued on."""

    spares: Any
    nbytes: int
    ended: list[tuple[Any, Any]]  # loans, each with its block

    def append(self, block: Any) -> None:
        self.ended.append((self, block))


class Usage(NamedTuple):
    """Bytes of a device's memory: under tensors, and freed but kept for reuse."""

    used: int
    cached: int


class Pool:
    """Blocks come in eight sizes to each doubling, or more if they are huge, and each size has a list of spare ones."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._spares: defaultdict[int, list[Any]] = defaultdict(list)
        self._ended_loans: list[tuple[_Loan, Any]] = []
        self._reserved = 0
        self._peak = 0

    def check_size(self, nbytes: int) -> None:
        most = self._runtime.limits.tensor_bytes
        if nbytes > most:
            raise MemoryError(f"cannot allocate {nbytes} bytes on {self._runtime.name}: a tensor has at most {most}")

    def allocator(self, nbytes: int) -> Callable[[], Storage]:
        self.check_size(nbytes)
        grain = min(max(DEVICE_BLOCK_BYTES, 1 << nbytes.bit_length() >> 4), DEVICE_GRAIN_BYTES)
        size = min(-(-max(nbytes, 1) // grain) * grain, self._runtime.limits.tensor_bytes)
        with self._runtime.lock:
            spares = self._spares[size]

        def allocate() -> Storage:
            storage = DeviceStorage()
            try:
                storage.pointer = spares.pop()
            except IndexError:
                storage.pointer = self._new_block(size, nbytes)
            storage.nbytes = nbytes
            storage.spares = spares
            return storage

        return allocate

    def lend(self, storage: DeviceStorage) -> None:
        if not storage.shared and storage.spares is not None:
            storage.spares = _Loan(storage.spares, storage.nbytes, self._ended_loans)
        storage.shared = True

    def _take_back_loans(self) -> None:
        if count := len(self._ended_loans):  # more may end during the wait
            self._runtime.wait_for_others()
            for _ in range(count):
                loan, block = self._ended_loans.pop(0)
                loan.spares.append(block)

    def usage(self) -> Usage:
        with self._runtime.lock:
            cached = sum(size * len(spares) for size, spares in self._spares.items())
            return Usage(self._reserved - cached, cached)

    def empty_cache(self) -> None:
        with self._runtime.lock:
            self._runtime.wait()
            self._take_back_loans()
            for size, spares in self._spares.items():
                for block in _drained(spares):
                    self._reserved -= size
                    self._runtime.release(block)
            self._runtime.wait()  # WebGPU frees memory only then

    def making_room(self, attempt: Callable[[], T]) -> T:
        """For anything that takes the device's memory, and can be tried again after a MemoryError."""
        for make_room in () if self._runtime.is_recording() else (self.empty_cache, self._drop_everything):
            try:
                return attempt()
            except MemoryError:
                pass
            make_room()
        return attempt()

    def _drop_everything(self) -> None:
        """Plans hold tables and libraries' memory, and tensors may be held by cycles alone."""
        forget_plans()
        gc.collect()
        self.empty_cache()

    def _new_block(self, size: int, nbytes: int) -> Any:
        runtime = self._runtime
        with runtime.lock:
            loans = [loan.nbytes for loan, _ in self._ended_loans[:]]
            if (len(loans) > LENT_BLOCKS or sum(loans) > DEVICE_CACHE_SLACK) and not runtime.is_recording():
                self._take_back_loans()
            used, cached = self.usage()
            if cached > DEVICE_CACHE_FACTOR * self._peak + DEVICE_CACHE_SLACK and not runtime.is_recording():
                self.empty_cache()
            try:
                block = self.making_room(lambda: runtime.reserve(size))
            except MemoryError:
                taken = f"where tensors take {self.usage().used}"
                raise MemoryError(f"cannot allocate {nbytes} bytes on {runtime.name}, {taken}") from None
            self._reserved += size
            self._peak = max(self._peak, used + size)
            return block


def _drained(spares: list[Any]) -> Iterator[Any]:
    """Other threads take and return blocks meanwhile, with no lock."""
    try:
        while True:
            yield spares.pop()
    except IndexError:
        return
