"""Storage on a device, and the caching allocator behind it.

A device runs its work in order, so a freed block can be handed out again at once, while kernels that use it are queued.
"""

from __future__ import annotations

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from weakref import ref

from singe.core.dispatch import forget_plans
from singe.core.storage import _DERIVED_FACTOR, Derived, Storage

from .tuning import DEVICE_BLOCK_BYTES, DEVICE_CACHE_FACTOR, DEVICE_CACHE_SLACK, DEVICE_GRAIN_BYTES, LENT_BLOCKS

if TYPE_CHECKING:
    from .runtime import Runtime

T = TypeVar("T")


class DeviceStorage(Storage):
    """`pointer` is the runtime's handle for a block."""

    nbytes: int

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


class _Receipt(ref):  # type: ignore[type-arg]
    """Joins a list when its storage dies. Unlike `__del__` that runs no Python, in which Ctrl-C would be lost."""

    __slots__ = ("block",)
    block: Any


class _Loan(_Receipt):
    """For a block that another library knows of, and may still have work queued on."""

    __slots__ = ("size",)
    size: int


class Usage(NamedTuple):
    """Bytes of a device's memory: under tensors, and freed but kept for reuse."""

    used: int
    cached: int


class Pool:
    """Blocks come in eight sizes to each doubling, or more if they are huge, and each size has a list of spare ones."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._spares: defaultdict[int, list[_Receipt]] = defaultdict(list)
        self._receipts: dict[Any, _Receipt] = {}  # by block; the collector would ignore one that only its storage held
        self._ended_loans: list[_Loan] = []
        self._reserved = 0
        self._peak = 0

    def check_size(self, nbytes: int) -> None:
        most = self._runtime.limits.tensor_bytes
        if nbytes > most:
            raise MemoryError(f"cannot allocate {nbytes} bytes on {self._runtime.name}: a tensor has at most {most}")

    def _block_size(self, nbytes: int) -> int:
        grain = min(max(DEVICE_BLOCK_BYTES, 1 << nbytes.bit_length() >> 4), DEVICE_GRAIN_BYTES)
        return min(-(-max(nbytes, 1) // grain) * grain, self._runtime.limits.tensor_bytes)

    def allocator(self, nbytes: int) -> Callable[[], Storage]:
        self.check_size(nbytes)
        size = self._block_size(nbytes)
        with self._runtime.lock:
            spares = self._spares[size]
        receipts, give_back = self._receipts, spares.append

        def allocate() -> Storage:
            try:
                block = spares.pop().block
            except IndexError:
                block = self._new_block(size, nbytes)
            storage = DeviceStorage()
            storage.pointer, storage.nbytes = block, nbytes
            receipt = _Receipt(storage, give_back)
            receipt.block, receipts[block] = block, receipt
            return storage

        return allocate

    def lend(self, storage: DeviceStorage) -> None:
        receipt = self._receipts.get(storage.pointer)
        if receipt and receipt() is storage:
            loan = _Loan(storage, self._ended_loans.append)
            loan.block, loan.size = receipt.block, self._block_size(storage.nbytes)
            self._receipts[loan.block] = loan
        storage.shared = True

    def _take_back_loans(self) -> None:
        if count := len(self._ended_loans):  # more may end during the wait
            self._runtime.wait_for_others()
            for _ in range(count):
                loan = self._ended_loans.pop(0)
                self._spares[loan.size].append(loan)

    def usage(self) -> Usage:
        with self._runtime.lock:
            cached = sum(size * len(spares) for size, spares in self._spares.items())
            return Usage(self._reserved - cached, cached)

    def empty_cache(self) -> None:
        with self._runtime.lock:
            self._runtime.wait()
            self._take_back_loans()
            for size, spares in self._spares.items():
                for receipt in _drained(spares):
                    self._reserved -= size
                    del self._receipts[receipt.block]
                    self._runtime.release(receipt.block)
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
            loans = [loan.size for loan in self._ended_loans[:]]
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


def _drained(spares: list[_Receipt]) -> Iterator[_Receipt]:
    """Other threads take and return blocks meanwhile, with no lock."""
    try:
        while True:
            yield spares.pop()
    except IndexError:
        return
