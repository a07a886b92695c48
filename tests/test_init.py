"""Initializers, against PyTorch's values and distributions."""

import math

import numpy as np
import pytest
import torch
from scipy import stats

import singe as sg
from singe import nn
from singe.nn import init
from tests.oracles import array, check

pytestmark = pytest.mark.usefixtures("backend")

SHAPE = (30, 10, 5)


@pytest.fixture(autouse=True)
def seeded():
    sg.manual_seed(0)
    torch.manual_seed(0)


def assert_same_distribution(ours, theirs):
    assert stats.ks_2samp(array(ours).ravel(), theirs.detach().numpy().ravel()).pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "shape", "args"),
    [
        ("constant_", (2,), (0.3,)),
        ("ones_", (), ()),
        ("zeros_", (2, 0), ()),
        ("eye_", (2, 3), ()),
        ("dirac_", (6, 2, 3), (2,)),
        ("dirac_", (2, 3, 2, 3, 1), ()),
    ],
)
def test_fixed_values(name, shape, args):
    x = nn.Parameter(sg.full(shape, math.nan))
    assert getattr(init, name)(x, *args) is x
    check(x, getattr(torch.nn.init, name)(torch.empty(shape), *args))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("uniform_", (-1, 3)),
        ("normal_", (1, 2)),
        ("trunc_normal_", (0.5, 2, -1, 4)),
        ("xavier_uniform_", (2,)),
        ("xavier_normal_", ()),
        ("kaiming_uniform_", (math.sqrt(5),)),
        ("kaiming_normal_", (0, "fan_out", "tanh")),
        ("orthogonal_", (3,)),
    ],
)
def test_distributions(name, args):
    ours = getattr(init, name)(sg.zeros(SHAPE), *args)
    assert_same_distribution(ours, getattr(torch.nn.init, name)(torch.empty(SHAPE), *args))


@pytest.mark.parametrize(
    "build",
    [
        lambda library: library.Linear(3, 400),
        lambda library: library.Bilinear(4, 2, 200),
        lambda library: library.Embedding(100, 10),
        lambda library: library.ConvTranspose1d(300, 2, 3, bias=False),
        lambda library: library.GRUCell(20, 20),
        lambda library: library.MultiheadAttention(24, 2, add_bias_kv=True),
        lambda library: library.BatchNorm1d(20),
    ],
)
def test_layers_start_as_pytorchs_do(build):
    for ours, theirs in zip(*[build(library).state_dict().values() for library in (nn, torch.nn)], strict=True):
        assert_same_distribution(ours, theirs)


@pytest.mark.parametrize(("a", "b"), [(-math.inf, math.inf), (-2, 2), (9, 10), (-10, -9)])
def test_truncated_normal_is_an_exact_quantile_even_far_in_the_tails(a, b):
    x = init.trunc_normal_(sg.zeros(50, dtype=sg.float64), 0, 1, a, b, sg.random.Generator().manual_seed(1))
    unit = array(sg.rand(50, dtype=sg.float64, generator=sg.random.Generator().manual_seed(1)))
    check(x, stats.truncnorm.ppf(1 - unit if a > 0 else unit, a, b), rtol=1e-10)


@pytest.mark.parametrize("shape", [(3, 5), (6, 2, 2)])
def test_orthogonal(shape):
    matrix = array(init.orthogonal_(sg.zeros(shape), 2)).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svdvals(matrix), 2, rtol=1e-5)


def test_sparse():
    zero = array(init.sparse_(sg.ones(10, 20), 0.25)) == 0
    assert zero.sum(0).tolist() == [3] * 20
    assert zero.any(1).all()


def test_gains():
    for args in (["linear"], ["conv2d"], ["sigmoid"], ["tanh"], ["relu"], ["selu"], ["leaky_relu"], ["leaky_relu", 3]):
        assert init.calculate_gain(*args) == pytest.approx(torch.nn.init.calculate_gain(*args))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: init.uniform_(x, 2, 1), "uniform_: the bounds"),
        (lambda x: init.normal_(x, std=-1), "normal_: std"),
        (lambda x: init.trunc_normal_(x, a=3), "trunc_normal_: std must be positive and a at most b"),
        (lambda x: init.xavier_normal_(x[0]), "at least 2 axes"),
        (lambda x: init.kaiming_normal_(x, mode="both"), "mode must be one of"),
        (lambda x: init.kaiming_normal_(x, nonlinearity="gelu"), "nonlinearity must be one of"),
        (lambda x: init.dirac_(x), "3 to 5 axes"),
        (lambda x: init.sparse_(x, 2), "sparsity"),
    ],
)
def test_bad_input_is_refused_at_once_even_when_deferred(call, message):
    with pytest.raises(ValueError, match=message):
        call(nn.Linear(2, 2).weight)
