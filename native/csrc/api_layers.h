/* Parameters of the kernels that resize, sample, normalize, join and draw. */
#pragma once
#include <stdint.h>

/* ---- Resizing two neighbouring axes of a dense array (outer, rows, columns, inner). The operands are x, then the
 * first taps, the tap counts and the weights of each axis, and the result. An axis of no taps stays as it is. */

typedef struct {
    int64_t extent, size, taps;
} sg_band;

typedef struct {
    int64_t outer, inner;
    sg_band rows, columns;
} sg_resample;

/* ---- Reading (images, height, width, channels) at (images, taps, 2, points), scaled by (images, taps, points),
 * to give (images, points, taps, channels). */

typedef struct {
    int64_t images, height, width, channels, taps, points;
} sg_bilinear;

/* ---- Blending (images, pixels, channels) by the indices and weights (images, taps, points), to give
 * (images, points, channels). */

typedef struct {
    int64_t images, pixels, channels, taps, points;
} sg_blend;

/* ---- Reading planes at the points of a dense grid. The result is dense, with its channels first or last. */

enum { SG_ZEROS, SG_BORDER, SG_REFLECTION };

typedef struct {
    int64_t images, channels, height, width, points, strides[4];
    int neighbours; /* along one axis: 1, 2 or 4, which gives the mode */
    int padding, corners, channels_last;
} sg_grid;

/* ---- Norms of a dense (images, channels, length), or (images, length, channels). With no groups, each channel is
 * normalized across the images. */

typedef struct {
    int64_t images, channels, length, groups;
    int channels_last;
    double epsilon;
} sg_channels;

/* ---- Cross-entropy of dense rows. */

enum { SG_EACH_LOSS, SG_SUM_OF_LOSSES, SG_MEAN_LOSS };

typedef struct {
    int64_t rows, classes, ignored;
    int reduction;
    int are_logs; /* of probabilities already, which need no softmax */
} sg_labels;

/* ---- The paths of a CTC loss, through dense (frames, samples, states). */

typedef struct {
    int64_t frames, samples, states;
} sg_alignments;

/* ---- Joining the rows of `count` matrices of bytes. Piece i fills a row from starts[i] to starts[i + 1]. */

typedef struct {
    int64_t rows, row_bytes;
    int count;
    const int64_t *starts, *strides;
} sg_join;
