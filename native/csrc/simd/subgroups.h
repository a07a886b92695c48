/* What a kernel of the kernel language is compiled against. A subgroup of threads is the lanes of a float32 vector,
 * and `bits` is its vector of bools. The including file defines `position`, the type of offsets. */
#define SG_FLOAT32
#define SG_FEW_INTRINSICS /* only the headers below are read */
#include <math.h>

/* gcc takes longer to read all of immintrin.h than to compile a kernel. */
#if (defined(SG_AVX512) || defined(SG_AVX2)) && !defined(__clang__)
#define _IMMINTRIN_H_INCLUDED
#include <smmintrin.h>

#include <avxintrin.h>

#include <avx2intrin.h>
#include <fmaintrin.h>
#ifdef SG_AVX512
#include <avx512fintrin.h>
#endif
#endif

#include "../api_compiled.h"
#include "../runtime/runtime.h"

#include "../kernels/element.h"
#include "vector.h"

#include "../kernels/casts.h"
#include "functions.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define EVERY_LANE (~(bits){0})
#define FOR_LANES for (int lane = 0; lane < LANES; lane++)

/* A value of some type, from an expression in `lane`. */
#define BY_LANE(type, ...)                                                                                             \
    ({                                                                                                                 \
        type result;                                                                                                   \
        FOR_LANES result[lane] = __VA_ARGS__;                                                                          \
        result;                                                                                                        \
    })

/* An instruction of the plugin's elementwise programs, on `count` numbers. */
#define THROUGH(body, count, type, a, b)                                                                               \
    ({                                                                                                                 \
        const __auto_type first_ = a;                                                                                  \
        const __auto_type second_ = b;                                                                                 \
        type result_;                                                                                                  \
        ((sg_body)body)(count, &result_, &first_, &second_, &first_);                                                  \
        result_;                                                                                                       \
    })

#define BITCAST(source, target, x) (((union { source from; target to; }){.from = x}).to)

typedef position positions __attribute__((vector_size(LANES * sizeof(position))));

/* Masked accesses to elements of four bytes, where the instruction set has them. */
#if defined(SG_AVX512)
#define CAN_MASK true
INLINE unsigned set_lanes(bits mask) { return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask); }
INLINE bits load_lanes(const void *from, bits mask) { return (bits)_mm512_maskz_loadu_epi32(set_lanes(mask), from); }
INLINE void store_lanes(void *to, bits mask, bits x) { _mm512_mask_storeu_epi32(to, set_lanes(mask), (__m512i)x); }
INLINE bits gather_lanes(const void *from, bits offsets, bits mask) {
    return (bits)_mm512_mask_i32gather_epi32((__m512i){0}, set_lanes(mask), (__m512i)offsets, from, 4);
}
#elif defined(SG_AVX2)
#define CAN_MASK true
INLINE unsigned set_lanes(bits mask) { return _mm256_movemask_ps((__m256)mask); }
INLINE bits load_lanes(const void *from, bits mask) { return (bits)_mm256_maskload_epi32(from, (__m256i)mask); }
INLINE void store_lanes(void *to, bits mask, bits x) { _mm256_maskstore_epi32(to, (__m256i)mask, (__m256i)x); }
INLINE bits gather_lanes(const void *from, bits offsets, bits mask) {
    return (bits)_mm256_mask_i32gather_epi32((__m256i){0}, from, (__m256i)offsets, (__m256i)mask, 4);
}
#else
#define CAN_MASK false
INLINE unsigned set_lanes(bits mask) { return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8); }
#define load_lanes(from, mask) (mask)
#define store_lanes(to, mask, x) (void)0
#define gather_lanes(from, offsets, mask) (mask)
#endif

INLINE bool any_lane(bits mask) { return set_lanes(mask); }
INLINE bool all_lanes(bits mask) { return set_lanes(mask) == (1u << LANES) - 1; }
#define FOR_LANES_OF(mask)                                                                                             \
    for (unsigned left = set_lanes(mask), lane; left && (lane = __builtin_ctz(left), true); left &= left - 1)

