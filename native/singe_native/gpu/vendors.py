"""CUDA and HIP as one C interface: a table of what each calls a function, and where its libraries are."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from ctypes.util import find_library
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

from cffi import FFI

from ..compiler.cuda import Cuda
from ..compiler.hip import Hip
from .runtime import needs_extra

Shape = tuple[int, ...]

ffi = FFI()
ffi.cdef("struct configuration { unsigned shape[7]; size_t stream; void *attributes; unsigned attribute_count; };")

# Our name: CUDA's name, HIP's name, the parameters. Handles and device addresses are `size_t`, hence Python's ints.
_DRIVER = {
    "init": ("cuInit", "hipInit", "unsigned"),
    "version": ("cuDriverGetVersion", "hipDriverGetVersion", "int *"),
    "attribute": ("cuDeviceGetAttribute", "hipDeviceGetAttribute", "int *, int, int"),
    "device_name": ("cuDeviceGetName", "hipDeviceGetName", "char *, int, int"),
    "total_memory": ("cuDeviceTotalMem_v2", "hipDeviceTotalMem", "size_t *, int"),
    "retain_context": ("cuDevicePrimaryCtxRetain", "hipDevicePrimaryCtxRetain", "size_t *, int"),
    "current_context": ("cuCtxGetCurrent", "hipCtxGetCurrent", "size_t *"),
    "set_context": ("cuCtxSetCurrent", "hipCtxSetCurrent", "size_t"),
    "allocate": ("cuMemAlloc_v2", "hipMalloc", "size_t *, size_t"),
    "free": ("cuMemFree_v2", "hipFree", "size_t"),
    "allocate_pinned": ("cuMemHostAlloc", "hipHostMalloc", "size_t *, size_t, unsigned"),
    "mapped_address": ("cuMemHostGetDevicePointer_v2", "hipHostGetDevicePointer", "size_t *, size_t, unsigned"),
    "copy_in": ("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync", "size_t, void *, size_t, size_t"),
    "copy_out": ("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync", "void *, size_t, size_t, size_t"),
    "new_stream": ("cuStreamCreate", "hipStreamCreateWithFlags", "size_t *, unsigned"),
    "wait_for_stream": ("cuStreamSynchronize", "hipStreamSynchronize", "size_t"),
    "wait_for_card": ("cuCtxSynchronize", "hipDeviceSynchronize", "void"),
    "follow_event": ("cuStreamWaitEvent", "hipStreamWaitEvent", "size_t, size_t, unsigned"),
    "query_event": ("cuEventQuery", "hipEventQuery", "size_t"),
    "new_event": ("cuEventCreate", "hipEventCreateWithFlags", "size_t *, unsigned"),
    "record_event": ("cuEventRecord", "hipEventRecord", "size_t, size_t"),
    "wait_for_event": ("cuEventSynchronize", "hipEventSynchronize", "size_t"),
    "elapsed": ("cuEventElapsedTime", "hipEventElapsedTime", "float *, size_t, size_t"),
    "destroy_event": ("cuEventDestroy_v2", "hipEventDestroy", "size_t"),
    "load_module": ("cuModuleLoadData", "hipModuleLoadData", "size_t *, const char *"),
    "unload_module": ("cuModuleUnload", "hipModuleUnload", "size_t"),
    "function": ("cuModuleGetFunction", "hipModuleGetFunction", "size_t *, size_t, const char *"),
    "set_function_attribute": ("cuFuncSetAttribute", None, "size_t, int, int"),
    "launch_configured": ("cuLaunchKernelEx", None, "void *, size_t, void **, void **"),
    "launch": (None, "hipModuleLaunchKernel", f"size_t, {'unsigned, ' * 7} size_t, void **, void **"),
    "begin_capture": ("cuStreamBeginCapture_v2", "hipStreamBeginCapture", "size_t, int"),
    "capture_frontier": (
        "cuStreamGetCaptureInfo_v2",
        "hipStreamGetCaptureInfo_v2",
        "size_t, int *, void *, void *, size_t **, size_t *",
    ),
    "set_capture_frontier": (
        "cuStreamUpdateCaptureDependencies",
        "hipStreamUpdateCaptureDependencies",
        "size_t, size_t *, size_t, unsigned",
    ),
    "end_capture": ("cuStreamEndCapture", "hipStreamEndCapture", "size_t, size_t *"),
    "instantiate": ("cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags", "size_t *, size_t, uint64_t"),
    "launch_graph": ("cuGraphLaunch", "hipGraphLaunch", "size_t, size_t"),
    "destroy_graph": ("cuGraphDestroy", "hipGraphDestroy", "size_t"),
    "destroy_instance": ("cuGraphExecDestroy", "hipGraphExecDestroy", "size_t"),
    "describe_error": ("cuGetErrorString", "hipDrvGetErrorString", "int, char **"),
}
_COMPILER = {
    "version": ("nvrtcVersion", "hiprtcVersion", "int *, int *"),
    "create": ("nvrtcCreateProgram", "hiprtcCreateProgram", "size_t *, char *, char *, int, void *, void *"),
    "compile": ("nvrtcCompileProgram", "hiprtcCompileProgram", "size_t, int, char **"),
    "log_size": ("nvrtcGetProgramLogSize", "hiprtcGetProgramLogSize", "size_t, size_t *"),
    "log": ("nvrtcGetProgramLog", "hiprtcGetProgramLog", "size_t, char *"),
    "code_size": ("nvrtcGetCUBINSize", "hiprtcGetCodeSize", "size_t, size_t *"),
    "code": ("nvrtcGetCUBIN", "hiprtcGetCode", "size_t, char *"),
    "destroy": ("nvrtcDestroyProgram", "hiprtcDestroyProgram", "size_t *"),
}

# The two agree on these.
OUT_OF_MEMORY = 2
FATAL = (700, 702, 710, *range(714, 720))  # a kernel has crashed, and each later call in its context fails alike
MAPPED = 2  # pinned memory that the device can address
NON_BLOCKING = 1  # a stream that does not wait for other libraries' default one
NO_TIMING = 2
RELAXED_CAPTURE = 2  # memory may be allocated meanwhile
REPLACE = 1  # the nodes that the next captured one waits for
DYNAMIC_SHARED_BYTES = 8  # the attribute of a function

_OVERLAPPING = ffi.new("int[18]", [6, 0, 1])  # a CUlaunchAttribute that allows programmatic stream serialization


class Library:
    """A shared library's functions, under our names. Each returns 0 or an error's number."""

    def __init__(self, path: str, table: dict[str, Any], column: int) -> None:
        self._symbols = {name: row[column] for name, row in table.items() if row[column]}
        self._ffi = FFI()
        self._ffi.cdef("".join(f"int {symbol}({table[name][-1]});" for name, symbol in self._symbols.items()))
        self._library = self._ffi.dlopen(path)

    def __getattr__(self, name: str) -> Any:
        function = vars(self)[name] = getattr(self._library, self._symbols[name])
        return function


class Vendor:
    """All that differs between CUDA and HIP at run time."""

    name: ClassVar[str]
    dialect: ClassVar[type[Cuda]]
    attributes: ClassVar[dict[str, int]]  # the numbers by which a device's properties are asked for
    raises_shared_limit: ClassVar[bool]  # whether a function must ask for all of the shared memory
    dlpack_type: ClassVar[int]
    default_stream: ClassVar[int]  # what DLPack means by None
    barred_streams: ClassVar[tuple[int, ...]]  # the numbers that DLPack does not allow

    def driver(self) -> Library:
        raise NotImplementedError

    def compiler(self) -> Library:
        raise NotImplementedError

    def architecture(self, capability: int) -> str | None:
        """What the compiler calls a device of this compute capability, unless it can tell by itself."""
        return None

    def options(self, architecture: str | None) -> list[str]:
        raise NotImplementedError

    def starter(self, driver: Library, function: int, shape: Shape, stream: int, parameters: Any) -> Callable[[], int]:
        """What queues a kernel. The shape is the grid's, the block's, the shared bytes, and whether it overlaps."""
        return partial(driver.launch, function, *shape[:7], stream, parameters, ffi.NULL)


class Nvidia(Vendor):
    name = "cuda"
    dialect = Cuda
    attributes: ClassVar = {"resident_threads": 39, "shared_bytes": 97, "processors": 16, "major": 75, "minor": 76}
    raises_shared_limit = True
    dlpack_type, default_stream, barred_streams = 2, 1, (0,)

    def driver(self) -> Library:
        try:
            return Library("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1", _DRIVER, 0)
        except OSError:
            raise RuntimeError("device 'cuda' needs NVIDIA's driver, libcuda: install version 580 or later") from None

    def compiler(self) -> Library:
        return Library(nvidia_library("nvrtc"), _COMPILER, 0)

    def architecture(self, capability: int) -> str:
        return f"sm_{capability}"

    def options(self, architecture: str | None) -> list[str]:
        return [f"--gpu-architecture={architecture}", "--std=c++17"]

    def starter(self, driver: Library, function: int, shape: Shape, stream: int, parameters: Any) -> Callable[[], int]:
        """Through cffi, the seven fewer arguments save a sixth of a launch's cost."""
        configuration = ffi.new("struct configuration *", [shape[:7], stream, _OVERLAPPING, shape[7]])
        return partial(driver.launch_configured, configuration, function, parameters, ffi.NULL)


