"""Activations, softmaxes, dropout and padding against PyTorch."""

import inspect
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as T

import singe as sg
from singe.nn import functional as F
from tests.images import agree, doubles, layouts, same_as_pytorch
from tests.oracles import array, check, pairs, shapes, tensor

pytestmark = pytest.mark.usefixtures("backend")

PLAIN = "celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish relu relu6 rrelu selu"
PLAIN += " sigmoid silu softplus softshrink softsign tanh tanhshrink"
CASES = [(name, {}) for name in PLAIN.split()] + [
    ("celu", {"alpha": 0.5}),
    ("elu", {"alpha": 2}),
    ("gelu", {"approximate": "tanh"}),
    ("hardshrink", {"lambd": 1}),
    ("hardtanh", {"min_val": -3, "max_val": 0.5}),
    ("leaky_relu", {"negative_slope": -2}),
    ("softplus", {"beta": 2, "threshold": 2}),
    ("softshrink", {"lambd": 3}),
    ("threshold", {"threshold": 1, "value": 7}),
]
KINKS = [-6, -3, -1, -0.5, 0, 0.5, 1, 3, 6]
every_activation = pytest.mark.parametrize(("name", "options"), CASES)


def value_and_slope(function, x):
    y = function(x.requires_grad_())
    y.sum().backward()
    return y.detach(), x.grad


@every_activation
def test_values_and_slopes_at_kinks_and_in_saturation(name, options):
    points = np.array([*KINKS, -800, -90, -25, 25, 90, 800, *doubles(20) * 3])
    for dtype, tolerance in (("float64", 1e-12), ("float32", 2e-6)):
        x = points.astype(dtype)
        actual = value_and_slope(lambda x: getattr(F, name)(x, **options), tensor(x))
        expected = value_and_slope(lambda x: getattr(T, name)(x, **options), torch.tensor(x).double())
        if name == "hardsigmoid":  # PyTorch's slope is a float32 sixth
            expected = expected[0], (expected[1] > 0).double() / 6
        for a, e in zip(actual, expected, strict=True):
            check(a, e, rtol=tolerance, atol=tolerance, dtype=dtype)


@pytest.mark.parametrize(("name", "options"), [case for case in CASES if case[0] != "hardsigmoid"])
def test_second_derivatives(name, options):
    same_as_pytorch(name, [doubles(2, 5) * 3], "transposed", **options)


@every_activation
def test_nan_stays_nan_and_infinities_saturate(name, options):
    x = np.array([math.nan, math.inf] if "gelu" not in name else [math.nan], dtype="float32")
    check(getattr(F, name)(tensor(x), **options), getattr(T, name)(torch.tensor(x), **options))


@given(st.sampled_from(CASES), pairs(["float16", "float32", "float64"], elements=st.floats(-8, 8, width=16)))
def test_any_dtype_and_layout(case, pair):
    (name, options), (x, values) = case, pair
    expected = getattr(T, name)(torch.tensor(values).double(), **options)
    check(getattr(F, name)(x, **options), expected, atol=1e-6, dtype=x.dtype.name)


def test_sigmoid_saturates_exactly():
    for dtype in (sg.float16, sg.bfloat16, sg.float32, sg.float64):
        y, slope = value_and_slope(F.sigmoid, sg.asarray([-800, 0, 800], dtype=dtype))
        assert (y.tolist(), slope.tolist()) == ([0, 0.5, 1], [0, 0.25, 0])


@pytest.mark.parametrize(
    ("name", "options"), [case for case in CASES if "inplace" in inspect.signature(getattr(F, case[0])).parameters]
)
def test_inplace_writes_to_its_input_and_keeps_the_gradient(name, options):
    function, x = getattr(F, name), tensor(doubles(3, 4) * 3)
    expected, slope = value_and_slope(lambda x: function(x * 1, **options), x.clone())
    y, found = value_and_slope(lambda x: function(x * 1, **options, inplace=True), x.clone())
    assert (y.tolist(), found.tolist()) == (expected.tolist(), slope.tolist())
    assert function(x, **options, inplace=True) is x
    assert x.tolist() == expected.tolist()


@pytest.mark.parametrize(("shape", "slopes"), [((2, 3, 4), 3), ((2, 3), 3), ((2, 3, 2, 2), 1), ((5,), 1), ((), 1)])
def test_prelu(shape, slopes):
    same_as_pytorch("prelu", [doubles(*shape), doubles(slopes)])


@given(st.sampled_from(["softmax", "log_softmax", "softmin", "glu"]), shapes(1, 3, 1, 3), layouts, st.data())
def test_functions_along_an_axis(name, shape, layout, data):
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    same_as_pytorch(name, [doubles(*[2 * extent for extent in shape]) * 4], layout, dim=dim)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_softmax_of_extreme_and_empty_rows(name, dtype):
    x = np.array([[1e4, 1e4 - 8, -1e4], [-math.inf, 0, 1], [-math.inf] * 3, [math.nan, 0, 0]], dtype=dtype)
    check(getattr(F, name)(tensor(x)), getattr(T, name)(torch.tensor(x).double(), -1), atol=1e-7, dtype=dtype)
    assert getattr(F, name)(sg.zeros(2, 0)).shape == (2, 0)


