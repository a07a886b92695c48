"""The runtime for CUDA and HIP: the first device, its primary context, and one stream."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from threading import current_thread
from typing import TYPE_CHECKING, Any

from singe.core.dtypes import DTYPES
from singe.core.tensor import Tensor

from ..compiler import cuda
from ..compiler.renderer import Renderer
from . import vendors
from .runtime import Limits, Runtime
from .sharing import Sharing
from .toolchain import Compiler
from .tuning import HEAD_START_CYCLES, STAGING_BYTES, UNDESTROYED_HANDLES
from .vendors import Vendor, ffi

if TYPE_CHECKING:
    from singe.core.dispatch import Call, Kernel, Plan, Tensors
    from singe.kernel.ir import Program

    from .runtime import Launch

_ALWAYS_SHARED_BYTES = 48 * 1024
_IDLING = f"""extern "C" __global__ void idle() {{
    for (long long start = clock64(); clock64() - start < {HEAD_START_CYCLES};) {{}}
}}"""


@dataclass
class Function:
    handle: int
    threads: int
    shared_bytes: int
    buffers: int
    overlaps: bool


class StreamRuntime(Runtime):
    dtypes = DTYPES
    has_branches = True

    def __init__(self, vendor: Vendor) -> None:
        super().__init__()
        self.name, self.vendor, self.driver = vendor.name, vendor, vendor.driver()
        if status := self.driver.init(0):
            raise RuntimeError(f"device {self.name!r} is not available: {self._describe(status)}")
        self.context = _made(self._check, self.driver.retain_context, 0)
        properties = {name: self._attribute(number) for name, number in vendor.attributes.items()}
        card = ffi.new("char[256]")
        self._check(self.driver.device_name(card, len(card), 0))
        self.description = _text(card)
        self.limits = Limits(self.make("total_memory", 0), properties["processors"] * properties["resident_threads"])
        self.machine = cuda.machine(self.name, properties["shared_bytes"])
        self.capability = 10 * properties.get("major", 0) + properties.get("minor", 0)
        self.stream = self.make("new_stream", vendors.NON_BLOCKING)

        # Kernels report a fault straight into the host's memory, where it costs nothing to look for.
        fault = self.make("allocate_pinned", 4, vendors.MAPPED)
        self._fault, self._fault_address = ffi.cast("uint32_t *", fault), self.make("mapped_address", fault, 0)
        self._fault[0] = 0

        # Transfers fill one half of the staging area while the device still works through the other.
        self._staging = ffi.cast("char *", self.make("allocate_pinned", 2 * STAGING_BYTES, 0))
        self._drained = [self.make("new_event", vendors.NO_TIMING) for _ in range(2)]
        self._half = self._staged = 0
        self._dead: list[tuple[Any, int]] = []  # finalizers may run anywhere, so they only note what to destroy
        self.sharing: Sharing = Sharing(self)

    @cached_property
    def compiler(self) -> Compiler:
        compiler, served = Compiler(self.vendor, self.vendor.architecture(self.capability)), ffi.new("int *")
        self._check(self.driver.version(served))
        if served[0] // 1000 < compiler.version[0]:
            advice = f"install a driver for version {compiler.version[0]}"
            raise RuntimeError(f"device {self.name!r} has a driver for version {served[0] // 1000} only: {advice}")
        return compiler

    def call(self, name: str, *arguments: Any) -> None:
        self._check(self.in_context(getattr(self.driver, name), *arguments))

    def make(self, name: str, *arguments: Any) -> int:
        """Calls a function whose first parameter receives a handle."""
        return _made(self._check, partial(self.in_context, getattr(self.driver, name)), *arguments)

    def in_context(self, function: Callable[..., int], *arguments: Any) -> int:
        """A thread with no context keeps ours. One where another library has chosen another device gets it back."""
        previous = ffi.new("size_t *")
        self.driver.current_context(previous)
        if previous[0] == self.context:
            return function(*arguments)
        self.driver.set_context(self.context)
        try:
            return function(*arguments)
        finally:
            if previous[0]:
                self.driver.set_context(previous[0])

    def _attribute(self, number: int) -> int:
        value = ffi.new("int *")
        self._check(self.driver.attribute(value, number, 0))
        return int(value[0])

    def _describe(self, status: int) -> str:
        text = ffi.new("char **")
        meaning = "unknown" if self.driver.describe_error(status, text) else _text(text[0])
        return f"{meaning} (error {status})"

    def _check(self, status: int) -> None:
        if status:
            self.check_process()
            error = MemoryError if status == vendors.OUT_OF_MEMORY else RuntimeError
            advice = "; only a new process can use the card again" if status in vendors.FATAL else ""
            raise error(f"{self.name}: {self._describe(status)}{advice}")

    def _on_stream(self, function: Callable[..., int], *arguments: Any) -> None:
        """It is quicker to try than to ask whether this thread has the context, and a stream cannot be mistaken."""
        if function(*arguments, self.stream):
            self._check(self.in_context(function, *arguments, self.stream))

    def _start_again(self, start: Callable[[], int]) -> None:
        """Most likely this thread has yet to be given the context. But a launch may need memory, too."""
        self.pool.making_room(lambda: self._check(self.in_context(start)))

    def reserve(self, nbytes: int) -> int:
        return self.make("allocate", nbytes)

    def release(self, block: int) -> None:
        self.call("free", block)

    def write(self, block: int, data: memoryview) -> None:
        with self.direct():
            for start in range(0, len(data), STAGING_BYTES):
                piece = data[start : start + STAGING_BYTES]
                staged = self._stage(len(piece))
                ffi.memmove(staged, piece, len(piece))
                self._on_stream(self.driver.copy_in, block + start, staged, len(piece))

    def read(self, block: int, into: memoryview, start: int = 0) -> int:
        with self.direct():
            for first in range(0, len(into), STAGING_BYTES):
                piece = into[first : first + STAGING_BYTES]
                staged = self._stage(len(piece))
                self._on_stream(self.driver.copy_out, staged, block + start + first, len(piece))
                self._on_stream(self.driver.wait_for_stream)
                ffi.memmove(piece, staged, len(piece))
            if not into or self._dead or self.sharing.has_dues():
                self.wait()
            fault, self._fault[0] = self._fault[0], 0
            return int(fault)

    def _stage(self, nbytes: int) -> Any:
        if self._staged + nbytes > STAGING_BYTES:
            self.call("record_event", self._drained[self._half], self.stream)
            self.call("wait_for_event", self._drained[1 - self._half])
            self._half, self._staged = 1 - self._half, 0
        start = self._half * STAGING_BYTES + self._staged
        self._staged += -(-nbytes // 64) * 64
        return self._staging + start

    def wait(self) -> None:
        with self.direct():
            self._on_stream(self.driver.wait_for_stream)
            while self._dead:
                self._check(self.in_context(*self._dead.pop()))
            self.sharing.give_back(waits=True)

    def wait_for_others(self) -> None:
        with self.direct():
            self.call("wait_for_card")

    def destroy_with(self, owner: object, destroy: Callable[[int], int], handle: int) -> None:
        weakref.finalize(owner, self._dead.append, (destroy, handle))
        if len(self._dead) > UNDESTROYED_HANDLES and not self.is_recording():
            self.wait()

    def load(self, program: Program) -> Function:
        dialect = self.vendor.dialect(program, self.capability)
        code = self.compiler.cached(Renderer(dialect).render(), self.description)
        module = self.pool.making_room(lambda: self.make("load_module", code))
        function = self.pool.making_room(lambda: self.make("function", module, program.name.encode()))
        kernel = Function(function, program.threads, dialect.shared_bytes, len(program.buffers), dialect.overlaps)
        self.destroy_with(kernel, self.driver.unload_module, module)
        if kernel.shared_bytes > _ALWAYS_SHARED_BYTES and self.vendor.raises_shared_limit:
            self.call("set_function_attribute", function, vendors.DYNAMIC_SHARED_BYTES, kernel.shared_bytes)
        return kernel

    def launcher(self, kernel: Function, blocks: int, integers: Sequence[int]) -> Launch:
        # Each parameter has a slot of eight bytes, and a launch changes only the buffers' addresses.
        slots = ffi.new("int64_t[]", [0] * kernel.buffers + [self._fault_address, *integers])
        parameters = ffi.new("void *[]", [slots + at for at in range(len(slots))])
        shape = (blocks, 1, 1, kernel.threads, 1, 1, kernel.shared_bytes, kernel.overlaps)
        start = self.vendor.starter(self.driver, kernel.handle, shape, self.stream, parameters)
        addresses, lock = memoryview(ffi.buffer(slots)).cast("Q"), self.lock
        first_size, may_fault = kernel.buffers + 2, integers[0]

        def launch(tensors: Sequence[Tensor], numbers: Sequence[int] = ()) -> None:
            with lock:
                for at, x in enumerate(tensors):
                    addresses[at] = x.storage.pointer + x.offset
                for at, number in enumerate(numbers, first_size):
                    slots[at] = number
                if may_fault:
                    self.suspects.add(current_thread())
                if start():
                    self._start_again(start)
                if self.recorded is not None:
                    self.recorded.append((kernel, [x.storage for x in tensors]))

        launch.parts = start, addresses  # type: ignore[attr-defined]
        return launch

    def shortcut(self, launch: Launch, call: Call, kernel: Kernel) -> Plan | None:
        """The cost of a small op is nearly all Python's, so one of one or two inputs is a single function."""
        if len(call.inputs) not in (1, 2) or call.outputs[1:] or not hasattr(launch, "parts"):
            return None
        start, addresses = launch.parts
        layout, count, lock, blank = call.outputs[0], len(call.inputs), self.lock, object.__new__
        allocate, has_run = self.pool.allocator(layout.nbytes), False
        may_fault = getattr(launch, "faults", None)

        def plan(inputs: Tensors) -> Tensor:
            nonlocal has_run
            out = blank(Tensor)
            out.storage = storage = allocate()
            out.layout = layout
            out.offset = 0
            out.base = None
            with lock:
                x = inputs[0]
                addresses[0] = x.storage.pointer + x.offset
                if count == 2:
                    x = inputs[1]
                    addresses[1] = x.storage.pointer + x.offset
                addresses[count] = storage.pointer
                if may_fault:
                    self.suspects.add(current_thread())
                if has_run and self.recorded is None and not start():
                    return out
            kernel(inputs, (out,))
            has_run = True
            return out

        return plan

    def record(self, run: Callable[[], object]) -> Callable[[], None]:
        graph = ffi.new("size_t *")
        try:
            with self.recording() as needed:
                self.call("begin_capture", self.stream, vendors.RELAXED_CAPTURE)
                try:
                    run()
                finally:
                    self.call("end_capture", self.stream, graph)
            instance = self.pool.making_room(lambda: self.make("instantiate", graph[0], 0))
        finally:
            if graph[0]:
                self.call("destroy_graph", graph[0])
        start = partial(self.driver.launch_graph, instance, self.stream)

        def replay(needed: object = needed) -> None:
            with self.direct():
                self.suspects.add(current_thread())
                if start():
                    self._start_again(start)

        self.destroy_with(replay, self.driver.destroy_instance, instance)
        return replay

    def branch(self, run: Callable[[], object], after: Sequence[Any]) -> list[int]:
        needed = [*{node for nodes in after for node in nodes}]
        self.call("set_capture_frontier", self.stream, needed or ffi.NULL, len(needed), vendors.REPLACE)
        run()
        nodes, count = ffi.new("size_t **"), ffi.new("size_t *")
        self.call("capture_frontier", self.stream, ffi.new("int *"), ffi.NULL, ffi.NULL, nodes, count)
        return [nodes[0][at] for at in range(count[0])]

    def seconds(self, run: Callable[[], object]) -> float:
        milliseconds = ffi.new("float *")
        with self.direct():
            before, after, idle = self._stopwatch
            self._check(self.in_context(idle))
            self.call("record_event", before, self.stream)
            run()
            self.call("record_event", after, self.stream)
            self.call("wait_for_event", after)
            self.call("elapsed", milliseconds, before, after)
        return float(milliseconds[0]) / 1000

    @cached_property
    def _stopwatch(self) -> tuple[int, int, Callable[[], int]]:
        module = self.make("load_module", self.compiler.cached(_IDLING, self.description))
        function, shape = self.make("function", module, b"idle"), (1, 1, 1, 1, 1, 1, 0, False)
        idle = self.vendor.starter(self.driver, function, shape, self.stream, ffi.NULL)
        return self.make("new_event", 0), self.make("new_event", 0), idle


def _made(check: Callable[[int], None], function: Callable[..., int], *arguments: Any) -> int:
    handle = ffi.new("size_t *")
    check(function(handle, *arguments))
    return int(handle[0])


def _text(characters: Any) -> str:
    return os.fsdecode(ffi.string(characters))
