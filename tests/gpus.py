"""The GPUs that a test can run on, and compilers that need none."""

import os
from functools import cache

import pytest

import singe as sg

from .conftest import ROOT, missing

NAMES = ["wgpu", "cuda", "hip"]


@cache
def _opened(name):
    try:
        return sg.asarray(0, device=name).device
    except RuntimeError as error:
        return str(error)


def gpu_named(name):
    """CI has a software device for WebGPU, and no card."""
    device = _opened(name)
    if isinstance(device, str):
        (missing if name == "wgpu" else pytest.skip)(device)
    return device


@pytest.fixture(params=NAMES)
def gpu(request):
    return gpu_named(request.param)


@cache
def compiler(name, architecture):
    from singe_native.gpu.toolchain import Compiler
    from singe_native.gpu.vendors import VENDORS

    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ROCM_PATH", os.environ.get("ROCM_PATH", str(ROOT / ".runtimes" / "rocm")))
            return Compiler(VENDORS[name], architecture)
    except RuntimeError as error:
        missing(str(error))
