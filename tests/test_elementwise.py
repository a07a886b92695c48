"""Elementwise functions against NumPy and SciPy: on every dtype's awkward values, and in every layout."""

import itertools
import math
import operator

import numpy as np
import pytest
import scipy.special
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import singe as sg

from .oracles import COMPLEXES, DTYPES, FLOATS, INTEGERS, LAYOUTS, array, check, normal, pairs, tensor

pytestmark = [pytest.mark.usefixtures("backend"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

inf, nan = math.inf, math.nan
ALL_FLOATS = ["float16", *FLOATS]
REALS = INTEGERS + ALL_FLOATS
ANALYTIC = "sqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
ORACLES = {
    "erf": scipy.special.erf,
    "erfc": scipy.special.erfc,
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "relu": lambda x: np.maximum(x, 0),
    "floor_divide": lambda a, b: np.where(np.isinf(a) | np.isinf(b), a / b, a // b) if a.dtype.kind == "f" else a // b,
}


def table(*rows):
    return {name: dtypes for names, dtypes in rows for name in names.split()}


UNARY = table(
    (ANALYTIC + " erf erfc sigmoid rsqrt reciprocal deg2rad rad2deg", ALL_FLOATS),
    ("abs negative positive sign square ceil floor trunc round relu conj", REALS),
    ("isnan isinf isfinite logical_not", DTYPES),
    ("signbit", ALL_FLOATS),
    ("bitwise_invert", ["bool", *INTEGERS]),
)
BINARY = table(
    ("add multiply maximum minimum less less_equal greater greater_equal", ["bool", *REALS]),
    ("subtract floor_divide remainder fmod", REALS),
    ("divide pow atan2 hypot logaddexp copysign nextafter", ALL_FLOATS),
    ("equal not_equal logical_and logical_or logical_xor", DTYPES),
    ("bitwise_and bitwise_or bitwise_xor", ["bool", *INTEGERS]),
    ("bitwise_left_shift bitwise_right_shift", INTEGERS),
)


def awkward(dtype):
    kind = np.dtype(dtype).kind
    if kind == "b":
        return np.array([False, True])
    if kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([low, low + 1, high, high - 1, 0, 1, 2, 3, 7, 63, 64] + [-1, -3, -7] * (low < 0), dtype)
    if kind == "c":
        parts = [0.0, -0.0, 1.0, -2.5, inf, -inf, nan]
        return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    sizes = [0, 1e-3, 0.5, 1, 1.5, 2.5, 3, 7, 100, 800, inf]
    return np.array([*sizes, *(-float(size) for size in sizes), nan], dtype)


def expected(name, *operands):
    """The oracle's answer. Floats are computed in float64 and rounded once."""
    oracle, dtype = ORACLES.get(name) or getattr(np, name), operands[0].dtype
    if dtype.kind != "f" or name == "nextafter":
        return oracle(*operands)
    result = np.asarray(oracle(*[operand.astype("float64") for operand in operands]))
    return result.astype(dtype) if result.dtype.kind == "f" else result


def agree(name, *operands):
    arrays = [values for _, values in operands]
    smallest = np.finfo(arrays[0].dtype).smallest_normal if arrays[0].dtype.kind == "f" else 0
    check(getattr(sg, name)(*[x for x, _ in operands]), expected(name, *arrays), atol=smallest)


@pytest.mark.parametrize("name", UNARY)
def test_unary_on_awkward_values(name):
    for dtype, layout in zip(UNARY[name], itertools.cycle(LAYOUTS)):
        agree(name, (tensor(awkward(dtype), layout), awkward(dtype)))


@pytest.mark.parametrize("name", BINARY)
def test_binary_on_awkward_values(name):
    for dtype in BINARY[name]:
        row = awkward(dtype)
        agree(name, (tensor(row[:, None]), row[:, None]), (tensor(row), row))


def moderate(dtype):
    return {"min_value": -64, "max_value": 64} if np.dtype(dtype).kind == "f" else None


@given(st.data())
def test_every_unary_in_any_layout(data):
    dtype = data.draw(st.sampled_from(DTYPES))
    operand = data.draw(pairs(dtype, elements=moderate(dtype)))
    for name in UNARY:
        if dtype in UNARY[name]:
            agree(name, operand)


@given(st.data())
def test_every_binary_in_any_layouts(data):
    dtype = data.draw(st.sampled_from(DTYPES))
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=4)).input_shapes
    elements = st.integers(-64, 64).map(lambda n: n / 4) if np.dtype(dtype).kind == "f" else None
    operands = [data.draw(pairs(dtype, shape, elements)) for shape in shapes]
    for name in BINARY:
        if dtype in BINARY[name]:
            agree(name, *operands)


ZERO_AT_ZERO = "sqrt expm1 log1p sin tan asin atan sinh tanh asinh atanh erf ceil trunc round"


@pytest.mark.parametrize("name", ZERO_AT_ZERO.split())
def test_zero_keeps_its_sign(name):
    for dtype in (sg.bfloat16, sg.float16, sg.float32, sg.float64):
        assert sg.signbit(getattr(sg, name)(sg.asarray([-0.0, 0.0], dtype=dtype))).tolist() == [True, False]


@pytest.mark.parametrize("name", [*ANALYTIC.split(), "abs", "sign", "round", "conj"])
@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_functions_on_and_off_their_branch_cuts(name, dtype):
    sizes = [0.0, 1e-200, 1e-9, 0.3, 1, 2.5, 30, 705, 1e30, 1e200, inf]
    parts = [*sizes, *(-size for size in sizes), nan]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)]).astype(dtype)
    wide = z.astype("complex128")
    oracles = {"log1p": scipy.special.log1p, "expm1": scipy.special.expm1}
    actual = array(getattr(sg, name)(tensor(z)))
    wanted = oracles.get(name, getattr(np, name))(wide).astype(actual.dtype)
    # The standard leaves some signs open at infinity, and its own suite checks the special values there.
    ordinary = np.isfinite(z) & np.isfinite(wanted)
    np.testing.assert_allclose(actual[ordinary], wanted[ordinary], rtol=20 * np.finfo(dtype).eps, atol=1e-305)
    if name in ("atan", "atanh"):  # the standard makes both parts NaN where the C library keeps a zero
        ordinary |= np.isnan(z) & ((z.real == 0) | (z.imag == 0))
    if name not in ("sign", "expm1", "log1p"):
        for part in (np.real, np.imag):
            np.testing.assert_allclose(abs(part(actual))[~ordinary], abs(part(wanted))[~ordinary], rtol=1e-6)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "pow"])
