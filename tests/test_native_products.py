"""Products with their epilogues, and each way of convolving, against PyTorch in float64."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import singe as sg
from singe.core.dispatch import OPS, apply
from singe.nn import functional as F
from singe.ops.fused import FINISHED
from singe.testing import op_table

from .oracles import normal
from .test_native_kernels import instruction_set, own, seen  # noqa: F401

op_table()
T = torch.nn.functional

# For each: the kinds of its further inputs, its steps, and what they mean.
EPILOGUES = {
    "none": ("", [], lambda y: y),
    "relu": ("", [("relu", 0)], T.relu),
    "clamp": ("", [("hardtanh", 0)], lambda y: y.clamp(-0.5, 1)),
    "residual": ("full", [("add", 1, 0), ("relu", 2)], lambda y, r: T.relu(y + r)),
    "bias": ("column full", [("add", 0, 1), ("add", 3, 2)], lambda y, b, r: y + b + r),
    "relu's gradient": ("full", [("relu_backward", 1, 0)], lambda y, r: y * (r > 0)),
    "gated sum": ("full", [("relu_backward", 1, 0), ("add", 2, 1)], lambda y, r: y * (r > 0) + r),
    "late residual": ("full", [("relu", 0), ("add", 2, 1)], lambda y, r: T.relu(y) + r),
    "shared sum": ("full", [("add", 0, 1), ("relu", 2), ("multiply", 2, 3)], lambda y, r: (y + r) * T.relu(y + r)),
    "doubled": ("", [("add", 0, 0)], lambda y: 2 * y),
    "gelu": ("", [("gelu", 0)], T.gelu),
    "gate": ("strided", [("silu", 0), ("multiply", 2, 1)], lambda y, g: T.silu(y) * g),
    "scales": (
        "row column scalar",
        [("multiply", 0, 1), ("subtract", 4, 2), ("add", 5, 3)],
        lambda y, r, c, s: y * r - c + s,
    ),
    "mask": ("mask scalar", [("where", 1, 0, 2)], lambda y, m, s: torch.where(m, y, s)),
}
epilogues = st.sampled_from(sorted(EPILOGUES))
roundings = st.sampled_from([None, None, "bfloat16"])


def further_input(kind, shape, axis):
    kept = {"column": [axis], "row": set(range(len(shape))) - {axis}, "scalar": []}.get(kind, range(len(shape)))
    values = normal(*[extent if place in kept else 1 for place, extent in enumerate(shape)], seed=len(kind))
    if kind == "mask":
        values = values > 0
    x = own(np.moveaxis(values, axis, -1).copy(), "strided" if kind == "strided" else "dense")
    return sg.moveaxis(x, -1, axis)


def check_finished(op, attrs, oracle, arrays, epilogue, rounding):
    kinds, steps, meaning = EPILOGUES[epilogue]
    factors = [torch.tensor(x).to(getattr(torch, rounding or "float32")).double() for x in arrays[:2]]
    y = oracle(*factors, *[torch.tensor(x).double() for x in arrays[2:]])
    extras = [further_input(kind, y.shape, 1 if op == "conv" else y.ndim - 1) for kind in kinds.split()]
    expected = meaning(y, *[torch.tensor(seen(x)) for x in extras]).numpy()
    formula = [(OPS[name], (-0.5, 1.0) * (name == "hardtanh"), tuple(reads), sg.float32) for name, *reads in steps]
    formula = tuple(formula), (len(extras) + len(steps),)
    inputs = (*map(own, arrays), *extras)
    for _ in range(3):  # by the third time the weights are packed
        actual = apply(FINISHED, inputs, (OPS[op], attrs, len(arrays), formula, rounding and getattr(sg, rounding)))
        scale = max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(seen(actual), expected, rtol=0, atol=2e-5 * scale)


def weights(*shape):
    return normal(*shape, seed=1) / np.float32(np.prod(shape[1:]) ** 0.5)


extents = st.sampled_from([1, 2, 7, 16, 50, 131])


@given(extents, extents | st.just(1700), extents, st.booleans(), epilogues, roundings)
def test_finished_linear(rows, depth, columns, has_bias, epilogue, rounding):
    arrays = [normal(rows, depth), weights(columns, depth), normal(columns)][: 2 + has_bias]
    check_finished("linear", (), T.linear, arrays, epilogue, rounding)


@given(extents, extents, extents, st.sampled_from([(), (1,), (3,)]), epilogues, roundings)
def test_finished_matmul(rows, depth, columns, batch, epilogue, rounding):
    arrays = [normal(3, rows, depth), normal(*batch, depth, columns, seed=1) / np.float32(depth**0.5)]
    check_finished("matmul", (), torch.matmul, arrays, epilogue, rounding)


# Input channels, output channels, taps, stride and groups.
LAYERS = [
    *[(3, 20, 7, 2, 1), (24, 70, 1, 1, 1), (18, 16, 1, 2, 1), (20, 33, 3, 2, 1), (12, 18, 3, 1, 3)],
    *[(32, 64, 3, 1, 1), (35, 150, 3, 1, 1), (40, 70, 2, 1, 1), (32, 40, 4, 1, 1), (48, 32, 5, 1, 1)],
    *[(40, 40, taps, stride, 40) for taps in (3, 4, 5, 7) for stride in (1, 2)],
    *[(40, 40, 3, stride, groups) for stride in (1, 2) for groups in (5, 10, 20)],
]


def check_convolution(x, layer, padding, has_bias, epilogue, rounding=None):
    (depth, channels, taps, stride, groups), rank = layer, x.ndim - 2
    arrays = [x, weights(channels, depth // groups, *[taps] * rank), normal(channels)][: 2 + has_bias]
    attrs = ((stride,) * rank, ((padding, padding),) * rank, (1,) * rank, groups)

    def oracle(*inputs):
        return getattr(T, f"conv{rank}d")(*inputs, stride=stride, padding=padding, groups=groups)

    check_finished("conv", attrs, oracle, arrays, epilogue, rounding)


@pytest.mark.parametrize("layer", LAYERS, ids=str)
@settings(max_examples=8)
@given(st.sampled_from([(7, 7), (9, 22), (30, 19), (21,)]), st.integers(0, 3), st.booleans(), epilogues, roundings)
def test_finished_convolution(layer, size, padding, has_bias, epilogue, rounding):
    check_convolution(normal(2, layer[0], *size), layer, padding, has_bias, epilogue, rounding)


@pytest.mark.parametrize("epilogue", ["relu", "clamp", "residual"])
@pytest.mark.parametrize("special", [np.inf, np.nan])
def test_a_clamp_does_not_hide_what_winograd_cannot_do(special, epilogue):
    x = normal(1, 32, 20, 20)
    x[0, 3, 9, 9] = special
    check_convolution(x, (32, 64, 3, 1, 1), 1, True, epilogue)


def test_the_sums_may_themselves_be_the_gate_of_a_gradient():
    a, b, g = own(normal(9, 5)), own(normal(5, 20, seed=1)), own(normal(9, 20, seed=2))
    formula = ((OPS["relu_backward"], (), (0, 1), sg.float32),), (2,)
    actual = apply(FINISHED, (a, b, g), (OPS["matmul"], (), 2, formula, None))
    np.testing.assert_array_equal(seen(actual), np.where(seen(a) @ seen(b) > 0, seen(g), 0))


@pytest.mark.parametrize("groups", [40, 10])
def test_an_infinite_weight_meets_the_padding(groups):
    x, weight = normal(1, 40, 6, 9), weights(40, 40 // groups, 3, 3)
    weight[-1, -1, -1, -1] = np.inf
    padded = T.pad(torch.tensor(x).double(), (1, 1, 1, 1))
    expected = T.conv2d(padded, torch.tensor(weight).double(), groups=groups).numpy()
    assert np.isnan(expected).any()
    np.testing.assert_allclose(seen(F.conv2d(own(x), own(weight), padding=1, groups=groups)), expected, atol=2e-5)


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("window", [(2, 2, 0), (2, 2, 1), (3, 2, 1), (3, 1, 0)], ids=str)
@pytest.mark.parametrize("shape", [(3, 5, 6, 8), (2, 37, 40, 12), (2, 16, 7, 8)], ids=str)
def test_common_windows_and_their_gradients(name, window, shape):
    x = normal(*shape).round()  # for ties
    if name == "max_pool2d":
        x[0, 1, 2, 2:4], x[0, 2, 3, 3], x[1, 0, :4, :4] = (np.inf, -np.inf), np.nan, -3e38
    ours, theirs = own(x).requires_grad_(), torch.tensor(x, requires_grad=True)
    y, expected = getattr(F, name)(ours, *window), getattr(T, name)(theirs, *window)
    g = normal(*y.shape, seed=1)
    y.backward(own(g))
    expected.backward(torch.tensor(g))
    np.testing.assert_allclose(seen(y), expected.detach(), atol=1e-6)
    np.testing.assert_allclose(seen(ours.grad), theirs.grad, atol=1e-6)


@pytest.mark.parametrize("visible", [(0, 70), (50, 0), (20, 61), (61, 20)], ids=str)
def test_attention_gives_no_gradient_through_keys_that_are_hidden(visible):
    """The first 64 queries see so many keys, and the others so many."""
    arrays = [normal(3, count, depth, seed=depth + count) for count, depth in ((128, 24), (70, 24), (70, 80))]
    mask = np.arange(70) < np.repeat(visible, 64)[:, None]
    ours = [own(each).requires_grad_() for each in arrays]
    theirs = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in arrays]
    F.scaled_dot_product_attention(*ours, own(mask)).sin().sum().backward()
    T.scaled_dot_product_attention(*theirs, torch.tensor(mask)).sin().sum().backward()
    for x, twin in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(seen(x.grad), twin.grad, atol=2e-5)


@given(
    st.sampled_from([(5, 3), (32, 16), (40, 70)]),
    st.sampled_from([(3, 1), (3, 2), (4, 2), (2, 2), (5, 3), (6, 2), (1, 2)]),
    st.sampled_from([(3, 4), (17, 20), (33,)]),
    st.integers(0, 1),
    st.booleans(),
)
def test_transposed_convolution(channels, window, size, padding, has_infinity):
    x, weight = normal(2, channels[0], *size), weights(*channels, *[window[0]] * len(size))
    x.flat[7] = np.inf if has_infinity else 1
    name, options = f"conv_transpose{len(size)}d", {"stride": window[1], "padding": padding}
    expected = getattr(T, name)(torch.tensor(x).double(), torch.tensor(weight).double(), **options).numpy()
    actual = seen(getattr(F, name)(own(x), own(weight), **options))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * np.abs(expected[np.isfinite(expected)]).max())


@pytest.mark.parametrize("layer", [(128, 200, 3, 1, 1), (300, 70, 3, 2, 1), (96, 96, 3, 1, 96)], ids=str)
def test_convolutions_have_the_same_bits_on_any_threads(layer):
    depth, channels, taps, stride, groups = layer
    x, weight = own(normal(1, depth, 26, 26)), own(weights(channels, depth // groups, taps, taps))
    results = set()
    for threads in 1, 2, 7:
        with sg.configure(threads=threads):
            results.add(seen(F.conv2d(x, weight, stride=stride, padding=1, groups=groups)).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("epilogue", EPILOGUES)
def test_epilogues_are_not_decomposed(epilogue, monkeypatch):
    monkeypatch.setattr(FINISHED, "decompose", None)
    check_finished("linear", (), T.linear, [normal(30, 20), weights(70, 20)], epilogue, "bfloat16")
    check_convolution(normal(2, 32, 9, 9), (32, 32, 3, 1, 1), 1, True, epilogue)
