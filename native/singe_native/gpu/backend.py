"""The backend and the device that all GPUs share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from singe.core.backend import CPU, Backend, Device
from singe.core.dtypes import float32, float64
from singe.core.interception import Interceptor, current
from singe.core.storage import Storage
from singe.kernel.definition import launch_for

from . import ops
from .ops import maps, numbers
from .ops.target import Target, only
from .pool import DeviceStorage, Usage
from .runtime import Runtime

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Plan, Tensors
    from singe.core.tensor import Tensor
    from singe.graph.compiling import Options
    from singe.graph.ir import Graph
    from singe.graph.programs import Program


class GpuBackend(Backend):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.description = runtime.description
        self.target = Target(runtime)

    def rewrite(self, call: Call) -> Plan | None:
        self._check(call)
        plan: Plan | None = ops.planned("rewrite", self.target, call)
        return plan

    def kernel(self, call: Call) -> Kernel | None:
        self._check(call)
        if call.op.family == "kernel":
            return self._authored(call)
        plan: Callable[[], Kernel | None] = partial(ops.planned, "kernel", self.target, call)
        return self.runtime.pool.making_room(plan)  # since a library's plan takes memory

    def _check(self, call: Call) -> None:
        for layout in call.inputs + call.outputs:
            if layout.dtype not in self.runtime.dtypes:
                raise TypeError(f"{call.op.name}: device {self.runtime.name} cannot hold {layout.dtype}")
        for layout in call.outputs:
            self.runtime.pool.check_size(layout.nbytes)

    def shortcut(self, call: Call, kernel: Kernel) -> Plan | None:
        if current() or not hasattr(kernel, "launch"):
            return None
        return self.runtime.shortcut(kernel.launch, call, kernel)

    def program(self, graph: Graph, options: Options) -> Program | None:
        from .replay.program import program_for  # which eager programs never need

        return program_for(graph, self, options)

    def _authored(self, call: Call) -> Kernel:
        """The first launch on these layouts is waited for, so that a fault that the shapes cause is raised at once."""
        runtime, kernel = self.runtime, call.attrs[0].kernel
        if kernel.options.interpret:
            raise ValueError(f"{kernel.name}: the interpreter runs on the CPU, but the tensors are on {runtime.name}")
        launch = launch_for(call, runtime.machine)
        start, skip, unproven = self.target.launcher.prepare(launch), launch.skip, bool(launch.program.faults)
        cleared = [place for place in launch.cleared if call.outputs[place].size]
        clears = [
            (at, self.target.launcher.prepare(maps.count(call.outputs[at], 0, runtime.machine))) for at in cleared
        ]

        def run(inputs: Tensors, outputs: Tensors) -> None:
            nonlocal unproven
            for place, clear in clears:
                clear((outputs[place],))
            start(inputs[skip:] + outputs)
            if unproven and not runtime.is_recording() and (current() or Interceptor).has_values:
                runtime.synchronize()
                unproven = False

        return run if clears or skip else only(start, run)

    def allocator(self, nbytes: int) -> Callable[[], Storage]:
        return self.runtime.pool.allocator(nbytes)

    def upload(self, storage: Storage) -> Storage:
        data = memoryview(storage.buffer)
        copy = self.allocator(len(data))()
        self.runtime.write(copy.pointer, data)
        return copy

    def download(self, storage: Storage) -> Storage:
        assert isinstance(storage, DeviceStorage)
        return self._downloaded(storage, 0, storage.nbytes)

    def download_values(self, x: Tensor) -> Storage:
        return self._downloaded(x.storage, x.offset, x.layout.nbytes)

    def _downloaded(self, storage: Storage, start: int, nbytes: int) -> Storage:
        copy = CPU.backend().allocator(nbytes)()
        self.runtime.download(storage.pointer, start, memoryview(copy.buffer)[:nbytes])
        return copy


class GPU(Device):
    def __init__(self, runtime: Runtime) -> None:
        backend = GpuBackend(runtime)
        super().__init__(runtime.name, lambda: backend)
        self.runtime, self.sharing = runtime, runtime.sharing
        self.description = runtime.description
        self.widest_float = float64 if float64 in runtime.dtypes else float32
        self.numbers = numbers.makers(runtime, self)

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other.removesuffix(":0") == self.name)

    __hash__ = Device.__hash__

    def synchronize(self) -> None:
        """Wait for all the work queued so far. Raises IndexError if any of it went out of bounds."""
        self.runtime.synchronize()

    def memory(self) -> Usage:
        """How many bytes are `used` by tensors, and how many are `cached` for reuse."""
        return self.runtime.pool.usage()

    def empty_cache(self) -> None:
        """Give the cached memory back to the system."""
        self.runtime.pool.empty_cache()
