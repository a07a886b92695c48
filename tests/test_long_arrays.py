"""The loops that only long or awkwardly shaped tensors reach, against NumPy and PyTorch."""

import math

import numpy as np
import pytest
import torch

import singe as sg

from .conftest import configured
from .oracles import normal


@pytest.fixture(params=[("avx512", 2), ("avx2", 1), ("neon", 2), ("off", 1)], ids=lambda pair: pair[0], autouse=True)
def instruction_set(request):
    isa, threads = request.param
    with configured(native=True, simd=isa, threads=threads):
        yield


def tensor(array):
    return sg.from_numpy(np.array(array, order="K")).clone()


def same(actual, expected):
    """Bit for bit."""
    actual, expected = actual.numpy(), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


def integers(shape, low, high, dtype="int64"):
    return np.random.default_rng(1).integers(low, high, shape, dtype)


def awkward(*shape, dtype="float32"):
    """With ties, zeros and NaNs of both signs, and infinities."""
    x = normal(*shape, dtype=dtype)
    return np.select([x > 2.2, x > 2, x < -2.2, x < -2], [np.nan, np.inf, -np.nan, -np.inf], x.round()).astype(dtype)


def stable_order(a, axis, descending):
    return torch.from_numpy(a).argsort(dim=axis, descending=descending, stable=True).numpy()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("shape", "axis"), [((70_001,), 0), ((3, 77), 1), ((2500, 2), 0), ((9,), 0)])
def test_sorting_keeps_zeros_and_nans_in_order(dtype, shape, axis):
    a = awkward(*shape, dtype=dtype)
    for descending in (False, True):
        order = stable_order(a, axis, descending)
        same(sg.sort(tensor(a), axis, descending=descending), np.take_along_axis(a, order, axis))
        same(sg.argsort(tensor(a), axis, descending=descending), order)


@pytest.mark.parametrize(
    "a",
    [
        np.append(integers(20_000, 0, 3000), [2**63 - 1, -(2**63)]),  # which differ only in the bits that keys drop
        np.append(1 + integers(5000, 0, 2**22) * 2.0**-52, -1e300),
        integers(5000, -9, 9),
        integers(5000, -128, 128, "int8"),
        integers(5000, 0, 2, "bool"),
        normal(70_001),
    ],
    ids=["int64", "float64", "labels", "int8", "bool", "float32"],
)
def test_positions_in_order(a):
    for descending in (False, True):
        order = stable_order(a, 0, descending)
        for count in (49, 3001, len(a)):
            same(sg.topk(tensor(a), count, largest=descending).indices, order[:count])


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_sorting_unsigned_integers(dtype):
    a = integers(3000, 0, np.iinfo(dtype).max, dtype)
    same(sg.sort(tensor(a)), np.sort(a))


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(side):
    for dtype, other in (("float32", "float32"), ("float16", "float64"), ("float64", "float32")):
        line, values = np.sort(awkward(301, dtype=dtype)), awkward(50, 101, dtype=other).T
        same(sg.searchsorted(tensor(line), tensor(values), side), np.searchsorted(line, values, side))
    lines, values = np.sort(integers((7, 33), -50, 50, "int8")), integers((7, 700), -300, 300)
    wanted = [np.searchsorted(*pair, side) for pair in zip(lines, values, strict=True)]
    same(sg.searchsorted(tensor(lines), tensor(values), side), wanted)
    huge = sg.asarray([2**62, 2**62 + 1, 2**62 + 2], dtype=sg.uint64)
    assert sg.searchsorted(huge, sg.asarray([-1, 2**62 + 1]), side).tolist() == [0, 1 + (side == "right")]


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_masks(share):
    mask = integers(5003, 0, 1000) < 1000 * share
    same(sg.nonzero(tensor(mask))[0], np.flatnonzero(mask))
    for dtype in ("uint8", "float32", "int64"):
        a = np.arange(2 * len(mask)).astype(dtype)
        same(tensor(a)[::2][tensor(mask)], a[::2][mask])
        same(tensor(a)[3 : 3 + len(mask)][tensor(mask)], a[3 : 3 + len(mask)][mask])


def test_many_short_rows_by_index():
    a, index = normal(2, 5003, 3), integers(5003, -5003, 5003)
    same(tensor(a)[:, tensor(index)], a[:, index])
    same(
        sg.take_along_axis(tensor(a), tensor(integers(a.shape, 0, 3)), 2),
        np.take_along_axis(a, integers(a.shape, 0, 3), 2),
    )
    sums = a.copy()
    np.add.at(sums, (slice(None), index), a)
    same(sg.index_add(tensor(a), 1, tensor(index), tensor(a)), sums)
    x, index[-1] = tensor(a), 5003
    with pytest.raises(IndexError, match="index 5003 is out of range for axis 1"):
        x[:, tensor(index)] = 0
    same(x, a)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("step", [2, 3, 4])
