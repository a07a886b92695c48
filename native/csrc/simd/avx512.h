/* AVX-512: 32 registers of 64 bytes, with masks for partial vectors. */
#include <immintrin.h>

#define VECTOR_BYTES 64
#define TILE_ROWS 6
#define TILE_VECTORS 4
#include "types.h"

#if ELEMENT_BYTES == 4
#define INTRINSIC(name) _mm512_##name##_ps
typedef __m512 native;
#else
#define INTRINSIC(name) _mm512_##name##_pd
typedef __m512d native;
#endif

INLINE vec load_some(const element *from, int count) { return (vec)INTRINSIC(maskz_loadu)((1u << count) - 1, from); }
INLINE void store_some(element *to, int count, vec x) { INTRINSIC(mask_storeu)(to, (1u << count) - 1, (native)x); }

#if IS_FLOAT
INLINE vec fused(vec a, vec b, vec c) { return INTRINSIC(fmadd)(a, b, c); }
INLINE vec max_or_second(vec a, vec b) { return INTRINSIC(max)(a, b); }
INLINE vec min_or_second(vec a, vec b) { return INTRINSIC(min)(a, b); }
INLINE vec if_less(vec a, vec b, vec then, vec otherwise) {
#if ELEMENT_BYTES == 4
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
#else
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), otherwise, then);
#endif
}
#define HAS_SCALING
INLINE vec exponent_of(vec x) { return INTRINSIC(getexp)(x); }
INLINE vec mantissa_of(vec x) { return INTRINSIC(getmant)(x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero); }
INLINE vec nearest(vec x) { return INTRINSIC(roundscale)(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vec times_power_of_two(vec x, vec exponent) { return INTRINSIC(scalef)(x, exponent); }
#endif

/* Dot products within each lane. Only some CPUs have them, so the compiler is not told and must not use them. */
#if ELEMENT_BYTES == 4
#define HAS_NARROW
#if IS_FLOAT
#define NARROW_INSTRUCTION "vdpbf16ps"
#define NARROW_FEATURE "avx512bf16"
#else
#define NARROW_INSTRUCTION "vpdpbusd" /* unsigned bytes of `a` by signed bytes of `b` */
#define NARROW_FEATURE "avx512vnni"
#endif
INLINE vec fused_narrow(vec a, vec b, vec sum) {
    __asm__(NARROW_INSTRUCTION " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}
__attribute__((unused)) static int supports_narrow(void) { return __builtin_cpu_supports(NARROW_FEATURE); }
#endif
