"""Shapes and values for which a planner takes a path of its own, against NumPy and PyTorch."""

import math

import numpy as np
import pytest
import torch

import singe as sg
from singe.nn import functional as F

from .conftest import configured
from .oracles import array, check, normal, tensor

pytestmark = pytest.mark.usefixtures("simd")

SPECIAL = np.array([-np.inf, -7, -3, -0.5, -0.0, 0, 0.5, 3, 7, np.inf, np.nan] * 3, "float32")


@pytest.fixture(params=["off", "avx2", "avx512", "neon"])
def simd(request):
    with configured(native=True, simd=request.param):
        yield


@pytest.mark.parametrize("mode", ["edge", "wrap", "reflect", "symmetric"])
@pytest.mark.parametrize("widths", [((1, 2), (0, 3), (4, 0)), ((6, 6), (70, 1), (2, 78))])
def test_borders_of_a_large_tensor_and_their_gradients(mode, widths):
    values = normal(7, 71, 79)
    x, sources = tensor(values).requires_grad_(), np.pad(np.arange(values.size).reshape(values.shape), widths, mode)
    padded, g = sg.pad(x, widths, mode), normal(*sources.shape, seed=1)
    np.testing.assert_array_equal(array(padded.detach()), np.pad(values, widths, mode))
    padded.backward(tensor(g))
    check(x.grad, np.bincount(sources.ravel(), g.ravel()).reshape(values.shape).astype("float32"), atol=1e-4)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((700, 3, 3), (700, 3, 3)),
        ((9, 2, 5), (9, 5, 1)),
        ((300, 4, 8), (300, 8, 4)),
        ((99, 3), (3,)),
        ((140_003,),) * 2,
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_tiny_and_single_long_products(left, right, dtype):
    a, b = (normal(*left) * 3).round().astype(dtype), (normal(*right, seed=1) * 3).round().astype(dtype)
    np.testing.assert_array_equal(array(tensor(a) @ tensor(b)), a @ b)
    np.testing.assert_array_equal(array(tensor(a, "flipped") @ tensor(b)), a @ b)


def test_dot_products_down_columns():
    a, b = normal(70, 90), normal(70, 90, seed=1)
    check(sg.einsum("ij,ij->j", tensor(a), tensor(b)), np.einsum("ij,ij->j", a, b), atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["sum", "amax", "amin"])
def test_long_reductions_of_half_floats(dtype, name):
    values = torch.tensor(normal(3, 20_011)).to(dtype)
    values[1, 77] = torch.nan
    expected = getattr(values[:, 5:].double(), name)(1).to(dtype)
    actual = getattr(sg.from_dlpack(values)[:, 5:], name)(1)
    torch.testing.assert_close(torch.from_dlpack(actual), expected, equal_nan=True)


def test_norms_of_short_rows_neither_overflow_nor_vanish():
    values = normal(5000, 3) * np.float32([1e-30, 1, 1e30, 0] * 1250)[:, None]
    check(
        sg.linalg.vector_norm(tensor(values), axis=1), np.linalg.norm(values.astype(float), axis=1).astype("f"), atol=0
    )
    check(F.normalize(tensor(values[1::4])), torch.nn.functional.normalize(torch.tensor(values[1::4])))


def test_wide_bins_of_few_channels_give_the_first_maximum_or_nan():
    values = normal(2, 3, 40, 50).round()
    values[0, 1, 3, 4], values[1, 2] = np.nan, -np.inf
    expected = torch.nn.functional.adaptive_max_pool2d(torch.tensor(values), 3, return_indices=True)
    for ours, theirs in zip(F.adaptive_max_pool2d(tensor(values), 3, return_indices=True), expected, strict=True):
        np.testing.assert_array_equal(array(ours), theirs)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("swapped", [0, 1, 20_000 - 1])
def test_sorting_a_line_that_is_in_order_or_nearly(descending, swapped):
    values = np.sort(normal(20_000).round(2))[:: -1 if descending else 1].copy()
    values[swapped] = values[10_000] if swapped else values[0]
    expected = np.argsort(-values if descending else values, stable=True)
    np.testing.assert_array_equal(array(sg.argsort(tensor(values), descending=descending)), expected)
    np.testing.assert_array_equal(array(sg.sort(tensor(values), descending=descending)), values[expected])


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_membership_by_a_table(dtype):
    elements, pool = (normal(3000) * 40).astype(dtype), (normal(60, seed=1) * 30).astype(dtype)
    elements[:2], pool[0] = (np.iinfo(dtype).min, np.iinfo(dtype).max), -128
    np.testing.assert_array_equal(array(sg.isin(tensor(elements), tensor(pool))), np.isin(elements, pool))


@pytest.mark.parametrize("name", ["hardsigmoid", "hardswish", "hardtanh", "softshrink", "leaky_relu"])
def test_piecewise_activations_at_special_values(name):
    check(getattr(F, name)(tensor(SPECIAL)), getattr(torch.nn.functional, name)(torch.tensor(SPECIAL)))


def test_clip_with_special_bounds():
    x, low, high = SPECIAL[:11, None, None], SPECIAL[:11, None], SPECIAL[:11]
    np.testing.assert_array_equal(array(sg.clip(*map(tensor, (x, low, high)))), np.clip(x, low, high))


def test_erfc_of_doubles_far_into_its_tail():
    x = np.concatenate([np.linspace(-7, 26.5, 5001), [0, 1e-300, 28, np.inf, -np.inf, np.nan]])
    np.testing.assert_allclose(array(sg.erfc(tensor(x))), [math.erfc(each) for each in x], rtol=2e-15)


def test_complex_arithmetic_with_the_parts_side_by_side():
    a, b = [(normal(5, 37, seed=seed) + 1j * normal(5, 37, seed=seed + 2)).astype("complex64") for seed in (0, 1)]
    for layout in ("dense", "transposed"):
        x, y = tensor(a, layout), tensor(b)
        check(sg.conj(x) * y[0] - (-x + y), a.conj() * b[0] - (-a + b))
    check(sg.prod(tensor(a[:3]), axis=0), a[:3].prod(0))


@pytest.mark.parametrize("columns", [[2, 0], [-1, 1, -1]])
def test_the_same_few_columns_of_many_rows(columns):
    values, given = normal(9000, 3), normal(9000, len(columns), seed=1)
    x = tensor(values)
    np.testing.assert_array_equal(array(x[:, columns]), values[:, columns])
    x[:, columns] = values[:, columns] = given
    np.testing.assert_array_equal(array(x), values)
    with pytest.raises(IndexError, match="3"):
        x[:, [0, 3]] = 1
    np.testing.assert_array_equal(array(x), values)


@pytest.mark.parametrize("name", ["sum", "prod", "max", "min"])
def test_reductions_of_tiny_lines_of_integers(name):
    values = (normal(9000, 4) * 99).astype("int64")
    for view in (np.s_[:], np.s_[:, :3], np.s_[:, ::2]):
        np.testing.assert_array_equal(array(getattr(tensor(values)[view], name)(1)), getattr(values[view], name)(1))
