/* Plain C: no intrinsics, and only the instructions that every CPU of the architecture has.
 *
 * This header is also the definition of what the others provide. */
#define VECTOR_BYTES 16
#define TILE_ROWS 4    /* the register tile of a matrix product */
#define TILE_VECTORS 2
#include "types.h"

/* The first `count` lanes, from 1 to all. The others are read as zero, and their memory is not touched. */
INLINE vec load_some(const element *from, int count) {
    vec x = {0};
    for (int lane = 0; lane < LANES; lane++)
        if (lane < count) x[lane] = from[lane];
    return x;
}
INLINE void store_some(element *to, int count, vec x) {
    for (int lane = 0; lane < LANES; lane++)
        if (lane < count) to[lane] = x[lane];
}

#if IS_FLOAT
INLINE vec fused(vec a, vec b, vec c) { return a * b + c; } /* rounded once, where the CPU can */
INLINE vec if_less(vec a, vec b, vec then, vec otherwise) { return choose(a < b, then, otherwise); }
INLINE vec max_or_second(vec a, vec b) { return if_less(b, a, a, b); } /* the second if either is NaN */
INLINE vec min_or_second(vec a, vec b) { return if_less(a, b, a, b); }
#endif
