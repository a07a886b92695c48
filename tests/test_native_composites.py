"""The plugin's fused composites, with their gradients, at sizes that reach their tails, slabs and threads."""

import numpy as np
import pytest
import torch

import singe as sg

from .conftest import configured


@pytest.fixture(autouse=True, params=["avx512", "avx2", "neon", "off"])
def instruction_set(request):
    with configured(native=True):
        if request.param not in __import__("singe_native").instruction_sets():
            pytest.skip(f"this CPU has no {request.param}")
        with sg.configure(simd=request.param):
            yield


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def outcome(xp, function, arrays, dtype, channels_last):
    """The result with and without autograd, and then the gradient of each float input."""
    inputs = [xp.asarray(x.astype(dtype) if x.dtype.kind == "f" else x).clone() for x in arrays]
    if channels_last:
        inputs[0] = xp.moveaxis(xp.moveaxis(inputs[0], 1, -1).contiguous(), -1, 1)
    plain = function(xp.nn.functional, *inputs)
    leaves = [x.requires_grad_() for x, array in zip(inputs, arrays, strict=True) if array.dtype.kind == "f"]
    y = function(xp.nn.functional, *inputs)
    y.backward(xp.asarray(np.asarray(normal(*y.shape, seed=1), dtype)))
    return [x.detach().numpy() for x in (plain, y, *[leaf.grad for leaf in leaves])]


def agrees(function, *arrays, tolerance=1e-5, oracle=None):
    """With PyTorch in float64, for both precisions and layouts, and to the bit on any number of threads."""
    arrays = [x.astype(np.float32).astype(np.float64) if x.dtype.kind == "f" else x for x in arrays]
    expected = outcome(torch, oracle or function, arrays, np.float64, False)
    for dtype, error in ((np.float32, tolerance), (np.float64, 1e-11)):
        for channels_last in (False, True):
            with sg.configure(threads=1):
                alone = outcome(sg, function, arrays, dtype, channels_last)
            with sg.configure(threads=7):
                shared = outcome(sg, function, arrays, dtype, channels_last)
            for ours, again, theirs in zip(alone, shared, expected, strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=error * np.abs(theirs).max())
                assert ours.tobytes() == again.tobytes()


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((2, 19, 23, 37), (46, 74), {"mode": "nearest"}),
        ((2, 3, 23, 137), (50, 21), {"mode": "bilinear"}),
        ((2, 3, 90, 137), (17, 40), {"mode": "bilinear", "antialias": True}),
        ((1, 17, 23, 37), (11, 90), {"mode": "bicubic", "align_corners": True}),
        ((1, 5, 23, 37), (23, 50), {"mode": "bicubic"}),
        ((1, 5, 1, 37), (9, 37), {"mode": "bilinear"}),
        ((2, 3, 2, 300), (200, 3), {"mode": "bilinear"}),
        ((2, 3, 50, 137), (7, 20), {"mode": "area"}),
        ((2, 3, 5000), (777,), {"mode": "linear"}),
        ((1, 3, 5, 6, 19), (9, 4, 33), {"mode": "trilinear"}),
        ((1, 3, 5, 6, 19), (9, 6, 7), {"mode": "trilinear"}),
    ],
)
def test_interpolate(shape, size, options):
    agrees(lambda F, x: F.interpolate(x, size, **options), normal(*shape))


def test_resizing_keeps_a_nan_to_its_neighbours():
    x = normal(1, 2, 20, 70)
    x[0, 0, 9, 33] = np.nan
    ours = sg.nn.functional.adaptive_avg_pool2d(sg.asarray(x), (7, 31)).numpy()
    np.testing.assert_allclose(ours, torch.nn.functional.adaptive_avg_pool2d(torch.asarray(x), (7, 31)), atol=1e-14)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("channels", "corners"), [(3, False), (19, True)])
def test_grid_sample(mode, padding, channels, corners):
    images, grid = normal(2, channels, 9, 14), normal(2, 17, 23, 2)
    agrees(lambda F, x, grid: F.grid_sample(x, grid, mode, padding, corners), images, grid, tolerance=1e-4)

    grid.flat[:7] = np.nan, np.inf, -np.inf, 1e30, -1e30, 3e9, 1e5
    with sg.configure(native=False):
        inputs = sg.asarray(images), sg.asarray(grid[:, :1])
        expected = sg.nn.functional.grid_sample(*inputs, mode, padding, corners).numpy()
    np.testing.assert_allclose(sg.nn.functional.grid_sample(*inputs, mode, padding, corners), expected, atol=1e-9)