def test_complex_arithmetic(name):
    a, b = normal(4, 1, dtype="float64") + 1j * normal(4, 1, seed=1), normal(5, dtype="float64") + 2j
    check(getattr(sg, name)(tensor(a), tensor(b, "flipped")), getattr(np, name)(a, b))


def test_complex_numbers_from_parts_and_back():
    radius, turn = abs(normal(6)), normal(6, seed=1)
    z = sg.polar(tensor(radius), tensor(turn))
    check(z, torch.polar(torch.tensor(radius), torch.tensor(turn)))
    check(sg.angle(z), np.angle(array(z)))
    check(sg.complex(z.imag, z.real), 1j * array(z).conj())


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_powers_wrap_around(dtype):
    bases, exponents = awkward(dtype)[:, None], np.array([0, 1, 2, 5, 64, 127], dtype)
    check(tensor(bases) ** tensor(exponents), bases**exponents)


OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift"


@pytest.mark.parametrize("name", OPERATORS.split())
def test_operators_plain_reflected_and_in_place(name):
    function, in_place = getattr(operator, name), getattr(operator, "i" + name.rstrip("_"))
    a = np.array([[1, 2, 3], [4, 5, 6]], "float32" if name == "truediv" else "int32")
    check(function(tensor(a), tensor(a[0])), function(a, a[0]))
    check(function(tensor(a), 2), function(a, 2))
    check(function(2, tensor(a)), function(2, a))
    x = tensor(a, "strided")
    assert in_place(x, 2) is x
    check(x, function(a, 2))


