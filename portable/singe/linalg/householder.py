"""QR by Householder reflections, with LAPACK's signs.

Columns are taken in panels. A panel's reflections are merged into `I - V @ T @ Vᴴ`, which reaches the
rest of the matrix through matrix products.
"""

from ..core.arguments import one_of
from ..core.dispatch import Op, apply_all
from ..core.rules import partials
from ..ops.assembly import concat
from ..ops.creation import zeros_like
from ..ops.elementwise import copysign, sqrt, where
from ..ops.grids import tril
from .common import adjoint, conjugate, identities, identity, rounded, scale_of, squared, working
from .results import QRResult
from .triangular import left_divide, right_divide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.tensor import Tensor

_PANEL = 16


def annihilate(a: "Tensor") -> "Tensors":
    """Reflect `a` in place, so that its first column is a real number above zeros.

    Returns v and tau. The adjoint of `I - tau * v @ vᴴ` is what was applied.
    """
    scale = scale_of(a[..., :1], -2)
    x = a[..., :1] / scale
    head, tail = x[..., :1, :], squared(x[..., 1:, :]).sum(-2, keepdims=True)
    idle = (tail == 0) & (head == head.real)
    beta = where(idle, head.real, -copysign(sqrt(squared(head) + tail), head.real))
    tau = where(idle, 0, (beta - head) / beta)
    v = x / where(idle, 1, head - beta)
    v[..., 0, :] = 1
    reflect(a[..., 1:], v, conjugate(tau))
    a[..., :1, :1] = beta * scale
    a[..., 1:, :1] = 0
    return v, tau


def reflect(a: "Tensor", v: "Tensor", t: "Tensor") -> None:
    """Overwrite `a` with `(I - v @ t @ vᴴ) @ a`."""
    a.sub_(v @ (t @ (adjoint(v) @ a)))


def _factor_panel(panel: "Tensor") -> "Tensors":
    """Make the panel triangular in place, and return V and T."""
    width = panel.shape[-1]
    vectors, taus = zeros_like(panel), zeros_like(panel[..., :width, :1])
    for k in range(width):
        vectors[..., k:, k : k + 1], taus[..., k : k + 1, :] = annihilate(panel[..., k:, k:])
    overlaps = taus * (adjoint(vectors) @ vectors)
    return vectors, left_divide(overlaps, taus * identity(panel, width), upper=True, unit=True)


def triangulate(x: "Tensor", columns: int) -> "Tensors":
    """The first columns of Q, which may be none, and R with all its rows."""
    scale = scale_of(x, -2) if x.size else 1
    a = x / scale
    steps = min(a.shape[-2:])
    panels = []
    for first in range(0, steps, _PANEL):
        last = min(first + _PANEL, steps)
        v, t = _factor_panel(a[..., first:, first:last])
        reflect(a[..., first:, last:], v, adjoint(t))
        panels.append((first, v, t))
    q = identities(a, a.shape[-2], columns)
    for first, v, t in reversed(panels):
        reflect(q[..., first:, first:], v, t)
    return q, a.mul_(scale)


def _infer_qr(layouts: "Layouts", complete: bool) -> "Layouts":
    (x,) = layouts
    inner = x.shape[-2] if complete else min(x.shape[-2:])
    return x.result(x.shape[:-1] + (inner,)), x.result(x.shape[:-2] + (inner, x.shape[-1]))


def _qr(inputs: "Tensors", complete: bool) -> "Tensors":
    (x,) = inputs
    inner = x.shape[-2] if complete else min(x.shape[-2:])
    q, r = triangulate(x, inner)
    return q, r[..., :inner, :].clone()


def determined(name: str, g: "Tensor", count: int) -> "Tensor":
    """The gradient of the first columns of a basis. The others are an arbitrary completion, and must have none."""
    if count == g.shape[-1]:
        return g
    if g[..., count:].any():
        raise RuntimeError(f"{name}: vectors after the first {count} are not unique, so they have no gradient")
    return g[..., :count]


def _gradient(grads: "Tensors", q: "Tensor", r: "Tensor") -> "Tensor":
    k = min(q.shape[-2], r.shape[-1])
    g_q, g_r, q, r = determined("qr", grads[0], k), grads[1][..., :k, :], q[..., :k], r[..., :k, :]
    # Columns beyond the leading square are `q.mT @ x`, so they add to the gradient of `q`.
    g_q = g_q + q @ (r[..., k:] @ g_r[..., k:].mT)
    inner = r[..., :k] @ g_r[..., :k].mT - g_q.mT @ q
    square = right_divide(g_q + q @ (tril(inner) + tril(inner, -1).mT), r[..., :k].mT, upper=False)
    return concat([square, q @ g_r[..., k:]], -1)


QR = Op("qr", _infer_qr, decompose=_qr, gradient=partials(("y0 y1", _gradient)))


def qr(x: "Tensor", *, mode: str = "reduced") -> QRResult:
    """Orthonormal columns Q and an upper triangle R, with `x = Q @ R`. Q is square if `mode` is "complete"."""
    complete = one_of("qr", "mode", mode, ("reduced", "complete")) == "complete"
    return QRResult([rounded(factor, x) for factor in apply_all(QR, (working("qr", x),), (complete,))])
