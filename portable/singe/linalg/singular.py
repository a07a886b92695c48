"""The singular value decomposition, and the rank, pseudo-inverse and least squares that it gives.

QR first makes the problem square and its rows graded, which suits Jacobi's method. Rotations then make
the rows orthogonal, and their lengths are the singular values.
"""

from ..core.dispatch import Op, apply, apply_all
from ..core.dtypes import real_of
from ..core.rules import partials
from ..core.strides import broadcast
from ..ops.assembly import concat
from ..ops.creation import asarray, zeros
from ..ops.elementwise import where
from ..ops.gathering import take_along_axis
from ..ops.maps import checked_operand
from ..ops.views import diagonal, matrices_of
from .common import (
    adjoint,
    identities,
    is_unused,
    length,
    precision,
    rectangular_system,
    require_finite,
    rounded,
    scale_of,
    solution,
    squared,
    working,
)
from .hermitian import over_gaps
from .householder import determined, triangulate
from .jacobi import lifted, orthogonalize
from .results import LstsqResult, SVDResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.layout import Layout
    from ..core.tensor import Tensor


def _factor_tall(name: str, x: "Tensor", columns: int) -> "Tensors":
    """U with this many columns, S and Vh. With no columns, only S means anything."""
    n = x.shape[-1]
    a, unscaled = lifted(x)
    longest_first = length(a, -2).argsort(descending=True)
    u, r = triangulate(take_along_axis(a, longest_first, -1), columns)
    rows = orthogonalize(name, concat([r[..., :n, :], identities(a, n, n if columns else 0)], -1))
    lengths = length(rows[..., :n], -1)
    order = lengths.argsort(-2, descending=True)
    values = unscaled(take_along_axis(lengths, order, -2)[..., 0])
    if not columns:
        return u, values, u
    rows = take_along_axis(rows, order, -2)
    u[..., :n] = u[..., :n] @ adjoint(rows[..., n:])
    # Unlike dividing by the lengths, this finds directions for rows that have none.
    v, r = triangulate(adjoint(rows[..., :n]), n)
    vh = adjoint(where(diagonal(r).real.unsqueeze(-2) < 0, -v, v))
    return u, values, take_along_axis(vh, longest_first.argsort(), -1)


def _svd(name: str, x: "Tensor", columns: int) -> "Tensors":
    """The factors, with this many vectors on the longer side."""
    require_finite(name, x)
    if x.shape[-2] >= x.shape[-1]:
        return _factor_tall(name, x, columns)
    v, values, ut = _factor_tall(name, x.mT, columns)
    return ut.mT, values, v.mT


def _infer_svd(layouts: "Layouts", full: bool) -> "Layouts":
    (x,) = layouts
    batch, (m, n) = x.shape[:-2], x.shape[-2:]
    k = min(m, n)
    u, vh = x.result(batch + (m, m if full else k)), x.result(batch + (n if full else k, n))
    return u, x.result(batch + (k,), real_of(x.dtype)), vh


def _decompose_svd(inputs: "Tensors", full: bool) -> "Tensors":
    (x,) = inputs
    m, n = x.shape[-2:]
    if not x.size:
        return (
            identities(x, m, m),
            zeros(x.shape[:-2] + (0,), dtype=real_of(x.dtype), device=x.device),
            identities(x, n, n),
        )
    return _svd("svd", x, max(m, n) if full else min(m, n))


def _values_gradient(g: "Tensor", u: "Tensor", vh: "Tensor") -> "Tensor":
    return (u * g.unsqueeze(-2)) @ vh


def _svdvals_gradient(g: "Tensor", x: "Tensor") -> "Tensor":
    u, _, vh = svd(x, full_matrices=False)
    return _values_gradient(g, u, vh)


def _svd_gradient(grads: "Tensors", u: "Tensor", s: "Tensor", vh: "Tensor") -> "Tensor":
    k = s.shape[-1]
    u, vh = u[..., :k], vh[..., :k, :]
    g = _values_gradient(grads[1], u, vh)
    if is_unused(grads[0]) and is_unused(grads[2]):
        return g
    g_u, g_v = determined("svd", grads[0], k), determined("svd", grads[2].mT, k)
    within_u, within_v = u.mT @ g_u, vh @ g_v
    turn_u, turn_v = within_u - within_u.mT, within_v - within_v.mT
    g = g + u @ ((over_gaps(turn_u + turn_v, s) + over_gaps(turn_u - turn_v, s, 1)) * 0.5) @ vh
    # The vectors of the longer side can also move out of the space that they span.
    if u.shape[-2] > k and not is_unused(grads[0]):
        return g + ((g_u - u @ within_u) / s.unsqueeze(-2)) @ vh
    if vh.shape[-1] > k and not is_unused(grads[2]):
        return g + u @ ((g_v - vh.mT @ within_v) / s.unsqueeze(-2)).mT
    return g