@pytest.mark.parametrize("dtype", ["int8", "int64", "float16", "float32", "float64", "complex64"])
def test_every_vector_tail(dtype):
    for length in range(1, 68):
        whole = sg.full(length + 2, 6, dtype=getattr(sg, dtype))
        whole[1:-1] += sg.full(length, 2, dtype=whole.dtype)
        assert whole.tolist() == [6] + [8] * length + [6]


def test_results_that_other_libraries_got_wrong():
    assert (sg.asarray([[9]]) % sg.asarray([[2, 4, 5]])).tolist() == [[1, 1, 4]]
    assert (sg.asarray([inf, -inf, nan]) == sg.asarray([inf, -inf, nan])).tolist() == [True, True, False]
    least = sg.asarray([-(2**31)], dtype=sg.int32)
    assert [(least // -1).item(), (least % -1).item(), (least // 0).item(), (least % 0).item()] == [-(2**31), 0, 0, 0]
    assert (sg.asarray([2**53, 2**53 + 1]) == 2**53 + 1).tolist() == [False, True]
    assert (sg.asarray([-7, 7]) % sg.asarray([3, -3])).tolist() == [2, -2]
    assert (sg.asarray(1e-10) % 1).item() == np.float32(1e-10)
    assert sg.round(sg.asarray([0.5, 1.5, 2.5, -2.5])).tolist() == [0, 2, 2, -2]
    assert abs(sg.erf(sg.asarray(0.5, dtype=sg.float64)).item() - 0.5204998778130465) < 1e-14


@pytest.mark.parametrize("dtype", [sg.float16, sg.bfloat16, sg.float32, sg.float64])
def test_sigmoid_saturates(dtype):
    x = sg.asarray([-800, 0, 800], dtype=dtype).requires_grad_()
    y = sg.sigmoid(x)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([0, 0.5, 1], [0, 0.25, 0])


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_integers_compare_exactly_across_signedness_and_range(name):
    compare = getattr(operator, name)
    signed, unsigned = [-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1], [0, 2**53, 2**53 + 1, 2**63, 2**64 - 1]
    a, b = sg.asarray(signed)[:, None], sg.asarray(unsigned, dtype=sg.uint64)
    assert compare(a, b).tolist() == [[compare(i, u) for u in unsigned] for i in signed]
    assert compare(b, a).tolist() == [[compare(u, i) for u in unsigned] for i in signed]
    for number in (-1, 256, 2**70):
        assert compare(sg.asarray([0, 255], dtype=sg.uint8), number).tolist() == [compare(n, number) for n in (0, 255)]


@given(pairs(REALS, (3, 4)), pairs("bool", (4,)))
def test_choosing_and_clipping(pair, mask):
    (x, a), (chosen, picks) = pair, mask
    check(sg.where(chosen, x, x[0]), np.where(picks, a, a[0]))
    check(sg.masked_fill(x, chosen, 3), np.where(picks, 3, a))
    check(sg.clip(x, 2, 9), np.clip(a, 2, 9))
    check(sg.clip(x, x[0], x[1]), np.clip(a, a[0], a[1]))
    check(sg.clip(x, max=5), np.clip(a, None, 5))


@pytest.mark.parametrize("dtype", ["int8", "uint64", *FLOATS, "complex128"])
@pytest.mark.parametrize("equal_nan", [False, True])
def test_isclose(dtype, equal_nan):
    row = awkward(dtype)
    x, y, options = tensor(row[:, None]), tensor(row), {"rtol": 0.3, "atol": 0.01, "equal_nan": equal_nan}
    wide = row.astype(np.result_type(dtype, "float64"))
    check(sg.isclose(x, y, **options), np.isclose(wide[:, None], wide, **options))
    assert sg.allclose(y, y, **options) == np.allclose(row, row, **options)
    assert sg.array_equal(y, y) == np.array_equal(row, row)
    assert not sg.array_equal(x, y)


@pytest.mark.parametrize("dtype", ["int8", *ALL_FLOATS, "complex64"])
def test_nan_to_num(dtype):
    check(sg.nan_to_num(tensor(awkward(dtype))), np.nan_to_num(awkward(dtype)))
    check(sg.nan_to_num(tensor(awkward(dtype)), 1, 2, 3), np.nan_to_num(awkward(dtype), nan=1, posinf=2, neginf=3))


def test_lerp_is_exact_at_its_ends():
    start, end = sg.asarray([1e8, -3.0]), sg.asarray([1e-3, 5.0])
    assert sg.lerp(start, end, 1).tolist() == end.tolist()
    assert sg.lerp(start, end, sg.asarray([0.0, 0.75])).tolist() == [1e8, 3]


@pytest.mark.parametrize(("dtype", "start", "end"), [("uint8", 200, 100), ("int8", -100, 100), ("float16", -4e4, 4e4)])
def test_lerp_spans_more_than_its_dtype_holds(dtype, start, end):
    ends = [tensor(np.array([value], dtype)) for value in (start, end)]
    for weight in (0.25, 0.75):
        for given_as in (weight, tensor(np.array(weight, "float16" if dtype == "float16" else "float32"))):
            assert sg.lerp(*ends, given_as).tolist() == [start + weight * (end - start)]


def test_lerp_takes_a_complex_weight():
    assert (
        sg.lerp(sg.asarray([1j]), 2, 0.5j).tolist()
        == torch.lerp(torch.tensor([1j]), torch.tensor(2 + 0j), 0.5j).tolist()
    )


def test_bfloat16_rounds_once_as_pytorch_does():
    a, b = [torch.tensor(normal(70, seed=seed)).bfloat16() for seed in range(2)]
    x, y = [sg.asarray(each.tolist(), dtype=sg.bfloat16) for each in (a, b)]
    for name in ("add", "subtract", "multiply", "divide", "maximum", "nextafter"):
        assert getattr(sg, name)(x, y).tolist() == getattr(torch, name)(a, b).tolist()


def test_integers_are_close_by_their_exact_gap(backend):
    x, y = sg.asarray([2**62 + 1, -(2**63), 5]), sg.asarray([2**62, 2**63 - 1, 6])
    assert sg.isclose(x, y, rtol=0).tolist() == [False, False, False]
    assert sg.isclose(x, y, rtol=0, atol=1).tolist() == [True, False, True]
    assert sg.isclose(sg.asarray([-128, 127], dtype=sg.int8), 127, atol=254).tolist() == [False, True]


@pytest.mark.parametrize(
    "update",
    [
        lambda x, a, b: x.lerp_(a, b),
        lambda x, a, b: x.lerp_(a, 0.75),
        lambda x, a, b: x.addcmul_(a, b, value=-2),
        lambda x, a, b: x.addcdiv_(a, b),
    ],
)
def test_gradients_through_formulas_in_place(update):
    values, grads = np.random.default_rng(0).uniform(0.2, 0.9, (3, 5)), []
    for convert in (sg.tensor, torch.tensor):
        x, a, b = leaves = [convert(row).requires_grad_() for row in values]
        y = update(x * 2, a, b)
        (y * y).sum().backward()
        grads.append([[0] * 5 if leaf.grad is None else leaf.grad.tolist() for leaf in leaves] + [y.tolist()])
    np.testing.assert_allclose(*grads)
