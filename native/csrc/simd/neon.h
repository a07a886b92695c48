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

#ifdef SG_INT32
#include "../runtime/os.h"

/* Sums of four products of bytes. As assembly, so that the compiler uses the extension nowhere else. */
#define HAS_NARROW
INLINE vec fused_narrow(vec a, vec b, vec sum) {
    __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}
static int supports_narrow(void) { return os_has_neon_dot_product(); }
#endif
