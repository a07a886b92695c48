/* The parameters of kernels on quantized numbers. Codes are unsigned if they have zero points, and otherwise signed. */
#pragma once
#include "api_products.h"

/* ---- Between floats and packed codes, in consecutive groups that each have a scale. */

typedef struct {
    int64_t count, group_size, per_task;
    int bits, has_zero_points;
    int finite;     /* infinities and NaN fail the call */
    float overflow; /* no code may stand for this much */
} sg_codes;

/* ---- Dense rows of floats times the transpose of a matrix of packed codes.
 *
 * The operands are the scales and the zero points, and then those of an `sg_finish`. */

typedef struct {
    int64_t rows, depth, columns;
    int64_t row_bytes, group_size, table_row; /* of the codes, which have a row for each column of the result */
    int64_t row_block, depth_block, columns_per_task;
    int bits, has_zero_points;
    sg_finish finish;
} sg_quantized_linear;

/* ---- Exact products of bytes, as int32 or as scaled floats.
 *
 * The operands are the zero points of a and b, and their scales, and then those of an `sg_finish`. */

typedef struct {
    int64_t row, column;            /* the strides of the codes */
    int64_t zero_step, scale_step;  /* from one row of `a`, or column of `b`, to the next */
    int is_signed, has_zero_points; /* here these are independent */
} sg_byte_matrix;

typedef struct {
    int64_t rows, depth, columns;
    int64_t row_block, panels_per_task;
    int terms; /* in each 32-bit lane: 4 bytes, or 2 integers of 16 bits */
    int is_scaled;
    sg_byte_matrix a, b;
    sg_finish finish;
} sg_integer_product;
