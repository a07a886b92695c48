/* The unit's element type. Booleans go through the uint8 unit, and half floats are widened to float32. */
#if defined(SG_FLOAT32)
typedef float element;
#elif defined(SG_FLOAT64)
typedef double element;
#elif defined(SG_INT8)
typedef int8_t element;
#elif defined(SG_INT16)
typedef int16_t element;
#elif defined(SG_INT32)
typedef int32_t element;
#elif defined(SG_INT64)
typedef int64_t element;
#elif defined(SG_UINT8)
typedef uint8_t element;
#elif defined(SG_UINT16)
typedef uint16_t element;
#elif defined(SG_UINT32)
typedef uint32_t element;
#elif defined(SG_UINT64)
typedef uint64_t element;
#endif

#if defined(SG_INT8) || defined(SG_UINT8)
#define ELEMENT_BYTES 1
typedef uint8_t element_bits;
#elif defined(SG_INT16) || defined(SG_UINT16)
#define ELEMENT_BYTES 2
typedef uint16_t element_bits;
#elif defined(SG_INT32) || defined(SG_UINT32) || defined(SG_FLOAT32)
#define ELEMENT_BYTES 4
typedef uint32_t element_bits;
#else
#define ELEMENT_BYTES 8
typedef uint64_t element_bits;
#endif
#define ELEMENT_BITS (8 * ELEMENT_BYTES)

#if defined(SG_FLOAT32) || defined(SG_FLOAT64)
#define IS_FLOAT 1
#endif
#if defined(SG_INT8) || defined(SG_INT16) || defined(SG_INT32) || defined(SG_INT64)
#define IS_SIGNED 1
#endif
#define HAS_VECTORS (ELEMENT_BYTES >= 4)
#define HAS_PRODUCTS (HAS_VECTORS && (IS_FLOAT || IS_SIGNED))

/* Tells the compiler that a loop may be vectorized: its arrays are either the same or apart. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* For a loop of a few instructions, where with AVX2's vectors a fifth of the time would go on counting. */
#if defined(SG_AVX2) && ELEMENT_BYTES == 4 && !defined(__clang__)
#define BY_FOURS _Pragma("GCC unroll 4")
#else
#define BY_FOURS
#endif

#if IS_FLOAT
INLINE bool is_nan(element x) { return x != x; }
#else
INLINE bool is_nan(element x) { return (void)x, false; }
#endif

/* The ways to combine two elements, shared by maps, reductions, scans and scatters. NaN always wins. */
typedef element (*combiner)(element, element);
INLINE element sum_of(element a, element b) { return a + b; }
INLINE element product_of(element a, element b) { return a * b; }
INLINE element greater_of(element a, element b) { return ((a > b) | is_nan(a)) ? a : b; }
INLINE element lesser_of(element a, element b) { return ((a < b) | is_nan(a)) ? a : b; }

/* Defines an instruction of an elementwise program, from declarations that read element i and an expression. */
#define BODY(name, result, reads, expression)                                                                          \
    static void name(int64_t count, void *out, const void *first, const void *second, const void *third) {             \
        (void)second, (void)third;                                                                                     \
        BY_FOURS INDEPENDENT for (int64_t i = 0; i < count; i++) {                                                     \
            reads;                                                                                                     \
            ((result *)out)[i] = expression;                                                                           \
        }                                                                                                              \
    }
#define READ(type, name, array) const type name = ((const type *)array)[i]
