"""singe's native plugin: SIMD kernels, a thread pool and GPUs. singe finds it by itself; there is nothing to call."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from singe.core.backend import Backend, Device

__version__ = "0.1.0"


def start(version: str) -> None:
    """Raise ImportError unless this plugin can serve that version of singe."""
    _check_version(version)
    import_module("._kernels", __name__)


def _check_version(version: str) -> None:
    if version != __version__:
        raise ImportError(f"its version is {__version__}, but singe's is {version}; install both from one source")


def open_gpu(name: str, version: str) -> Device:
    """The device "cuda", "hip" or "wgpu". None of them needs the compiled CPU kernels."""
    _check_version(version)
    from .gpu import open_device

    return open_device(name)


def instruction_sets() -> list[str]:
    """The values of `simd` that this CPU and this build support, the best first."""
    from ._kernels import lib

    return [name for name in ("avx512", "avx2", "neon") if lib.sg_supports(name.encode())] + ["off"]


def cores() -> int:
    """How many threads this process can keep busy."""
    from .machine import usable_cores

    return usable_cores()


def find_blas(library: str | bool) -> str:
    """Load a CBLAS and return its name, or raise OSError."""
    from .blas import load

    return load(library)[0]


def backend(simd: str, threads: int, blas: str | None = None) -> Backend:
    isa = "plain" if simd == "off" else simd
    if blas:
        from .blas import BlasCPU

        return BlasCPU(isa, threads, blas)
    from .cpu import NativeCPU

    return NativeCPU(isa, threads)
