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
        ((9001, 1), (1, 2)),
        ((3, 1500, 2), (1, 1, 2, 1)),
        ((4097, 3), (3, 3)),
        ((65, 4), (4, 8)),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_tiny_and_single_long_products(left, right, dtype):
    a, b = (normal(*left) * 3).round().astype(dtype), (normal(*right, seed=1) * 3).round().astype(dtype)
    np.testing.assert_array_equal(array(tensor(a) @ tensor(b)), a @ b)
    np.testing.assert_array_equal(array(tensor(a, "flipped") @ tensor(b)), a @ b)


def test_a_thin_product_keeps_each_rows_infinities_to_itself():
    a, b = normal(5000, 7), normal(2, 3, seed=1)
    a[::7, 2] = np.inf
    check(tensor(a)[:, 1:4] @ tensor(b).T, a[:, 1:4] @ b.T, atol=1e-5)


@pytest.mark.parametrize(("rows", "columns"), [(3, 3), (1, 5), (4, 9), (36, 1)])
def test_a_few_long_dot_products(rows, columns):
    a, b = (normal(rows, 33_001) * 3).round(), (normal(columns, 33_001, seed=1) * 3).round()
    np.testing.assert_array_equal(array(tensor(a)[:, 1:] @ tensor(b).T[:-1]), a[:, 1:] @ b.T[:-1])


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "complex64", "complex128"])
def test_borders_of_rows_with_gaps_between(mode, dtype):
    values, widths = (normal(5, 4, 61, 45) > 0.3).astype(dtype) * np.ones((), dtype), ((0, 0), (3, 1), (2, 0), (5, 9))
    options = {"constant_values": 1} if mode == "constant" else {}
    padded = sg.pad(tensor(values)[::-1, :, ::2, 3:], widths, mode, **options)
    np.testing.assert_array_equal(array(padded), np.pad(values[::-1, :, ::2, 3:], widths, mode, **options))


@pytest.mark.parametrize("length", range(1, 20))
def test_casts_write_every_element_and_no_more(length):
    values = normal(length) * 1000
    for source, dtype in [("float32", "float16"), ("float16", "float32"), ("float32", "complex64")]:
        x = sg.ones(length + 1, dtype=getattr(sg, dtype))
        x[:length] = tensor(values.astype(source))
        np.testing.assert_array_equal(array(x), np.append(values.astype(source).astype(dtype), 1))


def test_every_float16_widens_and_narrows_back():
    halves = np.arange(2**16, dtype="uint16").view("float16")
    np.testing.assert_array_equal(array(tensor(halves).float()), halves.astype("float32"))
    np.testing.assert_array_equal(array(tensor(halves).float().half()), halves)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_to_int64_with_a_few_large_ones(dtype):
    values = np.concatenate([normal(5000) * 1e6, [-(2.0**31), 2.0**31, -1e15, 4e18], normal(5000)]).astype(dtype)
    np.testing.assert_array_equal(array(tensor(values).long()), values.astype("int64"))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_narrow_shifts_by_one_count_and_by_nearly_one(dtype):
    values = np.arange(-300, 300).astype(dtype)
    for count in (0, 1, 7, 8, 15, 16, 100):
        for counts in (np.full(600, count, dtype), np.append(np.full(599, count), 2).astype(dtype)):
            np.testing.assert_array_equal(array(tensor(values) << tensor(counts)), values << counts)
            np.testing.assert_array_equal(array(tensor(values) >> tensor(counts)), values >> counts)


@pytest.mark.parametrize("exponent", [-2, -1, 0.5, 1, 2, 3, 4])
def test_powers_by_one_exponent_and_by_nearly_one(exponent):
    values, exponents = abs(normal(100)), np.append(np.full(99, exponent), 1.5).astype("float32")
    check(tensor(values) ** exponent, values ** np.float32(exponent))
    check(tensor(values) ** tensor(exponents), values**exponents)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nan_to_num_goes_to_the_ends_of_its_own_range(dtype):
    values = SPECIAL.astype(dtype)
    np.testing.assert_array_equal(array(sg.nan_to_num(tensor(values), 2.0)), np.nan_to_num(values, nan=2.0))


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5])
def test_scans_of_tiny_lines(length):
    values = (normal(40_000, 2 * length) * 3).round()
    for ours, theirs in [(sg.cumsum, np.cumsum), (sg.cumulative_max, np.maximum.accumulate)]:
        np.testing.assert_array_equal(array(ours(tensor(values)[:, ::2], 1)), theirs(values[:, ::2], 1))


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_nll_loss_reads_only_the_labels_that_count(reduction):
    logs, labels = normal(70, 9), np.arange(70) % 9
    logs[labels == 3] = np.nan
    options = {"ignore_index": 3, "reduction": reduction}
    expected = torch.nn.functional.nll_loss(torch.tensor(logs), torch.tensor(labels), **options)
    check(F.nll_loss(tensor(logs), tensor(labels), **options), expected.numpy(), atol=1e-5)
    with pytest.raises(IndexError, match="nll_loss"):
        F.nll_loss(tensor(logs), tensor(labels + 1), **options)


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


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", ["int16", "uint16"])
def test_long_lines_of_two_byte_integers_are_ordered_by_counting(dtype, descending):
    values = np.random.default_rng(0).integers(0, 2**16, (9000, 2)).astype(dtype)
    values[:2] = [[np.iinfo(dtype).min], [np.iinfo(dtype).max]]
    expected = np.argsort(~values if descending else values, 0, stable=True)
    np.testing.assert_array_equal(array(sg.argsort(tensor(values), 0, descending=descending)), expected)
    np.testing.assert_array_equal(array(sg.topk(tensor(values[:, 1]), 99, largest=descending)[1]), expected[:99, 1])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("ties", [[-0.0, 0], [np.nan, -np.nan, np.inf], [-0.0, 0, np.nan, -np.nan]])
