"""The plugin's factorizations on each instruction set, at sizes that reach their blocks, tails and threads."""

import numpy as np
import pytest
import scipy.linalg

import singe as sg
from singe import linalg

from .matrices import KINDS, check_orthonormal, close, definite, gaussian, hermitian, precise
from .oracles import COMPLEXES, FLOATS, LAYOUTS, array, tensor
from .test_linalg_decompositions import check_eigh, check_lu, check_qr, check_svd
from .test_native_kernels import instruction_set  # noqa: F401

SIDES = [1, 7, 16, 17, 33, 100, 290]


def check_solution(a, x, b):
    """The residual is what rounding explains, however the matrix is conditioned."""
    wide, x = precise(a), precise(x)
    close(wide @ x, np.broadcast_to(b, x.shape), a.dtype, scale=np.abs(wide) @ np.abs(x), roundings=20)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("n", SIDES)
def test_solvers(n, dtype):
    a = gaussian(2, n, n, dtype=dtype)
    x = tensor(a)
    check_solution(a, linalg.inv(x), np.eye(n))
    for b in (gaussian(n, 1, dtype=dtype), gaussian(2, n, 70, dtype=dtype), gaussian(3, 1, n, 2, dtype=dtype)):
        check_solution(a, linalg.solve(x, tensor(b)), b)
        check_solution(a.mT, linalg.lu_solve(*linalg.lu_factor(x), tensor(b), adjoint=True), b)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("n", SIDES)
def test_cholesky_triangles_and_determinants(n, dtype):
    a, b = definite(gaussian(n, n, dtype=dtype) / n**0.5), gaussian(n, 67, dtype=dtype)
    lower, above = np.linalg.cholesky(a), ~np.tri(n, dtype=bool)
    close(linalg.cholesky(tensor(np.where(above, np.nan, a))), lower, dtype)
    poisoned = tensor(np.where(above, np.nan, lower))
    check_solution(lower, linalg.solve_triangular(poisoned, tensor(b), upper=False), b)
    check_solution(lower.T, linalg.solve_triangular(poisoned.mT, tensor(b), upper=True), b)
    shuffled = np.roll(lower, 1, 0)
    sign, logarithm = np.linalg.slogdet(precise(shuffled))
    assert linalg.slogdet(tensor(shuffled)).sign.item() == sign
    close(linalg.slogdet(tensor(shuffled)).logabsdet, logarithm, dtype)
    close(linalg.det(tensor(shuffled / 1.25)), np.linalg.det(precise(shuffled / 1.25)), dtype, roundings=50 + n)


@pytest.mark.parametrize("dtype", COMPLEXES)
@pytest.mark.parametrize("n", [1, 8, 37])
def test_complex_solvers(n, dtype):
    a, b = gaussian(2, n, n, dtype=dtype), gaussian(n, 19, dtype=dtype)
    check_solution(a, linalg.solve(tensor(a), tensor(b)), b)
    a = definite(a / n**0.5)
    close(linalg.cholesky(tensor(np.where(np.tri(n), a, np.nan))), np.linalg.cholesky(a), dtype)
    with pytest.raises(linalg.LinAlgError, match="is not positive definite"):
        linalg.cholesky(tensor(-a))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 9, 16])
