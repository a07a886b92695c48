"""The plugin's kernels on each instruction set, at sizes that reach their blocks, tails and threads."""

import numpy as np
import pytest
import scipy.special
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe.nn import functional as F

from .conftest import configured
from .oracles import LAYOUTS, normal


@pytest.fixture(autouse=True, params=["avx512", "avx2", "off"])
def instruction_set(request):
    with configured(native=True):
        if request.param not in __import__("singe_native").instruction_sets():
            pytest.skip(f"this CPU has no {request.param}")
        with sg.configure(simd=request.param, threads=3):
            yield


def own(values, layout="dense"):
    """A tensor in memory that NumPy cannot write to, so that it may be kept packed."""
    x = sg.asarray(values)
    if layout == "transposed":
        axes = tuple(reversed(range(x.ndim)))
        return x.permute(axes).contiguous().clone().permute(axes)
    if layout == "flipped":
        return sg.flip(sg.zeros_like(x)).copy_(x)
    room = sg.zeros((*x.shape, 2) if layout == "strided" else (2, *x.shape), dtype=x.dtype)
    return (room[..., 1] if layout == "strided" else room[int(layout == "offset")]).copy_(x)


def seen(x):
    return x.detach().clone().numpy()


def close(actual, expected, scale=1.0):
    tolerance = 4 * np.finfo(actual.dtype.name).eps
    np.testing.assert_allclose(seen(actual), expected, rtol=tolerance, atol=tolerance * scale)


layouts = st.sampled_from(LAYOUTS)
sizes = st.sampled_from([1, 2, 5, 6, 7, 13, 16, 31, 64, 65, 130, 401])


@given(sizes, sizes | st.sampled_from([513, 1100]), sizes, layouts, layouts, st.sampled_from(["float32", "float64"]))
def test_products_have_the_same_bits_packed_or_not(m, k, n, left, right, dtype):
    a, b = normal(m, k, dtype=dtype), normal(k, n, dtype=dtype, seed=1)
    x, y = own(a, left), own(b, right)
    first, second, third = x @ y, x @ y, x @ y
    close(first, a.astype("float64") @ b.astype("float64"), scale=k)
    assert seen(first).tobytes() == seen(second).tobytes() == seen(third).tobytes()


@given(sizes, sizes, sizes, layouts, st.sampled_from(["int8", "uint16", "int32", "uint64"]))
def test_integer_products_wrap_around(m, k, n, layout, dtype):
    a, b = (np.random.default_rng(0).integers(0, 2**62, shape).astype(dtype) for shape in ((2, m, k), (k, n)))
    np.testing.assert_array_equal(seen(own(a) @ own(b, layout)), a @ b)


@pytest.mark.parametrize("change", ["in place", "through a view", "through NumPy"])
def test_a_packed_weight_follows_writes(change):
    x, weight = own(normal(8, 96)), own(normal(80, 96))
    outside = weight.numpy() if change == "through NumPy" else None
    before = [seen(F.linear(x, weight)) for _ in range(3)][-1]
    if change == "in place":
        weight *= 2
    elif change == "through a view":
        weight.T[:] = weight.T * 2
    else:
        outside *= 2
    np.testing.assert_array_equal(seen(F.linear(x, weight)), 2 * before)


@given(
    st.sampled_from([(70_001,), (3, 20_000), (20_000, 3), (300, 1100), (40, 33, 70), (9, 5, 64, 17)]),
    layouts,
    st.sampled_from(["sum", "max", "min", "argmax"]),
    st.data(),
)
def test_reductions(shape, layout, name, data):
    axes = st.integers(0, len(shape) - 1)
    axis = data.draw(axes if name == "argmax" else st.sets(axes, min_size=1).map(tuple))
    values = normal(*shape)
    actual, expected = getattr(sg, name)(own(values, layout), axis), getattr(np, name)(values.astype("float64"), axis)
    if name == "sum":
        close(actual, expected, scale=4 * np.sqrt(values.size / expected.size))
    else:
        np.testing.assert_array_equal(seen(actual), expected)


@given(st.sampled_from([47, 49, 300, 5000]), st.sampled_from(["float32", "float64", "int16"]), st.booleans())
def test_sorting_is_stable(length, dtype, descending):
    values = (normal(3, length) * 20).round().astype(dtype)
    expected = np.argsort(-values if descending else values, kind="stable")
    np.testing.assert_array_equal(seen(sg.argsort(own(values), descending=descending)), expected)
    for x in values, values + 0:  # with negative zeros, and without
        assert seen(sg.sort(own(x), descending=descending)).tobytes() == np.take_along_axis(x, expected, 1).tobytes()
    np.testing.assert_array_equal(seen(sg.topk(own(values), 5, largest=descending)[1]), expected[:, :5])


