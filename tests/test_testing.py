"""`assert_close` and `check_gradients`: they pass what is right, and say what is wrong."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe.testing import assert_close, check_gradients

pytestmark = pytest.mark.usefixtures("backend")


def passes(check, *arguments, **options):
    try:
        check(*arguments, **options)
    except AssertionError:
        return False
    return True


@given(
    st.sampled_from(["float16", "bfloat16", "float32", "float64", "complex64"]),
    st.sampled_from([0.0, 1.0, -300.0, math.inf, math.nan]),
    st.booleans(),
)
def test_verdicts_are_pytorchs(name, value, equal_nan):
    for other in [-value, 1.0, *(value * (1 + 0.3**power) + 0.3**power for power in range(1, 20))]:
        a, b = (torch.tensor([number], dtype=getattr(torch, name)) for number in (other, value))
        verdict = passes(torch.testing.assert_close, a, b, equal_nan=equal_nan)
        assert passes(assert_close, sg.asarray(a), sg.asarray(b), equal_nan=equal_nan) == verdict


def test_what_may_be_compared():
    x = sg.asarray([0.1, 2], dtype=sg.float64)
    assert_close(x, [0.1, 2.0], rtol=0, atol=0)
    assert_close(x.float(), [0.1, 2.0], rtol=0, atol=0)
    assert_close(x.float().requires_grad_(), np.array([0.1, 2], np.float32))
    assert_close(x.half(), x, check_dtype=False)
    assert_close({"a": [x, None], "b": "text", "c": 3}, {"c": 3, "b": "text", "a": (x, None)})
    assert_close(sg.asarray([2**64 - 1], dtype=sg.uint64), [2**64 - 1])
    assert_close(sg.asarray([1e300], dtype=sg.float64), [1e300])


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (sg.zeros(2, 2), [[0, 1], [3, 0]], r"2 of 4 elements differ; the worst, at \(1, 0\), is 0.0, not 3"),
        (sg.zeros(2), sg.zeros(1, 2), r"the shape is \(2,\), not \(1, 2\)"),
        (sg.zeros(2), np.zeros(2), "the dtype is float32, not float64"),
        (sg.asarray([2**53]), [2**53 + 1], "1 of 1"),
        (sg.asarray([1]), [1.5], "1 of 1"),
        (sg.asarray([math.inf]), [1e300], "1 of 1"),
        (0.1, 0.100001, "1 of 1"),
        ({"w": [sg.ones(1)]}, {"w": [sg.zeros(1)]}, r"at \['w'\]\[0\], 1 of 1"),
        ({"w": 1}, {"v": 1}, r"the keys are \['w'\], not \['v'\]"),
        ([sg.ones(1)], [], "the length is 1, not 0"),
        (None, sg.ones(1), "None is not"),
    ],
)
def test_differences_are_described(actual, expected, message):
    with pytest.raises(AssertionError, match=message):
        assert_close(actual, expected)


def doubles(*shape):
    return sg.linspace(0.5, 2, math.prod(shape), dtype=sg.float64).reshape(shape)


def test_right_gradients_pass_and_inputs_are_left_alone():
    x = doubles(2, 3).requires_grad_()
    check_gradients(lambda a, b, k: (sg.sin(a * b) * k, a.argmax(), b.sum()), [x, doubles(3), 2], order=3)
    assert x.grad is None
    assert x.tolist() == doubles(2, 3).tolist()


def test_a_gradient_that_is_wrong_in_one_element_of_many():
    def leaky(x):
        return sg.where(sg.arange(500) == 321, x.detach(), x)

    with pytest.raises(AssertionError, match="order 1 by input 0, in a random direction"):
        check_gradients(leaky, doubles(500))


def test_a_gradient_that_is_wrong_only_at_second_order():
    def square(x):
        return 2 * x * x.detach() - x.detach() ** 2

    check_gradients(square, doubles(3), order=1)
    with pytest.raises(AssertionError, match="order 2 by input 0"):
        check_gradients(square, doubles(3))


@pytest.mark.parametrize("function", [lambda x: x.detach(), lambda x: sg.where(x > 0, x, sg.sqrt(-x))])
def test_lost_and_nan_gradients(function):
    with pytest.raises(AssertionError, match="order 1"):
        check_gradients(function, doubles(3))


def test_a_check_that_could_prove_nothing_is_refused():
    with pytest.raises(TypeError, match="need float64"):
        check_gradients(sg.exp, sg.ones(2))
    with pytest.raises(TypeError, match="no real floating-point tensor"):
        check_gradients(sg.argmax, doubles(2))
    with pytest.raises(ValueError, match="at least 1"):
        check_gradients(sg.exp, doubles(2), order=0)
