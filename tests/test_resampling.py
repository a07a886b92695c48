"""`interpolate`, `grid_sample` and `affine_grid`."""

import math

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image

import singe as sg
from singe.nn import functional as F
from tests.images import agree, doubles, layouts, per_axis, same_as_pytorch
from tests.oracles import array, check, normal, tensor

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("ignore:Since version 1.3.0")]
TF = torch.nn.functional
FACTORS = st.sampled_from([0.3, 0.5, 0.75, 1.0, 1.1, 1.5, 2.0, 2.3])
LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


@st.composite
def resizings(draw, rank):
    size = draw(per_axis(rank, 1, 14 // rank))
    if draw(st.booleans()):
        return size, {"size": draw(per_axis(rank, 1, 14 // rank))}
    factors = draw(st.tuples(*[FACTORS.filter(lambda factor, n=n: n * factor >= 1) for n in size]))
    return size, {"scale_factor": factors, "recompute_scale_factor": draw(st.booleans())}


def rescales_in_place(size, options):
    """A factor above 1 that leaves a size as it is. PyTorch's kernels disagree on whether anything then moves."""
    factors = options.get("scale_factor", [1] * len(size))
    return any(factor != 1 and int(n * factor) == n for n, factor in zip(size, factors, strict=True))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "area"])
@given(data=st.data(), rank=st.integers(1, 3), layout=layouts)
def test_nearest_and_area(mode, data, rank, layout):
    size, options = data.draw(resizings(rank))
    assume(not rescales_in_place(size, options))
    # PyTorch's kernels disagree, forward against backward and rank against rank, where a factor above 2 doubles a size.
    factors = zip(size, options.get("scale_factor", ()), strict=False)
    assume(mode != "nearest" or not any(f != 2 and int(n * f) == 2 * n for n, f in factors))
    same_as_pytorch("interpolate", [doubles(2, 2, *size)], layout, mode=mode, **options)


def test_the_gradient_of_nearest_follows_its_own_picks():
    x = sg.asarray([[[1.0, 2.0]]]).requires_grad_()
    y = F.interpolate(x, scale_factor=2.3)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([[[1, 1, 1, 2]]], [[[3, 1]]])


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_picks_the_same_side_of_a_border(mode):
    for extent in (2, 6, 14, 26, 30, 44):
        x = np.arange(extent, dtype="float32").reshape(1, 1, 1, -1)
        for size in [(1, width) for width in (3, 7, 11, 22, 23, 37, 41, 46, 47, 82, 94)]:
            check(F.interpolate(tensor(x), size, mode=mode), TF.interpolate(torch.tensor(x), size, mode=mode))


@pytest.mark.parametrize(("rank", "mode"), [*LINEAR.items(), (2, "bicubic")])
@given(data=st.data(), corners=st.booleans(), layout=layouts)
def test_interpolation(rank, mode, data, corners, layout):
    size, options = data.draw(resizings(rank))
    assume(not rescales_in_place(size, options))
    same_as_pytorch("interpolate", [doubles(1, 2, *size)], layout, mode=mode, align_corners=corners, **options)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos"])
@given(resizing=resizings(2), corners=st.booleans(), layout=layouts)
def test_antialiasing(mode, resizing, corners, layout):
    size, options = resizing
    assume(not rescales_in_place(size, options))
    # PyTorch repeats the first row of a result that is one pixel wide. Pillow is the oracle for those.
    assume(TF.interpolate(torch.zeros(1, 1, *size), **options).shape[-1] > 1)
    options.update(mode=mode, align_corners=corners and mode != "lanczos", antialias=True)
    same_as_pytorch("interpolate", [doubles(1, 2, *size)], layout, **options)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos"])
@given(size=per_axis(2, 1, 30), wanted=per_axis(2, 1, 20))
def test_antialiasing_matches_pillow(mode, size, wanted):
    x = normal(*size)
    expected = Image.fromarray(x).resize(wanted[::-1], Image.Resampling[mode.upper()])
    check(F.interpolate(tensor(x)[None, None], wanted, mode=mode, antialias=True)[0, 0], expected, atol=2e-6)


def test_lanczos_without_antialiasing_differs_only_when_shrinking():
    x = normal(1, 1, 9, 9)
    expected = Image.fromarray(x[0, 0]).resize((13, 20), Image.Resampling.LANCZOS)
    check(F.interpolate(tensor(x), (20, 13), mode="lanczos")[0, 0], expected, atol=2e-6)
    check(F.interpolate(tensor(x), 3, mode="lanczos"), x[..., 1::3, 1::3], atol=1e-6)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_known_resize(rank, dtype):
    x, size = tensor(np.array([0, 4], dtype)).reshape((1,) * (rank + 1) + (2,)), (1,) * (rank - 1) + (4,)
    check(F.interpolate(x, size, mode=LINEAR[rank]).flatten(), np.array([0, 1, 3, 4], dtype))
    check(F.interpolate(x, size, mode=LINEAR[rank], align_corners=True).flatten(), np.linspace(0, 4, 4, dtype=dtype))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32"])
def test_integers_round_and_saturate(dtype):
    limits = np.iinfo(dtype)
    x = np.array([[[[limits.min, limits.min, limits.max, limits.max, 7]]]], dtype)
    exact = TF.interpolate(torch.tensor(x).double(), (1, 13), mode="bicubic").numpy()
    check(F.interpolate(tensor(x), (1, 13), mode="bicubic"), exact.round().clip(limits.min, limits.max).astype(dtype))


def test_nearest_takes_any_dtype_and_always_copies():
    x = sg.asarray([[[True, False]]])
    F.interpolate(x, 2).zero_()
    assert F.interpolate(x, scale_factor=2).tolist() == [[[True, True, False, False]]]


def test_an_infinity_reaches_only_its_neighbours():
    x = np.ones((1, 1, 1, 10))
    x[..., 9] = math.inf
    options = {"size": (1, 4), "mode": "bilinear", "antialias": True}
    check(F.interpolate(tensor(x), **options), TF.interpolate(torch.tensor(x), **options))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@given(data=st.data(), corners=st.booleans(), layout=layouts)
def test_grid_sample(mode, padding, data, corners, layout):
    rank = 2 if mode == "bicubic" else data.draw(st.integers(2, 3))
    arrays = [doubles(2, 2, *data.draw(per_axis(rank, 1, 4))), 1.5 * doubles(2, *data.draw(per_axis(rank, 1, 2)), rank)]
    same_as_pytorch("grid_sample", arrays, layout, 1, mode=mode, padding_mode=padding, align_corners=corners)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_grid_sample_to_second_order(mode, padding):
    options = {"mode": mode, "padding_mode": padding, "align_corners": False}
    same_as_pytorch("grid_sample", [doubles(1, 2, 4, 5), doubles(1, 3, 3, 2)], **options)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_points_on_pixels_and_between_them(mode, padding):
    grid = np.stack(np.meshgrid(*[np.arange(-1.5, 1.6, 0.25)] * 2), -1)[None]
    options = {"mode": mode, "padding_mode": padding, "align_corners": True}
    same_as_pytorch("grid_sample", [doubles(1, 1, 3, 5), grid], order=1, **options)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_points_that_are_not_finite(mode):
    x = sg.asarray([[[[1.0, 2.0, 3.0]]]]).requires_grad_()
    grid = sg.asarray([[[[u, 0.0] for u in (-math.inf, math.inf, 1e30, math.nan)]]]).requires_grad_()
    for padding, expected in [("zeros", [0, 0, 0, 1]), ("border", [1, 3, 3, 1]), ("reflection", None)]:
        y = F.grid_sample(x, grid, mode, padding, align_corners=True)
        y.sum().backward()
        assert expected is None or y.flatten().tolist() == expected
        assert all(np.isfinite(array(each)).all() for each in (y.detach(), x.grad, grid.grad))


@given(size=per_axis(2, 1, 4) | per_axis(3, 1, 3), corners=st.booleans(), layout=layouts)
def test_affine_grid(size, corners, layout):
    theta = doubles(2, len(size), len(size) + 1)
    same_as_pytorch("affine_grid", [theta], layout, size=(2, 3, *size), align_corners=corners)


def test_a_spatial_transformer():
    def warp(library):
        return lambda x, theta: library.grid_sample(x, library.affine_grid(theta, x.shape, False), align_corners=False)

    agree(warp(F), warp(TF), [doubles(2, 2, 4, 5), doubles(2, 2, 3)], order=1)


def test_half_floats_and_empty_batches():
    for batch in (0, 1):
        x, theta = sg.ones(batch, 2, 3, 3, dtype=sg.float16), sg.zeros(batch, 2, 3, dtype=sg.float16)
        for y in (F.grid_sample(x, F.affine_grid(theta, (batch, 2, 4, 4))), F.interpolate(x, 4, mode="bicubic")):
            check(y, np.ones((batch, 2, 4, 4), "float16"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.interpolate(x), "exactly one of"),
        (lambda x: F.interpolate(x, 2, 2.0), "exactly one of"),
        (lambda x: F.interpolate(x, 0), "size must be at least 1"),
        (lambda x: F.interpolate(x, scale_factor=0.1), "cannot scale"),
        (lambda x: F.interpolate(x, scale_factor=math.nan), "cannot scale"),
        (lambda x: F.interpolate(x, scale_factor=(2, 2, 2)), "cannot scale"),
        (lambda x: F.interpolate(x, 2, recompute_scale_factor=True), "needs a scale_factor"),
        (lambda x: F.interpolate(x, 2, mode="cubic"), "mode must be one of"),
        (lambda x: F.interpolate(x, 2, mode="linear"), "needs 3 axes"),
        (lambda x: F.interpolate(x, 2, align_corners=False), "takes neither"),
        (lambda x: F.interpolate(x, 2, mode="area", antialias=True), "takes neither"),
        (lambda x: F.interpolate(x, 2, mode="lanczos", align_corners=True), "does not take"),
        (lambda x: F.interpolate(x[..., :0], 2), "no empty spatial axis"),
        (lambda x: F.grid_sample(x, x), "does not fit"),
        (lambda x: F.grid_sample(x[0], x[0, ..., :1]), "four or five axes"),
        (lambda x: F.grid_sample(x, x[..., :2], mode="linear"), "mode must be one of"),
        (lambda x: F.grid_sample(x, x[..., :2], padding_mode="wrap"), "padding_mode must be one of"),
        (lambda x: F.affine_grid(x[0], x.shape), "cannot give an image"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(sg.ones(1, 2, 4, 4))
