"""Eigenvalues and eigenvectors of symmetric and Hermitian matrices."""

from ..core.arguments import one_of
from ..core.dispatch import Op, apply, apply_all
from ..core.dtypes import real_of
from ..core.rules import partials
from ..ops.assembly import concat
from ..ops.elementwise import where
from ..ops.gathering import take_along_axis
from ..ops.grids import tril
from ..ops.views import diagonal
from .common import adjoint, identities, identity, is_unused, require_finite, rounded, working
from .jacobi import diagonalize, lifted
from .results import EigResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.tensor import Tensor


def _eigenpairs(name: str, x: "Tensor", vectors: bool) -> "Tensors":
    n = x.shape[-1]
    a = tril(x) + adjoint(tril(x, -1))
    diagonal(a).copy_(diagonal(x).real)
    require_finite(name, a)
    a, unscaled = lifted(a)
    rows = diagonalize(name, concat([a, identities(a, n, n if vectors else 0)], -1))
    values = diagonal(rows).real
    order = values.argsort()
    return unscaled(take_along_axis(values, order)), adjoint(take_along_axis(rows[..., n:], order.unsqueeze(-1), -2))


def _infer_eigh(layouts: "Layouts") -> "Layouts":
    (x,) = layouts
    return x.result(x.shape[:-1], real_of(x.dtype)), x.result()


def over_gaps(numerators: "Tensor", values: "Tensor", sign: int = -1) -> "Tensor":
    """Element (i, j) divided by `values[j] + sign * values[i]`, with zeros on the diagonal."""
    on_diagonal = identity(values, values.shape[-1]) == 1
    return where(on_diagonal, 0, numerators / where(on_diagonal, 1, values.unsqueeze(-2) + sign * values.unsqueeze(-1)))


def _values_gradient(g: "Tensor", vectors: "Tensor") -> "Tensor":
    return (vectors * g.unsqueeze(-2)) @ vectors.mT


def _eigh_gradient(grads: "Tensors", values: "Tensor", vectors: "Tensor") -> "Tensor":
    g = _values_gradient(grads[0], vectors)
    if is_unused(grads[1]):
        return g
    inner = vectors.mT @ grads[1]
    return g + vectors @ over_gaps((inner - inner.mT) * 0.5, values) @ vectors.mT


EIGH = Op(
    "eigh",
    _infer_eigh,
    decompose=lambda inputs: _eigenpairs("eigh", inputs[0], True),
    gradient=partials(("y0 y1", _eigh_gradient)),
)
EIGVALSH = Op(
    "eigvalsh",
    lambda layouts: _infer_eigh(layouts)[0],
    decompose=lambda inputs: _eigenpairs("eigvalsh", inputs[0], False)[0],
    gradient=partials(("x0", lambda g, x: _values_gradient(g, eigh(x)[1]))),
)


def _lower(name: str, x: "Tensor", triangle: str) -> "Tensors":
    a = working(name, x, square=True)
    return (a if one_of(name, "UPLO", triangle, ("L", "U")) == "L" else adjoint(a),)


def eigh(x: "Tensor", UPLO: str = "L") -> EigResult:
    """Ascending eigenvalues, and orthonormal eigenvectors as columns. Only the triangle `UPLO` is read."""
    return EigResult([rounded(part, x) for part in apply_all(EIGH, _lower("eigh", x, UPLO), ())])


def eigvalsh(x: "Tensor", UPLO: str = "L") -> "Tensor":
    """The eigenvalues of `eigh`."""
    return rounded(apply(EIGVALSH, _lower("eigvalsh", x, UPLO)), x)
