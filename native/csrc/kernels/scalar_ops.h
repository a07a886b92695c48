/* The instructions of elementwise programs. Each list below is expanded twice: into loops, and into entries.
 *
 * Simple ops are scalar expressions, which the compiler vectorizes. Transcendental ones work on vectors. */

#if IS_FLOAT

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

INLINE bool sign_bit(element x) {
    element_bits word;
    memcpy(&word, &x, sizeof x);
    return word >> (ELEMENT_BITS - 1);
}

#define KIND_OPS(UNARY, BINARY, TEST, VECTOR)                                                                  \
    UNARY(abs, fabs(a))                                                                                        \
    UNARY(sign, a > 0 ? 1 : a < 0 ? -1 : is_nan(a) ? a : 0)                                                    \
    UNARY(relu, a < 0 ? 0 : a)                                                                                 \
    UNARY(ceil, ceil(a))                                                                                       \
    UNARY(floor, floor(a))                                                                                     \
    UNARY(trunc, trunc(a))                                                                                     \
    UNARY(round, nearbyint(a))                                                                                 \
    UNARY(sqrt, sqrt(a))                                                                                       \
    UNARY(rsqrt, 1 / sqrt(a))                                                                                  \
    UNARY(expm1, expm1(a))                                                                                     \
    UNARY(log1p, log1p(a))                                                                                     \
    UNARY(log2, log2(a))                                                                                       \
    UNARY(log10, log10(a))                                                                                     \
    UNARY(sin, sin(a))                                                                                         \
    UNARY(cos, cos(a))                                                                                         \
    UNARY(tan, tan(a))                                                                                         \
    UNARY(asin, asin(a))                                                                                       \
    UNARY(acos, acos(a))                                                                                       \
    UNARY(atan, atan(a))                                                                                       \
    UNARY(sinh, sinh(a))                                                                                       \
    UNARY(cosh, cosh(a))                                                                                       \
    UNARY(asinh, asinh(a))                                                                                     \
    UNARY(acosh, acosh(a))                                                                                     \
    UNARY(atanh, atanh(a))                                                                                     \
    BINARY(divide, a / b)                                                                                      \
    BINARY(floor_divide, floored_quotient(a, b))                                                               \
    BINARY(remainder, floored_remainder(a, b))                                                                 \
    BINARY(fmod, fmod(a, b))                                                                                   \
    BINARY(atan2, atan2(a, b))                                                                                 \
    BINARY(hypot, hypot(a, b))                                                                                 \
    BINARY(logaddexp, log_of_sum(a, b))                                                                        \
    BINARY(copysign, copysign(a, b))                                                                           \
    BINARY(nextafter, nextafter(a, b))                                                                         \
    TEST(isinf, fabs(a) == INFINITE)                                                                           \
    TEST(isfinite, fabs(a) < INFINITE)                                                                         \
    TEST(signbit, sign_bit(a))                                                                                 \
    VECTOR(exp, vector_exp(a))                                                                                 \
    VECTOR(log, vector_log(a))                                                                                 \
    VECTOR(tanh, vector_tanh(a))                                                                               \
    VECTOR(sigmoid, vector_sigmoid(a))                                                                         \
    WIDTH_OPS(UNARY, VECTOR)

#if ELEMENT_BYTES == 4
#define WIDTH_OPS(UNARY, VECTOR)                                                                               \
    VECTOR(erf, vector_erf(a))                                                                                 \
    VECTOR(erfc, vector_erfc(a))                                                                               \
    VECTOR(gelu, a * normal_cdf(a))                                                                            \
    VECTOR(gelu_backward, a * fused(b * 0.39894228f, fraction_exp2(b * b * (-LOG2_E / 2)), normal_cdf(b)))
#else
#define WIDTH_OPS(UNARY, VECTOR) UNARY(erf, erf(a)) UNARY(erfc, erfc(a))
#endif

#else /* integers wrap around, and nothing traps */

#if IS_SIGNED
INLINE bool is_negative(element x) { return x < 0; }
#else
INLINE bool is_negative(element x) { return (void)x, false; }
#endif

INLINE bool is_minus_one(element x) { return is_negative(x) && x == (element)-1; }
INLINE element c_remainder(element a, element b) { return b == 0 || is_minus_one(b) ? 0 : a % b; }
INLINE bool rounds_up(element a, element b) { return c_remainder(a, b) && is_negative(a) != is_negative(b); }
INLINE bool shifts_all_out(element count) { return (element_bits)count >= ELEMENT_BITS; }

INLINE element integer_power(element base, element exponent) {
    if (is_negative(exponent)) return base == 1 || is_minus_one(base) ? (exponent & 1 ? base : 1) : 0;
    uint64_t result = 1;
    for (uint64_t factor = base; exponent; exponent >>= 1, factor *= factor)
        if (exponent & 1) result *= factor;
    return result;
}

