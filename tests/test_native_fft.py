"""The plugin's Fourier transforms on each instruction set, at sizes that reach every radix, folding and threads."""

import numpy as np
import pytest

import singe as sg

from .matrices import gaussian
from .oracles import LAYOUTS, array, tensor
from .test_native_kernels import instruction_set  # noqa: F401

NAMES = ["fft", "ifft", "rfft", "ihfft", "irfft", "hfft"]


def signal(name, shape, precision="float32"):
    real = name in ("rfft", "ihfft", "rfftn")
    return gaussian(*shape, dtype=precision if real else np.result_type(precision, "complex64").name)


def check_transform(name, a, layout="dense", **options):
    ours = array(getattr(sg.fft, name)(tensor(a, layout), **options))
    exact = getattr(np.fft, name)(a.astype(np.result_type(a, "float64")), **options)
    assert ours.shape == exact.shape and ours.real.dtype == a.real.dtype
    assert np.linalg.norm(ours - exact) < 5 * np.finfo(a.dtype).eps * np.linalg.norm(exact)


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_length(name, precision):
    many = [(35, n) for n in (1, 2, 4, 6, 16, 30, 64, 77, 131, 254, 262, 302, 1000, 1009, 1024)]
    for shape in [
        *many,
        (512,),
        (3, 2 * 3 * 5 * 7 * 11),
        (17, 8192),
        (2, 2 * 131),
        (2, 2 * 257),
        (2, 15625),
        (1 << 16,),
    ]:
        check_transform(name, signal(name, shape, precision), n=shape[-1])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["ifft", "rfft", "irfft"])
def test_any_axis_and_layout(name, layout):
    for shape in [(18, 20, 34), (1026, 3), (2, 1026)]:
        for axis in range(len(shape)):
            check_transform(name, signal(name, shape), layout, axis=axis, norm="ortho")


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_several_axes(name):
    check_transform(name, signal(name, (48, 5, 130)))


@pytest.mark.parametrize("shape", [(40, 96), (4096,)])
def test_real_and_broadcast_inputs_to_a_complex_transform(shape):
    a = gaussian(*shape)
    check_transform("fft", a)
    spread = sg.fft.ifft(tensor(a).expand((20, *shape)))
    np.testing.assert_allclose(array(spread), np.broadcast_to(np.fft.ifft(a), spread.shape), atol=1e-14)


@pytest.mark.parametrize("name", NAMES)
def test_a_line_is_not_touched_by_its_neighbours(name):
    a = signal(name, (20, 64))
    clean = array(getattr(sg.fft, name)(tensor(a)))
    a[3, 5], a[4] = np.nan, 1e30
    np.testing.assert_array_equal(
        np.delete(array(getattr(sg.fft, name)(tensor(a))), [3, 4], 0), np.delete(clean, [3, 4], 0)
    )


def test_the_inverse_leaves_no_negative_zeros():
    assert np.array_equal(np.angle(array(sg.fft.ifft(sg.asarray([-1 + 0j, 0j])))), np.float32([np.pi, np.pi]))


@pytest.mark.parametrize("shape", [(200, 256), (1 << 16,)])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_threads_do_not_change_the_bits(name, shape):
    x, results = tensor(signal(name, shape)), set()
    for threads in (1, 2, 7):
        with sg.configure(threads=threads):
            results.add(array(getattr(sg.fft, name)(x, n=shape[-1])).tobytes())
    assert len(results) == 1
