"""The discrete Fourier transform along the last axis, of any length in O(n log n).

Complex numbers travel as two real tensors, their planes. So every step runs on a backend's real kernels, and
autograd can follow it. A short transform is a product with its matrix, a composite length splits into two
factors (Cooley and Tukey), and a long prime one becomes a convolution (Bluestein).
"""

import math

from ..core.backend import CPU
from ..core.dispatch import Op, allocate, apply_all
from ..core.dtypes import complex_of, widest_float
from ..core.rules import joint
from ..core.tables import kept_tables
from ..ops.assembly import concat
from ..ops.creation import iota, zeros
from ..ops.elementwise import make_complex, minimum, sin
from ..ops.maps import common
from ..ops.padding import pad
from ..ops.statistics import wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..core.dispatch import Tensors
    from ..core.tensor import Tensor

    Planes = tuple[Tensor, ...]  # the real parts and the imaginary parts

# Up to these lengths a matrix is quicker than splitting a composite, and than convolving for a prime.
_LONGEST_COMPOSITE = 32
_LONGEST_PRIME = 127


def planes_of(x: "Tensor") -> "Planes":
    """The planes of any tensor, in float32 or float64."""
    if x.dtype.is_complex:
        return x.real, x.imag
    x = wide(x)
    return x, zeros((), dtype=x.dtype, device=x.device).expand(x.shape)


def joined(z: "Planes") -> "Tensor":
    """Planes as one complex tensor."""
    if z[0].layout.mode or z[1].layout.mode:  # a mode cannot follow writes to the parts of a complex tensor
        return make_complex(*z)
    whole = allocate(z[0].layout.result(dtype=complex_of(z[0].dtype)))
    whole.real.copy_(z[0])
    whole.imag.copy_(z[1])
    return whole


def each(change: "Callable[[Tensor], Tensor]", z: "Planes") -> "Planes":
    return change(z[0]), change(z[1])


def resized(x: "Tensor", length: int) -> "Tensor":
    """Cut, or padded with zeros, to `length` along the last axis."""
    missing = length - x.shape[-1]
    return pad(x, [(0, 0)] * (x.ndim - 1) + [(0, missing)]) if missing > 0 else x[..., :length]


def times(z: "Planes", factor: "Planes") -> "Planes":
    return apply_all(PLANE_PRODUCT, z + factor, ())


def table(make: "Callable[..., Tensors]", like: "Tensor", *sizes: int) -> "Tensors":
    """Constants that are computed in float64, rounded once, and kept while they fit in the budget."""
    key = (make, like.dtype, id(like.device)) + sizes
    return kept_tables(key, lambda: tuple([x.to(like).contiguous() for x in make(*sizes)]))


def cosines(turns: "Tensor", period: int) -> "Tensor":
    """cos(2π turns / period) in float64. Reducing the integers first makes it symmetric, and exact at 0 and ±1."""
    phase = turns % period
    return sin((period - 4 * minimum(phase, period - phase)).astype(widest_float) * (math.pi / 2 / period))


def roots(powers: "Tensor", order: int) -> "Planes":
    """exp(-2πi powers / order)."""
    return cosines(powers, order), cosines(4 * powers + order, 4 * order)


def _twiddles(rows: int, columns: int, order: int) -> "Planes":
    return roots(iota(rows, CPU)[:, None] * iota(columns, CPU), order)


def _matrix(length: int) -> "Tensors":
    """The transform as one real matrix, for rows that hold the real parts and then the imaginary ones."""
    real, imaginary = _twiddles(length, length, length)
    return (concat((concat((real, imaginary), 1), concat((-imaginary, real), 1))),)


def chirps(length: int, padded: int) -> "Tensors":
    """The planes of exp(-πi k² / length), and those of the spectrum that convolves with its conjugate."""
    steps = iota(length, CPU)
    chirp = roots(steps * steps, 2 * length)
    wrapped = each(lambda x: concat((resized(x, padded - length + 1), x[:0:-1])), (chirp[0], -chirp[1]))
    return chirp + each(lambda x: x / padded, forward(wrapped))


def _by_matrix(z: "Planes", length: int) -> "Planes":
    rows = concat(z, -1).reshape(-1, 2 * length) @ table(_matrix, z[0], length)[0]
    return each(lambda x: x.reshape(z[0].shape), rows.chunk(2, -1))


def _by_factors(z: "Planes", outer: int, inner: int) -> "Planes":
    shape = z[0].shape
    z = forward(each(lambda x: x.reshape(-1, outer, inner).mT, z))
    z = forward(each(lambda x: x.mT, times(z, table(_twiddles, z[0], inner, outer, outer * inner))))
    return each(lambda x: x.mT.reshape(shape), z)


def _by_convolution(z: "Planes", length: int) -> "Planes":
    padded = 1
    while padded < 2 * length - 1:
        padded *= 2
    factors = table(chirps, z[0], length, padded)
    spectrum = times(forward(each(lambda x: resized(x, padded), times(z, factors[:2]))), factors[2:])
    return times(each(lambda x: resized(x, length), backward(spectrum)), factors[:2])


def _transform(z: "Planes") -> "Planes":
    length = z[0].shape[-1]
    if length > _LONGEST_COMPOSITE:
        for factor in range(int(math.sqrt(length)), 1, -1):
            if not length % factor:
                return _by_factors(z, length // factor, factor)
    return _by_matrix(z, length) if length <= _LONGEST_PRIME else _by_convolution(z, length)


# Inputs: two pairs of planes, of which the second broadcasts to the first.
PLANE_PRODUCT = Op(
    "plane_product",
    lambda layouts: (layouts[0].result(),) * 2,
    promote=common,
    decompose=lambda z: (z[0] * z[2] - z[1] * z[3], z[0] * z[3] + z[1] * z[2]),
    elementwise=True,
)
# Inputs and results: planes of one shape, in float32 or float64.
PLANE_FFT = Op(
    "plane_fft",
    lambda layouts: (layouts[0].result(),) * 2,
    decompose=_transform,
    gradient=joint("", lambda g: backward(g)),
)


def forward(z: "Planes") -> "Planes":
    """The transform along the last axis, unscaled."""
    return apply_all(PLANE_FFT, z, ())


def backward(z: "Planes") -> "Planes":
    """Its adjoint, which is its inverse times the length. Exchanging the planes reverses the sense of rotation."""
    imaginary, real = forward((z[1], z[0]))
    return real, imaginary


def forward_half(z: "Planes") -> "Planes":
    """The frequencies that are not negative, which for a real signal determine the rest."""
    return each(lambda x: resized(x, x.shape[-1] // 2 + 1), forward(z))


def backward_half(z: "Planes", length: int) -> "Tensor":
    """`backward` of the Hermitian spectrum that `z` begins, which is real."""
    real, imaginary = each(lambda x: resized(x, length // 2 + 1), z)
    paired = (length + 1) // 2  # bins from 1 up to here have a mirror image; the others must be real
    turning = imaginary[..., 1:paired]
    zero = zeros(real.shape[:-1] + (1,), dtype=real.dtype, device=real.device)
    imaginary = concat((zero, turning, zero[..., length % 2 :], -turning.flip(-1)), -1)
    return backward((concat((real, real[..., 1:paired].flip(-1)), -1), imaginary))[0]
