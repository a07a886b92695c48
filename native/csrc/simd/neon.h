/* NEON on aarch64: 32 registers of 16 bytes. Its own maximum and minimum treat NaN otherwise than kernels expect. */
#include <arm_neon.h>

#define VECTOR_BYTES 16
#define TILE_ROWS 6
#define TILE_VECTORS 4
#include "types.h"

#include "lanes.h"

#ifdef SG_UINT64
INLINE vec low_product(vec a, uint32_t b) { return (vec)vmull_n_u32(vmovn_u64((uint64x2_t)a), b); }
#endif

#if IS_FLOAT && ELEMENT_BYTES == 4
INLINE vec fused(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
#elif IS_FLOAT
INLINE vec fused(vec a, vec b, vec c) { return vfmaq_f64(c, a, b); }
#endif

#if ELEMENT_BYTES == 4
#include "../runtime/os.h"

/* Dot products of bytes within each lane. Only some CPUs have them, so the compiler is not told and must not use
 * them. Some assemblers then refuse `sdot`, so it is encoded here, from a symbol for each register's number. */
__asm__(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lnumber_v\\n, \\n\n"
        ".endr");
INLINE bits dot_bytes(bits a, bits b, bits sum) {
    __asm__(".inst 0x4E809400 + .Lnumber_%0 + (.Lnumber_%1 << 5) + (.Lnumber_%2 << 16)" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}
#endif

#ifdef SG_INT32
#define HAS_NARROW
#define fused_narrow dot_bytes
static int supports_narrow(void) { return os_has_neon_dot_product(); }
#endif
