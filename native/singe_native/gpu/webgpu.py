"""The runtime for WebGPU, through the package `wgpu`. Launches gather in a batch, and go as one command buffer."""

from __future__ import annotations

import os
import struct
import time
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from singe.core.cache import remember
from singe.core.dtypes import DTYPES, complex128, float64

from ..compiler import wgsl
from ..compiler.renderer import Renderer
from ..tuning import DISPATCHES_PER_SUBMIT, UNFINISHED_BYTES, WEBGPU_THREADS
from .runtime import Fault, Limits, Runtime, needs_extra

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
_FEATURES = ("subgroup", *_LONG_ATOMICS)
_USAGE = wgpu.BufferUsage
_BLOCK_USAGE = _USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST


class Kernel(NamedTuple):
    """Group 0 has the parameters and the fault, and group 1 the buffers."""

    pipeline: Any
    buffers_layout: Any
    parameters: struct.Struct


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
        self._process = os.getpid()
        self._fault = device.create_buffer(size=4, usage=_BLOCK_USAGE)
        uniform = {"type": "uniform", "has_dynamic_offset": True}
        self._common_layout = self._group_layout([uniform, {"type": "storage"}])
        self._parameters = self._parameter_buffer(DISPATCHES_PER_SUBMIT)
        self._blocks: set[Any] = set()  # or the collector would finalize a buffer along with a storage in a cycle
        self._layouts: dict[int, Any] = {}  # by the number of buffers
        self._groups: dict[tuple[Any, ...], Any] = {}  # by the buffers
        self._batch: list[tuple[Any, ...]] = []
        self._unfinished = 0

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

    def reserve(self, nbytes: int) -> Any:
        try:
            block = self.device.create_buffer(size=nbytes, usage=_BLOCK_USAGE)
        except (MemoryError, wgpu.GPUValidationError):  # the size is valid, but some drivers report it so
            return None
        self._blocks.add(block)
        return block

    def release(self, blocks: list[Any]) -> None:
        with self.direct():
            self._flush()
            self._groups.clear()
            for block in blocks:
                self._blocks.remove(block)
                block.destroy()
            self._finish()

    def write(self, block: Any, data: memoryview) -> None:
        whole = len(data) // 4 * 4  # WebGPU copies whole words
        with self.direct():
            self._flush()  # a write overtakes what is not yet submitted
            for start in range(0, whole, UNFINISHED_BYTES):
                self._send(block, start, data[start : min(start + UNFINISHED_BYTES, whole)])
            if data[whole:]:
                self._send(block, whole, bytes(data[whole:]).ljust(4, b"\0"))

    def _send(self, buffer: Any, start: int, data: Any) -> None:
        if self._unfinished >= UNFINISHED_BYTES:
            self._finish()
        self.device.queue.write_buffer(buffer, start, data)
        self._unfinished += max(len(data), DISPATCHES_PER_SUBMIT * _PARAMETER_BYTES)

    def read(self, block: Any, into: memoryview) -> int:
        words = -(-len(into) // 4) * 4
        with self.direct():
            self._flush()
            staging = self.device.create_buffer(size=4 + words, usage=_USAGE.COPY_DST | _USAGE.MAP_READ)
            encoder = self.device.create_command_encoder()
            encoder.copy_buffer_to_buffer(self._fault, 0, staging, 0, 4)
            encoder.clear_buffer(self._fault)
            if words:
                encoder.copy_buffer_to_buffer(block, 0, staging, 4, words)
            self.device.queue.submit([encoder.finish()])
            staging.map_sync("READ")
            data = staging.read_mapped(copy=False)
            into[:], fault = data[4 : 4 + len(into)], int.from_bytes(data[:4], "little")
            staging.unmap()
            staging.destroy()
            self._unfinished = 0
            return fault

    def wait(self) -> int:
        return self.read(None, memoryview(bytearray()))

    def _finish(self) -> None:
        """Waits for what has been submitted, and leaves any fault in place."""
        self.device.queue.read_buffer(self._fault)
        self._unfinished = 0

    def load(self, program: Program) -> Kernel:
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
                group = self._groups.get(buffers)
                group = group or remember(self._groups, buffers, self._group(kernel.buffers_layout, buffers))
                self._batch.append((kernel.pipeline, group, dispatch, parameters))
                if self.recorded is not None:
                    self.recorded.append([x.storage for x in tensors])
                elif len(self._batch) >= DISPATCHES_PER_SUBMIT:
                    self._flush()

        return launch

    def _flush(self) -> None:
        if os.getpid() != self._process:
            raise RuntimeError("wgpu: a device does not survive fork; start processes with 'spawn'")
        batch, self._batch = self._batch, []
        if batch:
            self._send(self._parameters[0], 0, _parameters_of(batch))
            self._submit(batch, self._parameters[1])

    def _submit(self, batch: list[tuple[Any, ...]], common: Any) -> None:
        encoder = self.device.create_command_encoder()
        commands = encoder.begin_compute_pass()
        for at, (pipeline, group, dispatch, _) in enumerate(batch):
            commands.set_pipeline(pipeline)
            commands.set_bind_group(0, common, [at * _PARAMETER_BYTES])
            commands.set_bind_group(1, group)
            commands.dispatch_workgroups(*dispatch)
        commands.end()
        self.device.queue.submit([encoder.finish()])

    def record(self, run: Callable[[], object]) -> Callable[[], None]:
        with self.recording() as needed:
            self._flush()
            try:
                run()
            finally:
                batch, self._batch = self._batch, []
            buffer, common = self._parameter_buffer(len(batch) + 1)
            self._send(buffer, 0, _parameters_of(batch) or bytes(4))

        def replay(needed: object = needed) -> None:
            with self.direct():
                self._flush()
                self._submit(batch, common)

        return replay

    def seconds(self, run: Callable[[], object]) -> float:
        with self.direct():
            self._flush()
            self._finish()
            start = time.perf_counter()
            run()
            self._flush()
            self._finish()
            return time.perf_counter() - start


def _parameters_of(batch: list[tuple[Any, ...]]) -> bytes:
    return b"".join([launch[-1].ljust(_PARAMETER_BYTES, b"\0") for launch in batch])
