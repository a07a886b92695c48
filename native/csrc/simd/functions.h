/* Transcendental functions of vectors, within a few units in the last place. They keep NaN, infinities, signed
 * zeros and subnormal numbers. The float32 polynomials are minimax fits; the float64 ones are Taylor series. */

#define POLYNOMIAL(x, ...)                                                                                             \
    polynomial(x, (const element[]){__VA_ARGS__}, sizeof((const element[]){__VA_ARGS__}) / sizeof(element))

/* The coefficients go from the highest power to the lowest. */
INLINE vec polynomial(vec x, const element *coefficients, int count) {
    vec sum = splat(coefficients[0]);
    UNROLL for (int i = 1; i < count; i++) sum = fused(sum, x, splat(coefficients[i]));
    return sum;
}

#if ELEMENT_BYTES == 4
enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127 };
#define LN2_HIGH 0.693359375f /* short enough to be multiplied by an exponent exactly */
#define LN2_LOW -2.12194440e-4f
#else
enum { MANTISSA_BITS = 52, EXPONENT_BIAS = 1023 };
#define LN2_HIGH 6.93147180369123816490e-01
#define LN2_LOW 1.90821492927058770002e-10
#endif
#define LN2 ((element)0.693147180559945309417)
#define LOG2_E ((element)1.44269504088896340736)
#define INFINITE ((element)INFINITY)
#define ROUNDER ((element)(3LL << (MANTISSA_BITS - 1))) /* adding this leaves an integer in the low bits */
#define VANISHING_EXPONENT (-EXPONENT_BIAS - MANTISSA_BITS - 4)

INLINE vec magnitude(vec x) { return (vec)((bits)x & ~(bits)splat(-0.0)); }
INLINE vec with_sign_of(vec size, vec sign) { return (vec)((bits)size | ((bits)sign & (bits)splat(-0.0))); }

#ifndef HAS_SCALING
INLINE vec nearest(vec x) { return x + ROUNDER - ROUNDER; }

/* In two steps, since the power itself may be out of range where the product is not. */
INLINE vec times_power_of_two(vec x, vec exponent) {
    const vec half = nearest(exponent * (element)0.5);
    const vec first = (vec)((bits)(half + (ROUNDER + EXPONENT_BIAS)) << MANTISSA_BITS);
    return x * first * (vec)((bits)(exponent - half + (ROUNDER + EXPONENT_BIAS)) << MANTISSA_BITS);
}
#endif

/* exp(x) = (1 + the result) * 2 ** *exponent */
INLINE vec exp_parts(vec x, vec *exponent) {
    x = min_or_second(splat((EXPONENT_BIAS + 2) * LN2), max_or_second(splat(VANISHING_EXPONENT * LN2), x));
    *exponent = fused(x, splat(LOG2_E), splat(ROUNDER)) - ROUNDER;
    const vec r = fused(*exponent, splat(-LN2_LOW), fused(*exponent, splat(-LN2_HIGH), x));
#if ELEMENT_BYTES == 4
    const vec rest = POLYNOMIAL(r, 0.00139465299f, 0.00836663134f, 0.0416662805f, 0.16666542f, 0.5f);
#else
    const vec rest = POLYNOMIAL(r, 1. / 6227020800, 1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880,
                                1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2);
#endif
    return fused(rest, r * r, r);
}

INLINE vec vector_exp(vec x) {
    vec exponent;
    const vec growth = exp_parts(x, &exponent);
    return times_power_of_two(growth + 1, exponent);
}

/* For x up to where the 1 is lost in rounding. */
INLINE vec bounded_expm1(vec x) {
    vec exponent;
    const vec growth = exp_parts(x, &exponent), power = times_power_of_two(splat(1), exponent);
    return fused(growth, power, power - 1);
}

INLINE vec vector_tanh(vec x) {
    const vec grown = bounded_expm1(min_or_second(splat(MANTISSA_BITS), 2 * magnitude(x)));
    return with_sign_of(grown / (grown + 2), x);
}

INLINE vec vector_sigmoid(vec x) {
    const vec small = vector_exp(-magnitude(x));
    return if_less(x, splat(0), small, splat(1)) / (1 + small);
}

