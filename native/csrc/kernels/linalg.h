/* Matrix factorizations. Each of these builds on those before it. */
#include "blocks.h"
#include "elimination.h"
#include "small_matrices.h"
#include "householder.h"
#include "spectra.h"
#include "schur.h"
#include "complex_factors.h"

#define LINALG_ENTRIES                                                                                                 \
    ENTRY(cholesky) ENTRY(det) ENTRY(eigh) ENTRY(inv) ENTRY(lu_factor) ENTRY(qr) ENTRY(row_order) ENTRY(schur)         \
    ENTRY(slogdet) ENTRY(solve) ENTRY(solve_triangular) ENTRY(svd)                                                     \
    ENTRY(small_cholesky) ENTRY(small_det) ENTRY(small_inv) ENTRY(small_solve) ENTRY(small_solve_triangular)           \
    ENTRY(complex_cholesky) ENTRY(complex_eigh) ENTRY(complex_lu_factor) ENTRY(complex_qr)                             \
    ENTRY(complex_solve_triangular) ENTRY(complex_svd)
