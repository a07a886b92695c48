/* AVX2 with FMA and F16C: 16 registers of 32 bytes. */
#include <immintrin.h>

#define VECTOR_BYTES 32
#define TILE_ROWS 6
#define TILE_VECTORS 2
#include "types.h"

#if ELEMENT_BYTES == 4
#define INTRINSIC(name) _mm256_##name##_ps
typedef __m256 native;
#else
#define INTRINSIC(name) _mm256_##name##_pd
typedef __m256d native;
#endif

INLINE vec load_some(const element *from, int count) {
    return (vec)INTRINSIC(maskload)((const void *)from, (__m256i)(LANE_NUMBERS < count));
}

/* By halves, since a masked store takes AMD's CPUs about twenty cycles. `count` is not negative. */
INLINE void store_some(element *to, int count, vec x) {
    if (count >= LANES) return _mm256_storeu_ps((float *)to, (__m256)x);
    const int words = count * (8 / LANES);
    float *at = (float *)to;
    __m128 rest = _mm256_castps256_ps128((__m256)x);
    if (words & 4) _mm_storeu_ps(at, rest), at += 4, rest = _mm256_extractf128_ps((__m256)x, 1);
    if (words & 2) memcpy(at, &rest, 8), at += 2, rest = _mm_movehl_ps(rest, rest);
    if (words & 1) memcpy(at, &rest, 4);
}

#if defined(SG_FLOAT32) && !defined(SG_FEW_INTRINSICS)
#define HAS_FLOAT16
INLINE vec load_float16(const uint16_t *from, int count) {
    __m128i halves = {0};
    memcpy(&halves, from, count * sizeof *from);
    return _mm256_cvtph_ps(halves);
}
INLINE void store_float16(uint16_t *to, int count, vec x) {
    const __m128i halves = _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
    memcpy(to, &halves, count * sizeof *to);
}
#endif

#ifdef SG_UINT64
INLINE vec low_product(vec a, uint32_t b) { return (vec)_mm256_mul_epu32((__m256i)a, _mm256_set1_epi64x(b)); }
#endif

#if IS_FLOAT
INLINE vec fused(vec a, vec b, vec c) { return INTRINSIC(fmadd)(a, b, c); }
INLINE vec max_or_second(vec a, vec b) { return INTRINSIC(max)(a, b); }
INLINE vec min_or_second(vec a, vec b) { return INTRINSIC(min)(a, b); }
INLINE vec if_less(vec a, vec b, vec then, vec otherwise) { return INTRINSIC(blendv)(otherwise, then, (vec)(a < b)); }
#endif
