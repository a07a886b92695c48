/* Matrix products by a system's CBLAS: c = a b + bias, from the operands a, b, bias and c. */
#pragma once
#include "api.h"

typedef struct {
    void *gemm; /* cblas_sgemm or cblas_dgemm */
    int element_bytes, has_bias, a_is_transposed, b_is_transposed;
    sg_nest batch; /* through a, b and c */
    int64_t rows, columns, depth, a_leading, b_leading;
} sg_blas;

int sg_run_blas(const void *params, char *const *operands, int threads);
