/* The loop over a batch of CBLAS products. The library brings its own threads. */
#include "../api_blas.h"
#include "runtime.h"

enum { ROW_MAJOR = 101, AS_IT_IS = 111, TRANSPOSED = 112 };

/* Some builds take 32-bit sizes and some 64-bit ones, under the same names. Each argument has a register or a
 * stack slot of its own, so a whole word that holds a small number is right for both. */
#define GEMM(element)                                                                                                  \
    ((void (*)(int, int, int, intptr_t, intptr_t, intptr_t, element, const void *, intptr_t, const void *,             \
               intptr_t, element, void *, intptr_t))p->gemm)(                                                          \
        ROW_MAJOR, p->a_is_transposed ? TRANSPOSED : AS_IT_IS, p->b_is_transposed ? TRANSPOSED : AS_IT_IS,             \
        p->rows, p->columns, p->depth, 1, a, p->a_leading, b, p->b_leading, p->has_bias, c, p->columns)

int sg_run_blas(const void *params, char *const *operands, int threads) {
    const sg_blas *p = params;
    const int64_t size = p->element_bytes, row_bytes = p->columns * size;
    (void)threads;
    for (int64_t matrix = 0, at[3]; matrix < p->batch.size; matrix++) {
        locate(&p->batch, matrix, 3, at);
        const char *a = operands[0] + at[0] * size, *b = operands[1] + at[1] * size;
        char *c = operands[3] + at[2] * size;
        for (int64_t row = 0; p->has_bias && row < p->rows; row++) memcpy(c + row * row_bytes, operands[2], row_bytes);
        size == sizeof(float) ? GEMM(float) : GEMM(double);
    }
    return SG_OK;
}
