"""Native kernels for recurrent training, CTC, inner axes, blends and shuffles, at sizes that reach their tails."""

import numpy as np
import pytest
import torch

import singe as sg
from singe.core.dispatch import apply
from singe.random.discrete import RANDOM_ORDER

from .test_native_composites import agrees, instruction_set, normal  # noqa: F401
from .twins import agree, doubles, leaves, ported, twins


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("shape", [(3, 5, 17, 19), (1, 300, 9), (700, 3, 8)])
def test_softmax_of_channels(name, shape):
    agrees(lambda F, x: getattr(F, name)(x, 1), 4 * normal(*shape))


def test_softmax_of_columns_that_are_not_finite():
    x = normal(3, 20).astype("f4")
    x[0, 1], x[:, 2], x[1, 3], x[2, 4] = -np.inf, -np.inf, np.nan, np.inf
    for name in ("softmax", "log_softmax"):
        np.testing.assert_allclose(getattr(sg.asarray(x), name)(0), getattr(torch.asarray(x), name)(0), 1e-5, 1e-6)


@pytest.mark.parametrize("shape", [(5, 37), (1, 70_001), (3, 131, 270), (900, 3)])
def test_normalize(shape):
    agrees(lambda F, x: F.normalize(x), normal(*shape))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_norms_of_every_magnitude(dtype):
    info = np.finfo(dtype)
    scales = np.ldexp(1.0, np.arange(info.minexp - info.nmant + 4, info.maxexp - 7, 3))
    whole = np.random.default_rng(0).integers(-9, 9, (len(scales), 21))
    whole[5] = 0
    x, expected = (whole * scales[:, None]).astype(dtype), np.linalg.norm(whole, axis=1) * scales
    x[7, 0], x[9, 1], expected[7], expected[9] = np.inf, np.nan, np.inf, np.nan
    for norms in (sg.linalg.vector_norm(sg.asarray(x), dim=1), sg.linalg.vector_norm(sg.asarray(x.T.copy()), axis=0)):
        np.testing.assert_allclose(norms, expected, rtol=4 * info.eps, atol=info.smallest_subnormal)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize(("batch", "size"), [(1, 5), (11, 70)])
def test_recurrent_gradients(kind, batch, size):
    ours, theirs = twins(lambda nn: getattr(nn, kind)(7, size, bidirectional=True))
    x, state = doubles(6, batch, 7), [doubles(2, batch, size, seed=seed) for seed in range(1 + (kind == "LSTM"))]

    def gradients(xp, module, x, *state):
        outputs = leaves(module(x.requires_grad_(), state if state[1:] else state[0]))
        return xp.autograd.grad(sum(y.sin().sum() for y in outputs), [x, *state, *module.parameters()])

    own = [each.requires_grad_() for each in ported([x, *state])]
    with sg.configure(threads=1):
        alone = gradients(sg, ours, *own)
    with sg.configure(threads=3):
        assert all(map(sg.array_equal, alone, gradients(sg, ours, *own)))
    agree(alone, gradients(torch, theirs, x, *[each.requires_grad_() for each in state]))


def test_a_recurrent_output_can_be_written_to():
    layer, x = sg.nn.GRU(3, 4), sg.randn(5, 2, 3, requires_grad=True)
    (expected,) = sg.autograd.grad((layer(x)[0] * 2).sum(), x)
    sg.testing.assert_close(sg.autograd.grad(layer(x)[0].mul_(2).sum(), x)[0], expected)


def test_ctc_loss():
    targets = np.random.default_rng(0).integers(1, 5, (3, 19))

    def loss(F, x, targets):
        return F.ctc_loss(x.log_softmax(2), targets, [50, 41, 9], [19, 16, 0], reduction="none")

    agrees(loss, normal(50, 3, 5), targets, tolerance=1e-4)


@pytest.mark.parametrize("channels", [3, 21])
@pytest.mark.parametrize(("mode", "extents"), [("bicubic", (9, 11)), ("nearest", (9, 11)), ("bilinear", (4, 5, 6))])
def test_blends(channels, mode, extents):
    grid = normal(2, *[7] * len(extents), len(extents))
    agrees(lambda F, x, grid: F.grid_sample(x, grid, mode, "zeros", False), normal(2, channels, *extents), grid)


@pytest.mark.parametrize("settings", [(2,), (3, 2, 1), (4, 3, 2, 2, True)])
def test_max_pool_of_a_signal(settings):
    agrees(lambda F, x: F.max_pool1d(x, *settings), normal(2, 2, 1001))


@pytest.mark.parametrize("count", [1, 2, 700, 1024, 70_001])
def test_random_keys_are_ordered_stably(count):
    keys = np.random.default_rng(count).integers(0, 2**64, count, np.uint64)
    thirds = count // 3
    keys[:thirds], keys[thirds : 2 * thirds] = keys[count - thirds :], keys[count - thirds :] ^ np.uint64(77)
    np.testing.assert_array_equal(apply(RANDOM_ORDER, (sg.asarray(keys),)), np.argsort(keys, stable=True))
