/* AVX2 with FMA: 16 registers of 32 bytes. */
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
INLINE void store_some(element *to, int count, vec x) {
    INTRINSIC(maskstore)((void *)to, (__m256i)(LANE_NUMBERS < count), (native)x);
}

#if IS_FLOAT
INLINE vec fused(vec a, vec b, vec c) { return INTRINSIC(fmadd)(a, b, c); }
INLINE vec max_or_second(vec a, vec b) { return INTRINSIC(max)(a, b); }
INLINE vec min_or_second(vec a, vec b) { return INTRINSIC(min)(a, b); }
INLINE vec if_less(vec a, vec b, vec then, vec otherwise) { return INTRINSIC(blendv)(otherwise, then, (vec)(a < b)); }
#endif
