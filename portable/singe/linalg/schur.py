"""Eigenvalues and eigenvectors of general matrices, from the complex Schur form.

A matrix is balanced, reflected to Hessenberg form, and made triangular by shifted QR steps. The matrices of
a batch work on the same row at the same time, and those that have finished it wait.
"""

from ..core.dispatch import Op, apply, apply_all
from ..core.dtypes import complex_of
from ..core.rules import partials
from ..ops.assembly import concat, stack
from ..ops.casting import dense_copy
from ..ops.creation import iota, zeros_like
from ..ops.elementwise import conj, hypot, isfinite, log2, maximum, sign, sqrt, trunc, where
from ..ops.gathering import take_along_axis
from ..ops.views import diagonal
from .common import conjugate, identities, length, nonzero, precision, require, require_finite, scale_of, working
from .householder import annihilate, reflect
from .results import EigResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.dispatch import Layouts, Tensors
    from ..core.tensor import Tensor

_MOST_BALANCING_STEPS = 100
_MOST_QR_STEPS = 300  # for one eigenvalue; about three are usual
_PATIENCE = 10  # steps without success, after which the shift is changed and the test relaxed


def _balanced(a: "Tensor") -> "Tensors":
    """`inv(D) @ a @ D` with each row about as large as its column, and D's diagonal as a column of powers of two."""
    exponents = zeros_like(a.real[..., :1])
    for _ in range(_MOST_BALANCING_STEPS):
        sizes = abs(a)
        imbalance = log2(sizes.max(-1, keepdims=True)) - log2(sizes.max(-2, keepdims=True).mT)
        steps = where(isfinite(imbalance), trunc(imbalance / 4), 0)  # half of what a row alone would need, as all move
        if not steps.any():
            break
        factors = 2.0**steps
        a, exponents = a * (factors.mT / factors), exponents + steps
    return a, 2.0 ** (exponents - trunc((exponents.max(-2, keepdims=True) + exponents.min(-2, keepdims=True)) / 2))


def _to_hessenberg(stacked: "Tensor") -> None:
    """`stacked` is a square matrix, above any rows that are to share its column operations."""
    n = stacked.shape[-1]
    for k in range(n - 2):
        v, tau = annihilate(stacked[..., k + 1 : n, k:])
        reflect(stacked[..., k + 1 :].mT, conjugate(v), tau)


def _wilkinson_shift(block: "Tensor") -> "Tensor":
    """The eigenvalue of a 2 by 2 block that is nearer to its last element."""
    scale = scale_of(block, (-2, -1))
    block = block / scale
    gap, coupling = (block[..., 0, 0] - block[..., 1, 1]) * 0.5, block[..., 0, 1] * block[..., 1, 0]
    root = sqrt(gap * gap + coupling)
    root = where((conj(gap) * root).real < 0, -root, root)
    return (block[..., 1, 1] - coupling / nonzero(gap + root)) * scale[..., 0, 0]


def _qr_step(stacked: "Tensor", last: int, shift: "Tensor", busy: "Tensor") -> None:
    """Factor the shifted leading block with Givens rotations, and multiply the factors in the other order."""
    shifted, shift = diagonal(stacked)[..., : last + 1], where(busy, shift, 0).unsqueeze(-1)
    shifted.sub_(shift)
    rotations = []
    for k in range(last):
        rows = stacked[..., k : k + 2, k:]
        a, b = rows[..., 0, 0], rows[..., 1, 0]
        turning = busy & (abs(b) > precision(b).small)
        radius = hypot(abs(a), abs(b))
        cosine, sine = where(turning, a / radius, 1), where(turning, b / radius, 0)
        rotations.append(stack([conj(cosine), conj(sine), -sine, cosine], -1).reshape(a.shape + (2, 2)))
        rows.copy_(rotations[k] @ rows)
        b.copy_(where(busy, 0, b))
    for k, rotation in enumerate(rotations):
        columns = stacked[..., k : k + 2]
        columns.copy_(columns @ conj(rotation).mT)
    shifted.add_(shift)


def _still_coupled(block: "Tensor") -> "Tensor":
    """Whether dropping the lower left of a 2 by 2 block would disturb its eigenvalues, however small they are."""
    limits, sizes = precision(block), abs(block)
    below, above, corner = sizes[..., 1, 0], sizes[..., 0, 1], sizes[..., 1, 1]
    gap = abs(block[..., 0, 0] - block[..., 1, 1])
    return (below > limits.eps * (sizes[..., 0, 0] + corner) + limits.small) | (
        below * above > limits.eps * corner * gap + limits.small
    )


def _to_triangle(name: str, stacked: "Tensor") -> None:
    """Clear the subdiagonal of a Hessenberg matrix whose greatest entries are near 1, from the bottom up."""
    for last in range(stacked.shape[-1] - 1, 0, -1):
        block = stacked[..., last - 1 : last + 1, last - 1 : last + 1]
        below, corner = block[..., 1, 0], block[..., 1, 1]
        for step in range(1, _MOST_QR_STEPS):
            busy = _still_coupled(block) if step <= _PATIENCE else abs(below) > precision(block).eps
            if not busy.any():
                break
            shift = _wilkinson_shift(block) if step % _PATIENCE else corner + abs(below) * (0.75 + 0.25j)
            _qr_step(stacked, last, shift, busy)
        require(name, ~busy.unsqueeze(-1), "did not converge")
        below.zero_()


