/* Instructions that convert the unit's element type. Integers of one width share a cast, whatever their sign. */

#if IS_FLOAT
/* What no 64-bit integer can hold becomes the least int64. Every conversion here is of a value in range. */
INLINE uint64_t wrapped(element x) {
    const element half = 0x1p63;
    const bool upper = x >= half;
    const element lowered = upper ? x - half : x;
    const bool fits = lowered >= -half && lowered < half;
    return (uint64_t)(int64_t)(fits ? lowered : 0) ^ (uint64_t)(upper || !fits) << 63;
}
#else
INLINE element wrapped(element x) { return x; }
#endif

#define CAST(name, type, expression) BODY(name, type, READ(element, a, first), expression)
#if IS_FLOAT /* every CPU converts to int32 in vectors, which is all that most numbers need */
#define NARROW_CAST(name, type)                                                                                        \
    CAST(name##_wrapping, type, wrapped(a))                                                                            \
    static void name(int64_t count, void *out, const void *first, const void *second, const void *third) {             \
        element_bits large = 0;                                                                                        \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {                                                              \
            READ(element, a, first);                                                                                   \
            const element small = fabs(a) < (element)0x1p31 ? a : 0;                                                   \
            large |= small != a;                                                                                       \
            ((type *)out)[i] = (int32_t)small;                                                                         \
        }                                                                                                              \
        if (large) name##_wrapping(count, out, first, second, third);                                                  \
    }
#else
#define NARROW_CAST(name, type) CAST(name, type, a)
#endif

CAST(to_bool, uint8_t, a != 0)
NARROW_CAST(to_int8, uint8_t)
NARROW_CAST(to_int16, uint16_t)
NARROW_CAST(to_int32, uint32_t)
#ifdef SG_AVX2 /* which has no vector instruction for it */
NARROW_CAST(to_int64, uint64_t)
#else
CAST(to_int64, uint64_t, wrapped(a))
#endif
#if defined(SG_AVX2) && defined(SG_INT64) /* which converts vectors only of the int32 that most integers fit */
#define FLOAT_CAST(name, type)                                                                                         \
    CAST(name##_one_by_one, type, a)                                                                                   \
    static void name(int64_t count, void *out, const void *first, const void *second, const void *third) {             \
        element_bits large = 0;                                                                                        \
        for (int64_t i = 0; i < count; i++) large |= ((const element_bits *)first)[i] + 0x80000000;                    \
        if (large >> 32) return name##_one_by_one(count, out, first, second, third);                                   \
        INDEPENDENT for (int64_t i = 0; i < count; i++) ((type *)out)[i] = (int32_t)((const element *)first)[i];       \
    }
#else
#define FLOAT_CAST(name, type) CAST(name, type, a)
#endif
FLOAT_CAST(to_float32, float)
FLOAT_CAST(to_float64, double)

INLINE uint32_t bits_of(float x) {
    uint32_t word;
    memcpy(&word, &x, sizeof x);
    return word;
}

INLINE float float_of(uint32_t word) {
    float x;
    memcpy(&x, &word, sizeof x);
    return x;
}

#if defined(SG_FLOAT32)
#ifdef HAS_FLOAT16
static void from_float16(int64_t count, void *out, const void *first, const void *second, const void *third) {
    (void)second, (void)third;
    FOR_VECTORS_WITH(BY_FOURS, count,
                     store_up_to((element *)out + i, left, load_float16((const uint16_t *)first + i, left)));
}

static void to_float16(int64_t count, void *out, const void *first, const void *second, const void *third) {
    (void)second, (void)third;
    FOR_VECTORS_WITH(BY_FOURS, count, {
        const vec x = load_up_to((const element *)first + i, left);
        store_float16((uint16_t *)out + i, left, choose(x == x, x, splat(NAN)));
    });
}
#else
INLINE float widen_float16(uint32_t half) {
    const uint32_t size = half & 0x7FFF;
    const uint32_t subnormal = bits_of((int32_t)size * 0x1p-24f), normal = (size << 13) + (112u << 23);
    return float_of((half & 0x8000) << 16 | (size < 0x400 ? subnormal : size < 0x7C00 ? normal : normal | 0x7F800000));
}

INLINE uint16_t narrow_to_float16(float x) {
    const uint32_t size = bits_of(x) & 0x7FFFFFFF;
    /* Beside one half, a float32's last place is float16's least subnormal, so the addition does the rounding. */
    const uint32_t subnormal = bits_of(float_of(size) + 0.5f) - bits_of(0.5f);
    const uint32_t normal = (size - (112u << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    const uint32_t finite = size < bits_of(0x1p-14f) ? subnormal : size < bits_of(65536.f) ? normal : 0x7C00;
    return size > 0x7F800000 ? 0x7E00 : (bits_of(x) >> 16 & 0x8000) | finite;
}

BODY(from_float16, float, READ(uint16_t, a, first), widen_float16(a))
CAST(to_float16, uint16_t, narrow_to_float16(a))
#endif

BODY(from_bfloat16, float, READ(uint16_t, a, first), float_of((uint32_t)a << 16))
CAST(to_bfloat16, uint16_t, is_nan(a) ? 0x7FC0 : (bits_of(a) + 0x7FFF + (bits_of(a) >> 16 & 1)) >> 16)

static void to_complex64(int64_t count, void *out, const void *first, const void *second, const void *third) {
    (void)third;
    FOR_VECTORS(count, {
        vec parts[] = {load_up_to((const element *)first + i, left), load_up_to((const element *)second + i, left)};
        interleave(parts, 2);
        store_up_to((element *)out + 2 * i, 2 * left, parts[0]);
        if (2 * left > LANES) store_up_to((element *)out + 2 * i + LANES, 2 * left - LANES, parts[1]);
    });
}

#define OWN_CAST_ENTRIES                                                                                               \
    ENTRY(from_float16) ENTRY(from_bfloat16) ENTRY(to_float16) ENTRY(to_bfloat16) ENTRY(to_complex64)

#elif defined(SG_FLOAT64)
/* Rounding to the odd neighbour keeps enough for a second rounding, to float16, to be exact. */
INLINE float round_to_odd(double x) {
    const float nearest = x;
    return nearest == x || is_nan(x) ? nearest : float_of((bits_of(nearest) - (fabs(nearest) > fabs(x))) | 1);
}

CAST(to_odd_float32, float, round_to_odd(a))
#define OWN_CAST_ENTRIES ENTRY(to_odd_float32)

#else
#define OWN_CAST_ENTRIES
#endif

#define CAST_ENTRIES                                                                                                   \
    ENTRY(to_bool) ENTRY(to_int8) ENTRY(to_int16) ENTRY(to_int32) ENTRY(to_int64) ENTRY(to_float32)                    \
    ENTRY(to_float64) OWN_CAST_ENTRIES
