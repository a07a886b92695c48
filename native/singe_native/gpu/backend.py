"""The backend and the device that all GPUs share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from singe.core.backend import CPU, Backend, Device
from singe.core.storage import Storage

from .pool import DeviceStorage, Usage
from .runtime import Runtime

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel


class GpuBackend(Backend):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def kernel(self, call: Call) -> Kernel | None:
        for layout in call.inputs + call.outputs:
            if layout.dtype not in self.runtime.dtypes:
                raise TypeError(f"{call.op.name}: device {self.runtime.name} cannot hold {layout.dtype}")
        return None

    def allocator(self, nbytes: int) -> Callable[[], Storage]:
        return self.runtime.pool.allocator(nbytes)

    def upload(self, storage: Storage) -> Storage:
        data = memoryview(storage.buffer)
        copy = self.allocator(len(data))()
        self.runtime.write(copy.pointer, data)
        return copy

    def download(self, storage: Storage) -> Storage:
        assert isinstance(storage, DeviceStorage)
        copy = CPU.backend().allocator(storage.nbytes)()
        self.runtime.report(self.runtime.read(storage.pointer, memoryview(copy.buffer)[: storage.nbytes]))
        return copy


class GPU(Device):
    def __init__(self, runtime: Runtime) -> None:
        backend = GpuBackend(runtime)
        super().__init__(runtime.name, lambda: backend)
        self.runtime = runtime
        self.description = runtime.description

    def synchronize(self) -> None:
        """Wait for all the work queued so far. Raises IndexError if any of it went out of bounds."""
        self.runtime.synchronize()

    def memory(self) -> Usage:
        """How many bytes are `used` by tensors, and how many are `cached` for reuse."""
        return self.runtime.pool.usage()

    def empty_cache(self) -> None:
        """Give the cached memory back to the system."""
        self.runtime.pool.empty_cache()