#define KIND_OPS(UNARY, BINARY, TEST, VECTOR)                                                                  \
    UNARY(abs, is_negative(a) ? -a : a)                                                                        \
    UNARY(sign, (a > 0) - is_negative(a))                                                                      \
    UNARY(relu, is_negative(a) ? 0 : a)                                                                        \
    UNARY(bitwise_invert, ~a)                                                                                  \
    BINARY(floor_divide, b == 0 ? 0 : is_minus_one(b) ? -a : a / b - rounds_up(a, b))                          \
    BINARY(remainder, c_remainder(a, b) + (rounds_up(a, b) ? b : 0))                                           \
    BINARY(fmod, c_remainder(a, b))                                                                            \
    BINARY(bitwise_and, a & b)                                                                                 \
    BINARY(bitwise_or, a | b)                                                                                  \
    BINARY(bitwise_xor, a ^ b)                                                                                 \
    BINARY(bitwise_left_shift, shifts_all_out(b) ? 0 : (element_bits)a << b)                                   \
    BINARY(bitwise_right_shift, shifts_all_out(b) ? (element)-is_negative(a) : a >> b)                         \
    TEST(logical_not, a == 0)                                                                                  \
    TEST(isinf, a & 0)                                                                                         \
    TEST(isfinite, !is_nan(a))                                                                                 \
    TEST(signbit, is_negative(a))

#endif

#define ALL_OPS(UNARY, BINARY, TEST, COMPARISON, VECTOR)                                                       \
    UNARY(copy, a)                                                                                             \
    UNARY(negative, -a)                                                                                        \
    BINARY(add, sum_of(a, b))                                                                                  \
    BINARY(subtract, a - b)                                                                                    \
    BINARY(multiply, product_of(a, b))                                                                         \
    BINARY(maximum, greater_of(a, b))                                                                          \
    BINARY(minimum, lesser_of(a, b))                                                                           \
    TEST(isnan, is_nan(a))                                                                                     \
    COMPARISON(equal, a == b)                                                                                  \
    COMPARISON(not_equal, a != b)                                                                              \
    COMPARISON(less, a < b)                                                                                    \
    COMPARISON(less_equal, a <= b)                                                                             \
    COMPARISON(greater, a > b)                                                                                 \
    COMPARISON(greater_equal, a >= b)                                                                          \
    KIND_OPS(UNARY, BINARY, TEST, VECTOR)

#define READ_ONE READ(element, a, first)
#define READ_TWO READ(element, a, first); READ(element, b, second)
#define DEFINE_UNARY(name, expression) BODY(map_##name, element, READ_ONE, expression)
#define DEFINE_BINARY(name, expression) BODY(map_##name, element, READ_TWO, expression)
#define DEFINE_TEST(name, expression) BODY(map_##name, uint8_t, READ_ONE, expression)
#define DEFINE_COMPARISON(name, expression) BODY(map_##name, uint8_t, READ_TWO, expression)

/* An instruction repeats its first operand in place of those that it lacks, so `second` is always readable. */
#define DEFINE_VECTOR(name, expression)                                                                        \
    static void map_##name(int64_t count, void *out, const void *first, const void *second, const void *third) { \
        (void)third;                                                                                           \
        FOR_VECTORS(count, {                                                                                   \
            const vec a = load_up_to((const element *)first + i, left);                                        \
            __attribute__((unused)) const vec b = load_up_to((const element *)second + i, left);               \
            store_up_to((element *)out + i, left, expression);                                                 \
        });                                                                                                    \
    }

ALL_OPS(DEFINE_UNARY, DEFINE_BINARY, DEFINE_TEST, DEFINE_COMPARISON, DEFINE_VECTOR)
BODY(map_where, element, READ(uint8_t, chosen, first); READ(element, a, second); READ(element, b, third), chosen ? a : b)

#if IS_FLOAT
BODY(any_power, element, READ_TWO, pow(a, b))

/* Nearly every exponent in practice is a constant 2 or 3. Checking is cheap beside a call to `pow`. */
static void map_pow(int64_t count, void *out, const void *first, const void *second, const void *third) {
    const element *bases = first, *exponents = second, exponent = exponents[0];
    int differs = exponent != 2 && exponent != 3;
    for (int64_t i = 0; i < count; i++) differs |= exponents[i] != exponent;
    if (differs) return any_power(count, out, first, second, third);
    INDEPENDENT for (int64_t i = 0; i < count; i++)
        ((element *)out)[i] = bases[i] * bases[i] * (exponent == 3 ? bases[i] : 1);
}
#else
DEFINE_BINARY(pow, integer_power(a, b))
#endif

static int iota(const void *params, char *const *operands, int threads) {
    (void)threads;
    for (int64_t i = 0, count = ((const sg_rows *)params)->rows; i < count; i++) ((element *)operands[0])[i] = i;
    return SG_OK;
}

#define LIST_OP(name, expression) {"map_" #name, (const void *)map_##name},
#define SCALAR_OP_ENTRIES ALL_OPS(LIST_OP, LIST_OP, LIST_OP, LIST_OP, LIST_OP) ENTRY(map_where) ENTRY(map_pow) ENTRY(iota)
