"""The plugin's sorts, selections, short reductions and small formulas, at sizes that reach each of their paths."""

import numpy as np
import pytest
import torch

import singe as sg

from .oracles import LAYOUTS, normal
from .test_native_kernels import close, instruction_set, own, seen  # noqa: F401

same = np.testing.assert_array_equal


def lines_to_sort(n, dtype):
    rng, limits = np.random.default_rng(n), np.iinfo(dtype) if "int" in dtype else None
    low, high = (limits.min, limits.max) if limits else (-np.inf, np.inf)
    spread = rng.integers(-(10**6), 10**6, n)
    yield from (spread, np.sort(spread), np.sort(spread)[::-1], spread % 3, np.full(n, 7), abs(np.arange(n) - n // 2))
    yield np.array([low, high, high], dtype)[spread % 3]
    yield np.where(spread % 50 == 0, spread, 0)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("n", [9, 128, 257, 2049, 5003, 70_001])
def test_sorting_a_line(n, dtype):
    for values in lines_to_sort(n, dtype):
        values = values.astype(dtype)
        same(seen(sg.sort(own(values))), np.sort(values))
        same(seen(sg.sort(own(values, "strided"), descending=True)), np.sort(values)[::-1])


def test_sorting_long_columns_and_lines_whose_order_shows():
    values = normal(20_000, 3)
    same(seen(sg.sort(own(values), axis=0)), np.sort(values, 0))
    values[::7, 0], values[::5, 1], values[1::5, 1] = np.nan, -0.0, 0.0
    for line in values.T.copy():
        same(seen(sg.sort(own(line))).view("int32"), np.sort(line, kind="stable").view("int32"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [1, 3, 16, 17, 49, 128, 129])
def test_reducing_short_rows_and_narrow_columns(length, dtype):
    values = 1 + normal(37, length, dtype=dtype) / 8
    values[5, -1], values[6, 0] = np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        for axis in (0, 1):
            for name in ("sum", "prod", "max", "min", "mean", "var"):
                expected = getattr(np, name)(values.astype("float64"), axis)
                actual = seen(getattr(sg, name)(own(values), axis))
                np.testing.assert_allclose(actual, expected, rtol=40 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32"])
@pytest.mark.parametrize("shape", [(200_003,), (5, 40_000), (30_000, 3)])
def test_narrow_integers_are_summed_in_64_bits(shape, dtype):
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for values in (np.random.default_rng(0).integers(low, high, shape, endpoint=True), np.full(shape, low or high)):
        for axis in (None, 0, -1):
            same(seen(own(values.astype(dtype)).sum(axis)), values.sum(axis))


def test_running_sums_never_fall_and_stand_still_at_zeros():
    values = np.exp(normal(3, 10_007) * 8) * (normal(3, 10_007, seed=1) > 0)
    running = sg.cumulative_sum(own(values), axis=1)
    close(running, np.cumsum(values, 1, "float64"))
    steps = np.diff(seen(running))
    assert (steps >= 0).all() and (steps[values[:, 1:] == 0] == 0).all()
    assert np.signbit(seen(sg.cumulative_sum(sg.full((40,), -0.0)))).all()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("first", "second", "axis"),
    [((2, 5000, 3), (2, 5000, 3), -1), ((3, 70), (3, 70), 0), ((4, 1, 3, 5), (6, 3, 1), -2)],
)
def test_cross_products(first, second, axis, layout):
    a, b = normal(*first), normal(*second, seed=1)
    close(sg.linalg.cross(own(a, layout), own(b, layout), axis=axis), np.cross(a, b, axis=axis), scale=10)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "complex64", "complex128"])
def test_masks_and_several_indices(dtype, layout):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 200, (40, 51)).astype(dtype)
    x = own(values, layout)
    for share in (0, 0.4, 1):
        mask = rng.random(values.shape) < share
        same(seen(x[own(mask, layout)]), values[mask])
        same([seen(axis) for axis in sg.nonzero(own(mask, layout))], mask.nonzero())
    rows, columns = rng.integers(-40, 40, 20_000), rng.integers(-51, 51, 20_000)
    same(seen(x[own(rows), own(columns, layout)]), values[rows, columns])
    same(seen(x[:, own(columns[:700])]), values[:, columns[:700]])
    for bad in (51, -52, -(2**63)):
        columns[-1] = bad
        for key in ((own(rows), own(columns)), (0, own(columns))):
            with pytest.raises(IndexError, match=f"index {bad} is out of range"):
                x[key] = 0
    same(seen(x), values)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_scatters_that_multiply_complex_numbers(dtype):
    x, values = [np.exp(1j * normal(300, n, seed=n)).astype(dtype) for n in (5, 70)]
    index, expected = np.random.default_rng(0).integers(0, 5, values.shape), x.astype("complex128")
    np.multiply.at(expected, (np.arange(300)[:, None], index), values)
    close(sg.scatter_reduce(own(x), 1, own(index), own(values), "prod"), expected, scale=10)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_nextafter_of_every_half_float(name):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16)
    ours, theirs = sg.bitcast(own(every.numpy()), getattr(sg, name)), every.view(getattr(torch, name))
    for goal in (0.0, -0.0, 1.0, -np.inf, np.inf, np.nan):
        actual = seen(sg.nextafter(ours, goal).float())
        expected = torch.nextafter(theirs, torch.full_like(theirs, goal)).float().numpy()
        same(actual, expected)
        same(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]))
