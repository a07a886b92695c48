"""First and second derivatives of `linalg` against PyTorch's."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import singe as sg

from .matrices import gaussian, regular
from .oracles import array, check, tensor

pytestmark = pytest.mark.usefixtures("backend")


def squares(parts):
    """Free of the signs that a decomposition may choose."""
    return [part * part for part in parts]


def sides(x):
    """Right-hand sides that depend on `x`, with a batch axis of their own."""
    return (x * x)[None, ..., :2]


def polar(la, x):
    u, _, vh = la.svd(x, full_matrices=False)
    return u @ vh


def leading_vectors(la, x):
    u, s, vh = la.svd(x)
    return squares([u[..., : s.shape[-1]], vh[..., :1, :]])


SQUARE = {
    "cholesky": lambda la, x: la.cholesky(x @ x.mT),
    "cholesky upper": lambda la, x: la.cholesky(x @ x.mT, upper=True),
    "det": lambda la, x: la.det(x),
    "eigh": lambda la, x: squares(la.eigh(x + x.mT)),
    "eigvalsh": lambda la, x: la.eigvalsh(x + x.mT),
    "inv": lambda la, x: la.inv(x),
    "lu_solve": lambda la, x: la.lu_solve(*la.lu_factor(x), sides(x)),
    "matrix_power": lambda la, x: la.matrix_power(x, -3),
    "slogdet": lambda la, x: la.slogdet(x)[1],
    "solve": lambda la, x: la.solve(x, sides(x)),
    "solve_triangular": lambda la, x: la.solve_triangular(x, sides(x), upper=True),
    "solve_triangular unit": lambda la, x: la.solve_triangular(x, x, upper=False, left=False, unitriangular=True),
}
RECTANGULAR = {
    "lu": lambda la, x: la.lu(x)[1:],
    "matrix_norm": lambda la, x: [la.matrix_norm(x, ord=order) for order in ("fro", "nuc", -2, 1, math.inf)],
    "pinv": lambda la, x: la.pinv(x),
    "polar": polar,
    "qr": lambda la, x: la.qr(x),
    "svd": lambda la, x: squares(la.svd(x, full_matrices=False)),
    "svd full": leading_vectors,
    "svdvals": lambda la, x: la.svdvals(x),
    "vector_norm": lambda la, x: [la.norm(x, order, -1) for order in (2, 1, 3, 0.5, -1, math.inf)],
}


def loss(function, library, convert, x):
    parts = function(library.linalg, x)
    parts = parts if isinstance(parts, list | tuple) else [parts]
    return sum((part * convert(gaussian(*part.shape, seed=7 + k))).sum() for k, part in enumerate(parts))


def compare(function, a, second=True):
    direction = gaussian(*a.shape, seed=3)
    reference = torch.tensor(a, requires_grad=True)
    (slope,) = torch.autograd.grad(loss(function, torch, torch.tensor, reference), reference, create_graph=True)
    gradient = sg.grad(lambda x: loss(function, sg, tensor, x))
    check(gradient(tensor(a)), slope, rtol=1e-8, atol=1e-10)
    if second:
        (curvature,) = torch.autograd.grad((slope * reference * torch.tensor(direction)).sum(), reference)
        ours = sg.grad(lambda x: (gradient(x) * x * tensor(direction)).sum())(tensor(a))
        check(ours, curvature, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("name", SQUARE)
@settings(max_examples=4)
@given(st.sampled_from([(3, 3), (2, 2, 2), (1, 1), (4, 4)]), st.integers(0, 99))
def test_square_matrices(name, shape, seed):
    compare(SQUARE[name], regular(gaussian(*shape, seed=seed)))


@pytest.mark.parametrize("shape", [(3, 3), (2, 4, 2), (2, 3)])
@pytest.mark.parametrize("name", RECTANGULAR)
def test_rectangular_matrices(name, shape):
    compare(RECTANGULAR[name], gaussian(*shape))


@pytest.mark.parametrize(
    "function",
    [
        lambda la, x: la.eigh(x)[0].sum(),
        lambda la, x: la.svd(x)[1].sum(),
        lambda la, x: la.pinv(x),
        lambda la, x: [la.norm(x * 0, order, -1) for order in (1, 2, 3)],
        lambda la, x: la.vector_norm(x, ord=0.5),
    ],
)
def test_repeated_values_and_zeros_give_finite_gradients(function):
    assert np.isfinite(array(sg.grad(lambda x: loss(function, sg, tensor, x))(tensor(np.eye(3))))).all()
    compare(function, np.eye(3), second=False)


def test_pinv_of_constant_low_rank():
    compare(lambda la, x: la.pinv(x @ x.mT, rtol=1e-10), gaussian(3, 2))


def test_det_of_singular_matrices_has_the_derivatives_of_its_polynomial():
    a = np.array([[[1.0, 2, 3], [2, 4, 6], [0, 1, 5]], np.eye(3), [[0, 1, 2], [0, 3, 1], [0, 1, 1]]])

    def determinant(la, x):
        return la.det(x) if la is sg.linalg else (x[:, 0] * la.cross(x[:, 1], x[:, 2])).sum(-1)

    compare(determinant, a)
    compare(determinant, np.stack([np.zeros((3, 3)), np.ones((3, 3))]), second=False)


@pytest.mark.parametrize("name", [*SQUARE, "lu", "pinv", "qr", "svd", "svdvals"])
@pytest.mark.parametrize("shape", [(0, 0), (0, 2, 2)])
def test_empty_matrices(name, shape):
    function = (SQUARE | RECTANGULAR)[name]
    check(sg.grad(lambda x: loss(function, sg, tensor, x))(tensor(np.zeros(shape))), np.zeros(shape))


@pytest.mark.parametrize("basis", [lambda x: sg.linalg.qr(x, mode="complete").Q, lambda x: sg.linalg.svd(x).U])
def test_an_arbitrary_completion_has_no_gradient(basis):
    with pytest.raises(RuntimeError, match="vectors after the first 2 are not unique"):
        basis(tensor(gaussian(3, 2)).requires_grad_()).sum().backward()


def test_complex_eigenvalues_have_no_gradient():
    values = sg.linalg.eigvals(tensor(gaussian(3, 3)).requires_grad_())
    with pytest.raises(NotImplementedError, match="no gradient for complex numbers"):
        abs(values).sum().backward()
