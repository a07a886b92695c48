"""Decompositions: their defining properties, and their values against LAPACK's."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import singe as sg
from singe import linalg

from .matrices import (
    INEXACT,
    KINDS,
    adjoint,
    check_orthonormal,
    close,
    definite,
    gaussian,
    hermitian,
    matrices,
    precise,
)
from .oracles import array, check, tensor

pytestmark = pytest.mark.usefixtures("backend")


def check_lu(x, a):
    p, lower, upper = map(precise, linalg.lu(x))
    close(p @ lower @ upper, a, a.dtype)
    check_orthonormal(p, a.dtype)
    assert np.array_equal(lower, np.tril(lower)) and np.array_equal(upper, np.triu(upper))
    assert np.all(np.abs(lower) <= 1 + 1e-6)


def check_qr(x, a):
    for mode in ("reduced", "complete"):
        result, expected = linalg.qr(x, mode=mode), np.linalg.qr(a, mode)
        assert (result.Q.shape, result.R.dtype.name) == (expected.Q.shape, a.dtype.name)
        q, r = map(precise, result)
        close(q @ r, a, a.dtype)
        check_orthonormal(q, a.dtype)
        assert np.array_equal(r, np.triu(r))


def check_svd(x, a):
    for full in (False, True):
        result, expected = linalg.svd(x, full_matrices=full), np.linalg.svd(a, full)
        assert [(part.shape, part.dtype.name) for part in result] == [(e.shape, e.dtype.name) for e in expected]
        u, s, vh = map(precise, result)
        close(s, expected.S, a.dtype)
        close((u[..., : s.shape[-1]] * s[..., None, :]) @ vh[..., : s.shape[-1], :], a, a.dtype)
        check_orthonormal(u, a.dtype)
        check_orthonormal(adjoint(vh), a.dtype)
    close(linalg.svdvals(x), expected.S, a.dtype)


def check_eigh(x, a):
    result, expected = linalg.eigh(x), np.linalg.eigvalsh(a)
    assert (result.eigenvalues.dtype.name, result.eigenvectors.dtype) == (expected.dtype.name, x.dtype)
    values, vectors = map(precise, result)
    close(values, expected, a.dtype)
    close((vectors * values[..., None, :]) @ adjoint(vectors), hermitian(a), a.dtype)
    check_orthonormal(vectors, a.dtype)
    close(linalg.eigvalsh(x, UPLO="U"), np.linalg.eigvalsh(a, UPLO="U"), a.dtype)


def check_eig(x, a):
    result = linalg.eig(x)
    assert {part.dtype.name for part in result} == {np.result_type(a, np.complex64).name}
    values, vectors = map(precise, result)
    close(a @ vectors, vectors * values[..., None, :], a.dtype, scale=a, roundings=100)
    close(np.linalg.norm(vectors, axis=-2), np.ones(values.shape), a.dtype)
    close(precise(linalg.eigvals(x)).sum(-1), np.linalg.trace(precise(a)), a.dtype, scale=a, roundings=100)


CHECKS = {check_lu: False, check_qr: False, check_svd: False, check_eigh: True, check_eig: True}  # square only?


@pytest.mark.parametrize("check_one", CHECKS)
@given(data=st.data())
def test_any_shape_dtype_and_layout(check_one, data):
    x, a = data.draw(matrices(square=CHECKS[check_one]))
    check_one(x, a)
    check(x, a, rtol=0)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("check_one", CHECKS)
def test_every_hard_kind(check_one, kind, dtype):
    a = KINDS[kind](gaussian(4, 4, dtype=dtype))
    check_one(tensor(a), a)


@pytest.mark.parametrize(
    ("check_one", "shape"),
    [(check_lu, (19, 35)), (check_qr, (35, 18)), (check_qr, (17, 20)), (check_eigh, (13, 13)), (check_svd, (9, 12))],
)
def test_larger_matrices(check_one, shape):
    a = gaussian(*shape, dtype="complex64")
    check_one(tensor(a), a)


@pytest.mark.parametrize("check_one", CHECKS)
def test_a_batch_of_unlike_matrices(check_one):
    a = np.stack([KINDS[kind](gaussian(3, 3)) for kind in ("zero", "gaussian", "cyclic", "constant", "nilpotent")])
    check_one(tensor(a), a)


@given(matrices(make=lambda a: a))
def test_qr_has_lapacks_signs(pair):
    x, a = pair
    for ours, theirs in zip(linalg.qr(x), np.linalg.qr(a)):
        close(ours, theirs, a.dtype, roundings=500)


@pytest.mark.parametrize("shape", [(5, 5), (2, 3, 6), (6, 3), (0, 0), (2, 0)])
def test_lu_has_pytorchs_form(shape):
    a = gaussian(*shape)
    for name in ("lu", "lu_factor"):
        for ours, theirs in zip(getattr(linalg, name)(tensor(a)), getattr(torch.linalg, name)(torch.tensor(a))):
            check(ours, theirs, atol=1e-14)


@given(matrices(square=True, make=definite), st.booleans())
def test_cholesky_reads_one_triangle(pair, upper):
    x, a = pair
    x[..., ~(np.tri(a.shape[-1], dtype=bool).T if upper else np.tri(a.shape[-1], dtype=bool))] = np.nan
    result = linalg.cholesky(x, upper=upper)
    assert result.dtype is x.dtype
    close(result, np.linalg.cholesky(a, upper=upper), a.dtype)


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("spread", [0, 15])
def test_eigenvalues_survive_a_badly_scaled_similarity(dtype, spread):
    a, scales = gaussian(5, 5, dtype=dtype), np.logspace(-spread, spread, 5)
    ours, theirs = array(linalg.eigvals(tensor((a * scales / scales[:, None]).astype(dtype)))), np.linalg.eigvals(a)
    theirs = theirs[linear_sum_assignment(np.abs(ours[:, None] - theirs))[1]]
    close(ours, theirs, dtype)
    assert np.array_equal(ours.imag == 0, theirs.imag == 0)


def test_eigenvectors_survive_a_balancing_that_overflows():
    a = np.float32([[0, 0, 0], [0, -8.5e-19, -6.7e21], [6.7e23, 0, 0]])
    check_eig(tensor(a), a)


def test_small_values_keep_their_relative_accuracy():
    a = np.array([[1e20, 0, 0], [0, 2, 1], [0, 1, 2]], dtype="float32")
    check(linalg.svdvals(tensor(a)), np.float32([1e20, 3, 1]))
    check(linalg.eigvalsh(tensor(a)), np.float32([1, 3, 1e20]))


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["eig", "eigvals", "eigh", "eigvalsh", "svd", "svdvals", "pinv", "matrix_rank"])
def test_iterations_refuse_values_that_are_not_finite(name, poison):
    x = sg.ones(2, 3, 3)
    x[1, 2, 0] = poison
    with pytest.raises(linalg.LinAlgError, match=rf"{name}: matrix \[1\] of the batch contains NaN or infinity"):
        getattr(linalg, name)(x)


@pytest.mark.parametrize("name", ["lu", "qr", "inv", "det", "slogdet"])
def test_direct_methods_keep_nan_to_its_own_matrix(name):
    x = tensor(gaussian(2, 3, 3))
    x[0, 1, 1] = np.nan
    both, alone = (getattr(linalg, name)(each) for each in (x, x[1]))
    both, alone = (both[-1], alone[-1]) if isinstance(both, tuple) else (both, alone)
    assert np.isnan(array(both[0])).any()
    check(both[1], array(alone))


@pytest.mark.parametrize("rows", [[[1, 2], [2, 1]], [[1, 1], [1, 1]], [[-1]], [[0]], [[np.nan]], [[1, 0], [2j, 1]]])
def test_cholesky_needs_a_positive_definite_matrix(rows):
    with pytest.raises(linalg.LinAlgError, match="cholesky: the matrix is not positive definite"):
        linalg.cholesky(sg.asarray(rows))


@pytest.mark.parametrize(("given", "returned"), [("float16",) * 2, ("bfloat16",) * 2, ("int32", "float32")])
@pytest.mark.parametrize("name", ["cholesky", "det", "eigvalsh", "inv", "matrix_norm", "pinv", "svdvals"])
def test_other_dtypes_are_computed_in_float32(name, given, returned):
    a = np.float32([[4, 1], [1, 3]])
    result = getattr(linalg, name)(tensor(a).astype(getattr(sg, given)))
    check(result, getattr(np.linalg, name)(a), dtype=returned)