def _triangle_vectors(t: "Tensor") -> "Tensor":
    """The eigenvectors of an upper triangle, by back substitution in all of them at once."""
    n, limits = t.shape[-1], precision(t)
    x = identities(t, n, n)
    for k in range(n - 2, -1, -1):
        later = diagonal(t)[..., None, k + 1 :]
        gaps, least = later - t[..., k : k + 1, k : k + 1], maximum(limits.eps * abs(later), limits.small)
        row = t[..., k : k + 1, k + 1 :] @ x[..., k + 1 :, k + 1 :] / where(abs(gaps) < least, least, gaps)
        x[..., k : k + 1, k + 1 :] = row
        x[..., k:, k + 1 :].div_(maximum(abs(row), 1))  # equal eigenvalues make the entries grow without bound
    return x


def _infer_schur(layouts: "Layouts", name: str) -> "Layouts":
    (x,) = layouts
    rows, n = x.shape[-2:]
    return x.result(dtype=complex_of(x.dtype)), x.result(x.shape[:-2] + (rows - n, n), complex_of(x.dtype))


def _schur(inputs: "Tensors", name: str) -> "Tensors":
    stacked = dense_copy(inputs[0])
    rows, n = stacked.shape[-2:]
    _to_hessenberg(stacked)
    stacked = stacked.astype(complex_of(stacked.dtype), copy=False)
    _to_triangle(name, stacked)
    return stacked, _triangle_vectors(stacked[..., :n, :]) if rows > n else identities(stacked, 0, n)


# The input is a square whose greatest entries are near 1, above no rows or as many again. The results are its
# Schur form, above those rows times its Schur vectors, and if there are such rows, that form's eigenvectors.
# The attribute names the function to blame for a failure.
SCHUR = Op("schur", _infer_schur, decompose=_schur)


def _real_ones(values: "Tensor", noise: "Tensor") -> "Tensor":
    """Which eigenvalues of a real matrix have no conjugate partner, and only rounding for an imaginary part."""
    partners = abs(values.unsqueeze(-2) - conj(values).unsqueeze(-1)).argmin(-1)
    return (partners == iota(values.shape[-1], values.device)) & (abs(values.imag) <= noise)


def _noise(x: "Tensor") -> float:
    """The relative error that rounding explains."""
    return 4 * x.shape[-1] * precision(x).eps


def _eigenpairs(name: str, x: "Tensor", vectors: bool, balancing: bool = True) -> "Tensors":
    require_finite(name, x)
    n = x.shape[-1]
    a, balance = _balanced(x) if balancing else (x, 1)
    # Work starts at the bottom. With the small rows there, no large shift is ever added to them.
    order = length(a, -1).argsort(-2, descending=True)
    a = take_along_axis(take_along_axis(a, order, -2), order.mT, -1)
    scale = scale_of(a, (-2, -1))
    stacked = concat([a / scale, take_along_axis(identities(a, n if vectors else 0, n), order.mT, -1)], -2)
    stacked, inner_vectors = apply_all(SCHUR, (stacked,), (name,))
    t, z = stacked[..., :n, :], stacked[..., n:, :]
    values, noise = diagonal(t), _noise(x)
    if not x.dtype.is_complex:
        values = where(_real_ones(values, noise * length(t, (-2, -1))[..., 0]), values.real, values)
    if vectors:
        z = z @ inner_vectors * balance
        z = z / length(z, -2) * conj(sign(take_along_axis(z, abs(z).argmax(-2, keepdims=True), -2)))
        z = where((abs(z.imag) <= noise).all(-2, keepdims=True) & (values.imag == 0).unsqueeze(-2), z.real, z)
    return values * scale[..., 0], z


def _eig(inputs: "Tensors") -> "Tensors":
    """Undoing the balancing can magnify the errors of the vectors. Where it has, start again without any."""
    (x,) = inputs
    values, vectors = _eigenpairs("eig", x, True)
    scale = scale_of(x, (-2, -1))
    a = x / scale
    residual = length(a @ vectors - vectors * (values.unsqueeze(-2) / scale), (-2, -1))
    spoiled = ~(residual <= _noise(x) * length(a, (-2, -1)))  # it is NaN if they overflowed
    if not spoiled.any():
        return values, vectors
    other_values, other_vectors = _eigenpairs("eig", x, True, balancing=False)
    return where(spoiled[..., 0], other_values, values), where(spoiled, other_vectors, vectors)


def _infer_eig(layouts: "Layouts") -> "Layouts":
    (x,) = layouts
    return x.result(x.shape[:-1], complex_of(x.dtype)), x.result(dtype=complex_of(x.dtype))


# Autograd refuses complex results. The empty rules keep it from trying the decomposition instead.
EIG = Op("eig", _infer_eig, decompose=_eig, gradient=partials())
EIGVALS = Op(
    "eigvals",
    lambda layouts: _infer_eig(layouts)[0],
    decompose=lambda inputs: _eigenpairs("eigvals", inputs[0], False)[0],
    gradient=partials(),
)


def eig(x: "Tensor") -> EigResult:
    """Eigenvalues in no particular order, and eigenvectors of length 1 as columns. Both are always complex."""
    return EigResult(apply_all(EIG, (working("eig", x, square=True),), ()))


def eigvals(x: "Tensor") -> "Tensor":
    """The eigenvalues, complex and in no particular order."""
    return apply(EIGVALS, (working("eigvals", x, square=True),))
