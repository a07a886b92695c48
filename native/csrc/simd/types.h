/* Vectors of the unit's element type, as the compiler's own vector types, so that operators work on them. */
#define LANES (VECTOR_BYTES / ELEMENT_BYTES)

#if ELEMENT_BYTES == 4
typedef int32_t lane_bits;
#else
typedef int64_t lane_bits;
#endif
typedef element vec __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_bits bits __attribute__((vector_size(VECTOR_BYTES)));

/* f(0), f(1), ... for every lane. */
#if LANES == 2
#define EACH_LANE(f) f(0), f(1)
#elif LANES == 4
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#elif LANES == 8
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define EACH_LANE(f)                                                                                                   \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#endif
#define LANE_NUMBERS ((bits){EACH_LANE()})
#define UNROLL _Pragma("GCC unroll 16")

INLINE vec choose(bits where, vec then, vec otherwise) {
    return (vec)((where & (bits)then) | (~where & (bits)otherwise));
}
