/* NEON on aarch64: 32 registers of 16 bytes. Its own maximum and minimum treat NaN otherwise than kernels expect. */
#include <arm_neon.h>

#define VECTOR_BYTES 16
#define TILE_ROWS 6
#define TILE_VECTORS 4
#include "types.h"

#include "lanes.h"

#if IS_FLOAT && ELEMENT_BYTES == 4
INLINE vec fused(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
#elif IS_FLOAT
INLINE vec fused(vec a, vec b, vec c) { return vfmaq_f64(c, a, b); }
#endif