SVD = Op("svd", _infer_svd, decompose=_decompose_svd, gradient=partials(("y0 y1 y2", _svd_gradient)))
SVDVALS = Op(
    "svdvals",
    lambda layouts: _infer_svd(layouts, False)[1],
    decompose=lambda inputs: _svd("svdvals", inputs[0], 0)[1],
    gradient=partials(("x0", _svdvals_gradient)),
)


def svd(x: "Tensor", *, full_matrices: bool = True) -> SVDResult:
    """Orthonormal columns U, descending values S and orthonormal rows Vh, with `x = (U * S) @ Vh`.

    With `full_matrices`, U and Vh are completed to squares.
    """
    return SVDResult([rounded(factor, x) for factor in apply_all(SVD, (working("svd", x),), (bool(full_matrices),))])


def svdvals(x: "Tensor") -> "Tensor":
    """The singular values, in descending order."""
    return rounded(apply(SVDVALS, (working("svdvals", x),)), x)


def _tolerance(name: str, a: "Tensor", rtol: "float | Tensor | None") -> "Tensor":
    given = max(a.shape[-2:]) * precision(a).eps if rtol is None else checked_operand(name, rtol)
    tolerance = asarray(given, dtype=real_of(a.dtype), device=a.device).detach()
    broadcast(name, a.shape[:-2], tolerance.shape)
    return tolerance


def _significant(values: "Tensor", tolerance: "Tensor") -> "Tensor":
    return values > values[..., :1] * tolerance.unsqueeze(-1)


def matrix_rank(x: "Tensor", *, rtol: "float | Tensor | None" = None) -> "Tensor":
    """The number of singular values above `rtol` times the greatest. The default is eps times the longer side."""
    a = working("matrix_rank", x).detach()
    require_finite("matrix_rank", a)
    values = svdvals(a / scale_of(a, (-2, -1)) if a.size else a)
    return _significant(values, _tolerance("matrix_rank", a, rtol)).sum(-1)


def _pinv(inputs: "Tensors") -> "Tensor":
    x, tolerance = inputs
    scale = scale_of(x, (-2, -1))  # the singular values of `x` itself might overflow
    require_finite("pinv", x)
    u, values, vh = svd(x / scale, full_matrices=False)
    weights = where(_significant(values, tolerance), 1 / values, 0)
    return adjoint((u * weights.unsqueeze(-2)) @ vh) / scale


def _infer_pinv(layouts: "Layouts") -> "Layout":
    x, tolerance = layouts
    return x.result(broadcast("pinv", x.shape[:-2], tolerance.shape) + (x.shape[-1], x.shape[-2]))


def _pinv_gradient(g: "Tensor", a: "Tensor", p: "Tensor") -> "Tensor":
    """Golub and Pereyra's formula for constant rank. Unlike the SVD's, it allows repeated singular values."""
    if a.shape[-2] < a.shape[-1]:  # keeps every square on the shorter side
        return _pinv_gradient(g.mT, a.mT, p.mT).mT
    left, right = g.mT @ (p @ p.mT), p.mT @ (p @ g.mT)
    return left - a @ (p @ left) + right - right @ (p @ a) - p.mT @ (g @ p.mT)


PINV = Op("pinv", _infer_pinv, decompose=_pinv, gradient=partials(("x0 y0", _pinv_gradient)))


def pinv(x: "Tensor", *, rtol: "float | Tensor | None" = None) -> "Tensor":
    """The Moore-Penrose pseudo-inverse. Singular values that `matrix_rank` would not count are taken as zero."""
    a = working("pinv", x)
    return rounded(apply(PINV, (a, _tolerance("pinv", a, rtol))), x)


def lstsq(a: "Tensor", b: "Tensor", rcond: "float | None" = None) -> LstsqResult:
    """The shortest `x` that minimizes `|a @ x - b|`, the squared residuals, and the rank and singular values of `a`.

    `rcond` is `pinv`'s `rtol`. The residuals are empty unless every matrix is tall and of full rank.
    """
    matrices, sides = rectangular_system("lstsq", matrices_of("lstsq", a), b)
    require_finite("lstsq", matrices)
    x, values = pinv(matrices, rtol=rcond) @ sides, svdvals(matrices)
    rank = _significant(values, _tolerance("lstsq", matrices, rcond)).sum(-1)
    if a.shape[-2] > a.shape[-1] and (rank == a.shape[-1]).all():
        residuals = squared(matrices @ x - sides).sum(-2)
    else:
        residuals = values.new_zeros(0)
    return LstsqResult([solution(x, a, b), rounded(residuals, a, b), rank, rounded(values, a, b)])