def test_gumbel_softmax_draws_each_class_at_its_probability():
    sg.manual_seed(0)
    logits = sg.log(sg.asarray([[0.1], [0.6], [0.3]])).requires_grad_()
    draws = F.gumbel_softmax(logits.expand(3, 1500), hard=True, dim=0)
    assert set(array(draws).ravel()) == {0, 1}
    np.testing.assert_allclose(array(draws).mean(1), [0.1, 0.6, 0.3], atol=0.04)
    draws[0].sum().backward()
    assert logits.grad[0].item() > 0 > logits.grad[1].item()


def test_rrelu_draws_slopes_in_training():
    sg.manual_seed(0)
    y, slope = value_and_slope(lambda x: F.rrelu(x, 0.2, 0.4, training=True), sg.full(500, -1.0))
    assert (-y).tolist() == slope.tolist()
    np.testing.assert_allclose(np.quantile(array(slope), [0, 0.5, 1]), [0.2, 0.3, 0.4], atol=0.015)


@pytest.mark.parametrize("dtype", [sg.float32, sg.bfloat16])
def test_dropout_keeps_the_mean_and_passes_gradients_through_the_same_mask(dtype):
    sg.manual_seed(0)
    y, slope = value_and_slope(lambda x: F.dropout(x, 0.75), sg.ones(4000, dtype=dtype))
    assert y.dtype is dtype
    assert set(y.tolist()) == {0, 4}
    assert y.tolist() == slope.tolist()
    assert array(y).mean() == pytest.approx(1, abs=0.1)
    sg.manual_seed(0)
    x = sg.ones(4000, dtype=dtype)
    assert F.dropout(x, 0.75, inplace=True) is x
    assert x.tolist() == y.tolist()


@pytest.mark.parametrize("name", ["dropout", "dropout1d", "dropout2d", "alpha_dropout", "feature_alpha_dropout"])
def test_dropout_at_its_limits(name):
    function, x = getattr(F, name), sg.ones(2, 3, 4)
    assert function(x, 0, True) is x
    assert function(x, 0.5, False) is x
    assert not function(x, 1, True).any()


@pytest.mark.parametrize(
    ("name", "shape"),
    [("dropout1d", (8, 5, 3)), ("dropout1d", (40, 3)), ("dropout2d", (8, 5, 2, 2)), ("dropout3d", (40, 2, 1, 2))],
)
def test_channel_dropout_drops_whole_channels(name, shape):
    sg.manual_seed(0)
    channels = array(getattr(F, name)(sg.ones(shape))).reshape(40, -1)
    assert (channels == channels[:, :1]).all()
    assert 10 < (channels[:, 0] == 2).sum() < 30
    assert len({tuple(row) for row in channels[:, 0].reshape(8, 5)}) > 1


def test_alpha_dropout_has_the_values_of_pytorch():
    sg.manual_seed(0)
    ours, theirs = F.alpha_dropout(sg.ones(99), 0.3, True), T.alpha_dropout(torch.ones(999), 0.3, True)
    np.testing.assert_allclose(np.unique(array(ours)), theirs.unique(), rtol=1e-6)


@given(st.sampled_from(["constant", "reflect", "replicate", "circular"]), st.integers(1, 3), layouts, st.data())
def test_pad(mode, rank, layout, data):
    widths = data.draw(st.tuples(*[st.integers(-1, 2)] * (2 * rank)))
    options = {"value": 1.5} if mode == "constant" else {}
    same_as_pytorch("pad", [doubles(2, *(4, 5, 4)[:rank])], layout, order=1, pad=widths, mode=mode, **options)


def test_one_hot():
    check(F.one_hot(sg.asarray([[0, 3], [1, 1]])), T.one_hot(torch.tensor([[0, 3], [1, 1]])))


def test_no_gradient_leaks_through_a_flat_stretch():
    def scaled(module, x):
        return module.relu6(x) + module.hardshrink(x, 9) + module.threshold(x, 9, 0)

    agree(lambda x: scaled(F, x), lambda x: scaled(T, x), [np.array([-1.0, 3, 7])])
    x = sg.asarray([-1.0, 7.0]).requires_grad_()
    scaled(F, x).backward(sg.full(2, math.inf))
    assert x.grad.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: F.gelu(x, "fast"), ValueError, "gelu: approximate must be one of"),
        (lambda x: F.celu(x, 0), ValueError, "celu: alpha"),
        (lambda x: F.hardtanh(x, 1, 0), ValueError, "min_val 1 exceeds max_val 0"),
        (lambda x: F.softshrink(x, -1), ValueError, "lambd cannot be negative"),
        (lambda x: F.glu(x), ValueError, "cannot be halved"),
        (lambda x: F.prelu(x, sg.ones(2)), ValueError, "prelu: a weight of shape"),
        (lambda x: F.silu([1.0]), TypeError, "silu: expected a tensor"),
        (lambda x: F.silu(x.long(), inplace=True), TypeError, "cannot be written"),
        (lambda x: F.relu(x.requires_grad_(), inplace=True), RuntimeError, "leaf"),
        (lambda x: F.softmax(x, 2), IndexError, "axis 2 is out of range"),
        (lambda x: F.dropout(x, 1.5, False), ValueError, "p must be between 0 and 1"),
        (lambda x: F.dropout(x.long()), TypeError, "int64"),
        (lambda x: F.dropout3d(x), ValueError, "expected 4 or 5 axes"),
        (lambda x: F.pad(x, (1,)), ValueError, "two widths"),
        (lambda x: F.pad(x, (3, 0), "reflect"), ValueError, "too great"),
        (lambda x: F.pad(x, (-2, -2)), ValueError, "crop more than all"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(sg.ones(2, 3))
