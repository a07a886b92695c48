/* ---- Matrix factorizations. The inputs have any strides, and the results are dense. */
#pragma once
#include "api.h"

/* Some matrix has no answer. Every matrix was still tried, so that Python can tell which. */
enum { SG_BAD_MATRIX = 64 };

enum { SG_SMALL_SIDE = 16 }; /* the most rows, and right-hand sides, for the kernels named small */

typedef struct {
    sg_nest batch;                  /* its arrays are the matrices and the right-hand sides */
    int64_t rows, columns;
    int64_t count;                  /* of right-hand sides, or of the vectors wanted on the longer side */
    int64_t strides[4];             /* between rows and between columns, for each array */
    int64_t matrices_per_task;
    int upper, unit;                /* of a triangle */
} sg_matrices;
