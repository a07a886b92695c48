"""What the decompositions share: checks on arguments, safe scaling and small helpers for matrices.

The named ops of this package take float32, float64 and complex tensors. Their public functions bring other
dtypes there with `working`, and back with `rounded`.
"""

import math

from ..core.arguments import tensor_of
from ..core.dtypes import HALVES, float32, float64, int32, int64, real_of
from ..core.strides import broadcast
from ..ops.casting import dense_copy
from ..ops.elementwise import conj, isfinite, maximum, minimum, sqrt, where
from ..ops.grids import eye
from ..ops.inspection import finfo
from ..ops.maps import common
from ..ops.statistics import wide
from ..ops.views import bitcast, matrices_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.arguments import Ints
    from ..core.dispatch import Layouts
    from ..core.dtypes import DType
    from ..core.layout import Layout
    from ..core.tensor import Tensor


class LinAlgError(ValueError):
    """A matrix is singular, not positive definite, not square or not finite where it has to be."""


class _Precision:
    """The limits of a floating-point format."""

    def __init__(self, dtype: "DType", bits: "DType") -> None:
        limits = finfo(dtype)
        self.eps, self.tiny = limits.eps, limits.tiny
        self.small = self.tiny / self.eps  # above this, underflow costs no accuracy
        self.max_exponent = math.frexp(limits.max)[1] - 1
        self.bits = bits
        self.exponent_mask = (2 * self.max_exponent + 1) * int(1 / self.eps)


_PRECISIONS = {float32: _Precision(float32, int32), float64: _Precision(float64, int64)}


def precision(x: "Tensor") -> _Precision:
    return _PRECISIONS[real_of(x.dtype)]


def check_square(name: str, x: "Tensor") -> None:
    if matrices_of(name, x).shape[-2] != x.shape[-1]:
        raise LinAlgError(f"{name}: expected square matrices, but the shape is {x.shape}")


def working(name: str, x: "Tensor", square: bool = False) -> "Tensor":
    """A stack of matrices, in the dtype to compute in."""
    if square:
        check_square(name, x)
    return wide(matrices_of(name, x))


def rounded(result: "Tensor", *inputs: "Tensor") -> "Tensor":
    """A result as half floats, if that is what the inputs were."""
    if inputs[0].dtype in _PRECISIONS:  # which no other dtype promotes to half floats
        return result
    dtype = common([x.dtype for x in inputs])[0]
    return result.astype(dtype) if dtype in HALVES else result


def system(name: str, a: "Tensor", b: "Tensor", left: bool = True) -> "tuple[Tensor, Tensor]":
    """Coefficients and right-hand sides, checked and in one dtype, as the matrices of a system `a @ x = b`.

    A vector becomes a column. If `left` is false the system was `x @ a = b`, and `b` is transposed.
    """
    check_square(name, a)
    return rectangular_system(name, a, b, left)


def rectangular_system(name: str, a: "Tensor", b: "Tensor", left: bool = True) -> "tuple[Tensor, Tensor]":
    """`system`, with any number of unknowns."""
    sides = b.unsqueeze(-1) if tensor_of(name, b).ndim < 2 else b if left else b.mT
    if sides.ndim < 2 or sides.shape[-2] != a.shape[-2]:
        raise ValueError(f"{name}: right-hand sides of shape {b.shape} do not fit matrices of shape {a.shape}")
    if a.dtype is b.dtype and a.shape[:-2] == sides.shape[:-2]:
        return wide(a), wide(sides)
    broadcast(name, a.shape[:-2], sides.shape[:-2])
    dtype = common([a.dtype, b.dtype])[0]
    return wide(a.astype(dtype, copy=False)), wide(sides.astype(dtype, copy=False))


def solution(x: "Tensor", a: "Tensor", b: "Tensor", left: bool = True) -> "Tensor":
    """Undoes `system`."""
    return rounded(x.squeeze(-1) if b.ndim == 1 else x if left else x.mT, a, b)


def infer_solution(layouts: "Layouts", *attrs: object) -> "Layout":
    a, b = layouts
    return b.result(broadcast("solve", a.shape[:-2], b.shape[:-2]) + b.shape[-2:])


def require(name: str, holds: "Tensor", problem: str) -> None:
    """Raise, naming the first matrix for which some element along the last axis of `holds` is false."""
    if not holds.all():
        failed = ~holds.all(-1)
        place = [index[0].item() for index in failed.nonzero()] if failed.ndim else None
        raise LinAlgError(f"{name}: " + (f"matrix {place} of the batch" if place else "the matrix") + f" {problem}")


def require_finite(name: str, x: "Tensor") -> None:
    require(name, isfinite(x).all(-1), "contains NaN or infinity")


def is_unused(g: "Tensor") -> bool:
    """Whether this is the broadcast zero that stands for the gradient of a result that nothing used."""
    return not any(g.layout.strides) and not g.requires_grad and not g.any()


def conjugate(x: "Tensor") -> "Tensor":
    """`conj`, without a copy of real numbers."""
    return conj(x) if x.dtype.is_complex else x


def adjoint(x: "Tensor") -> "Tensor":
    return conjugate(x).mT


def identity(like: "Tensor", rows: int, columns: "int | None" = None) -> "Tensor":
    return eye(rows, columns, dtype=like.dtype, device=like.device)


def identities(like: "Tensor", rows: int, columns: int) -> "Tensor":
    """A fresh identity matrix for each matrix of `like`."""
    return dense_copy(identity(like, rows, columns).expand(like.shape[:-2] + (rows, columns)))


def nonzero(x: "Tensor") -> "Tensor":
    """`x` with ones for its zeros, as a divisor."""
    return where(x == 0, 1, x)


def squared(x: "Tensor") -> "Tensor":
    """The squares of the magnitudes."""
    return x.real * x.real + x.imag * x.imag if x.dtype.is_complex else x * x


def scale_of(x: "Tensor", axis: "Ints") -> "Tensor":
    """A power of two near the greatest magnitude along the axes, which are kept. Dividing by it is exact."""
    limits = precision(x)
    peak = abs(x).max(axis, keepdims=True)
    power = bitcast(bitcast(peak, limits.bits) & limits.exponent_mask, peak.dtype)
    return minimum(maximum(power, limits.tiny), 2.0**limits.max_exponent)


def length(x: "Tensor", axis: "Ints") -> "Tensor":
    """The Euclidean norm along the axes, which are kept, without overflow or underflow on the way."""
    scale = scale_of(x, axis)
    # Complex division would turn an infinity into NaN.
    return sqrt(squared((abs(x) if x.dtype.is_complex else x) / scale).sum(axis, keepdims=True)) * scale
