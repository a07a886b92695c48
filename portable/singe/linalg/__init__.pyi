# Written by `python -m tools.stubs`. Do not edit.
from ..core.arguments import Ints
from ..core.tensor import Tensor
from ..ops.contraction import tensordot as tensordot
from ..ops.products import matmul as matmul
from ..ops.views import diagonal as diagonal
from ..ops.views import matrix_transpose as matrix_transpose
from .common import LinAlgError as LinAlgError
from .definite import cholesky as cholesky
from .determinants import det as det
from .determinants import slogdet as slogdet
from .elimination import inv as inv
from .elimination import lu as lu
from .elimination import lu_factor as lu_factor
from .elimination import lu_solve as lu_solve
from .elimination import solve as solve
from .hermitian import eigh as eigh
from .hermitian import eigvalsh as eigvalsh
from .householder import qr as qr
from .norms import norm as norm
from .products import matrix_power as matrix_power
from .products import outer as outer
from .products import trace as trace
from .schur import eig as eig
from .schur import eigvals as eigvals
from .singular import lstsq as lstsq
from .singular import matrix_rank as matrix_rank
from .singular import pinv as pinv
from .singular import svd as svd
from .singular import svdvals as svdvals
from .triangular import solve_triangular as solve_triangular

def matrix_norm(x: Tensor, *, keepdims: bool = False, ord: float | str | None = "fro", keepdim: bool = ...) -> Tensor:
    """The Frobenius or nuclear norm, or the norm induced by order 1, 2 or inf. A negative order takes the minimum."""

def vector_norm(
    x: Tensor,
    *,
    axis: Ints | None = None,
    keepdims: bool = False,
    ord: float = 2,
    dim: Ints | None = ...,
    keepdim: bool = ...,
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)` over the given axes or all. Order 0 counts the nonzero elements."""

def cross(x1: Tensor, x2: Tensor, *, axis: int = -1, dim: int = ...) -> Tensor:
    """The cross products of the 3-vectors along an axis. The other axes broadcast."""

def vecdot(x1: Tensor, x2: Tensor, *, axis: int = -1, dim: int = ...) -> Tensor:
    """The dot products of the vectors along an axis, with those of `x1` conjugated. The other axes broadcast."""