INLINE vec vector_expm1(vec x) {
    return choose(x == 0, x, if_less(x, splat(MANTISSA_BITS), bounded_expm1(x), vector_exp(x)));
}

/* log(x) = the result + *exponent * log(2), for finite x > 0. Near 1, log(m) is 2 atanh((m - 1) / (m + 1)). */
INLINE vec log_parts(vec x, vec *exponent) {
#ifdef HAS_SCALING
    const vec m = mantissa_of(x), root_of_two = splat(1.41421356237309504880), power = exponent_of(x);
    const vec f = if_less(m, root_of_two, m - 1, fused(m, splat(0.5), splat(-1)));
    *exponent = if_less(m, root_of_two, power, power + 1);
#else
    const vec least_normal = (vec)((bits){0} + ((lane_bits)1 << MANTISSA_BITS));
    const vec lift = if_less(x, least_normal, splat(MANTISSA_BITS), splat(0));
    const bits word = (bits)times_power_of_two(x, lift);
    const bits power = (word - (bits)splat(0.70710678118654752440)) >> MANTISSA_BITS;
    *exponent = (vec)(power + (bits)splat(ROUNDER)) - ROUNDER - lift;
    const vec f = (vec)(word - (power << MANTISSA_BITS)) - 1;
#endif
    const vec s = f / (2 + f), z = s * s;
#if ELEMENT_BYTES == 4
    const vec series = z * POLYNOMIAL(z, 2.f / 9, 2.f / 7, 2.f / 5, 2.f / 3);
#else
    const vec series =
        z * POLYNOMIAL(z, 2. / 21, 2. / 19, 2. / 17, 2. / 15, 2. / 13, 2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3);
#endif
    return fused(s, series - f, f);
}

/* To any base, given that base's logarithms of e and of 2, the latter in two parts. */
INLINE vec logarithm(vec x, element of_e, element of_two_high, element of_two_low) {
    vec exponent;
    const vec rest = log_parts(x, &exponent);
    const vec result = fused(exponent, splat(of_two_high), fused(rest, splat(of_e), exponent * of_two_low));
    const vec unless_positive = choose(x == 0, splat(-INFINITE), splat(NAN));
    return if_less(splat(0), x, if_less(x, splat(INFINITE), result, x), unless_positive);
}

INLINE vec vector_log(vec x) { return logarithm(x, 1, LN2_HIGH, LN2_LOW); }
INLINE vec vector_log2(vec x) { return logarithm(x, LOG2_E, 1, 0); }
INLINE vec vector_log10(vec x) { return logarithm(x, 0.434294481903251827651, 0.30078125, 2.48745663981195213739e-4); }

/* The second term restores what rounding 1 + x lost. */
INLINE vec vector_log1p(vec x) {
    const vec grown = 1 + x, result = vector_log(grown);
    return choose(x == 0, x, if_less(magnitude(result), splat(INFINITE), result + (x - (grown - 1)) / grown, result));
}

#if ELEMENT_BYTES == 4
/* 2 ** x, for x <= 0. */
INLINE vec fraction_exp2(vec x) {
    x = max_or_second(splat(VANISHING_EXPONENT), x);
    const vec exponent = nearest(x);
    const vec power =
        POLYNOMIAL(x - exponent, 0.00132647261f, 0.00967151299f, 0.0555073358f, 0.240222424f, 0.693147004f, 1);
    return times_power_of_two(power, exponent);
}

/* Below 1 a polynomial in x ** 2 gives erf(x) / x. Above it, one in x gives log2(erfc(x)). */
INLINE vec vector_erf(vec x) {
    const vec a = min_or_second(splat(4), magnitude(x));
    const vec near = a * POLYNOMIAL(a * a, 7.88912294e-05f, -0.000802084222f, 0.00518953567f, -0.0268544443f,
                                    0.112836003f, -0.37612626f, 1.12837911f);
    const vec far = 1 - fraction_exp2(POLYNOMIAL(a, 0.000222513831f, -0.00380732445f, 0.0297642499f, -0.145197019f,
                                                 -0.924646139f, -1.62369466f, -0.00105835567f));
    return with_sign_of(if_less(a, splat(1), near, far), x);
}

