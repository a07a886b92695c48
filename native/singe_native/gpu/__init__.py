"""GPUs: CUDA, HIP and WebGPU. Nothing here is loaded until one of them is named.

A `Runtime` drives a device's API, a dialect writes kernels in its language, and one backend serves all three.
"""

from __future__ import annotations

from .backend import GPU
from .runtime import Runtime


def open_device(name: str) -> GPU:
    runtime: Runtime
    if name == "wgpu":
        from .webgpu import WebGpuRuntime

        runtime = WebGpuRuntime()
    else:
        from .streams import StreamRuntime
        from .vendors import VENDORS

        runtime = StreamRuntime(VENDORS[name])
    return GPU(runtime)