def test_deformable_convolution():
    def oracle(F, x, offset, mask, weight):
        taps = torch.cartesian_prod(*[torch.arange(3.0)] * 2)[:, :, None, None]
        windows = torch.stack(torch.meshgrid(torch.arange(21), torch.arange(27), indexing="ij"))
        points = (offset.unflatten(1, (9, 2)) + taps + windows).permute(0, 1, 3, 4, 2).flip(-1).flatten(1, 2)
        patches = F.grid_sample(x, points / torch.tensor([14, 11]) - 1, align_corners=True).unflatten(2, (9, 21))
        return torch.einsum("nctij,ntij,oct->noij", patches, mask, weight.flatten(2))

    def ours(F, x, offset, mask, weight):
        return F.deform_conv2d(x, offset, weight, mask=mask)

    arrays = normal(2, 19, 23, 29), normal(2, 18, 21, 27), normal(2, 9, 21, 27), normal(5, 19, 3, 3)
    agrees(ours, *arrays, oracle=oracle)


@pytest.mark.parametrize("shape", [(300, 6), (3, 34, 1, 5), (2, 6, 301), (5, 70, 13, 23)])
def test_norms(shape):
    x, channels = normal(*shape) + 20, shape[1]
    weight, bias, mean = normal(3, channels)

    def inferring(F, x):
        given = [x.new_tensor(each.tolist()) for each in (mean, weight**2, weight, bias)]
        return F.batch_norm(x, *given)

    agrees(inferring, x)
    agrees(lambda F, x, *affine: F.batch_norm(x, None, None, *affine, training=True), x, weight, bias)
    agrees(lambda F, x, *affine: F.group_norm(x, 2, *affine), x, weight, bias, tolerance=1e-4)
    agrees(lambda F, x, weight: F.rms_norm(x, shape[-1:], weight, 0.1), x, normal(shape[-1]))


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize(("rows", "classes"), [(700, 10), (9, 5003)])
def test_cross_entropy(rows, classes, reduction):
    labels = np.random.default_rng(0).integers(0, classes, rows)
    labels[::4] = -100
    agrees(lambda F, x, labels: F.cross_entropy(x, labels, reduction=reduction), normal(rows, classes) * 5, labels)


@pytest.mark.parametrize(
    "pool",
    [
        lambda F, x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
        lambda F, x: F.max_pool2d(x, (2, 3), 1, dilation=2, return_indices=True),
        lambda F, x: F.max_pool3d(x[:, :, None].expand(-1, -1, 3, -1, -1), 2, 1, return_indices=True),
        lambda F, x: F.adaptive_max_pool2d(x, (5, 7), return_indices=True),
    ],
)
def test_the_first_of_equal_maxima_is_found(pool):
    x = normal(2, 19, 13, 17).round().astype(np.float32)
    x[0, :, :6] = -np.inf
    expected = pool(torch.nn.functional, torch.asarray(x))
    for ours, theirs in zip(pool(sg.nn.functional, sg.asarray(x)), expected, strict=True):
        np.testing.assert_array_equal(ours.numpy(), theirs)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.complex128])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_concat_of_many_pieces(dtype, axis):
    whole = np.random.default_rng(0).integers(0, 200, (300, 7, 90)).astype(dtype).swapaxes(0, axis).copy()
    cuts = [(slice(None),) * axis + (slice(i, i + i % 5),) for i in range(200)]
    x = sg.asarray(whole)
    with sg.configure(threads=3):
        for pieces in ([x[cut] for cut in cuts], [x[cut].clone() for cut in cuts]):
            expected = np.concatenate([whole[cut] for cut in cuts], axis)
            np.testing.assert_array_equal(sg.concat(pieces, axis).numpy(), expected)


def test_random_words_are_those_of_the_reference():
    def drawn(**switches):
        with sg.configure(**switches):
            return sg.rand(16_999, generator=sg.Generator().manual_seed(2**63 + 5)).tolist()

    assert drawn(threads=3) == drawn(native=False)
