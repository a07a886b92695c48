/* Plain C: no intrinsics, and only the instructions that every CPU of the architecture has.
 *
 * With lanes.h, this header is also the definition of what the others provide. */
#define VECTOR_BYTES 16
#define TILE_ROWS 4    /* the register tile of a matrix product */
#define TILE_VECTORS 2
#include "types.h"

#include "lanes.h"

#ifdef SG_UINT64
/* The lower half of each lane times a number. */
INLINE vec low_product(vec a, uint32_t b) { return (vec){(a[0] & UINT32_MAX) * b, (a[1] & UINT32_MAX) * b}; }
#endif

#if IS_FLOAT
INLINE vec fused(vec a, vec b, vec c) { return a * b + c; } /* rounded once, where the CPU can */
#endif
