"""Promotion, casts, limits and creation."""

import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg

from .oracles import DTYPES, INTEGERS, check, pairs, tensor

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

PYTORCH_DTYPES = [name for name in [*DTYPES, "bfloat16"] if name not in ("uint16", "uint32", "uint64")]


def one(name):
    return sg.ones(1, dtype=getattr(sg, name))


def test_promotion_is_pytorchs_and_among_integers_numpys():
    for a, b in itertools.product(PYTORCH_DTYPES, repeat=2):
        wanted = str(torch.promote_types(getattr(torch, a), getattr(torch, b))).removeprefix("torch.")
        assert (one(a) * one(b)).dtype is sg.result_type(one(a), getattr(sg, b)) is getattr(sg, wanted)
    for a, b in itertools.product(INTEGERS, repeat=2):
        assert (one(a) * one(b)).dtype.name == np.result_type(a, b).name
        assert sg.can_cast(one(a), getattr(sg, b)) == np.can_cast(a, b)


def test_python_numbers_count_for_their_kind_alone():
    for name, number in itertools.product(PYTORCH_DTYPES, [True, 3, 0.5, 1j]):
        wanted = str(torch.result_type(torch.ones(1, dtype=getattr(torch, name)), number)).removeprefix("torch.")
        wanted = getattr(sg, wanted.replace("complex32", "complex64").replace("bcomplex", "complex"))
        assert (one(name) * number).dtype is (number * one(name)).dtype is sg.result_type(number, one(name)) is wanted
    assert (one("int64") / one("int8")).dtype is sg.exp(one("uint8")).dtype is sg.float32


def test_result_type_ignores_order():
    for dtypes in itertools.permutations([sg.uint64, sg.int8, sg.float16]):
        assert sg.result_type(*dtypes) is sg.float16


@given(pairs())
def test_casts(pair):
    x, a = pair
    for name in DTYPES:
        if a.dtype.kind == "c" and np.dtype(name).kind not in "bc":
            with pytest.raises(TypeError, match="imaginary"):
                x.astype(getattr(sg, name))
        elif a.dtype.kind == "f" and name in INTEGERS:  # NumPy leaves it to the CPU what does not fit
            fits = (a > -1) & (a < 127)
            check(x.astype(getattr(sg, name))[tensor(fits)], a[fits].astype(name))
        else:
            check(x.astype(getattr(sg, name)), a.astype(name), rtol=0)


def test_limits():
    for name in ("float16", "bfloat16", "float32", "float64", "complex64", "complex128"):
        for field in ("bits", "eps", "max", "min", "smallest_normal"):
            oracle = torch.finfo(getattr(torch, name).to_real())
            assert getattr(sg.finfo(one(name)), field) == getattr(oracle, field)
    for name, field in itertools.product(INTEGERS, ("bits", "max", "min")):
        assert getattr(sg.iinfo(getattr(sg, name)), field) == getattr(np.iinfo(name), field)


def test_kinds():
    info = sg.__array_namespace_info__()
    for kind in ("bool", "signed integer", "unsigned integer", "integral", "numeric", ("bool", "real floating")):
        assert set(info.dtypes(kind=kind)) == set(np.__array_namespace_info__().dtypes(kind=kind))
        for name in DTYPES:
            assert sg.isdtype(getattr(sg, name), kind) == np.isdtype(np.dtype(name), kind)
    assert info.default_dtypes()["real floating"] is sg.asarray(0.5).dtype
    assert info.default_device() == sg.zeros(1).device


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (True, "bool"),
        ([[1, True]], "int64"),
        ((1, 2.5), "float32"),
        ([1, 2j], "complex64"),
        ([[], []], "float32"),
        ([range(2), (3, 4)], "int64"),
    ],
)
def test_python_data(data, dtype):
    check(sg.asarray(data), np.array(data, dtype))


@given(st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([-3, -1, 1, 2, 0.25, -0.75]), st.integers(0, 9))
def test_counting(start, stop, step, count):
    check(sg.arange(start, stop, step), np.arange(start, stop, step), dtype="int64" if step % 1 == 0 else "float32")
    for endpoint in (False, True):
        points = np.linspace(start, stop * 1j, count, endpoint=endpoint)
        check(sg.linspace(start, stop * 1j, count, endpoint=endpoint), points, dtype="complex64", atol=1e-6)
        points = np.linspace(start, stop, count, endpoint=endpoint)
        check(sg.linspace(start, stop, count, endpoint=endpoint, dtype=sg.float64), points, atol=1e-14)


def test_counting_at_the_limits():
    assert sg.arange(2**64 - 3, 2**64, dtype=sg.uint64).tolist() == list(range(2**64 - 3, 2**64))
    assert sg.linspace(-1.7e308, 1.7e308, 3, dtype=sg.float64).tolist() == [-1.7e308, 0, 1.7e308]
    check(sg.linspace(-3, 8, 5, dtype=sg.int32), np.linspace(-3, 8, 5, dtype="int32"))


@given(pairs())
def test_filling(pair):
    x, a = pair
    check(sg.zeros_like(x), np.zeros_like(a))
    check(sg.ones_like(x), np.ones_like(a))
    check(sg.full_like(x, 3), np.full_like(a, 3))
    check(sg.full(a.shape, math.nan), np.full(a.shape, np.nan, "float32"))
    check(sg.eye(a.ndim, 3, k=a.size % 7 - 3, dtype=x.dtype), np.eye(a.ndim, 3, k=a.size % 7 - 3, dtype=a.dtype))


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("sizes", [(), (2,), (2, 3), (2, 0, 4), (1, 2, 3, 4)])
def test_meshgrid(sizes, indexing):
    lines = [np.arange(size) * size for size in sizes]
    grids = sg.meshgrid(*map(tensor, lines), indexing=indexing)
    for actual, wanted in zip(grids, np.meshgrid(*lines, indexing=indexing), strict=True):
        check(actual, wanted)


@pytest.mark.parametrize("classes", [-1, 5])
@pytest.mark.parametrize("indices", [2, [0], [[3, 0], [1, 1]]])
def test_one_hot(indices, classes):
    check(sg.one_hot(sg.asarray(indices), classes), torch.nn.functional.one_hot(torch.tensor(indices), classes))