class Amd(Vendor):
    name = "hip"
    dialect = Hip
    attributes: ClassVar = {"resident_threads": 57, "shared_bytes": 74, "processors": 63}
    raises_shared_limit = False
    dlpack_type, default_stream, barred_streams = 10, 0, (1, 2)

    def driver(self) -> Library:
        _rocm_library("hiprtc")  # which a ROCm that is too old lacks
        return Library(_rocm_library("amdhip64"), _DRIVER, 1)

    def compiler(self) -> Library:
        return Library(_rocm_library("hiprtc"), _COMPILER, 1)

    def options(self, architecture: str | None) -> list[str]:
        return ["-O3", "-std=c++17", *([f"--offload-arch={architecture}"] if architecture else [])]


VENDORS: dict[str, Vendor] = {vendor.name: vendor for vendor in (Nvidia(), Amd())}


@cache
def nvidia_library(name: str) -> str:
    """Loads one of CUDA's libraries, from NVIDIA's wheels, conda or the system, and returns its path."""
    try:
        from cuda import pathfinder  # type: ignore[import-untyped]
    except ImportError:
        raise needs_extra("cuda", "the package cuda-pathfinder") from None
    try:
        return str(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
    except pathfinder.DynamicLibNotFoundError:
        raise needs_extra("cuda", f"NVIDIA's library {name}") from None


def _rocm_library(name: str) -> str:
    path = Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "lib", f"lib{name}.so")
    found = str(path) if path.exists() else find_library(name)
    if not found:
        raise RuntimeError(f"device 'hip' needs lib{name}: install ROCm 6 or later, and set ROCM_PATH to its folder")
    return found
