"""The runtime for WebGPU, through the package `wgpu`. Launches gather in a batch, and go as one command buffer."""

from __future__ import annotations

import os
import struct
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from singe.core.cache import remember
from singe.core.dtypes import DTYPES, complex128, float64

from ..tuning import DISPATCHES_PER_SUBMIT, UNFINISHED_BYTES
from .runtime import Limits, Runtime, Source, needs_extra

if TYPE_CHECKING:
    from singe.core.tensor import Tensor

    from .runtime import Extents, Launch

try:
    import wgpu
except ImportError:
    raise needs_extra("wgpu", "the package wgpu") from None

_PARAMETER_BYTES = 2048  # of one launch
_MAX_TENSOR_BYTES = 2**31 - 512  # positions are 32-bit
_USAGE = wgpu.BufferUsage
_BLOCK_USAGE = _USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST


class Program:
    """A pipeline. Group 0 has the parameters and the fault, and group 1 the tensors' buffers.

    The parameters are the grid, each tensor's offset in bytes, then the numbers.
    """

    def __init__(self, source: Source, pipeline: Any, buffers_layout: Any) -> None:
        self.source = source
        self.pipeline = pipeline
        self.buffers_layout = buffers_layout
        self.parameters = struct.Struct(f"{3 + source.tensors}I{source.numbers}")


class WebGpuRuntime(Runtime):
    name = "wgpu"
    dtypes = tuple(dtype for dtype in DTYPES if dtype not in (float64, complex128))

    def __init__(self) -> None:
        super().__init__()
        try:
            adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        except RuntimeError as error:
            advice = "install a Vulkan, Metal or DirectX driver, such as Debian's mesa-vulkan-drivers"
            raise RuntimeError(f"device 'wgpu' has no adapter: {advice} ({error})") from None
        self.device = device = adapter.request_device_sync()
        self.description = "{device}, {backend_type}, {description}".format_map(adapter.info)
        limits = device.limits
        self.limits = Limits(
            min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"], _MAX_TENSOR_BYTES) // 4 * 4,
            limits["max-compute-workgroup-storage-size"],
            limits["max-compute-invocations-per-workgroup"],
            32,  # WebGPU does not tell
        )
        self._process = os.getpid()
        self._fault = device.create_buffer(size=4, usage=_BLOCK_USAGE)
        uniform = {"type": "uniform", "has_dynamic_offset": True}
        self._common_layout = self._group_layout([uniform, {"type": "storage"}])
        self._parameters = self._parameter_buffer(DISPATCHES_PER_SUBMIT)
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
            return self.device.create_buffer(size=nbytes, usage=_BLOCK_USAGE)
        except (MemoryError, wgpu.GPUValidationError):  # the size is valid, but some drivers report it so
            return None

    def release(self, blocks: list[Any]) -> None:
        with self.direct():
            self._flush()
            self._groups.clear()
            for block in blocks:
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

    def load(self, source: Source) -> Program:
        most = self.device.limits["max-storage-buffers-per-shader-stage"] - 1
        if source.tensors > most:
            raise ValueError(f"{source.entry}: a kernel on wgpu takes at most {most} tensors, not {source.tensors}")
        with self.lock:
            if source.tensors not in self._layouts:
                self._layouts[source.tensors] = self._group_layout([{"type": "storage"}] * source.tensors)
        layouts = [self._common_layout, self._layouts[source.tensors]]
        try:
            stage = {"module": self.device.create_shader_module(code=source.text), "entry_point": source.entry}
            layout = self.device.create_pipeline_layout(bind_group_layouts=layouts)
            return Program(source, self.device.create_compute_pipeline(layout=layout, compute=stage), layouts[1])
        except wgpu.GPUError as error:
            raise RuntimeError(f"wgpu: the kernel does not compile:\n{error}") from None

    def launcher(self, program: Program, grid: Extents) -> Launch:
        if program.parameters.size > _PARAMETER_BYTES:
            raise ValueError(f"{program.source.entry}: parameters on wgpu take at most {_PARAMETER_BYTES} bytes")
        # No axis of a dispatch may be long, so the blocks are numbered and dealt out in rows.
        blocks, most = grid[0] * grid[1] * grid[2], self.device.limits["max-compute-workgroups-per-dimension"]
        if blocks >= 2**31:
            raise ValueError(f"{program.source.entry}: a grid on wgpu has fewer than 2**31 blocks, not {grid}")
        rows = -(-blocks // most)
        dispatch, pack = (-(-blocks // rows), rows), program.parameters.pack

        def launch(tensors: Sequence[Tensor], numbers: Sequence[Any]) -> None:
            parameters = pack(*grid, *[x.offset for x in tensors], *numbers)
            buffers = tuple([x.storage.pointer for x in tensors])
            with self.lock:
                group = self._groups.get(buffers)
                group = group or remember(self._groups, buffers, self._group(program.buffers_layout, buffers))
                self._batch.append((program.pipeline, group, dispatch, parameters))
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