def everywhere(dtype, seed=0):
    """Any bit patterns, special values, and ordinary ones at several scales."""
    anywhere = np.frombuffer(np.random.default_rng(seed).bytes(20_000 * np.dtype(dtype).itemsize), dtype)
    special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 2.0, 0.5])
    ordinary = [normal(10_000, dtype="float64", seed=seed) * scale for scale in (0.3, 1, 5, 60, 500)]
    with np.errstate(all="ignore"):
        return np.concatenate([anywhere, (np.tile if seed else np.repeat)(special, 9), *ordinary]).astype(dtype)


def within_ulps(function, oracle, ulps, *arrays):
    actual = seen(function(*map(own, arrays)))
    with np.errstate(all="ignore"):
        expected = oracle(*[x.astype("longdouble" if ulps else x.dtype) for x in arrays]).astype(actual.dtype)
        exact = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        wrong = ~(exact | (np.abs(actual - expected) <= ulps * np.spacing(np.abs(expected))))
    wrong |= (expected == 0) & (np.signbit(actual) != np.signbit(expected))
    assert not wrong.any(), [x[wrong][:3] for x in (*arrays, actual, expected)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "oracle", "ulps"),
    [
        ("exp", np.exp, 2),
        ("log", np.log, 2),
        *[(name, getattr(np, name), 3) for name in ("expm1", "log1p", "log2", "log10", "sin", "cos", "cosh")],
        *[(name, getattr(np, name), 4) for name in ("tan", "asin", "acos", "atan", "sinh", "asinh", "acosh", "atanh")],
        ("tanh", np.tanh, 4),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x)), 4),
        ("erf", lambda x: scipy.special.erf(x.astype("float64")), 3),
        ("erfc", lambda x: torch.erfc(torch.from_numpy(x.astype("float64"))).numpy(), 8),
    ],
)
def test_vector_functions_over_the_whole_range(name, oracle, ulps, dtype):
    within_ulps(getattr(sg, name), oracle, ulps, everywhere(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "ulps"), [("atan2", 4), ("hypot", 2), ("pow", 4), ("fmod", 0), ("remainder", 0)])
def test_vector_functions_of_two_arguments(name, ulps, dtype):
    within_ulps(getattr(sg, name), getattr(np, name), ulps, everywhere(dtype), everywhere(dtype, seed=1))


@pytest.mark.parametrize("exponent", [-2, -1, 0, 0.5, 1, 2, 3, 4, 5])
def test_constant_powers(exponent):
    within_ulps(lambda x: x**exponent, lambda x: np.power(x, np.full_like(x, exponent)), 3, everywhere("float32"))


def test_floor_division_of_floats():
    a, b = normal(50_000, dtype="float64") * 100, normal(50_000, dtype="float64", seed=1)
    a[::2] = a[::2].round() * b[::2]
    assert seen(own(a) // own(b)).tobytes() == (a // b).tobytes()


def test_results_that_can_be_exact_are():
    assert sg.log10(sg.asarray([10.0**n for n in range(11)])).tolist() == list(range(11))
    assert sg.log2(sg.asarray([2.0**n for n in range(-149, 128)])).tolist() == list(range(-149, 128))
    assert (3.0 ** sg.arange(15.0)).tolist() == [3**n for n in range(15)]
    assert [function(sg.zeros(())).item() for function in (sg.exp, sg.cos, sg.cosh)] == [1, 1, 1]


def test_gelu_and_its_gradient():
    values = np.concatenate([np.linspace(-16, 16, 100_001), [-1e30, 1e30, 1e-30]]).astype("float32")
    x, twin = own(values).requires_grad_(), torch.tensor(values, dtype=torch.float64, requires_grad=True)
    y, expected = F.gelu(x), torch.nn.functional.gelu(twin)
    y.backward(sg.ones_like(y))
    expected.sum().backward()
    close(y, expected.detach(), scale=0.2)
    close(x.grad, twin.grad)


def test_every_half_float_converts_both_ways():
    halves = np.arange(2**16, dtype="uint16").view("float16")
    singles = halves.astype("float32")
    np.testing.assert_array_equal(seen(own(halves).astype(sg.float32)), singles)
    finite = np.sort(singles[np.isfinite(singles)]).astype("float64")
    ties = (finite[1:] + finite[:-1]) / 2
    for values in ties.astype("float32"), np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf):
        assert seen(own(values).astype(sg.float16)).tobytes() == values.astype("float16").tobytes()


