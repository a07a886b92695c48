"""Normalizations, distances and the dense layers against PyTorch."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as T

import singe as sg
from singe.nn import functional as F
from tests.images import CENTERING_NORMS, agree, doubles, is_channels_last, laid_out, layouts, same_as_pytorch
from tests.oracles import check, normal, shapes, tensor

pytestmark = pytest.mark.usefixtures("backend")

spatial = st.sampled_from([(3,), (2, 2), (1, 2, 2)])
NORMS = {
    "layer_norm": lambda M, x, w, b: M.layer_norm(x, x.shape[-1:], w, b),
    "rms_norm": lambda M, x, w, b: M.rms_norm(x, x.shape[-1:], w, 1e-5),
    "batch_norm": lambda M, x, w, b: M.batch_norm(x, None, None, w, b, True),
    "batch_norm_eval": lambda M, x, w, b: M.batch_norm(x, b.detach(), w.detach().abs(), w, b),
    "group_norm": lambda M, x, w, b: M.group_norm(x, 2, w, b),
    "instance_norm": lambda M, x, w, b: M.instance_norm(x, weight=w, bias=b),
}


def both(function, arrays, layout="dense", **options):
    agree(lambda *xs: function(F, *xs), lambda *xs: function(T, *xs), arrays, layout, tolerance=1e-7, **options)


@given(st.sampled_from(["layer_norm", "rms_norm"]), shapes(0, 2, 1, 3), shapes(1, 2, 2, 3), layouts, st.booleans())
def test_trailing_norms(name, leading, shape, layout, affine):
    parameters = [doubles(*shape, seed=seed) for seed in (1, 2)[: 2 if name == "layer_norm" else 1]] if affine else []
    both(
        lambda M, x, *rest: getattr(M, name)(x, shape, *rest, eps=0.1), [doubles(*leading, *shape), *parameters], layout
    )


@given(st.sampled_from(list(NORMS)[2:]), spatial, layouts)
def test_channel_norms(name, extents, layout):
    both(NORMS[name], [doubles(2, 4, *extents), doubles(4, seed=1), doubles(4, seed=2)], layout)


def test_channel_norms_of_a_matrix_without_weights():
    both(lambda M, x: M.batch_norm(x, None, None, training=True), [doubles(5, 6)])
    both(lambda M, x: M.group_norm(x, 2), [doubles(5, 6)])


def test_layer_norm_adds_eps_to_the_variance():
    for dtype in (sg.float16, sg.bfloat16, sg.float32, sg.float64):
        assert F.layer_norm(sg.asarray([0, 2], dtype=dtype), (2,), eps=3).tolist() == [-0.5, 0.5]
    x = sg.asarray([[[0.0, 2.0]]])
    for y in F.group_norm(x, 1, eps=3), F.instance_norm(x, eps=3), F.batch_norm(x, None, None, training=True, eps=3):
        assert y.tolist() == [[[-0.5, 0.5]]]


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize(("dtype", "offset", "atol"), [("float32", 1000, 1e-3), ("float16", 300, 5e-3)])
def test_a_large_mean_neither_cancels_nor_overflows(name, dtype, offset, atol):
    arrays = [normal(2, 4, 4, dtype=dtype) + offset, normal(4, dtype=dtype), normal(4, dtype=dtype, seed=1)]
    expected = NORMS[name](T, *[torch.tensor(each).double() for each in arrays])
    check(NORMS[name](F, *map(tensor, arrays)), expected, atol=atol, dtype=dtype)


@pytest.mark.parametrize("name", NORMS)
def test_an_empty_batch(name):
    x, weight = sg.zeros(0, 4, 4, requires_grad=True), sg.ones(4, requires_grad=True)
    NORMS[name](F, x, weight, sg.zeros(4)).sum().backward()
    assert x.grad.shape == (0, 4, 4)
    assert weight.grad is None or weight.grad.tolist() == [0] * 4


@pytest.mark.parametrize("name", list(NORMS)[2:])
def test_half_channels_last_input_stays_so_beside_float32_weights(name):
    x = laid_out(normal(2, 4, 3, 3, dtype="float16"), "channels_last")[0].detach().requires_grad_()
    weight = sg.ones(4, requires_grad=True)
    y = NORMS[name](F, x, weight, sg.zeros(4))
    y.backward(y.detach())
    assert (y.dtype, x.grad.dtype, weight.grad.dtype) == (sg.float16, sg.float16, sg.float32)
    assert is_channels_last(y)
    assert is_channels_last(x.grad)


@pytest.mark.parametrize(("name", "switch"), [("batch_norm", "training"), ("instance_norm", "use_input_stats")])
def test_running_statistics(name, switch):
    ours = sg.zeros(3, dtype=sg.float64), sg.ones(3, dtype=sg.float64)
    theirs = torch.zeros(3).double(), torch.ones(3).double()
    for step in range(5):
        x, options = doubles(2, 3, 4, seed=step) + 2, {switch: step < 4, "momentum": 1 / (step + 2)}
        y = getattr(F, name)(tensor(x).requires_grad_(), *ours, **options)
        expected = getattr(T, name)(torch.tensor(x), *theirs, **options)
        for a, e in zip((y, *ours), (expected, *theirs), strict=True):
            check(a, e, atol=1e-12)
    assert not ours[0].requires_grad


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_rms_norm_default_eps(dtype):
    x = (normal(3, 4) * 1e-4).astype(dtype)
    check(F.rms_norm(tensor(x), (4,)), T.rms_norm(torch.tensor(x), (4,)))


@given(st.integers(1, 6), spatial, layouts)
def test_local_response_norm(size, extents, layout):
    same_as_pytorch("local_response_norm", [doubles(2, 4, *extents)], layout, order=1, size=size, alpha=0.5, k=2)


powers = st.sampled_from([1, 2, 3, 0.5, math.inf])


@given(powers, st.sampled_from([0, 1, -1, (0, 2)]), layouts)
def test_normalize(p, dim, layout):
    same_as_pytorch("normalize", [doubles(2, 3, 2)], layout, order=1, p=p, dim=dim)


@given(powers, st.sampled_from([(2, 3), (3,), (2, 1)]), st.booleans(), layouts)
def test_distances(p, shape, keepdim, layout):
    arrays = [doubles(2, 3), doubles(*shape, seed=1)]
    same_as_pytorch("pairwise_distance", arrays, layout, order=1, p=p, keepdim=keepdim)
    same_as_pytorch("cosine_similarity", arrays, layout, dim=int(keepdim))


def test_a_vector_of_zeros_has_finite_gradients():
    zeros = np.zeros((2, 3))
    same_as_pytorch("normalize", [zeros], order=1)
    same_as_pytorch("cosine_similarity", [zeros, doubles(2, 3)], order=1)
    same_as_pytorch("pairwise_distance", [zeros, zeros], order=1, eps=0)


@given(shapes(0, 2, 0, 3), st.integers(1, 4), st.integers(1, 4), st.booleans(), layouts)
def test_linear(leading, width, features, biased, layout):
    arrays = [doubles(*leading, width), doubles(features, width, seed=1), doubles(features, seed=2)]
    same_as_pytorch("linear", arrays[: 2 + biased], layout)


@pytest.mark.parametrize("leading", [(), (3,), (2, 2)])
def test_bilinear(leading):
    same_as_pytorch("bilinear", [doubles(*leading, 2), doubles(*leading, 3), doubles(4, 2, 3), doubles(4)])


@given(st.sampled_from([None, 0, -1]), st.booleans(), layouts)
def test_embedding(padding_idx, scale_grad_by_freq, layout):
    indices, options = np.array([[0, 3, 3], [1, 1, 1]]), (padding_idx, None, 2.0, scale_grad_by_freq)
    agree(
        lambda w: F.embedding(tensor(indices.astype("int32")), w, *options),
        lambda w: T.embedding(torch.tensor(indices), w, *options),
        [doubles(4, 2)],
        layout,
        order=1,
        tolerance=1e-7,
    )


def test_embedding_shortens_only_the_rows_looked_up():
    ours, theirs = tensor(doubles(5, 3) * 2).requires_grad_(), torch.tensor(doubles(5, 3) * 2)
    check(
        F.embedding(sg.asarray([1, 3, 1]), ours, max_norm=1), T.embedding(torch.tensor([1, 3, 1]), theirs, max_norm=1)
    )
    check(ours, theirs)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: F.layer_norm(x, 3), ValueError, "does not end with"),
        (lambda x: F.rms_norm(x, 4, sg.ones(3)), ValueError, "the weight has shape"),
        (lambda x: F.batch_norm(x, None, None), ValueError, "needed outside training"),
        (lambda x: F.batch_norm(x, sg.zeros(4), None, training=True), ValueError, "given together"),
        (lambda x: F.batch_norm(x, sg.zeros(3), sg.ones(3), training=True), ValueError, "4 channels"),
        (lambda x: F.batch_norm(x[:1], None, None, training=True), ValueError, "more than one value"),
        (lambda x: F.batch_norm(x[0], None, None, training=True), ValueError, "expected a shape"),
        (lambda x: F.instance_norm(x), ValueError, "more than one value"),
        (lambda x: F.group_norm(x, 3), ValueError, "3 equal groups"),
        (lambda x: F.group_norm(x, 0), ValueError, "0 equal groups"),
        (lambda x: F.local_response_norm(x, 0), ValueError, "size must be positive"),
        (lambda x: F.linear(x, x.T), ValueError, "linear: an input of shape"),
        (lambda x: F.embedding(sg.asarray([2]), x), IndexError, "embedding: index 2 is out of range"),
        (lambda x: F.embedding(sg.asarray([-1]), x), IndexError, "embedding: index -1 is out of range"),
        (lambda x: F.embedding(x, x), TypeError, "must be integers"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(sg.ones(2, 4))


@pytest.mark.parametrize("layout", ["dense", "channels_last"])
@pytest.mark.parametrize("name", CENTERING_NORMS)
@pytest.mark.parametrize("length", [33, 300])
def test_a_constant_normalizes_to_zero(name, layout, length):
    for level in (-0.505, 255.1, 1234.567):
        x, _ = laid_out(np.full((2, 6, length), level, np.float32), layout)
        assert not CENTERING_NORMS[name](x).any()
