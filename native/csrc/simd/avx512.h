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

#if defined(SG_FLOAT32) && !defined(SG_FEW_INTRINSICS)
#define HAS_FLOAT16
INLINE vec load_float16(const uint16_t *from, int count) {
    return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16((1u << count) - 1, from));
}
INLINE void store_float16(uint16_t *to, int count, vec x) {
    _mm256_mask_storeu_epi16(to, (1u << count) - 1, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
#endif

#define HAS_MASKS
INLINE unsigned mask_of(bits where) {
    return LANES == 16 ? _mm512_movepi32_mask((__m512i)where) : _mm512_movepi64_mask((__m512i)where);
}

/* The lanes whose bytes are not zero. */
INLINE bits lanes_of(const uint8_t *flags) {
    const __m128i bytes = LANES == 16 ? _mm_loadu_si128((const void *)flags) : _mm_loadl_epi64((const void *)flags);
    return (bits)(LANES == 16 ? _mm512_cvtepu8_epi32(bytes) : _mm512_cvtepu8_epi64(bytes)) != 0;
}

INLINE void store_where(element *to, bits where, vec x) { INTRINSIC(mask_storeu)(to, mask_of(where), (native)x); }
INLINE vec rearranged(vec x, bits lanes) { return (vec)INTRINSIC(permutexvar)((__m512i)lanes, (native)x); }

INLINE int store_chosen(element *to, bits where, vec x) {
    INTRINSIC(storeu)(to, INTRINSIC(mask_compress)((native)x, mask_of(where), (native)x));
    return __builtin_popcount(mask_of(where));
}

#ifdef SG_UINT64
INLINE vec low_product(vec a, uint32_t b) { return (vec)_mm512_mul_epu32((__m512i)a, _mm512_set1_epi64(b)); }
#endif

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
