"""Fourier transforms through cuFFT, against PyTorch."""

import pytest
import torch

import singe as sg
from singe.testing import assert_close

from .gpus import gpu_named
from .test_gpu_networks import compare, normal


@pytest.fixture
def gpu():
    return gpu_named("cuda")


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize(("shape", "axis"), [((5, 64), 1), ((21, 6), 0), ((3, 15, 5), 1), ((40, 9, 3), 1)])
@pytest.mark.parametrize("double", [False, True])
def test_transforms(gpu, name, shape, axis, double):
    dtypes = ("float32", "float64") if name in ("rfft", "ihfft") else ("complex64", "complex128")
    ours, theirs = getattr(sg.fft, name), getattr(torch.fft, name)
    compare(
        gpu, lambda x: ours(x, axis=axis), lambda x: theirs(x, dim=axis).resolve_conj(), *normal(dtypes[double], shape)
    )


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
@pytest.mark.parametrize(
    ("shape", "axes", "sizes"),
    [
        ((64, 33), (0, 1), None),
        ((3, 6, 5, 9), (1, 2, 3), (6, 8, 7)),
        ((6, 5, 3), (0, 1), None),
        ((2, 6, 5, 3), (2, 1), None),
        ((7, 3, 5), (0, 2), (4, 5)),
        ((2, 3, 4, 5), (0, 1, 2, 3), None),
    ],
)
def test_transforms_over_several_axes(gpu, name, shape, axes, sizes):
    ours, theirs = getattr(sg.fft, name), getattr(torch.fft, name)
    x = normal("float32" if name == "rfftn" else "complex64", shape)
    compare(gpu, lambda x: ours(x, sizes, axes, "ortho"), lambda x: theirs(x, sizes, axes, "ortho"), *x)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_transforms_over_several_axes_compile(device):
    def filtered(library, x):
        return library.fft.irfftn(library.fft.rfftn(x, (8, 4), (1, 2)) * 2j, (5, 6), (1, 2))

    (x,), fast = normal("float32", (3, 6, 5)), sg.compile(lambda x: filtered(sg, x))
    ours = sg.asarray(x.numpy()).to(gpu_named(device) if device == "cuda" else device)
    for _ in range(2):
        assert_close(fast(ours).cpu(), filtered(torch, x).numpy())