def test_stepped_writes_leave_the_gaps_alone(dtype, step):
    a = np.arange(1003 * step).astype(dtype)
    x, column = tensor(a), -a[:1003]
    a[step - 1 :: step], x[step - 1 :: step] = column, tensor(column)
    a[: 500 * step : step] = x[: 500 * step : step] = 7
    same(x, a)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_integer_division_and_powers(dtype):
    for high in (99, 2**51, 2**54, np.iinfo(dtype).max):
        a = integers(300, -high if dtype == "int64" else 0, high, dtype)
        for b in (a[::-1] // 1000 | 1, np.array(7, dtype), np.maximum(a, 2) - 1):
            same(tensor(a) // tensor(b), a // b)
            same(tensor(a) % tensor(b), a % b)
            same(sg.fmod(tensor(a), tensor(b)), np.fmod(a, b))
        for exponent in (np.array(2, dtype), a % 2 + 2, a % 5):
            same(tensor(a) ** tensor(exponent), a**exponent)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32"])
def test_floats_wrap_around_to_narrow_integers(dtype):
    for scale in (1e3, 1e12):
        for a in (normal(300) * np.float32(scale), normal(300, dtype="float64") * scale):
            same(tensor(a).astype(getattr(sg, dtype)), a.astype("int64").astype(dtype))


def test_progressions():
    same(sg.arange(40_001, dtype=sg.int32), np.arange(40_001, dtype="int32"))
    same(sg.arange(2**64 - 1, 2**63, -(2**48), dtype=sg.uint64), np.array(range(2**64 - 1, 2**63, -(2**48)), "uint64"))
    same(sg.arange(0.25, 9000, 0.25), np.arange(0.25, 9000, 0.25, dtype="float32"))
    points = sg.linspace(-0.1, 0.7, 40_001, dtype=sg.float64)
    np.testing.assert_allclose(points.numpy(), np.linspace(-0.1, 0.7, 40_001), rtol=0, atol=2e-16)
    assert (points[0].item(), points[-1].item()) == (-0.1, 0.7)


def test_reductions_of_narrow_columns_and_complex_rows():
    a = awkward(2, 301, 3)
    same(tensor(a).argmax(1, keepdims=True), a.argmax(1, keepdims=True))
    same(tensor(a.round()[0]).argmin(0), a[0].argmin(0))
    z = (integers((3, 5, 70), -9, 9) * (1 + 2j)).astype("complex64")
    for axis in (None, 0, 2, (0, 2)):
        same(tensor(z)[1:].sum(axis, keepdims=True), z[1:].sum(axis, keepdims=True))


@pytest.mark.parametrize("mode", ["edge", "wrap", "reflect", "symmetric"])
def test_padding(mode):
    a, widths = normal(101, 3, 113), [(2, 0), (7, 9), (1, 3)]
    x, sources = tensor(a).requires_grad_(), np.pad(np.arange(a.size).reshape(a.shape), widths, mode)
    padded, slopes = sg.pad(x, widths, mode), integers(sources.shape, -9, 9).astype("float32")
    padded.backward(tensor(slopes))
    same(padded.detach(), np.pad(a, widths, mode))
    assert (x.grad.numpy().ravel() == np.bincount(sources.ravel(), slopes.ravel())).all()


def test_erf_in_double_precision():
    a = np.concatenate([np.linspace(-7, 7, 4001), [1e-310, -1e-20, np.inf, np.nan]])
    np.testing.assert_allclose(sg.erf(tensor(a)).numpy(), list(map(math.erf, a)), rtol=4e-16, atol=5e-324)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nextafter(dtype):
    limits = np.finfo(dtype)
    a = np.array([0, limits.smallest_subnormal, limits.tiny, 1, limits.max, np.inf], dtype)
    a, b = np.meshgrid(*[np.concatenate([a, -a])] * 2)
    with np.errstate(over="ignore"):
        same(sg.nextafter(tensor(a), tensor(b)), np.nextafter(a, b))


def test_many_short_dot_products():
    a, b = integers((2, 1001, 3), -9, 9).astype("float32")
    same(sg.vecdot(tensor(a), tensor(b)), np.vecdot(a, b) + 0)
    same(sg.einsum("nd,nd->n", tensor(a), tensor(b)), np.vecdot(a, b) + 0)


def test_many_pieces():
    a = normal(40, 5, 9)
    pieces = list(tensor(a))
    for axis in range(3):
        same(sg.stack(pieces, axis), np.stack(list(a), axis))
        same(sg.concat(sg.split(tensor(a).flip(axis), 2, axis), axis), np.flip(a, axis))
    assert tensor(a).half().permute(2, 0, 1).tolist() == a.astype("float16").transpose(2, 0, 1).tolist()