/* exp(-x ** 2) times a polynomial in 2 / (2 + x). The square is split so that its large part is exact. */
INLINE vec vector_erfc(vec x) {
    const vec a = min_or_second(splat(10.25f), magnitude(x)), t = 2 / (2 + a);
    const vec high = (vec)((bits)a & -4096), low = (high - a) * (high + a);
    const vec rest = t * POLYNOMIAL(t, 0.0119817508f, -0.121649452f, 0.425248951f, -0.665260136f, 0.417449892f,
                                    -0.0963476747f, 0.224892989f, 0.238776222f, 0.282842219f, 0.282065213f);
    const vec tail = vector_exp(-high * high) * (rest * POLYNOMIAL(low, 1.f / 24, 1.f / 6, 0.5f, 1, 1));
    return if_less(x, splat(0), 2 - tail, tail);
}

/* The normal distribution's CDF to within 2e-7, from a polynomial for the logarithm of its lower tail. */
INLINE vec normal_cdf(vec x) {
    const vec tail = fraction_exp2(POLYNOMIAL(magnitude(x), -3.97758527e-07f, 7.09314781e-06f, -1.58016592e-05f,
                                              -0.000594937941f, 0.00772865023f, -0.0530062541f, -0.459022105f,
                                              -1.1511302f, -0.999999464f));
    return if_less(x, splat(0), tail, 1 - tail);
}
#else
/* Chebyshev fits. Below 1 they give erf(x) / x - 1, and above it erfc(x) * exp(x ** 2). */
INLINE vec vector_erf(vec x) {
    const vec a = min_or_second(splat(6), magnitude(x));
    const vec near = POLYNOMIAL(
        a * a, -7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07, 1.6447424703317362e-06,
        -1.492473690741966e-05, 0.00012055294904839707, -0.0008548325975389692, 0.0052239776071164225,
        -0.02686617064323777, 0.11283791670945006, -0.37612638903183543, 0.12837916709551256);
    const vec far = POLYNOMIAL(
        (a - 3) / (a + 3), 1.2801900862962662e-06, 2.023603179641757e-06, -8.008021319412685e-06,
        -1.284889451252353e-05, 6.406182073530546e-05, 4.525472635483354e-05, -0.0005970623517093284,
        0.0007077464443901538, 0.004269136347508256, -0.024392499318273194, 0.07166583719774874, -0.15011593650078744,
        0.24560380171233195, -0.32623356004303716, 0.17900115118138996);
    return with_sign_of(if_less(a, splat(1), fused(a, near, a), 1 - far * vector_exp(-a * a)), x);
}

/* A Chebyshev fit of (1 + 2 x) erfc(x) exp(x ** 2). The square is split so that its large part is exact. */
INLINE vec vector_erfc(vec x) {
    const vec a = min_or_second(splat(27.5), magnitude(x));
    const vec high = (vec)((bits)a & -(1 << 27)), low = (high - a) * (high + a);
    const vec rest = POLYNOMIAL(
        (a - 3) / (a + 3), -4.182582514492672e-09, -8.434001655651974e-09, 3.287068163369429e-08, 9.165163529845378e-08,
        -1.3113322169787245e-07, -6.047180034444154e-07, 3.4908866785504095e-07, 3.4637798916718807e-06,
        -7.2768869661579e-07, -2.0096529953503006e-05, 4.94820186655648e-06, 0.00012509812224376389,
        -0.00010515950712088183, -0.0007798320325464751, 0.0018886903150891136, 0.002529391787669092,
        -0.023770514914554265, 0.06830802734584185, -0.1192736634155118, 0.12964515870270443, -0.04756229435344671,
        -0.13562110612458067, 1.2530080582697296);
    const vec tail = vector_exp(-high * high) * (rest / (1 + 2 * a) * POLYNOMIAL(low, 1. / 6, 0.5, 1, 1));
    return if_less(x, splat(0), 2 - tail, choose(x == 0, splat(1), tail));
}
#endif
