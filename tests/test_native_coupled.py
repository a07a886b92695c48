"""Compiled products whose terms are coupled, against float64. Any CPU with AVX-512 can run them, whatever it gains."""

import numpy as np
import pytest
import torch

import singe as sg
from singe.nn import functional as F

from .conftest import configured
from .oracles import array, normal, tensor


@pytest.fixture(autouse=True)
def coupling(monkeypatch):
    with configured(native=True, simd="avx512"):
        monkeypatch.setattr("singe_native.coupled.gains", lambda isa: True)
        yield


def compiled(function, x):
    fast = sg.compile(function)
    assert any(node.attrs[5:] for node in fast.graph(x).nodes if node.op.name == "finished")
    return array(fast(x))


def linear(x, weight):
    """Coupled, and then plain."""
    x, weight = tensor(x.astype("float32")), tensor(weight.astype("float32"))
    return compiled(lambda x: F.linear(x, weight), x), array(F.linear(x, weight))


def sizes(count, seed):
    return 10 ** np.random.default_rng(seed).uniform(-4, 4, count)


X, W = normal(70, 500), normal(130, 500, seed=1)
INPUTS = {
    "bell-shaped": (X, W),
    "positive inputs": (np.maximum(X, 0) + 3, W),
    "positive weights too": (abs(X), abs(W)),
    "heavy tails": (X**3, W**3 + W),
    "rows and columns of any size": (X * sizes(70, 0)[:, None], W * sizes(130, 1)[:, None]),
    "weights that make up for their inputs": (X * sizes(500, 2), W / sizes(500, 2)),
    "an outlying input": (X * np.where(np.arange(500) == 7, 1000, 1), W),
    "one-hot rows": (np.eye(70, 500), W),
}


@pytest.mark.parametrize("name", INPUTS)
def test_errors_are_near_those_of_the_plain_product(name):
    x, weight = [each.astype("float32").astype("float64") for each in INPUTS[name]]
    exact, (coupled, plain) = x @ weight.T, linear(x, weight)
    typical = np.sqrt((exact**2).mean(1, keepdims=True))
    typical = typical * np.sqrt(((exact / typical) ** 2).mean(0))
    errors = [np.sqrt((((each - exact) / typical) ** 2).mean()) for each in (coupled, plain)]
    of_a_running_sum = 2**-24 * np.sqrt(500) / 3  # for inputs on which the plain product happens to be exact
    assert (coupled != plain).any() and errors[0] < 2.5 * max(errors[1], of_a_running_sum)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(64, 96, 96), (67, 97, 111), (131, 770, 129), (71, 1601, 200)])
def test_small_integers_are_exact_at_ragged_sizes(rows, depth, columns):
    x, weight = np.round(normal(rows, depth) * 3), np.sign(normal(columns, depth, seed=1)) * 2
    x[3], weight[5], weight[:, 9] = 0, 0, 0
    np.testing.assert_array_equal(linear(x, weight)[0], x @ weight.T)


@pytest.mark.parametrize("weight", [np.eye(130, 500), np.tril(W), W * (W > 0), np.where(W > 3.5, np.inf, W)])
def test_sparse_or_infinite_weights_are_multiplied_plainly(weight):
    np.testing.assert_array_equal(*linear(X * sizes(500, 3), weight))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, 1e-30])
def test_rows_that_cannot_be_balanced_are_multiplied_plainly(value):
    x = X.copy()
    x[4] *= value
    np.testing.assert_array_equal(*linear(x, W))


@pytest.mark.parametrize(("taps", "stride"), [(1, 1), (1, 2), (3, 2)])
def test_convolutions_with_their_epilogues(taps, stride):
    x, weight, bias = normal(2, 100, 13, 11), normal(104, 100, taps, taps, seed=1) / 10 / taps, normal(104)
    given = tensor(weight), tensor(bias), stride, taps // 2
    wide = [torch.tensor(each).double() for each in (x, weight, bias)]
    expected = torch.nn.functional.gelu(torch.conv2d(*wide, *given[2:]))
    np.testing.assert_allclose(compiled(lambda x: F.gelu(F.conv2d(x, *given)), tensor(x)), expected, atol=1e-5)


def test_the_bits_do_not_depend_on_the_threads_or_on_other_rows():
    first, second, x = tensor(normal(300, 100) / 10), tensor(normal(100, 300, seed=1) / 10), tensor(normal(1000, 100))
    results = []
    for threads, rows in ((1, 1000), (2, 1000), (7, 1000), (3, 70)):
        with sg.configure(threads=threads):
            results.append(compiled(lambda x: F.linear(F.linear(x, first).relu(), second) + x, x[:rows]))
    assert all(np.array_equal(each, results[0][: len(each)]) for each in results)