@given(sizes, sizes, st.sampled_from([8, 20, 64, 80]), st.booleans(), st.booleans())
def test_attention_and_its_gradients(queries, keys, depth, causal, masked):
    arrays = [normal(2, 3, count, depth, seed=seed) for seed, count in enumerate((queries, keys, keys, queries))]
    mask = normal(2, 1, queries, keys) if masked and not causal else None
    ours = [own(each).requires_grad_() for each in arrays[:3]]
    theirs = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in arrays[:3]]
    y = F.scaled_dot_product_attention(*ours, None if mask is None else own(mask), is_causal=causal)
    bias = None if mask is None else torch.tensor(mask).double()
    expected = torch.nn.functional.scaled_dot_product_attention(*theirs, bias, is_causal=causal)
    y.backward(own(arrays[3]))
    expected.backward(torch.tensor(arrays[3]).double())
    close(y, expected.detach(), scale=8)
    for x, twin in zip(ours, theirs, strict=True):
        close(x.grad, twin.grad, scale=16 * np.sqrt(queries))


@pytest.mark.parametrize(
    ("image", "kernel", "options"),
    [
        ((1, 64, 30, 29), (72, 64, 3, 3), {"padding": 1}),  # Winograd's tiles of 4
        ((1, 150, 8, 7), (140, 150, 3, 3), {"padding": (2, 1)}),  # and of 2
        ((7, 70, 24, 24), (64, 70, 3, 3), {}),  # a few images at a time
        ((4, 37, 19, 20), (37, 1, 5, 3), {"groups": 37, "padding": 2, "stride": (2, 1)}),
        ((2, 64, 12, 12), (96, 32, 3, 3), {"groups": 2, "dilation": 2, "stride": 3}),
    ],
)
def test_convolutions_and_their_gradients(image, kernel, options):
    arrays = normal(*image), normal(*kernel), normal(kernel[0])
    ours = [own(each).requires_grad_() for each in arrays]
    theirs = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in arrays]
    first, y, expected = F.conv2d(*ours, **options), F.conv2d(*ours, **options), torch.conv2d(*theirs, **options)
    assert seen(first).tobytes() == seen(y).tobytes()
    y.backward(own(normal(*y.shape)))
    expected.backward(torch.tensor(normal(*y.shape)).double())
    for actual, wanted in [
        (y, expected.detach()),
        *[(x.grad, twin.grad) for x, twin in zip(ours, theirs, strict=True)],
    ]:
        np.testing.assert_allclose(seen(actual), wanted, rtol=0, atol=1e-4 * wanted.std().item())


def test_an_infinity_spoils_only_its_own_windows():
    image, kernel = normal(1, 64, 28, 28), np.abs(normal(64, 64, 3, 3))
    image[0, 5, 10, 10] = np.inf
    y = seen(F.conv2d(own(image), own(kernel), padding=1))
    assert np.isposinf(y[..., 9:12, 9:12]).all() and np.isfinite(y).sum() == 64 * (28 * 28 - 9)


def workload():
    sg.manual_seed(0)
    image, kernel = sg.randn(6, 20, 23, 23).requires_grad_(), sg.randn(70, 20, 3, 3).requires_grad_()
    x = F.max_pool2d(F.conv2d(image, kernel, padding=1), 2).reshape(6, 70, 121)
    x = F.layer_norm(F.scaled_dot_product_attention(x, x, x), (121,))
    y = F.gelu(x.reshape(420, 121) @ sg.randn(121, 700)).softmax(-1)
    (y.sum(0) * y.cumsum(1)).sum().backward()
    return [seen(each).tobytes() for each in (y, image.grad, kernel.grad)]


@pytest.mark.parametrize("threads", [2, 7])
def test_bits_do_not_depend_on_the_thread_count(threads):
    with sg.configure(threads=1):
        expected = workload()
    with sg.configure(threads=threads):
        assert workload() == expected


@given(sizes, sizes, sizes, layouts, layouts, st.sampled_from([sg.float16, sg.bfloat16]))
def test_half_products_accumulate_in_float32(m, k, n, left, right, dtype):
    x, weight, bias = own(normal(m, k), left).to(dtype), own(normal(n, k), right).to(dtype), own(normal(n)).to(dtype)
    a, b, c = (seen(each.double()) for each in (x, weight, bias))
    for y, expected in [(x @ weight.T, a @ b.T)] + [(F.linear(x, weight, bias), a @ b.T + c) for _ in range(3)]:
        assert y.dtype is dtype
        np.testing.assert_allclose(seen(y.float()), expected, rtol=sg.finfo(dtype).eps, atol=1e-6 * k)
