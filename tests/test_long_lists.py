"""`asarray` of sequences that are long enough for its bulk conversions."""

import math

import numpy as np
import pytest

import singe as sg

from .oracles import check, normal

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("values", [range(50), (True, False) * 25, [1, 2.75, True, 0.0] * 25], ids=type)
def test_numbers_of_any_kind(values, dtype):
    check(sg.asarray(values, dtype=getattr(sg, dtype)), np.array(values).astype(dtype), rtol=0)
    check(sg.asarray([values, values], dtype=getattr(sg, dtype)), np.array([values, values]).astype(dtype), rtol=0)


def test_floats_are_rounded_once_and_may_overflow():
    values = [1 + 2**-11 + 2**-40, 1e300, -65520.0] * 20
    assert sg.asarray(values, dtype=sg.float16).tolist() == [1 + 2**-10, math.inf, -math.inf] * 20
    assert sg.asarray(values).tolist() == [1 + 2**-11, math.inf, -65520] * 20


@pytest.mark.parametrize(
    ("last", "error", "message"),
    [
        (256, OverflowError, "256 is out of range for uint8"),
        (-1.5, OverflowError, "-1.5 is out of range for uint8"),
        (math.nan, ValueError, "nan cannot be stored as uint8"),
        (1j, TypeError, "1j cannot be stored as uint8"),
    ],
)
def test_a_number_that_does_not_fit_is_named(last, error, message):
    with pytest.raises(error, match=message):
        sg.asarray([1] * 99 + [last], dtype=sg.uint8)


def test_lists_of_arrays():
    a = normal(40, 3)
    for items in (
        list(a),
        list(a.T),
        list(a[:, 0]),
        [list(a), list(a)],
        [a[0], a[1].astype("float64")],
        [a[0, 0, ...]],
    ):
        check(sg.asarray(items), np.array(items), rtol=0)
    check(sg.asarray(list(a.astype(">f4"))), a, rtol=0)
    check(sg.asarray(list(a), dtype=sg.int32), a.astype("int32"))
    with pytest.raises(ValueError, match=r"ragged: items at depth 1 have shapes \(3,\) and \(2,\)"):
        sg.asarray([a[0], a[1, :2]])


def test_the_list_is_left_as_it_was():
    rows = [[1, 2], [3, 4]]
    assert sg.asarray([rows, rows]).tolist() == [rows, rows] == [[[1, 2], [3, 4]]] * 2


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_numbers_keep_their_parts_both_ways(dtype):
    parts = [0.0, -0.0, 1.5, -math.inf, math.nan]
    values = [complex(real, imaginary) for real in parts for imaginary in parts] * 24
    x = sg.asarray(values, dtype=getattr(sg, dtype))
    assert x.numpy().tobytes() == np.array(values, dtype).tobytes()
    assert repr(x[7:].tolist()) == repr(values[7:])
    assert repr(x.reshape(-1, 2).T.tolist()) == repr([values[::2], values[1::2]])