def test_sorting_keeps_zeros_and_nans_in_the_order_that_they_came(dtype, ties):
    values = normal(70_001).astype(dtype)
    values[::3] = np.random.default_rng(0).choice(ties, values[::3].size)
    for step in 1, 2:
        assert array(sg.sort(tensor(values)[::step])).tobytes() == np.sort(values[::step], stable=True).tobytes()


@pytest.mark.parametrize(("shifts", "axes"), [((3, -200), (0, 2)), ((1, 2, 3), (2, 0, 1)), ((5, 2, 4), (1, 2, 1))])
def test_rolling_a_large_tensor_on_several_axes(shifts, axes):
    values, pull = normal(41, 71, 93), normal(41, 71, 93, seed=1)
    x = tensor(values).requires_grad_()
    rolled = sg.roll(x, shifts, axes)
    rolled.backward(tensor(pull))
    np.testing.assert_array_equal(array(rolled.detach()), np.roll(values, shifts, axes))
    np.testing.assert_array_equal(array(x.grad), np.roll(pull, np.negative(shifts), axes))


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


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize("axis", [0, 1])
def test_sorting_narrow_integers_by_counting(dtype, axis):
    values = np.random.default_rng(0).integers(2**16, size=(70_001, 2)).astype(dtype)
    values[::3] = 0
    values = np.ascontiguousarray(values.T) if axis else values
    expected = np.sort(values, axis)
    np.testing.assert_array_equal(array(sg.sort(tensor(values), axis)), expected)
    np.testing.assert_array_equal(array(sg.sort(tensor(values), axis, descending=True)), np.flip(expected, axis))


@pytest.mark.parametrize("name", ["cummax", "cummin"])
@pytest.mark.parametrize("shape", [(1001,), (70, 97), (9, 64), (5000, 3)])
def test_running_extremes_were_last_met_at_a_tie_or_nan(name, shape):
    values = (normal(*shape) * 2).round()
    values.reshape(-1)[500::311] = np.nan
    ours, expected = getattr(sg, name)(tensor(values), -1), getattr(torch, name)(torch.from_numpy(values), -1)
    np.testing.assert_array_equal(array(ours.values), expected.values)
    np.testing.assert_array_equal(array(ours.indices), expected.indices)


@pytest.mark.parametrize("scale", [1, 1e30, 1e-30])
@pytest.mark.parametrize("shape", [(1024, 512), (701, 1, 811)])
def test_one_long_norm_neither_overflows_nor_vanishes(scale, shape):
    values = normal(*shape) * np.float32(scale)
    expected = np.linalg.norm(values.astype("float64").ravel())
    assert sg.linalg.vector_norm(tensor(values).mT).item() == pytest.approx(expected, rel=1e-6, abs=0)
    values[-1, -1] = np.inf
    assert sg.linalg.vector_norm(tensor(values), keepdims=True).reshape(-1).tolist() == [math.inf]
    values[0, 0] = np.nan
    assert math.isnan(sg.linalg.vector_norm(tensor(values)).item())


@pytest.mark.parametrize(("taps", "stride", "dilation"), [(2, 2, 1), (3, 1, 1), (3, 2, 2)])
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_short_windows_on_many_long_channels(taps, stride, dilation, ceil_mode):
    values = normal(2, 9, 1001)
    values[0, 1, 5], values[1, 8, :9] = np.nan, -np.inf
    options = {"stride": stride, "dilation": dilation, "ceil_mode": ceil_mode}
    expected = torch.nn.functional.max_pool1d(torch.from_numpy(values), taps, **options)
    np.testing.assert_array_equal(F.max_pool1d(sg.asarray(values), taps, **options).numpy(), expected.numpy())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("extreme", [2**31 - 1, 2**31, -(2**31), -(2**31) - 1, 2**63 - 1, -(2**63)])
def test_int64_to_floats_with_one_large(dtype, extreme):
    values = (normal(9001) * 1e8).astype("int64")
    values[4321] = extreme
    np.testing.assert_array_equal(array(tensor(values).astype(getattr(sg, dtype))), values.astype(dtype))


@pytest.mark.parametrize("place", [None, 0, 16_383, 16_384, -1])
def test_any_and_all_wherever_the_exception_is(place):
    flags = np.zeros(70_001, bool)
    if place is not None:
        flags[place] = True
    for view in (lambda x: x, lambda x: x[1:], lambda x: x[::2], lambda x: x[::-1]):
        assert view(tensor(flags)).any().item() == view(flags).any() != view(tensor(~flags)).all().item()


@pytest.mark.parametrize("count", [16 * 8192, 16 * 8192 + 5])
def test_counting_a_long_vector_in_parts(count):
    values = np.random.default_rng(0).integers(0, 200, count, "uint8")
    np.testing.assert_array_equal(array(sg.bincount(tensor(values), minlength=203)), np.bincount(values, minlength=203))
