"""Reductions, scans, sorting, searching and sets."""

import math

import numpy as np
import pytest
import scipy.special
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import singe as sg

from .oracles import DTYPES, FLOATS, INTEGERS, check, normal, pairs, shapes, tensor

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

inf, nan = math.inf, math.nan
ORDERED = ["bool", *INTEGERS, "float16", *FLOATS]
EVERY_FLOAT = [sg.float16, sg.bfloat16, sg.float32, sg.float64]


@st.composite
def tied(draw, dtypes=ORDERED, shape=None):
    """Few distinct values, so that there are ties and sums are exact in any order."""
    dtype = draw(st.sampled_from(dtypes))
    floats = [0.0, -0.0, 1.0, -1.0, 0.5, 1.0, -1.0, inf, -inf, nan]
    values = {"b": [False, True], "u": [0, 1, 127], "i": [-128, 0, 1, 3], "f": floats, "c": [0, 1, 1j, -1, -1j]}
    return draw(pairs(dtype, shape, st.sampled_from(values[np.dtype(dtype).kind])))


def lines(dtypes=ORDERED):
    """A tensor, its twin, and one of their axes."""
    with_axis = lambda pair: st.tuples(st.just(pair), st.integers(-pair[1].ndim, pair[1].ndim - 1))  # noqa: E731
    return tied(dtypes, shapes(min_dims=1, max_dims=3)).flatmap(with_axis)


@given(tied(DTYPES), st.booleans(), st.data())
def test_reductions(pair, keepdims, data):
    x, a = pair
    axes = data.draw(st.none() | hnp.valid_tuple_axes(a.ndim))
    extremes = ["max", "min"] if a.size and a.dtype.kind != "c" else []
    for name in ["sum", "prod", "any", "all", "count_nonzero", *extremes]:
        check(getattr(sg, name)(x, axes, keepdims=keepdims), getattr(np, name)(a, axes, keepdims=keepdims))
    for name in extremes:
        axis = axes[0] if axes else None
        check(getattr(sg, "arg" + name)(x, axis, keepdims=keepdims), getattr(a, "arg" + name)(axis, keepdims=keepdims))


@given(pairs(["int16", *FLOATS], shapes(min_side=1), st.integers(-99, 99)), st.booleans(), st.data())
def test_statistics(pair, keepdims, data):
    x, a = pair[0], pair[1].astype("float64")
    options = {"axis": data.draw(st.none() | hnp.valid_tuple_axes(a.ndim)), "keepdims": keepdims}
    dtype = "float64" if x.dtype is sg.float64 else "float32"
    close = {"dtype": dtype, "atol": 200 * np.finfo(dtype).eps}
    for name in ("mean", "var", "std", "median"):
        check(getattr(sg, name)(x, **options), getattr(np, name)(a, **options), **close)
    check(sg.var(x, correction=1, **options), np.var(a, ddof=1, **options), **close)
    check(sg.quantile(x, [0, 0.3, 1], **options), np.quantile(a, [0, 0.3, 1], **options), **close)
    if a.ndim:
        check(sg.logsumexp(x, **options), scipy.special.logsumexp(a, **options), **close)


def test_statistics_at_the_limits():
    rows = sg.asarray([[1, nan, 3, 4], [-inf, 1, 2, inf], [1, inf, inf, inf], [3e38, 3e38, 3e38, 3e38]])
    check(sg.median(rows, 1), np.array([nan, 1.5, inf, 3e38], "float32"))
    check(sg.median(sg.zeros(2, 0), 1), np.full(2, nan, "float32"))
    check(sg.logsumexp(sg.asarray([[-inf, -inf], [inf, 0], [800, -inf]]), 1), np.array([-inf, inf, 800], "float32"))
    assert sg.mean(sg.asarray([2**40, 1]), dtype=sg.float64).item() == 2**39 + 0.5
    assert sg.var(sg.asarray([1e6, 1e6 + 1, 1e6 + 2]), correction=1).item() == 1


@pytest.mark.parametrize("shape", [(7,), (3, 7)])
def test_covariance(shape):
    a = normal(*shape, dtype="float64") + 1j * normal(*shape, seed=1)
    check(sg.cov(tensor(a.real)), np.cov(a.real))
    check(sg.cov(tensor(a), correction=0), np.cov(a, ddof=0), atol=1e-15)


@given(lines(DTYPES), st.booleans(), st.integers(0, 3))
def test_scans(line, initial, order):
    (x, a), axis = line
    for name in ("cumulative_sum", "cumulative_prod"):
        options = {"axis": axis, "include_initial": initial}
        check(getattr(sg, name)(x, **options), getattr(np, name)(a, **options))
    check(sg.diff(x, n=order, axis=axis), np.diff(a, order, axis))
    check(sg.diff(x, axis=axis, prepend=True, append=x), np.diff(a, 1, axis, prepend=True, append=a))


@given(lines(["int8", "int64", *FLOATS]))
def test_running_extremes(line):
    (x, a), axis = line
    for name, oracle in (("max", np.maximum), ("min", np.minimum)):
        check(getattr(sg, "cumulative_" + name)(x, axis), oracle.accumulate(a, axis, a.dtype))
        actual, wanted = getattr(sg, "cum" + name)(x, axis), getattr(torch, "cum" + name)(torch.tensor(a), axis)
        check(actual.values, wanted.values)
        check(actual.indices, wanted.indices)


