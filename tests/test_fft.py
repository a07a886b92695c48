"""Fourier transforms against NumPy's, computed in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe.core import tables

from .oracles import COMPLEXES, FLOATS, array, check, normal, pairs, shapes, tensor

pytestmark = pytest.mark.usefixtures("backend")

NORMS = st.sampled_from(["backward", "ortho", "forward"])


def signals(name):
    dtypes = FLOATS if name in ("rfft", "ihfft", "rfftn") else FLOATS + COMPLEXES
    return pairs(dtypes, shapes(1, 3, 2, 6), st.integers(-50, 50))


def check_transform(name, x, values, **options):
    exact = getattr(np.fft, name)(values.astype(np.result_type(values, "float64")), **options)
    bound = 4 * np.finfo(values.dtype).eps * np.abs(values).sum()
    dtype = getattr(np.fft, name)(values, **options).dtype.name
    check(getattr(sg.fft, name)(x, **options), exact, rtol=0, atol=bound, dtype=dtype)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@given(data=st.data(), n=st.none() | st.integers(1, 9), norm=NORMS)
def test_along_one_axis(name, data, n, norm):
    x, values = data.draw(signals(name))
    check_transform(name, x, values, n=n, axis=data.draw(st.integers(-x.ndim, x.ndim - 1)), norm=norm)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
@given(data=st.data(), norm=NORMS)
def test_along_several_axes(name, data, norm):
    x, values = data.draw(signals(name))
    axes = data.draw(st.lists(st.integers(0, x.ndim - 1), min_size=1, unique=True))
    s = data.draw(st.none() | st.tuples(*[st.sampled_from([-1, 1, 2, 5, 8]) for _ in axes]))
    check_transform(name, x, values, s=s, axes=axes, norm=norm)


@pytest.mark.parametrize("n", [1, 2, 32, 33, 64, 127, 131, 262, 37 * 37, 1009, 2310, 4096])
@pytest.mark.parametrize("dtype", COMPLEXES)
def test_every_kind_of_length_is_accurate(n, dtype):
    z = (normal(n, dtype="float64") + 1j * normal(n, dtype="float64", seed=1)).astype(dtype)
    for name, options in (("fft", {}), ("irfft", {"n": n})):
        exact = getattr(np.fft, name)(z.astype("complex128"), **options)
        error = np.linalg.norm(array(getattr(sg.fft, name)(tensor(z), **options)) - exact)
        assert error < 4 * np.finfo(dtype).eps * np.linalg.norm(exact)


def test_small_cases():
    assert sg.fft.fft(sg.asarray([1, 2, 3, 4])).tolist() == [10, -2 + 2j, -2, -2 - 2j]
    assert sg.fft.rfft(sg.ones(4, dtype=sg.bfloat16)).dtype is sg.complex64
    assert sg.fft.irfft(sg.asarray([complex(2, np.inf), complex(0, np.nan)])).tolist() == [1, 1]
    assert sg.fft.irfft(sg.fft.rfft(sg.zeros(0, 40))).shape == (0, 40)
    assert sg.fft.fft(sg.zeros(0), n=2).tolist() == [0, 0]
    assert sg.fft.fftn(sg.ones(2, 3), s=(4,)).shape == (2, 4)


def test_tables_stay_within_their_budget(monkeypatch):
    monkeypatch.setattr(tables, "_tables", {})
    monkeypatch.setattr(tables, "_BUDGET", 20_000)
    for n in range(20, 45):
        check(sg.fft.fft(sg.ones(n))[0], np.complex64(n))
        assert 0 < sum(x.layout.nbytes for table in tables._tables.values() for x in table) <= 20_000


@pytest.mark.parametrize("n", [1, 2, 7, 8])
def test_frequencies_and_shifts(n):
    check(sg.fft.fftfreq(n, d=0.3), np.fft.fftfreq(n, 0.3).astype("float32"))
    check(sg.fft.rfftfreq(n, d=0.3, dtype=sg.float64), np.fft.rfftfreq(n, 0.3))
    x = normal(n, 5)
    for axes in (None, 0, (-1,)):
        check(sg.fft.fftshift(tensor(x), axes=axes), np.fft.fftshift(x, axes))
        check(sg.fft.ifftshift(tensor(x), axes=axes), np.fft.ifftshift(x, axes))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sg.fft.fft([1.0]), TypeError, "fft: expected a tensor"),
        (lambda: sg.fft.fft(sg.ones(())), IndexError, "fft: axis -1"),
        (lambda: sg.fft.ifft(sg.ones(2), n=0), ValueError, "ifft: cannot transform 0 points"),
        (lambda: sg.fft.irfft(sg.ones(1)), ValueError, "irfft: cannot transform 0 points"),
        (lambda: sg.fft.fft(sg.ones(2), norm="unit"), ValueError, "norm"),
        (lambda: sg.fft.rfft(sg.asarray([1j])), TypeError, "rfft: complex64"),
        (lambda: sg.fft.fftn(sg.ones(2, 2), s=(2,), axes=(0, 1)), ValueError, "1 lengths for 2 axes"),
        (lambda: sg.fft.rfftn(sg.ones(2), axes=()), ValueError, "an axis"),
        (lambda: sg.fft.fftfreq(0), ValueError, "fftfreq"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
