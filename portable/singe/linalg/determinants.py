"""Determinants, from the diagonal of an LU factorization."""

import math

from ..core.compat import load
from ..core.dispatch import Op, apply, apply_all
from ..core.dtypes import real_of
from ..core.rules import partials
from ..ops.creation import iota
from ..ops.elementwise import exp, log, sign, where
from ..ops.views import diagonal
from .common import identity, precision, rounded, working
from .elimination import factored, inverse
from .results import SlogdetResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.tensor import Tensor


def _factors(x: "Tensor") -> "Tensors":
    """Numbers whose product is the determinant; the sign of that product; the logarithms of their magnitudes."""
    packed, pivots = factored(x)
    factors = where(pivots == iota(x.shape[-1], x.device) + 1, diagonal(packed), -diagonal(packed))
    return factors, sign(sign(factors).prod(-1)) + 0, log(abs(factors))  # adding 0 turns -0 into 0


def _det(inputs: "Tensors") -> "Tensor":
    factors, phase, logs = _factors(inputs[0])
    # The plain product is the more accurate, as long as no partial product can leave the dtype's range.
    in_range = abs(logs).sum(-1) < -math.log(precision(logs).tiny)
    return where(in_range, factors.prod(-1), phase * exp(logs.sum(-1)))


def _slogdet(inputs: "Tensors") -> "Tensors":
    _, phase, logs = _factors(inputs[0])
    return phase, logs.sum(-1)


def _infer_slogdet(layouts: "Layouts") -> "Layouts":
    (x,) = layouts
    return x.result(x.shape[:-2]), x.result(x.shape[:-2], real_of(x.dtype))


def _cofactors(x: "Tensor", determinant: "Tensor") -> "Tensor":
    """The derivative of the determinant, which singular matrices have too."""
    singular = determinant == 0
    if not singular.any():
        return determinant * inverse("", x).mT
    # Each formula gets a harmless matrix wherever the other applies, so that no NaN enters a higher derivative.
    unit = identity(x, x.shape[-1])
    u, s, vh = load("linalg.singular").svd(where(singular, x, unit * (iota(x.shape[-1], x.device) + 1)))
    others = where(unit == 1, 1, s.unsqueeze(-2)).prod(-1).unsqueeze(-2)
    orientation = sign(det((u @ vh).detach()))[..., None, None]
    return where(singular, orientation * (u * others) @ vh, determinant * inverse("", where(singular, unit, x)).mT)


DET = Op(
    "det",
    lambda layouts: _infer_slogdet(layouts)[0],
    decompose=_det,
    gradient=partials(("x0 y0", lambda g, x, y: g[..., None, None] * _cofactors(x, y[..., None, None]))),
)
SLOGDET = Op(
    "slogdet",
    _infer_slogdet,
    decompose=_slogdet,
    gradient=partials(("x0", lambda grads, x: grads[1][..., None, None] * inverse("", x).mT)),
)


def det(x: "Tensor") -> "Tensor":
    """The determinant of each matrix."""
    return rounded(apply(DET, (working("det", x, square=True),)), x)


def slogdet(x: "Tensor") -> SlogdetResult:
    """The sign of each determinant and the logarithm of its magnitude: 0 and -inf for a singular matrix."""
    return SlogdetResult([rounded(part, x) for part in apply_all(SLOGDET, (working("slogdet", x, square=True),), ())])
