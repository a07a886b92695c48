"""Solvers, determinants, norms and products against NumPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import singe as sg
from singe import linalg

from .matrices import INEXACT, adjoint, close, gaussian, matrices, precise, regular
from .oracles import check, pairs, shapes, tensor

pytestmark = pytest.mark.usefixtures("backend")

REGULAR = matrices(square=True, make=regular)
MATRIX_ORDERS = ["fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf]


@given(REGULAR, st.sampled_from([None, (), (1,), (3, 1, 1)]), st.integers(0, 3))
def test_solve_and_inv(pair, batch, count):
    x, a = pair
    b = gaussian(*(a.shape[-1:] if batch is None else (*batch, a.shape[-1], count)), dtype="float32")
    result = linalg.solve(x, tensor(b))
    assert result.dtype is x.dtype
    close(result, np.linalg.solve(a, b), a.dtype)
    close(linalg.inv(x), np.linalg.inv(a), a.dtype)


@given(REGULAR, st.booleans(), st.booleans())
def test_lu_solve(pair, left, conjugated):
    x, a = pair
    a = adjoint(a) if conjugated else a
    b = gaussian(2, a.shape[-1], dtype=a.dtype.name)
    result = linalg.lu_solve(*linalg.lu_factor(x), tensor(b.T if left else b), left=left, adjoint=conjugated)
    close(result, np.linalg.inv(a) @ b.T if left else b @ np.linalg.inv(a), a.dtype)


@given(matrices(square=True, make=lambda a: a / 4 + np.eye(a.shape[-1], dtype=a.dtype) * 2), *[st.booleans()] * 3)
def test_solve_triangular(pair, upper, left, unit):
    x, a = pair
    t = np.triu(a) if upper else np.tril(a)
    t = np.where(np.eye(a.shape[-1]) * unit, 1, t)
    b = gaussian(2, a.shape[-1], dtype=a.dtype.name)
    result = linalg.solve_triangular(x, tensor(b.T if left else b), upper=upper, left=left, unitriangular=unit)
    close(result, np.linalg.inv(t) @ b.T if left else b @ np.linalg.inv(t), a.dtype)


@given(REGULAR)
def test_determinants(pair):
    x, a = pair
    tolerance = 50 * np.finfo(a.dtype).eps
    check(linalg.det(x), np.linalg.det(a), rtol=tolerance)
    for ours, theirs in zip(linalg.slogdet(x), np.linalg.slogdet(a)):
        check(ours, theirs, atol=tolerance)


def test_determinants_at_the_edges():
    check(linalg.det(tensor(np.diag([1e200, 1e200, -1e-200, 1e-200]))), -1.0, rtol=1e-12)
    check(linalg.slogdet(tensor(np.eye(3) * 1e300)).logabsdet, 900 * math.log(10))
    singular = sg.asarray([[1.0, 2.0], [2.0, 4.0]])
    assert [part.item() for part in (linalg.det(singular), *linalg.slogdet(singular))] == [0, 0, -math.inf]


@given(REGULAR, st.integers(-3, 5))
def test_matrix_power(pair, n):
    x, a = pair
    result = linalg.matrix_power(x, n)
    assert result.dtype is x.dtype and result.storage is not x.storage
    close(result, np.linalg.matrix_power(precise(a), n), a.dtype, roundings=100)


def test_integer_powers_are_exact():
    assert linalg.matrix_power(sg.asarray([[1, 1], [1, 0]]), 90)[0, 1].item() == 2880067194370816120


@given(matrices(make=lambda a: a[..., :2] @ a[..., :2, :][..., : a.shape[-1], :] if min(a.shape[-2:]) > 1 else a))
def test_pinv_and_rank_of_deficient_matrices(pair):
    x, a = pair
    close(linalg.pinv(x, rtol=1e-5), np.linalg.pinv(a, rtol=1e-5), a.dtype, roundings=2000)
    check(linalg.matrix_rank(x), np.full(a.shape[:-2], min(*a.shape[-2:], 2)))


def test_each_matrix_may_have_its_own_tolerance():
    a, rtol = np.stack([np.diag([4.0, 2.0, 1.0])] * 3), np.array([0.1, 0.3, 0.9])
    check(linalg.matrix_rank(tensor(a), rtol=tensor(rtol)), [3, 2, 1])
    check(linalg.pinv(tensor(a), rtol=tensor(rtol)), np.linalg.pinv(a, rtol=rtol))
    assert linalg.matrix_rank(sg.full((3, 3), 3e38)).item() == 1


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("order", [2, 1, 0, 3, 0.5, -1, -2, math.inf, -math.inf])
@given(data=st.data())
def test_vector_norm(order, data):
    shape = shapes(max_dims=3, min_side=int(order < 0), max_side=3)
    x, a = data.draw(pairs(INEXACT, shape, st.integers(-9, 9)))
    axis = data.draw(st.none() | st.permutations(range(a.ndim)).map(lambda axes: tuple(axes[:2])))
    options = {"axis": axis, "keepdims": data.draw(st.booleans()), "ord": order}
    rows = np.moveaxis(a, range(a.ndim) if axis is None else axis, range(a.ndim if axis is None else len(axis)))
    kept = np.sum(a, axis, keepdims=options["keepdims"]).shape
    expected = np.linalg.norm(rows.reshape(a.size // max(math.prod(kept), 1), math.prod(kept)), order, axis=0)
    check(linalg.vector_norm(x, **options), expected.reshape(kept).astype(a.real.dtype))


@pytest.mark.parametrize("order", [2, 3, 200, -2])
@pytest.mark.parametrize("scale", [1e37, 1e-37])
def test_norms_do_not_overflow_on_the_way(order, scale):
    expected = np.float32(np.linalg.norm([3.0, 4.0], order) * scale)
    check(linalg.vector_norm(sg.asarray([3 * scale, -4j * scale]), ord=order), expected)


@pytest.mark.parametrize("order", [1, 2, 3, -1, math.inf])
@pytest.mark.parametrize("special", [math.inf, math.nan])
def test_norms_of_values_that_are_not_finite(order, special):
    a = np.array([2.0, special])
    check(linalg.vector_norm(tensor(a), ord=order), np.linalg.norm(a, order))


@given(matrices(), st.sampled_from(MATRIX_ORDERS), st.booleans())
def test_matrix_norm(pair, order, keepdims):
    x, a = pair
    if 0 in a.shape[-2:] and order in (-1, -2, -math.inf):
        order = -order
    scale = 2.0 ** np.frexp(np.abs(a).max(initial=0))[1].item()  # NumPy's own sums of squares overflow
    expected = np.linalg.matrix_norm(precise(a) / scale, ord=order, keepdims=keepdims) * scale
    close(linalg.matrix_norm(x, ord=order, keepdims=keepdims), expected, a.dtype, scale=a, roundings=100)


@pytest.mark.parametrize(("order", "axis"), [(None, None), (1, 1), (None, (0, 2)), (1, (2, 0)), ("nuc", (0, 1))])
@pytest.mark.parametrize("keepdims", [False, True])
def test_norm(order, axis, keepdims):
    a = gaussian(2, 3, 4)
    expected = np.linalg.norm(a, order, axis, keepdims)
    check(linalg.norm(tensor(a), order, axis, keepdims), expected)
    check(linalg.norm(tensor(a), order, dim=axis, keepdim=keepdims), expected)


@given(st.data(), st.sampled_from(["int8", "uint16", "float16", "float32", "complex128"]), st.integers(-3, 3))
def test_cross_outer_and_trace(data, dtype, offset):
    (x, a), (y, b) = (data.draw(pairs(dtype, shape, st.integers(0, 20))) for shape in ((2, 3, 4), (3, 1)))
    check(linalg.cross(x, y, axis=-2), np.linalg.cross(a, b, axis=-2))
    check(linalg.outer(x[0, 0], y[:, 0]), np.outer(a[0, 0], b))
    check(linalg.trace(x, offset=offset), np.linalg.trace(a, offset=offset))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("inv", linalg.inv),
        ("solve", lambda x: linalg.solve(x, sg.ones(2))),
        ("matrix_power", lambda x: linalg.matrix_power(x, -2)),
        ("lu_solve", lambda x: linalg.lu_solve(*linalg.lu_factor(x), sg.ones(2))),
        ("solve_triangular", lambda x: linalg.solve_triangular(x, sg.ones(2), upper=True)),
    ],
)
def test_a_singular_matrix_is_named(name, call):
    x = sg.asarray([[[[1.0, 2.0], [0.0, 1.0]], [[1.0, 2.0], [0.0, 0.0]]]])
    with pytest.raises(linalg.LinAlgError, match=rf"{name}: matrix \[0, 1\] of the batch is singular"):
        call(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.inv(sg.ones(2, 3)), r"inv: expected square matrices, but the shape is \(2, 3\)"),
        (lambda: linalg.svd(sg.ones(3)), "svd: expected at least two axes"),
        (lambda: linalg.solve(sg.eye(2), sg.ones(3)), r"solve: right-hand sides of shape \(3,\) do not fit"),
        (lambda: linalg.solve(sg.eye(2), sg.ones(())), r"solve: right-hand sides of shape \(\) do not fit"),
        (lambda: linalg.solve(sg.ones(2, 1, 1), sg.ones(3, 1, 1)), "solve: "),
        (lambda: linalg.lu_solve(sg.eye(2), sg.asarray([0, 1]), sg.ones(2)), "lu_solve: pivots must be from 1 to 2"),
        (lambda: linalg.lu_solve(sg.eye(2), sg.asarray([1]), sg.ones(2)), "lu_solve: pivots of shape"),
        (lambda: linalg.qr(sg.eye(2), mode="raw"), "qr: mode must be one of"),
        (lambda: linalg.eigh(sg.eye(2), "X"), "eigh: UPLO must be one of"),
        (lambda: linalg.matrix_norm(sg.eye(2), ord=3), "matrix_norm: ord must be one of"),
        (lambda: linalg.norm(sg.ones(2), "fro"), "norm: order 'fro' does not apply"),
        (lambda: linalg.cross(sg.ones(2), sg.ones(2)), "cross: .* must have size 3"),
        (lambda: linalg.outer(sg.eye(2), sg.ones(2)), "outer: expected two vectors"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
