"""The runtime for WebGPU, through the package `wgpu`. Launches gather in a batch, and go as one command buffer."""

from __future__ import annotations

import atexit
import struct
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from threading import current_thread
from typing import TYPE_CHECKING, Any, NamedTuple

from singe.core.cache import remember
from singe.core.dtypes import DTYPES, complex128, float64

from ..compiler import wgsl
from ..compiler.renderer import Renderer
from .runtime import Fault, Limits, Runtime, needs_extra, uninterrupted
from .tuning import DISPATCHES_PER_SUBMIT, MOST_UNSUBMITTED, UNFINISHED_BYTES, WEBGPU_THREADS

if TYPE_CHECKING:
    from singe.core.tensor import Tensor
    from singe.kernel.ir import Program

    from .runtime import Launch

try:
    import wgpu  # type: ignore[import-untyped]
except ImportError:
    raise needs_extra("wgpu", "the package wgpu") from None

_PARAMETER_BYTES = 2048  # of one launch
_MAX_TENSOR_BYTES = 2**31 - 512  # positions are 32-bit
_LONG_ATOMICS = {"shader-int64", "shader-int64-atomic-all-ops"}
_FEATURES = ("subgroup", "timestamp-query", *_LONG_ATOMICS)
_USAGE = wgpu.BufferUsage
_BLOCK_USAGE = _USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST


class Kernel(NamedTuple):
    """Group 0 has the parameters and the fault, and group 1 the buffers."""

    pipeline: Any
    buffers_layout: Any
    parameters: struct.Struct


class _Batch(NamedTuple):
    """A dispatch is a pipeline, buffers, a grid, where its parameters start, and their group if it is a replay's."""

    dispatches: list[tuple[Any, ...]]
    parameters: list[bytes]


