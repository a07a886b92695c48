"""Products in big-integer lanes: within a plain dot product's error bound, exact for integers, and never stale."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import singe as sg
from singe.reference import lanes

UNIT_ROUNDOFF = Fraction(1, 2**24)
HALF_A_SUBNORMAL = Fraction(1, 2**150)
GREATEST = Fraction(float(np.finfo(np.float32).max))


@pytest.fixture(autouse=True)
def _in_narrow_panels(monkeypatch):
    monkeypatch.setattr(lanes, "_PANEL", 7)
    with sg.configure(native=False):
        yield


def product(a, b):
    right = sg.tensor(b)
    result = sg.tensor(a) @ right
    assert right.storage.derived.entries, "the lanes were not used"
    return result.numpy()


@st.composite
def operands(draw):
    depth, rng = draw(st.sampled_from([8, 9, 18, 40])), np.random.default_rng(draw(st.integers(0, 2**32)))

    def vectors(count):
        centre, spread = draw(st.sampled_from([-140, -70, 0, 0, 60])), draw(st.sampled_from([0, 3, 8, 14, 25, 60]))
        values = rng.normal(size=(count, depth)) * 2.0 ** (centre + rng.integers(-spread, spread + 1, (count, depth)))
        values = (values * (rng.random(values.shape) >= draw(st.sampled_from([0, 0, 0.5, 0.9])))).astype(np.float32)
        for value in draw(st.lists(st.floats(width=32) | st.sampled_from([math.inf, -math.inf, math.nan]), max_size=2)):
            values[rng.integers(count), rng.integers(depth)] = value
        if draw(st.booleans()):
            values[rng.integers(count)] = 0
        return values

    a, b, half = vectors(3), vectors(12), depth // 2
    if draw(st.booleans()):  # the terms cancel in pairs
        a[:, half : 2 * half], b[:, half : 2 * half] = a[:, :half], -b[:, :half]
    return a, b.T


@given(operands())
@settings(max_examples=6 * settings().max_examples)
def test_floats_keep_the_error_bound_of_a_plain_dot_product(pair):
    a, b = pair
    for (i, j), got in np.ndenumerate(product(a, b)):
        factors = list(zip(a[i].tolist(), b[:, j].tolist()))
        if not (np.isfinite(a[i]).all() and np.isfinite(b[:, j]).all()):
            np.testing.assert_equal(got, sum(x * y for x, y in factors))
            continue
        terms = [Fraction(x) * Fraction(y) for x, y in factors]
        allowed = len(terms) * UNIT_ROUNDOFF * sum(map(abs, terms)) + HALF_A_SUBNORMAL
        if math.isinf(got):
            assert int(np.sign(got)) * sum(terms) + allowed > GREATEST
        else:
            assert abs(Fraction(float(got)) - sum(terms)) <= allowed


@pytest.mark.parametrize("sign", [1, -1])
def test_the_greatest_totals_stay_in_their_lanes(sign):
    a, b = np.full((2, 16), 1 - 2.0**-24, np.float32), np.full((16, 12), sign * (1 - 2.0**-24), np.float32)
    np.testing.assert_array_equal(product(a, b), (a.astype(float) @ b).astype(np.float32))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
@pytest.mark.parametrize("limit", [0, 127, 2**14 - 1, 2**14, 2**30 - 1, 2**30, 2**64])
def test_integers_are_exact_on_both_sides_of_each_lane_width(dtype, limit):
    low, high = max(-limit, np.iinfo(dtype).min), min(limit, np.iinfo(dtype).max)
    values = np.random.default_rng(0).integers(low, high, (15, 8), dtype, endpoint=True)
    values[[0, 3]], values[4] = high, low
    np.testing.assert_array_equal(product(values[:3], values[3:].T), values[:3] @ values[3:].T)


@pytest.mark.parametrize("dtype", [sg.float32, sg.int32])
@pytest.mark.parametrize("rows", [1, 8])
def test_packed_weights_are_kept_until_they_may_have_changed(dtype, rows):
    x, weight = sg.ones((rows, 8), dtype=dtype), sg.ones((8, 12), dtype=dtype)

    def corner():
        return (x @ weight)[0, 0].item()

    assert corner() == 8
    (packed,) = weight.storage.derived.entries.values()
    assert corner() == 8
    assert [form is packed for form in weight.storage.derived.entries.values()] == [True]
    weight.T[0].add_(1)
    assert corner() == 16
    shared = weight.numpy()
    assert corner() == 16
    shared[0, 0] = 100
    assert corner() == 114
    assert weight.storage.derived is None
