"""The Cholesky factorization, by halves."""

from ..core.dispatch import Op, apply
from ..core.rules import partials
from ..ops.casting import dense_copy
from ..ops.elementwise import sqrt
from ..ops.grids import tril
from ..ops.views import diagonal
from .common import adjoint, conjugate, require, rounded, working
from .triangular import left_divide, right_divide, substitute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Tensors
    from ..core.tensor import Tensor


def _factor(a: "Tensor") -> None:
    """Overwrite the lower triangle with the factor. Nothing above it affects the result."""
    half = a.shape[-1] // 2
    if not half:
        a.copy_(sqrt(a.real))
        return
    corner, below = a[..., :half, :half], a[..., half:, :half]
    _factor(corner)
    substitute(conjugate(corner), below.mT, upper=False, unit=False)
    _factor(a[..., half:, half:].sub_(below @ adjoint(below)))


def _cholesky(inputs: "Tensors") -> "Tensor":
    a = dense_copy(inputs[0])
    _factor(a)
    require("cholesky", diagonal(a).real > 0, "is not positive definite")
    return tril(a)


def _gradient(g: "Tensor", lower: "Tensor") -> "Tensor":
    inner = lower.mT @ tril(g)
    symmetric = (tril(inner) + tril(inner, -1).mT) * 0.5
    return left_divide(lower.mT, right_divide(symmetric, lower, upper=False), upper=True)


CHOLESKY = Op(
    "cholesky", lambda layouts: layouts[0].result(), decompose=_cholesky, gradient=partials(("y0", _gradient))
)


def cholesky(x: "Tensor", *, upper: bool = False) -> "Tensor":
    """The lower triangle L with `x = L @ Lᴴ`, or else Lᴴ. Only the same triangle of `x` is read."""
    a = working("cholesky", x, square=True)
    return rounded(apply(CHOLESKY, (a.mT,)).mT if upper else apply(CHOLESKY, (a,)), x)