class WebGpuRuntime(Runtime):
    name = "wgpu"
    dtypes = tuple(dtype for dtype in DTYPES if dtype not in (float64, complex128))

    def __init__(self, features: Collection[str] = _FEATURES) -> None:
        """Those of the optional `features` that the adapter has are used."""
        super().__init__()
        try:
            adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        except RuntimeError as error:
            advice = "install a Vulkan, Metal or DirectX driver, such as Debian's mesa-vulkan-drivers"
            raise RuntimeError(f"device 'wgpu' has no adapter: {advice} ({error})") from None
        self.device = device = adapter.request_device_sync(required_features=[*adapter.features & {*features}])
        self.description = "{device}, {backend_type}, {description}".format_map(adapter.info)
        limits = device.limits
        most = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"], _MAX_TENSOR_BYTES)
        self.limits = Limits(most // 4 * 4, WEBGPU_THREADS, limits["max-storage-buffers-per-shader-stage"] - 1)
        # Only the least size of a subgroup is certain, so longer ones are treated as several. wgpu misspells the key.
        lanes = next(size for name, size in adapter.info.items() if name.endswith("group_min_size"))
        self.machine = wgsl.machine(
            lanes if "subgroup" in device.features else 1,
            min(limits["max-compute-invocations-per-workgroup"], limits["max-compute-workgroup-size-x"]),
            limits["max-compute-workgroup-storage-size"],
        )
        self._has_long_atomics = device.features >= _LONG_ATOMICS
        self._cuts_loops = "llvmpipe" in self.description
        self._cut = Fault(RuntimeError, "wgpu: Mesa's software device stopped a thread after 65,535 rounds of loops")
        self.faults[wgsl.LOOP_CUT_SHORT] = self._cut
        self._fault = device.create_buffer(size=4, usage=_BLOCK_USAGE)
        uniform = {"type": "uniform", "has_dynamic_offset": True}
        self._common_layout = self._group_layout([uniform, {"type": "storage"}])
        self._parameters = self._parameter_buffer(DISPATCHES_PER_SUBMIT)
        self._layouts: dict[int, Any] = {}  # by the number of buffers
        self._groups: dict[tuple[Any, ...], Any] = {}  # by the buffers
        self._batch = _Batch([], [])
        self._stopwatch: _Stopwatch | None = None  # while work is being timed
        self._unfinished = 0  # bytes that the driver may be holding for us
        self._mappings: list[Any] = []  # each has a callback, which must outlive a wait that is interrupted
        atexit.register(self._finish)

    def _finish(self) -> None:
        """A driver may crash if it is unloaded while it works."""
        with suppress(RuntimeError):  # the device is lost, or belongs to a parent process
            self.wait()

    @contextmanager
    def _driving(self) -> Iterator[None]:
        """For calls to the driver that do not wait. Stopping among them would lose launches in silence."""
        self.check_process()
        try:
            with uninterrupted():
                yield
        except wgpu.GPUError as error:
            raise (MemoryError if isinstance(error, MemoryError) else RuntimeError)(f"wgpu: {error}") from None

    def _group_layout(self, buffers: list[dict[str, Any]]) -> Any:
        visibility = wgpu.ShaderStage.COMPUTE
        entries = [{"binding": at, "visibility": visibility, "buffer": kind} for at, kind in enumerate(buffers)]
        return self.device.create_bind_group_layout(entries=entries)

    def _group(self, layout: Any, resources: Sequence[Any]) -> Any:
        entries = [{"binding": at, "resource": resource} for at, resource in enumerate(resources)]
        return self.device.create_bind_group(layout=layout, entries=entries)

    def _parameter_buffer(self, launches: int) -> tuple[Any, Any]:
        buffer = self.device.create_buffer(size=launches * _PARAMETER_BYTES, usage=_USAGE.UNIFORM | _USAGE.COPY_DST)
        return buffer, self._group(self._common_layout, [{"buffer": buffer, "size": _PARAMETER_BYTES}, self._fault])

    def _buffer(self, nbytes: int, usage: int) -> Any:
        try:
            return self.device.create_buffer(size=nbytes, usage=usage)
        except wgpu.GPUValidationError as error:
            if "lost" in str(error):
                raise
            raise MemoryError(f"wgpu: {error}") from None  # the size is valid, but some drivers report it so

    def reserve(self, nbytes: int) -> Any:
        with self._driving():
            return self._buffer(nbytes, _BLOCK_USAGE)

    def release(self, block: Any) -> None:
        self._groups.clear()
        block.destroy()

    def write(self, block: Any, data: memoryview) -> None:
        whole = len(data) // 4 * 4  # WebGPU copies whole words
        with self.direct():
            self._flush()  # a write overtakes what is not yet submitted
            for start in range(0, whole, UNFINISHED_BYTES):
                piece = data[start : min(start + UNFINISHED_BYTES, whole)]
                self.pool.making_room(partial(self._send, block, start, piece))
            if data[whole:]:
                self._send(block, whole, bytes(data[whole:]).ljust(4, b"\0"))

    def _send(self, buffer: Any, start: int, data: Any) -> None:
        self._owe(len(data))
        with self._driving():
            self.device.queue.write_buffer(buffer, start, data)

    def _owe(self, nbytes: int) -> None:
        """Keeps the host from running far ahead of the device."""
        if self._unfinished >= UNFINISHED_BYTES:
            self._fetch()
        self._unfinished += max(nbytes, DISPATCHES_PER_SUBMIT * _PARAMETER_BYTES)

    def read(self, block: Any, into: memoryview, start: int = 0) -> int:
        with self.direct():
            self._flush()
            for first in range(0, len(into) or 1, UNFINISHED_BYTES):
                piece = into[first : first + UNFINISHED_BYTES]
                fault = self.pool.making_room(partial(self._fetch, block, start + first, piece))
            if fault:
                self._send(self._fault, 0, bytes(4))
            return fault

    def wait(self) -> None:
        with self.direct():
            self._flush()
            self._fetch()

    def _fetch(self, block: Any = None, start: int = 0, into: memoryview | None = None) -> int:
        """Waits for what has been submitted, and returns the fault, which comes in front of any bytes of a block."""
        skipped = start % 4
        size = -(-(skipped + len(into)) // 4) * 4 if into else 0
        with self._driving():
            staging = self._buffer(4 + size, _USAGE.COPY_DST | _USAGE.MAP_READ)
            encoder = self.device.create_command_encoder()
            encoder.copy_buffer_to_buffer(self._fault, 0, staging, 0, 4)
            if into:
                encoder.copy_buffer_to_buffer(block, start - skipped, staging, 4, size)
            self.device.queue.submit([encoder.finish()])
            self._mappings.append(staging.map_async("READ"))
        while self._mappings:
            self._mappings[0].sync_wait()
            del self._mappings[0]
        data = staging.read_mapped(copy=False)
        if into:
            into[:] = data[4 + skipped :][: len(into)]
        fault, self._unfinished = int.from_bytes(data[:4], "little"), 0
        staging.unmap()
        staging.destroy()
        return fault

    def load(self, program: Program) -> Kernel:
        self.check_process()
        dialect, count = wgsl.Wgsl(program, self._has_long_atomics, self._cuts_loops), len(program.buffers)
        text, parameters = Renderer(dialect).render(), struct.Struct(dialect.parameter_codes())
        most = self.limits.buffers
        if count > most or parameters.size > _PARAMETER_BYTES:
            raise ValueError(f"a kernel on wgpu takes at most {most} tensors, and {_PARAMETER_BYTES} bytes of sizes")
        if dialect.shared_bytes > self.machine.max_shared_bytes:
            room = f"the {self.machine.max_shared_bytes} of wgpu, where an element takes at least 4"
            raise MemoryError(f"{dialect.shared_bytes} bytes of shared arrays are more than {room}")
        with self.lock:
            if count not in self._layouts:
                self._layouts[count] = self._group_layout([{"type": "storage"}] * count)
        layout = self.device.create_pipeline_layout(bind_group_layouts=[self._common_layout, self._layouts[count]])
        try:
            stage = {"module": self.device.create_shader_module(code=text), "entry_point": program.name}
            return Kernel(
                self.device.create_compute_pipeline(layout=layout, compute=stage), self._layouts[count], parameters
            )
        except wgpu.GPUError as error:
            raise RuntimeError(f"wgpu: the kernel does not compile:\n{error}") from None

    def launcher(self, kernel: Kernel, blocks: int, integers: Sequence[int]) -> Launch:
        rows = -(-blocks // self.device.limits["max-compute-workgroups-per-dimension"])
        dispatch, pack = (-(-blocks // rows), rows), kernel.parameters.pack

        def launch(tensors: Sequence[Tensor], numbers: Sequence[int] = ()) -> None:
            parameters = pack(
                blocks, integers[0], *numbers, *integers[1 + len(numbers) :], *[x.offset for x in tensors]
            )
            buffers = tuple([x.storage.pointer for x in tensors])
            with self.lock:
                if len(self._batch.parameters) >= DISPATCHES_PER_SUBMIT and self.recorded is None:
                    self._flush()
                group = self._groups.get(buffers)
                group = group or remember(self._groups, buffers, self._group(kernel.buffers_layout, buffers))
                batch = self._batch
                start = [len(batch.parameters) * _PARAMETER_BYTES]
                if integers[0]:
                    self.suspects.add(current_thread())
                batch.parameters.append(parameters.ljust(_PARAMETER_BYTES, b"\0"))
                batch.dispatches.append((kernel.pipeline, group, dispatch, start, None))
                if self.recorded is not None:
                    self.recorded.append([x.storage for x in tensors])

        return launch

    def submit(self) -> None:
        with self.lock:
            self._flush()

    def _flush(self) -> None:
        batch = self._batch
        if not (batch.dispatches or batch.parameters):
            return
        self._owe(len(batch.dispatches) * _PARAMETER_BYTES)
        with self._driving():
            if batch.parameters:
                self.device.queue.write_buffer(self._parameters[0], 0, b"".join(batch.parameters))
            self._batch = _Batch([], [])
            encoder = self.device.create_command_encoder()
            commands = encoder.begin_compute_pass(timestamp_writes=self._stopwatch and self._stopwatch.stamps())
            for pipeline, group, grid, start, common in batch.dispatches:
                commands.set_pipeline(pipeline)
                commands.set_bind_group(0, common or self._parameters[1], start)
                commands.set_bind_group(1, group)
                commands.dispatch_workgroups(*grid)
            commands.end()
            self.device.queue.submit([encoder.finish()])

    def record(self, run: Callable[[], object]) -> Callable[[], None]:
        """A command buffer serves only once. So a replay joins the batch, with parameters that are already there."""
        with self.recording() as needed:
            self._flush()
            try:
                run()
            finally:
                batch, self._batch = self._batch, _Batch([], [])
            buffer, common = self._parameter_buffer(len(batch.parameters) + 1)
            self._send(buffer, 0, b"".join(batch.parameters) or bytes(4))
        dispatches = [(*each[:-1], common) for each in batch.dispatches]

        def replay(needed: object = needed) -> None:
            with self.direct():
                if len(self._batch.dispatches) >= MOST_UNSUBMITTED:
                    self._flush()
                self.suspects.add(current_thread())
                self._batch.dispatches.extend(dispatches)

        return replay

    def seconds(self, run: Callable[[], object]) -> float:
        """By the device's timestamps, or if it has none, by the host's clock between two waits."""
        with self.direct():
            self.wait()
            outer, stopwatch = self._stopwatch, "timestamp-query" in self.device.features and _Stopwatch(self.device)
            self._stopwatch, start = stopwatch or None, time.perf_counter()
            try:
                run()
                self._flush()
            finally:
                self._stopwatch = outer
            self._fetch()
            return stopwatch.read() if stopwatch else time.perf_counter() - start


class _Stopwatch:
    """From the beginning of the first of some passes to the end of the last."""

    def __init__(self, device: Any) -> None:
        self._device, self._has_begun = device, False
        self._queries = device.create_query_set(type="timestamp", count=2)

    def stamps(self) -> dict[str, Any]:
        beginning = {} if self._has_begun else {"beginning_of_pass_write_index": 0}
        self._has_begun = True
        return {"query_set": self._queries, **beginning, "end_of_pass_write_index": 1}

    def read(self) -> float:
        if not self._has_begun:
            return 0.0
        device = self._device
        ticks = device.create_buffer(size=16, usage=_USAGE.QUERY_RESOLVE | _USAGE.COPY_SRC)
        encoder = device.create_command_encoder()
        encoder.resolve_query_set(self._queries, 0, 2, ticks, 0)
        device.queue.submit([encoder.finish()])
        first, last = device.queue.read_buffer(ticks).cast("Q")
        # Timestamps count the adapter's own ticks, and the package has no method that gives their length.
        tick = wgpu.backends.wgpu_native.lib.wgpuQueueGetTimestampPeriod(device.queue._internal)
        return float(max(last - first, 0) * tick / 1e9)
