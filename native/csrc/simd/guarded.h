/* Vector functions that hold for ordinary arguments, each with the condition under which it does. */

#if ELEMENT_BYTES == 4
#define HUGE_ROOT 0x1p60f /* whose square is still finite */
#define HALF_PI_PARTS 0x1.921fb6p0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f
#else
#define HUGE_ROOT 0x1p500
#define HALF_PI_PARTS 0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110
#endif

/* Exact remainders need a multiply-add that rounds once. */
#ifdef SG_PLAIN
#define IF_FUSED(condition) ((condition) & 0)
#else
#define IF_FUSED(condition) (condition)
#endif

INLINE vec either_bits(vec a, vec b) { return (vec)((bits)a | (bits)b); }

static __attribute__((noinline, cold)) vec mended(vec result, bits holds, vec a, vec b, combiner scalar) {
    for (int lane = 0; lane < LANES; lane++)
        if (!holds[lane]) result[lane] = scalar(a[lane], b[lane]);
    return result;
}

INLINE vec guarded(vec result, bits holds, vec a, vec b, combiner scalar) {
    return fold_lanes((vec)~holds, either_bits) == 0 ? result : mended(result, holds, a, b, scalar);
}

#define LANE_BY_LANE(name, function)                                                                                   \
    INLINE vec name(vec x) {                                                                                           \
        element lanes[LANES];                                                                                          \
        store(lanes, x);                                                                                               \
        for (int lane = 0; lane < LANES; lane++) lanes[lane] = function(lanes[lane]);                                  \
        return load(lanes);                                                                                            \
    }
LANE_BY_LANE(root, sqrt)
LANE_BY_LANE(whole_part, trunc)

INLINE bits is_moderate(vec size) { return (size > 1 / HUGE_ROOT) & (size < HUGE_ROOT); }
INLINE bits is_small_angle(vec x) { return IF_FUSED(magnitude(x) < 100000); }

/* sin(x + quarter_turns * pi / 2) */
INLINE vec shifted_sine(vec x, int quarter_turns) {
    static const element half_pi[] = {HALF_PI_PARTS};
    const vec biased = fused(x, splat(0.636619772367581343076), splat(ROUNDER)), turns = ROUNDER - biased;
    const vec r = fused(turns, splat(half_pi[2]), fused(turns, splat(half_pi[1]), fused(turns, splat(half_pi[0]), x)));
    const vec z = r * r;
#if ELEMENT_BYTES == 4
    const vec odd = POLYNOMIAL(z, 1.f / 362880, -1.f / 5040, 1.f / 120, -1.f / 6);
    const vec even = POLYNOMIAL(z, -1.f / 3628800, 1.f / 40320, -1.f / 720, 1.f / 24, -0.5f, 1);
#else
    const vec odd = POLYNOMIAL(z, 1. / 355687428096000, -1. / 1307674368000, 1. / 6227020800, -1. / 39916800,
                               1. / 362880, -1. / 5040, 1. / 120, -1. / 6);
    const vec even = POLYNOMIAL(z, 1. / 20922789888000, -1. / 87178291200, 1. / 479001600, -1. / 3628800, 1. / 40320,
                                -1. / 720, 1. / 24, -0.5, 1);
#endif
    const bits quadrant = (bits)biased + quarter_turns;
    const vec size = choose((quadrant & 1) != 0, even, fused(odd, r * z, r));
    return (vec)((bits)size ^ (quadrant & 2) << (ELEMENT_BITS - 2));
}

INLINE vec cathetus(vec x) { return root((1 - x) * (1 + x)); }

/* atan2(y, x). Symmetry leaves a tangent below tan(pi / 8), and a whole number of eighth turns. */
INLINE vec angle(vec y, vec x) {
    static const element half_pi[] = {HALF_PI_PARTS};
    const vec across = magnitude(x), up = magnitude(y), small = min_or_second(across, up),
              large = max_or_second(across, up);
    const vec limit = large * (element)0.414213562373095;
    vec t = if_less(limit, small, small - large, small) / if_less(limit, small, small + large, large);
    vec eighths = if_less(limit, small, splat(1), splat(0));
    t = if_less(across, up, -t, t), eighths = if_less(across, up, 2 - eighths, eighths);
    t = choose((bits)x < 0, -t, t), eighths = choose((bits)x < 0, 4 - eighths, eighths);
    const vec z = t * t;
    vec series = {0};
    UNROLL for (int half = 1; half >= 0; half--)
        UNROLL for (int term = (half + 1) * (ELEMENT_BYTES == 4 ? 4 : 10); term > half * (ELEMENT_BYTES == 4 ? 4 : 10);
                    term--)
            series = fused(series, z, splat((element)(term % 2 ? -1 : 1) / (2 * term + 1)));
    const vec rest = fused(eighths, splat(half_pi[1] / 2), fused(series, t * z, t));
    return with_sign_of(magnitude(fused(eighths, splat(half_pi[0] / 2), rest)), y);
}

INLINE vec vector_sinh(vec x) {
    const vec grown = bounded_expm1(magnitude(x));
    return with_sign_of((grown + grown / (grown + 1)) / 2, x);
}

INLINE vec vector_cosh(vec x) {
    const vec power = vector_exp(magnitude(x));
    return (power + 1 / power) / 2;
}

INLINE vec vector_asinh(vec x) { return with_sign_of(vector_log1p(magnitude(x) + x * x / (1 + root(1 + x * x))), x); }
INLINE vec vector_atanh(vec x) { return with_sign_of(vector_log1p(2 * magnitude(x) / (1 - magnitude(x))) / 2, x); }
INLINE vec vector_logaddexp(vec a, vec b) { return max_or_second(a, b) + vector_log1p(vector_exp(-magnitude(a - b))); }

INLINE bits divides_exactly(vec a, vec b) {
    return IF_FUSED(is_moderate(magnitude(b)) & (magnitude(a) < magnitude(b) * (ROUNDER / 8)));
}

/* The rounded quotient is at most one too great, and then the remainder comes out negative. */
INLINE vec truncated_remainder(vec a, vec b) {
    const vec size = magnitude(a), divisor = magnitude(b), quotient = whole_part(size / divisor);
    const vec rest = fused(-quotient, divisor, size);
    return with_sign_of(if_less(rest, splat(0), fused(1 - quotient, divisor, size), rest), a);
}

INLINE bits rounded_up(vec rest, vec b) { return (rest != 0) & (((bits)rest ^ (bits)b) < 0); }

INLINE vec vector_remainder(vec a, vec b) {
    const vec rest = truncated_remainder(a, b);
    return with_sign_of(magnitude(choose(rounded_up(rest, b), rest + b, rest)), b);
}

INLINE vec vector_floor_divide(vec a, vec b) {
    const vec rest = truncated_remainder(a, b), count = nearest(magnitude((a - rest) / b));
    return with_sign_of(choose(rounded_up(rest, b), count + 1, count), a * b);
}

/* Integer exponents are left to the C library, whose results for them are exact wherever they can be. */
INLINE bits is_mild_power(vec x, vec y) { return IF_FUSED(is_moderate(x) & (magnitude(y) < 4) & (y != nearest(y))); }

INLINE vec mild_power(vec x, vec y) {
    vec exponent;
    const vec rest = log_parts(x, &exponent), twos = nearest(y * exponent);
    return times_power_of_two(vector_exp(fused(fused(y, exponent, -twos), splat(LN2), y * rest)), twos);
}
