"""Matrices for the tests of `linalg`, and a comparison that is relative to a whole matrix."""

import numpy as np
from hypothesis import strategies as st

from .oracles import COMPLEXES, FLOATS, LAYOUTS, array, normal, tensor

INEXACT = FLOATS + COMPLEXES
SIDES = st.sampled_from([3, 2, 4, 5, 1, 6, 0])
BATCHES = st.sampled_from([(), (2,), (), (2, 1), (0,)])


def adjoint(a):
    return a.conj().mT


def gaussian(*shape, dtype="float64", seed=0):
    a = normal(*shape, dtype="float64", seed=seed)
    return (a + 1j * normal(*shape, seed=seed + 1) if dtype in COMPLEXES else a).astype(dtype)


def hermitian(a):
    return np.tril(a, -1) + adjoint(np.tril(a, -1)) + (a.real * np.eye(a.shape[-1])).astype(a.dtype)


def definite(a):
    return a @ adjoint(a) + np.eye(a.shape[-1], dtype=a.dtype)


def regular(a):
    """A well-conditioned matrix that needs pivoting."""
    return np.roll(definite(a) + a / 2, 1, axis=-2)


# Ways to make a matrix hard.
KINDS = {
    "gaussian": lambda a: a,
    "sparse integers": lambda a: np.round(a * 0.7),
    "rank one": lambda a: a.sum(-1, keepdims=True) * a.sum(-2, keepdims=True),
    "constant": np.ones_like,
    "zero": np.zeros_like,
    "huge": lambda a: a * (np.finfo(a.dtype).max / 512),
    "tiny": lambda a: a * (np.finfo(a.dtype).tiny * 1024),
    "graded rows": lambda a: a * np.logspace(0, -30, a.shape[-2], dtype=a.dtype)[:, None],
    "graded columns": lambda a: a * np.logspace(-15, 15, a.shape[-1], dtype=a.dtype),
    "nilpotent": lambda a: np.tril(a, -1),
    "cyclic": lambda a: np.roll(np.eye(*a.shape[-2:], dtype=a.dtype), 1, axis=0) + 0 * a,
}


@st.composite
def matrices(draw, square=False, make=None):
    """A tensor and an array: a stack of matrices of any dtype and layout, of a hard kind unless `make` shapes them."""
    rows = draw(SIDES)
    shape = (*draw(BATCHES), rows, rows if square else draw(SIDES))
    a = gaussian(*shape, dtype=draw(st.sampled_from(INEXACT)), seed=draw(st.integers(0, 99)))
    a = (make or KINDS[draw(st.sampled_from(list(KINDS)))])(a)
    return tensor(a, draw(st.sampled_from(LAYOUTS))), a


def precise(x):
    """The values of a tensor or an array, in double precision."""
    a = x if isinstance(x, np.ndarray | np.generic) else array(x)
    return a.astype(np.result_type(a, np.float64))


def close(actual, expected, dtype, *, scale=None, roundings=50):
    """Equal within some roundings of the greatest element, or of `scale`."""
    scale = np.abs(expected if scale is None else scale).max(initial=0)
    assert actual.shape == expected.shape
    tolerance = roundings * float(np.finfo(dtype).eps) * float(scale)
    np.testing.assert_allclose(precise(actual), expected, rtol=0, atol=tolerance, equal_nan=False)


def check_orthonormal(columns, dtype):
    gram = adjoint(columns) @ columns
    close(gram, np.broadcast_to(np.eye(columns.shape[-1]), gram.shape), dtype)
