/* ---- Small formulas that would otherwise take several passes. */
#pragma once
#include "api.h"

/* Cross products. The arrays are the two factors and the result. */
typedef struct {
    sg_nest lines;
    int64_t length;        /* vectors in a line */
    int64_t steps[3];      /* from one vector to the next */
    int64_t components[3]; /* from one component to the next */
} sg_cross;

/* The variances of the rows of a dense matrix. */
typedef struct {
    int64_t rows, length;
    double freedom;
} sg_variance;

/* The first `count` of `length` elements that a dense mask chooses. */
typedef struct {
    int64_t length, step, count;
} sg_compress;

/* Dense lines in order, each with as many values to be found in it. */
typedef struct {
    int64_t lines, length, values;
    int right; /* a value goes after its equals */
} sg_search;

/* The inputs are the first number and the step. From `turn` on, a third is where `intervals` steps end. */
typedef struct {
    int64_t count, turn, intervals;
    int inputs;
} sg_progression;

/* Random words, four to a block. */
typedef struct {
    int64_t blocks;
} sg_random;

/* Padding. The last axis has a stride of 1, and only a constant border may be as wide as its axis. */
enum { SG_CONSTANT, SG_EDGE, SG_WRAP, SG_REFLECT, SG_SYMMETRIC };

typedef struct {
    int64_t extent, stride, before, padded;
} sg_padded_axis;

typedef struct {
    int64_t rows; /* of the result */
    int rank, mode;
    const sg_padded_axis *axes;
} sg_borders;
