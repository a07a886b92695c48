"""Linear algebra on stacks of matrices: the array API standard's extension, LU and triangular solves."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "linalg.common": "LinAlgError",
        "linalg.definite": "cholesky",
        "linalg.determinants": "det slogdet",
        "linalg.elimination": "inv lu lu_factor lu_solve solve",
        "linalg.hermitian": "eigh eigvalsh",
        "linalg.householder": "qr",
        "linalg.norms": "matrix_norm norm vector_norm",
        "linalg.products": "cross matrix_power outer trace",
        "linalg.schur": "eig eigvals",
        "linalg.singular": "lstsq matrix_rank pinv svd svdvals",
        "linalg.triangular": "solve_triangular",
        "ops.contraction": "tensordot vecdot",
        "ops.products": "matmul",
        "ops.views": "diagonal matrix_transpose",
    },
    with_axes="cross matrix_norm vecdot vector_norm",
)
