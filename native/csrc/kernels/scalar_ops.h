/* The instructions of elementwise programs. Each list below is expanded twice: into loops, and into entries.
 *
 * Simple ops are scalar expressions, which the compiler vectorizes. Transcendental ones work on vectors. */

/* As an operand is that was one number. */
INLINE bool is_uniform(const element *x, int64_t count) { return !memcmp(x, x + 1, (count - 1) * sizeof *x); }

#if IS_FLOAT
#include <float.h>

#include "../simd/guarded.h"

#define GREATEST (ELEMENT_BYTES == 4 ? FLT_MAX : DBL_MAX)

INLINE element floored_remainder(element a, element b) {
    const element rest = fmod(a, b);
    return rest == 0 ? copysign((element)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* As Python does it: subtracting the exact remainder first keeps a rounded quotient from crossing an integer. */
INLINE element floored_quotient(double a, double b) {
    if (b == 0 || !isfinite(a) || !isfinite(b)) return a / b;
    const double rest = fmod(a, b), quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (quotient == 0) return copysign(0.0, a / b);
    return floor(quotient) + (quotient - floor(quotient) > 0.5);
}

INLINE element log_of_sum(double a, double b) {
    return a == b ? a + log(2.0) : greater_of(a, b) + log1p(exp(-fabs(a - b)));
}

INLINE vec hard_gate(vec x) { return min_or_second(splat(6), max_or_second(splat(0), x + 3)) / 6; }

INLINE bool sign_bit(element x) {
    element_bits word;
    memcpy(&word, &x, sizeof x);
    return word >> (ELEMENT_BITS - 1);
}

/* Neighbours have consecutive bits. Unlike the library's function, this vectorizes. */
INLINE element next_toward(element a, element b) {
    element next = a == 0 ? copysign(a, b) : a;
    element_bits word;
    memcpy(&word, &next, sizeof word);
    word += ((a == 0) | ((a < b) == (a > 0))) ? 1 : -1;
    memcpy(&next, &word, sizeof word);
    return (is_nan(a) | is_nan(b)) ? a + b : a == b ? b : next;
}

/* A GUARDED op has a vector form for the lanes that meet a condition, and a scalar form for the rare others. */
#define KIND_OPS(UNARY, BINARY, TEST, VECTOR, GUARDED)                                                                 \
    UNARY(abs, fabs(a))                                                                                                \
    UNARY(sign, a > 0 ? 1 : a < 0 ? -1 : is_nan(a) ? a : 0)                                                            \
    UNARY(relu, a < 0 ? 0 : a)                                                                                         \
    UNARY(ceil, ceil(a))                                                                                               \
    UNARY(floor, floor(a))                                                                                             \
    UNARY(trunc, trunc(a))                                                                                             \
    UNARY(round, nearbyint(a))                                                                                         \
    UNARY(sqrt, sqrt(a))                                                                                               \
    UNARY(rsqrt, 1 / sqrt(a))                                                                                          \
    BINARY(divide, a / b)                                                                                              \
    BINARY(copysign, copysign(a, b))                                                                                   \
    BINARY(nextafter, next_toward(a, b))                                                                               \
    BINARY(prelu, a > 0 ? a : a * b)                                                                                   \
    BINARY(scaled_or_zero, b == 0 ? 0 : a * b)                                                                         \
    VECTOR(hardsigmoid, hard_gate(a))                                                                                  \
    VECTOR(hardswish, a * hard_gate(a))                                                                                \
    BINARY(relu_backward, a <= 0 ? 0 : b)                                                                              \
    VECTOR(nan_to_num, choose(a == a, min_or_second(splat(GREATEST), max_or_second(splat(-GREATEST), a)), b))          \
    TEST(isinf, fabs(a) == INFINITE)                                                                                   \
    TEST(isfinite, fabs(a) < INFINITE)                                                                                 \
    TEST(signbit, sign_bit(a))                                                                                         \
    VECTOR(exp, vector_exp(a))                                                                                         \
    VECTOR(expm1, vector_expm1(a))                                                                                     \
    VECTOR(log, vector_log(a))                                                                                         \
    VECTOR(log1p, vector_log1p(a))                                                                                     \
    VECTOR(log2, vector_log2(a))                                                                                       \
    VECTOR(log10, vector_log10(a))                                                                                     \
    VECTOR(tanh, vector_tanh(a))                                                                                       \
    VECTOR(sigmoid, vector_sigmoid(a))                                                                                 \
    GUARDED(sin, is_small_angle(a), choose(a == 0, a, shifted_sine(a, 0)), sin(a))                                     \
    GUARDED(cos, is_small_angle(a), shifted_sine(a, 1), cos(a))                                                        \
    GUARDED(tan, is_small_angle(a), choose(a == 0, a, shifted_sine(a, 0) / shifted_sine(a, 1)), tan(a))                \
    GUARDED(asin, magnitude(a) <= 1, angle(a, cathetus(a)), asin(a))                                                   \
    GUARDED(acos, magnitude(a) <= 1, angle(cathetus(a), a), acos(a))                                                   \
    GUARDED(atan, magnitude(a) < HUGE_ROOT, angle(a, splat(1)), atan(a))                                               \
    GUARDED(atan2, is_moderate(magnitude(a) + magnitude(b)), angle(a, b), atan2(a, b))                                 \
    GUARDED(hypot, is_moderate(magnitude(a) + magnitude(b)), root(fused(a, a, b * b)), hypot(a, b))                    \
    GUARDED(sinh, magnitude(a) < EXPONENT_BIAS / 2, vector_sinh(a), sinh(a))                                           \
    GUARDED(cosh, magnitude(a) < EXPONENT_BIAS / 2, vector_cosh(a), cosh(a))                                           \
    GUARDED(asinh, magnitude(a) < HUGE_ROOT, vector_asinh(a), asinh(a))                                                \
    GUARDED(acosh, (a >= 1) & (a < HUGE_ROOT), vector_log1p(a - 1 + root((a - 1) * (a + 1))), acosh(a))                \
    GUARDED(atanh, magnitude(a) < 1, vector_atanh(a), atanh(a))                                                        \
    GUARDED(logaddexp, magnitude(a - b) < INFINITE, vector_logaddexp(a, b), log_of_sum(a, b))                          \
    GUARDED(fmod, divides_exactly(a, b), truncated_remainder(a, b), fmod(a, b))                                        \
    GUARDED(remainder, divides_exactly(a, b), vector_remainder(a, b), floored_remainder(a, b))                         \
    GUARDED(floor_divide, divides_exactly(a, b), vector_floor_divide(a, b), floored_quotient(a, b))                    \
    GUARDED(any_power, is_mild_power(a, b), mild_power(a, b), pow(a, b))                                               \
    WIDTH_OPS(UNARY, VECTOR)

#if ELEMENT_BYTES == 4
#define WIDTH_OPS(UNARY, VECTOR)                                                                                       \
    VECTOR(erf, vector_erf(a))                                                                                         \
    VECTOR(erfc, vector_erfc(a))                                                                                       \
    VECTOR(gelu, a * normal_cdf(a))                                                                                    \
    VECTOR(gelu_backward, a * fused(b * 0.39894228f, fraction_exp2(b * b * (-LOG2_E / 2)), normal_cdf(b)))
#else
#define WIDTH_OPS(UNARY, VECTOR) VECTOR(erf, vector_erf(a)) VECTOR(erfc, vector_erfc(a))
#endif

#else /* integers wrap around, and nothing traps */

#if IS_SIGNED
INLINE bool is_negative(element x) { return x < 0; }
#else
INLINE bool is_negative(element x) { return (void)x, false; }
#endif

INLINE bool is_minus_one(element x) { return is_negative(x) && x == (element)-1; }

/* Rounded towards zero. A double holds the quotients of `small` numbers exactly, and its division vectorizes. */
INLINE element c_quotient(element a, element b, bool small) {
    const bool awkward = (b == 0) | is_minus_one(b);
    const element divisor = awkward ? 1 : b, quotient = small ? (element)((double)a / divisor) : a / divisor;
    return awkward ? a * b : quotient;
}

INLINE bool all_small(const element *x, const element *y, int64_t count) {
    uint64_t seen = 0;
    for (int64_t i = 0; i < count && ELEMENT_BYTES == 8; i++)
        seen |= (is_negative(x[i]) ? ~x[i] : x[i]) | (is_negative(y[i]) ? ~y[i] : y[i]);
    return !(seen >> 51);
}

INLINE element c_remainder(element a, element b, bool small) { return b == 0 ? 0 : a - c_quotient(a, b, small) * b; }
INLINE bool rounds_up(element a, element b, bool small) {
    return (c_remainder(a, b, small) != 0) & (is_negative(a) != is_negative(b));
}

INLINE bool shifts_all_out(element count) { return (element_bits)count >= ELEMENT_BITS; }

INLINE element integer_power(element base, element exponent) {
    if (is_negative(exponent)) return base == 1 || is_minus_one(base) ? (exponent & 1 ? base : 1) : 0;
    uint64_t result = 1;
    for (uint64_t factor = base; exponent; exponent >>= 1, factor *= factor)
        if (exponent & 1) result *= factor;
    return result;
}

#define KIND_OPS(UNARY, BINARY, TEST, VECTOR, GUARDED)                                                                 \
    UNARY(abs, is_negative(a) ? -a : a)                                                                                \
    UNARY(sign, (a > 0) - is_negative(a))                                                                              \
    UNARY(relu, is_negative(a) ? 0 : a)                                                                                \
    UNARY(bitwise_invert, ~a)                                                                                          \
    BINARY(bitwise_and, a & b)                                                                                         \
    BINARY(bitwise_or, a | b)                                                                                          \
    BINARY(bitwise_xor, a ^ b)                                                                                         \
    TEST(logical_not, a == 0)                                                                                          \
    TEST(isinf, a & 0)                                                                                                 \
    TEST(isfinite, !is_nan(a))                                                                                         \
    TEST(signbit, is_negative(a))

#endif

#define ALL_OPS(UNARY, BINARY, TEST, COMPARISON, VECTOR, GUARDED)                                                      \
    UNARY(copy, a)                                                                                                     \
    UNARY(negative, -a)                                                                                                \
    BINARY(add, sum_of(a, b))                                                                                          \
    BINARY(subtract, a - b)                                                                                            \
    BINARY(multiply, product_of(a, b))                                                                                 \
    BINARY(maximum, greater_of(a, b))                                                                                  \
    BINARY(minimum, lesser_of(a, b))                                                                                   \
    TEST(isnan, is_nan(a))                                                                                             \
    COMPARISON(equal, a == b)                                                                                          \
    COMPARISON(not_equal, a != b)                                                                                      \
    COMPARISON(less, a < b)                                                                                            \
    COMPARISON(less_equal, a <= b)                                                                                     \
    COMPARISON(greater, a > b)                                                                                         \
    COMPARISON(greater_equal, a >= b)                                                                                  \
    KIND_OPS(UNARY, BINARY, TEST, VECTOR, GUARDED)

#define READ_ONE READ(element, a, first)
#define READ_TWO READ(element, a, first); READ(element, b, second)
#define DEFINE_UNARY(name, expression) BODY(map_##name, element, READ_ONE, expression)
#define DEFINE_BINARY(name, expression) BODY(map_##name, element, READ_TWO, expression)
#define DEFINE_TEST(name, expression) BODY(map_##name, uint8_t, READ_ONE, expression)
#define DEFINE_COMPARISON(name, expression) BODY(map_##name, uint8_t, READ_TWO, expression)

/* An instruction repeats its first operand in place of those that it lacks, so `second` is always readable.
 * These bodies are long, so the last vector goes through the same code as the others. */
#define DEFINE_VECTOR(name, expression)                                                                                \
    static void map_##name(int64_t count, void *out, const void *first, const void *second, const void *third) {       \
        (void)third;                                                                                                   \
        for (int64_t i = 0; i < count; i += LANES) {                                                                   \
            const vec a = load_up_to((const element *)first + i, count - i);                                           \
            __attribute__((unused)) const vec b = load_up_to((const element *)second + i, count - i);                  \
            store_up_to((element *)out + i, count - i, expression);                                                    \
        }                                                                                                              \
    }

#define DEFINE_GUARDED(name, condition, expression, otherwise)                                                         \
    static element scalar_##name(element a, __attribute__((unused)) element b) { return otherwise; }                   \
    DEFINE_VECTOR(name, guarded(expression, condition, a, b, scalar_##name))

ALL_OPS(DEFINE_UNARY, DEFINE_BINARY, DEFINE_TEST, DEFINE_COMPARISON, DEFINE_VECTOR, DEFINE_GUARDED)
BODY(map_where, element, READ(uint8_t, chosen, first); READ(element, a, second);
     READ(element, b, third), chosen ? a : b)

#if IS_FLOAT
DEFINE_UNARY(inverse, 1 / a)
DEFINE_UNARY(inverse_square, (1 / a) * (1 / a))
DEFINE_UNARY(square, a * a)
DEFINE_UNARY(cube, a * a * a)
DEFINE_UNARY(fourth_power, (a * a) * (a * a))
DEFINE_VECTOR(half_power, choose(a == -INFINITE, -a, root(a + 0)))

/* Most exponents are one small integer for the whole tensor, and multiplying is then exact where it can be. */
static void map_pow(int64_t count, void *out, const void *first, const void *second, const void *third) {
    const element exponent = *(const element *)second;
    const sg_body quick = exponent == 2     ? map_square
                          : exponent == 3   ? map_cube
                          : exponent == 4   ? map_fourth_power
                          : exponent == 0.5 ? map_half_power
                          : exponent == 1   ? map_copy
                          : exponent == -1  ? map_inverse
                          : exponent == -2  ? map_inverse_square
                                            : NULL;
    (quick && is_uniform(second, count) ? quick : map_any_power)(count, out, first, second, third);
}

/* These take complex numbers whole, with their parts side by side. */
#define DEFINE_ON_PAIRS(name, expression)                                                                              \
    static void complex_##name(int64_t count, void *out, const void *first, const void *second, const void *third) {   \
        (void)third;                                                                                                   \
        FOR_VECTORS(2 * count, {                                                                                       \
            const vec a = load_up_to((const element *)first + i, left);                                                \
            __attribute__((unused)) const vec b = load_up_to((const element *)second + i, left);                       \
            store_up_to((element *)out + i, left, expression);                                                         \
        });                                                                                                            \
    }
#define REAL_PART(lane) ((lane) & -2)
#define IMAGINARY_PART(lane) ((lane) | 1)
INLINE vec odd_negated(vec z) { return choose((LANE_NUMBERS & 1) == 1, -z, z); }
DEFINE_ON_PAIRS(add, a + b)
DEFINE_ON_PAIRS(subtract, a - b)
DEFINE_ON_PAIRS(negative, -a)
DEFINE_ON_PAIRS(conj, odd_negated(a))
DEFINE_ON_PAIRS(multiply,
                SHUFFLE(a, a, REAL_PART) * b - odd_negated(SHUFFLE(a, a, IMAGINARY_PART) * SHUFFLE(b, b, ACROSS_1)))

/* Two cheap ops in one loop, which spares a store and a load. Each still rounds, so the bits are the same. */
#define PAIRS_AFTER(X, name, t)                                                                                        \
    X(name##_add, t + c) X(name##_subtract, t - c) X(name##_subtract_from, c - t) X(name##_multiply, t * c)
#define PAIRS(X) PAIRS_AFTER(X, add, (a + b)) PAIRS_AFTER(X, subtract, (a - b)) PAIRS_AFTER(X, multiply, (a * b))
#define DEFINE_OF_THREE(name, expression)                                                                              \
    static void map_##name(int64_t count, void *out, const void *first, const void *second, const void *third) {       \
        FOR_VECTORS_WITH(BY_FOURS, count, {                                                                            \
            const vec a = load_up_to((const element *)first + i, left);                                                \
            const vec b = load_up_to((const element *)second + i, left);                                               \
            const vec c = load_up_to((const element *)third + i, left);                                                \
            store_up_to((element *)out + i, left, expression);                                                         \
        });                                                                                                            \
    }
PAIRS(DEFINE_OF_THREE)
DEFINE_OF_THREE(clip, choose((b == b) & (c == c), min_or_second(c, max_or_second(b, a)), splat(NAN)))
DEFINE_OF_THREE(beyond_band, choose(magnitude(b) <= c, splat(0), a))
DEFINE_OF_THREE(blend, if_less(c, splat(0.5), a + (b - a) * c, b - (b - a) * (1 - c)))
#define KIND_ENTRIES                                                                                                   \
    PAIRS(LIST_OP) ENTRY(map_clip) ENTRY(map_beyond_band) ENTRY(map_blend)                                             \
    ENTRY(complex_add) ENTRY(complex_subtract) ENTRY(complex_negative) ENTRY(complex_conj) ENTRY(complex_multiply)
#else
#define DEFINE_DIVISION(name, expression)                                                                              \
    BODY(small_##name, element, READ_TWO; const bool small = true, expression)                                         \
    BODY(large_##name, element, READ_TWO; const bool small = false, expression)                                        \
    static void map_##name(int64_t count, void *out, const void *first, const void *second, const void *third) {       \
        (all_small(first, second, count) ? small_##name : large_##name)(count, out, first, second, third);             \
    }
DEFINE_DIVISION(floor_divide, c_quotient(a, b, small) - rounds_up(a, b, small))
DEFINE_DIVISION(remainder, c_remainder(a, b, small) + (rounds_up(a, b, small) ? b : 0))
DEFINE_DIVISION(fmod, c_remainder(a, b, small))

/* Narrow elements have no instruction that shifts each by its own count. */
#define DEFINE_SHIFT(name, shifted, all_out)                                                                           \
    BODY(each_##name, element, READ_TWO, shifts_all_out(b) ? all_out : shifted)                                        \
    static void map_##name(int64_t count, void *out, const void *first, const void *second, const void *third) {       \
        if (HAS_VECTORS || shifts_all_out(*(const element *)second) || !is_uniform(second, count))                     \
            return each_##name(count, out, first, second, third);                                                      \
        const int b = *(const element *)second & (ELEMENT_BITS - 1);                                                   \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {                                                              \
            READ_ONE;                                                                                                  \
            ((element *)out)[i] = shifted;                                                                             \
        }                                                                                                              \
    }
DEFINE_SHIFT(bitwise_left_shift, (element_bits)a << b, 0)
DEFINE_SHIFT(bitwise_right_shift, a >> b, (element)-is_negative(a))

BODY(map_clip, element, READ_TWO; READ(element, c, third), lesser_of(c, greater_of(b, a)))

DEFINE_BINARY(any_power, integer_power(a, b))
DEFINE_BINARY(low_power, (uint64_t)a * a * (b == 3 ? a : 1))

static void map_pow(int64_t count, void *out, const void *first, const void *second, const void *third) {
    element others = 0; /* than 2 and 3 */
    for (int64_t i = 0; i < count; i++) others |= (((const element *)second)[i] | 1) ^ 3;
    (others ? map_any_power : map_low_power)(count, out, first, second, third);
}
#define KIND_ENTRIES                                                                                                   \
    LIST_OP(floor_divide) LIST_OP(remainder) LIST_OP(fmod) LIST_OP(bitwise_left_shift) LIST_OP(bitwise_right_shift)    \
    LIST_OP(clip)
#endif

#ifdef SG_UINT16
/* `nextafter` for half floats, on their bits. Those of infinity tell the two formats apart. */
INLINE int signed_size(element x) { return x & 0x8000 ? -(x & 0x7fff) : x; }
INLINE element next_half(element a, element b, element infinity) {
    const int from = signed_size(a), to = signed_size(b);
    if ((a & 0x7fff) > infinity || (b & 0x7fff) > infinity) return 0x7fff;
    return from == to ? b : !from ? (b & 0x8000) | 1 : (from < to) == (from > 0) ? a + 1 : a - 1;
}
DEFINE_BINARY(next_float16, next_half(a, b, 0x7c00))
DEFINE_BINARY(next_bfloat16, next_half(a, b, 0x7f80))
#define NEXT_HALF_ENTRIES LIST_OP(next_float16) LIST_OP(next_bfloat16)
#else
#define NEXT_HALF_ENTRIES
#endif

#define LIST_OP(name, ...) {"map_" #name, (const void *)map_##name},
#define SCALAR_OP_ENTRIES                                                                                              \
    ALL_OPS(LIST_OP, LIST_OP, LIST_OP, LIST_OP, LIST_OP, LIST_OP)                                                      \
    KIND_ENTRIES NEXT_HALF_ENTRIES ENTRY(map_where) ENTRY(map_pow)