/* The vector of an element type, with `word` the signed integer of the same size. */
#define VECTOR_TYPE(name, type, word)                                                                                  \
    typedef type name __attribute__((vector_size(LANES * sizeof(type))));                                              \
    typedef word name##_words __attribute__((vector_size(LANES * sizeof(type))));                                      \
    INLINE name name##_of(type x) { return (name){EACH_LANE(THE_SCALAR)}; }                                            \
    INLINE name name##_choose(bits mask, name then, name otherwise) {                                                  \
        const name##_words wide = __builtin_convertvector(mask, name##_words);                                         \
        return (name)((wide & (name##_words)then) | (~wide & (name##_words)otherwise));                                \
    }                                                                                                                  \
    INLINE name name##_load(const type *from) {                                                                        \
        name x;                                                                                                        \
        return memcpy(&x, from, sizeof x), x;                                                                          \
    }                                                                                                                  \
    INLINE void name##_store(type *to, name x) { memcpy(to, &x, sizeof x); }                                           \
    INLINE name name##_load_some(const type *from, bits mask) {                                                        \
        if (CAN_MASK && sizeof(type) == 4) return BITCAST(bits, name, load_lanes(from, mask));                         \
        name x = {0};                                                                                                  \
        FOR_LANES_OF(mask) x[lane] = from[lane];                                                                       \
        return x;                                                                                                      \
    }                                                                                                                  \
    INLINE void name##_store_some(type *to, bits mask, name x) {                                                       \
        if (CAN_MASK && sizeof(type) == 4) return store_lanes(to, mask, BITCAST(name, bits, x));                       \
        FOR_LANES_OF(mask) to[lane] = x[lane];                                                                         \
    }                                                                                                                  \
    INLINE name name##_gather(const type *from, positions offsets, bits mask) {                                        \
        if (CAN_MASK && sizeof(type) == 4 && sizeof(position) == 4)                                                    \
            return BITCAST(bits, name, gather_lanes(from, BITCAST(positions, bits, offsets), mask));                   \
        name x = {0};                                                                                                  \
        FOR_LANES_OF(mask) x[lane] = from[offsets[lane]];                                                              \
        return x;                                                                                                      \
    }                                                                                                                  \
    INLINE void name##_scatter(type *to, positions offsets, bits mask, name x) {                                       \
        FOR_LANES_OF(mask) to[offsets[lane]] = x[lane];                                                                \
    }

/* NaN wins. A running extreme is `a`, so only one instruction waits for it. */
#ifdef SG_AVX512
INLINE vec vector_maximum(vec a, vec b) { return _mm512_mask_max_ps(b, _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q), b, a); }
INLINE vec vector_minimum(vec a, vec b) { return _mm512_mask_min_ps(b, _mm512_cmp_ps_mask(b, b, _CMP_ORD_Q), b, a); }
#else
INLINE vec vector_maximum(vec a, vec b) { return choose(b != b, b, max_or_second(b, a)); }
INLINE vec vector_minimum(vec a, vec b) { return choose(b != b, b, min_or_second(b, a)); }
#endif

INLINE float maximum_of_lanes(vec x) { return LIKELY(!any_lane(x != x)) ? fold_lanes(x, max_or_second) : NAN; }
INLINE float minimum_of_lanes(vec x) { return LIKELY(!any_lane(x != x)) ? fold_lanes(x, min_or_second) : NAN; }

#ifdef __clang__
#define ACROSS(x, span) __builtin_shufflevector(x, x, EACH_LANE(ACROSS_##span))
#define PERMUTED(type, x, lanes) BY_LANE(type, (x)[(lanes)[lane]])
#else
#define ACROSS(x, span) PERMUTED(typeof(x), x, ((bits){EACH_LANE(ACROSS_##span)}))
#define PERMUTED(type, x, lanes) __builtin_shuffle(x, __builtin_convertvector(lanes, typeof((x) < (x))))
#endif