def test_batches_of_small_matrices(n, dtype):
    a, b = gaussian(5, 7, n, n, dtype=dtype), gaussian(5, 7, n, 3, dtype=dtype)
    check_solution(a, linalg.solve(tensor(a), tensor(b)), b)
    check_solution(a, linalg.inv(tensor(a)), np.eye(n))
    close(linalg.cholesky(tensor(definite(a))), np.linalg.cholesky(definite(a)), dtype)
    a[1, 1, 0], a[2, 2, -1, 0] = 0, np.nan
    with np.errstate(invalid="ignore"):
        ours, expected = array(linalg.det(tensor(a))), np.linalg.det(precise(a))
    assert ours[1, 1] == 0 and np.isnan(ours[2, 2])
    close(np.delete(ours, 16), np.delete(expected, 16), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_batches_of_small_triangles(dtype, upper, unit):
    a, b = gaussian(37, 5, 5, dtype=dtype), gaussian(37, 5, 3, dtype=dtype)
    is_read = np.tri(5, k=-unit, dtype=bool).T if upper else np.tri(5, k=-unit, dtype=bool)
    x = linalg.solve_triangular(tensor(np.where(is_read, a, np.nan)), tensor(b), upper=upper, unitriangular=unit)
    check_solution(np.where(is_read, a, np.eye(5, dtype=dtype)), x, b)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("kind", KINDS)
def test_general_eigenvalues(kind, dtype):
    a = KINDS[kind](gaussian(2, 19, 19, dtype=dtype))
    values, vectors = map(precise, linalg.eig(tensor(a)))
    # What `eig` takes for rounding, when it makes an eigenvalue real or accepts a vector.
    noise = {"scale": np.hypot.reduce(np.abs(precise(a)).reshape(2, -1), -1), "roundings": 4 * a.shape[-1]}
    close(a @ vectors, vectors * values[:, None], dtype, **noise)
    close(np.linalg.norm(vectors, axis=-2), np.ones(values.shape), dtype)
    close(precise(linalg.eigvals(tensor(a))).sum(-1), np.linalg.trace(precise(a)), dtype, **noise)


@pytest.mark.parametrize("shape", [(150, 150), (70, 33), (33, 70)])
def test_pivots_and_signs_are_lapacks(shape):
    a = gaussian(*shape)
    (packed, pivots), (expected, expected_pivots) = linalg.lu_factor(tensor(a)), scipy.linalg.lu_factor(a)
    assert np.array_equal(array(pivots), expected_pivots + 1)
    close(packed, expected, a.dtype, roundings=500)
    for ours, theirs in zip(linalg.qr(tensor(a)), np.linalg.qr(a)):
        close(ours, theirs, a.dtype, roundings=500)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("check_one", [check_lu, check_qr, check_svd, check_eigh])
def test_any_shape_and_layout(check_one, dtype, layout):
    for shape in [(3, 21, 21)] if check_one is check_eigh else [(3, 21, 21), (70, 18), (2, 5, 37)]:
        a = gaussian(*shape, dtype=dtype)
        check_one(tensor(a, layout), a)


def check_spectra(a):
    """Errors are measured against the norm, since that is what bounds them in a large matrix."""
    x, symmetric = tensor(a), precise(hermitian(a))
    u, s, vh = map(precise, linalg.svd(x))
    close(s, np.linalg.svdvals(precise(a)), a.dtype)
    close(u * s @ vh, a, a.dtype, scale=s)
    values, vectors = map(precise, linalg.eigh(x))
    close(values, np.linalg.eigvalsh(symmetric), a.dtype)
    close(vectors * values @ vectors.conj().T, symmetric, a.dtype, scale=values)
    q, r = map(precise, linalg.qr(x))
    close(q @ r, a, a.dtype, scale=s)
    for basis in (u, vh, vectors, q):
        check_orthonormal(basis, a.dtype)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES)
@pytest.mark.parametrize("kind", KINDS)
def test_every_hard_kind(kind, dtype):
    check_spectra(KINDS[kind](gaussian(45, 45, dtype=dtype)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_large_and_clustered_spectra(dtype):
    check_spectra(gaussian(150, 150, dtype=dtype))
    wilkinson = np.diag(np.abs(np.arange(-20.0, 21))) + np.eye(41, k=1) + np.eye(41, k=-1)
    check_spectra(wilkinson.astype(dtype))
    check_spectra((np.diag(np.arange(40) % 3) + np.eye(40, k=1)).astype(dtype))


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("cholesky", -1, "is not positive definite"),
        ("inv", 0, "is singular"),
        ("eigh", np.nan, "contains NaN"),
        ("svdvals", np.inf, "contains NaN"),
    ],
)
@pytest.mark.parametrize("n", [4, 20])
def test_the_first_bad_matrix_is_named(name, value, problem, n):
    a = np.tile(np.eye(n, dtype="float32"), (300, 1, 1))
    a[[170, 290], -2, -2] = value
    with pytest.raises(linalg.LinAlgError, match=rf"{name}: matrix \[170\] of the batch {problem}"):
        getattr(linalg, name)(tensor(a))


@pytest.mark.parametrize("shape", [(260, 260), (3, 130, 130), (200, 5, 5)])
@pytest.mark.parametrize("name", ["cholesky", "eigh", "inv", "qr", "svd"])
def test_threads_do_not_change_the_bits(name, shape):
    x, results = tensor(definite(gaussian(*shape, dtype="float32"))), set()
    for threads in (1, 2, 7):
        with sg.configure(threads=threads):
            parts = getattr(linalg, name)(x)
        results.add(b"".join(array(part).tobytes() for part in (parts if isinstance(parts, tuple) else [parts])))
    assert len(results) == 1


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("n", [3, 40])
@pytest.mark.parametrize("prepare", [lambda f: f, sg.compile])
def test_the_kernels_find_a_singular_triangle(n, dtype, prepare):
    a, b = gaussian(37, n, n, dtype=dtype), tensor(gaussian(37, n, 2, dtype=dtype))
    a[35, 1, 1] = 0
    with pytest.raises(linalg.LinAlgError, match=r"solve_triangular: matrix \[35\] of the batch is singular"):
        prepare(lambda t: linalg.solve_triangular(t, b, upper=True))(tensor(a))
    assert linalg.solve_triangular(tensor(a), b, upper=True, unitriangular=True).isfinite().all()