@given(lines(), st.data())
def test_sorting(line, data):
    (x, a), axis = line
    order = np.argsort(a, axis, stable=True)
    check(sg.sort(x, axis), np.sort(a, axis))
    check(sg.argsort(x, axis), order)
    descending = torch.tensor(a.astype("float64")).argsort(dim=axis, descending=True, stable=True).numpy()
    check(sg.argsort(x, axis, descending=True), descending)
    k = data.draw(st.integers(0, a.shape[axis]))
    values, indices = sg.topk(x, k, axis)
    check(indices, descending.take(range(k), axis) if k else np.split(descending, [0], axis)[0])
    check(values, np.split(np.take_along_axis(a, descending, axis), [k], axis)[0])
    if k:
        check(sg.kthvalue(x, k, axis).values, np.sort(a, axis).take(k - 1, axis))
        check(sg.kthvalue(x, k, axis).indices, order.take(k - 1, axis))


@given(tied(DTYPES))
def test_distinct_and_nonzero_elements(pair):
    x, a = pair
    wanted = np.unique(a, return_index=True, return_inverse=True, return_counts=True, equal_nan=False)
    results = [*sg.unique_all(x), sg.unique_values(x), sg.unique_inverse(x).inverse_indices, sg.unique_counts(x).counts]
    for actual, oracle in zip(results, [*wanted, wanted[0], *wanted[2:]], strict=True):
        check(actual, oracle)
    check(sg.argwhere(x), np.argwhere(a))


@given(tied(DTYPES), tied(DTYPES), st.booleans())
def test_isin(elements, pool, invert):
    check(sg.isin(elements[0], pool[0], invert=invert), np.isin(elements[1], pool[1], invert=invert))
    check(sg.isin(1, pool[0]), np.isin(1, pool[1]))
    check(sg.isin(elements[0], 1), np.isin(elements[1], 1))


@given(tied(shape=shapes(1, 1, max_side=12)), tied(), st.sampled_from(["left", "right"]))
def test_searchsorted(pool, values, side):
    (x, a), ordered = pool, np.sort(pool[1])
    check(sg.searchsorted(sg.sort(x), values[0], side=side), np.searchsorted(ordered, values[1], side))
    for number in (1, 0.5, nan, 1000):
        wanted = np.searchsorted(ordered, number, side)
        check(sg.searchsorted(x, number, side=side, sorter=tensor(np.argsort(a))), wanted)


def test_searching_each_row_and_counting():
    rows, values = torch.tensor(normal(3, 9)).sort().values, torch.tensor(normal(3, 4))
    check(sg.searchsorted(tensor(rows), tensor(values)), torch.searchsorted(rows, values))
    bins, weights = np.array([3, 0, 3, 1]), normal(4, dtype="float64")
    check(sg.bincount(tensor(bins)), np.bincount(bins))
    check(sg.bincount(tensor(bins), tensor(weights), 6), np.bincount(bins, weights, 6))


def test_sums_follow_strides():
    assert sg.arange(6).reshape(2, 3).T.sum(1).tolist() == [3, 5, 7]
    assert sg.arange(6.0).reshape(2, 3)[::-1, ::-1].sum(1).tolist() == [12, 3]


@pytest.mark.parametrize("dtype", EVERY_FLOAT)
@pytest.mark.parametrize(("length", "place"), [(3, 1), (67, 0), (67, 66), (4200, 4100)])
def test_a_nan_wins_wherever_it_is(dtype, length, place):
    x = (sg.arange(length) % 50).astype(dtype)
    x[place] = nan
    assert math.isnan(x.max().item()) and math.isnan(x.min().item())
    assert x.argmax().item() == x.argmin().item() == x.argsort()[-1].item() == place
    assert sg.isnan(sg.cumulative_max(x)).tolist() == [False] * place + [True] * (length - place)
    assert str(sg.sort(sg.asarray([2, nan, -inf, inf], dtype=dtype)).tolist()) == "[-inf, 2.0, inf, nan]"


@pytest.mark.parametrize("dtype", [sg.int32, *EVERY_FLOAT])
def test_reducing_nothing(dtype):
    x = sg.zeros(2, 0, dtype=dtype)
    assert (x.sum(1).tolist(), x.prod(1).tolist(), x.mean(1).isnan().tolist()) == ([0, 0], [1, 1], [True, True])
    assert x.max(0).shape == (0,)
    for name in ("max", "min", "argmax", "argmin"):
        with pytest.raises(ValueError, match=f"{name}: there are no elements"):
            getattr(x, name)(1)


def test_half_floats_accumulate_in_more_bits():
    assert sg.ones(3000, dtype=sg.float16).sum().item() == sg.ones(3000, dtype=sg.float16).cumsum(0)[-1].item() == 3000
    assert sg.ones(1024, 2, dtype=sg.bfloat16).sum(0).tolist() == [1024, 1024]
    assert sg.full(3000, 100, dtype=sg.float16).mean().item() == 100


@pytest.mark.slow
def test_long_sums_do_not_stall():
    assert sg.ones(20_000_000, 2).mean(0).tolist() == [1, 1]


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "max", "min", "any", "all", "argmax", "cumsum"])
def test_numpys_functions_call_the_methods(name):
    values, function = np.arange(6, dtype="float32").reshape(2, 3), getattr(np, name)
    for keywords in [{"axis": 1}, {"axis": 0, "ddof": 1} if name in ("var", "std") else {}]:
        result = function(sg.asarray(values), **keywords)
        assert isinstance(result, sg.Tensor)
        np.testing.assert_allclose(np.asarray(result), function(values, **keywords), rtol=1e-6)
