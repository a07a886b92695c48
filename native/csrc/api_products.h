/* The parameters of products, convolutions and attention. */
#pragma once
#include "api.h"

/* ---- What becomes of the sums. The operands are the two factors, the bias, any others, and the result.
 *
 * In registers the bias and the residual are added, and then comes the clamp. The program runs last, in place, on
 * each block just stored. To its ports the result is a dense matrix of `columns`, and their strides count bytes. */

typedef struct {
    int has_bias;
    short clamps, gates;  /* a residual that gates is not added, but zeroes the sums where it is <= 0 */
    int residual, result; /* which operands these are. A residual lies as the result does, and 0 means none. */
    double low, high;
    int64_t columns;
    int inputs, temporaries, widest, length;
    const sg_port *ports;
    const sg_instruction *program;
} sg_finish;

/* ---- Matrix products: c = a b.
 *
 * Element (i, p) of `a` lies at rows[i] + segments[p / run] + (p % run) * step. That describes a strided
 * matrix, and also the patches of an image, so convolutions need no copy of them. */

typedef struct {
    sg_nest batch, rows;
    const int64_t *segments;
    int64_t depth, run, step;
    int64_t columns, b_row, b_column, c_row;
    int64_t row_block, depth_block, panels_per_task;
    int b_is_packed, packs_a, packs_b;
    int coupled; /* `b` is packed, as kernels/coupled.h describes */
    int narrow;  /* elements hold several terms each, and `b` is packed one way or the other */
    sg_finish finish;
} sg_product;

/* Two matrices, of which the left one has contiguous rows. */
enum { SG_THIN_DEPTH = 4, SG_FEW_DOTS = 36 };

typedef struct {
    int64_t rows, depth, columns, a_row, b_row, b_column;
} sg_skinny;

/* ---- Convolutions from one dense channels-last image to another, which need no padded copy of it. */

typedef struct {
    int64_t images, height, width, channels;
} sg_image;

/* The filters are a packed matrix for each pair of points. */
typedef struct {
    sg_image input, output;
    int64_t top, left; /* the padding */
    int64_t tiles_per_task, panels_per_task;
    int points, size; /* a tile has size * size results, from points * points products */
    sg_finish finish;
} sg_winograd;

/* A group has `members` channels on both sides. The filters are an array of (row, column, member, channel). */
typedef struct {
    sg_image input, output;
    int64_t top, left;
    int64_t taps_down, stride_down, members, lines_per_task;
    sg_finish finish;
} sg_depthwise;

/* ---- Attention. The arrays are q, k, v, the mask, the result or its gradient, and the gradients of q, k, v. */

typedef struct {
    sg_nest heads;
    int64_t queries, keys, depth, value_depth;
    int64_t row_strides[8], mask_column;
    double scale, softcap;
    int has_mask, causal;
} sg_attention;
