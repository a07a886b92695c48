/* ---- Fourier transforms. The operands are the real and imaginary planes of the source, those of the target, and
 * a table of roots of unity. The planes of a complex tensor are that tensor twice, with a shift. */
#pragma once
#include "api.h"

enum { SG_COMPLEX, SG_FROM_REAL, SG_TO_REAL };

typedef struct {
    int64_t shift, step, lane_step; /* to the first point, from point to point, and from line to line */
} sg_plane;

/* One transform of each line. A real signal of 2 * length points has its even and odd points for planes.
 * A length of 0 asks only for the untangling of real signals. */
typedef struct {
    sg_nest outer;
    int64_t lines, length, groups_per_task;
    sg_plane planes[4];
    const int *radices;
    int64_t padded; /* the length that the radices are for: longer, if the transform is to be a convolution */
    int kind;
    int twists;                      /* multiply point k of line j by exp(-2πi j k / (length * lines)) */
    double source_sign, target_sign; /* of the imaginary parts: conjugating both gives the inverse transform */
    double scale;
} sg_fourier;
