// float32 with singe's answers. WGSL lets a driver assume that no number is NaN or infinite, so those are told by their
// bits. It may also flush subnormal numbers to zero, so arithmetic is kept away from those.
// Its own exp, sin and the like may be wrong in the fourth digit, so these are built on arithmetic alone.

fn bits_of(x: f32) -> u32 { return bitcast<u32>(x); }
fn float_of(word: u32) -> f32 { return bitcast<f32>(word); }
fn size_bits(x: f32) -> u32 { return bits_of(x) & 0x7FFFFFFFu; }

// A value that the compiler cannot see through, and so cannot regroup the arithmetic around. Blocks are below 2**31.
fn opaque_bits(word: u32) -> f32 { return float_of(word | (parameters.blocks >> 31u)); }
fn opaque(x: f32) -> f32 { return opaque_bits(bits_of(x)); }
fn infinity() -> f32 { return opaque_bits(0x7F800000u); }
fn not_a_number() -> f32 { return opaque_bits(0x7FC00000u); }

fn isnan_f32(x: f32) -> bool { return size_bits(x) > 0x7F800000u; }
fn isinf_f32(x: f32) -> bool { return size_bits(x) == 0x7F800000u; }
fn isfinite_f32(x: f32) -> bool { return size_bits(x) < 0x7F800000u; }
fn signbit_f32(x: f32) -> bool { return i32(bits_of(x)) < 0; }
fn negative_f32(x: f32) -> f32 { return float_of(bits_of(x) ^ 0x80000000u); }
fn copysign_f32(a: f32, b: f32) -> f32 { return float_of(size_bits(a) | (bits_of(b) & 0x80000000u)); }
fn unless_nan(x: f32, result: f32) -> f32 { return select(result, x, isnan_f32(x)); }
fn abs_f32(x: f32) -> f32 { return float_of(size_bits(x)); }
fn is_subnormal(x: f32) -> bool { return size_bits(x) - 1u < 0x7FFFFFu; }
fn unless_subnormal(x: f32) -> f32 { return float_of(bits_of(x) | (u32(is_subnormal(x)) << 23u)); }
fn unless_tiny(x: f32, result: f32) -> f32 { return select(result, x, size_bits(x) < bits_of(1e-10)); }

fn rank_of(x: f32) -> i32 { return select(i32(size_bits(x)), -i32(size_bits(x)), signbit_f32(x)); }
fn are_ordered(a: f32, b: f32) -> bool { return max(size_bits(a), size_bits(b)) <= 0x7F800000u; }
fn equal_f32(a: f32, b: f32) -> bool { return are_ordered(a, b) & (rank_of(a) == rank_of(b)); }
fn less_f32(a: f32, b: f32) -> bool { return are_ordered(a, b) & (rank_of(a) < rank_of(b)); }
fn less_equal_f32(a: f32, b: f32) -> bool { return are_ordered(a, b) & (rank_of(a) <= rank_of(b)); }
fn greater_f32(a: f32, b: f32) -> bool { return less_f32(b, a); }
fn greater_equal_f32(a: f32, b: f32) -> bool { return less_equal_f32(b, a); }

fn ceil_f32(x: f32) -> f32 { return copysign_f32(ceil(unless_subnormal(x)), x); }
fn floor_f32(x: f32) -> f32 { return copysign_f32(floor(unless_subnormal(x)), x); }
fn trunc_f32(x: f32) -> f32 { return copysign_f32(trunc(x), x); }
fn round_f32(x: f32) -> f32 { return copysign_f32(round(x), x); }

fn f32_of_bf16(half: u32) -> f32 { return float_of(half << 16u); }

fn bf16_of_f32(x: f32) -> u32 {
    return select((bits_of(x) + 0x7FFFu + ((bits_of(x) >> 16u) & 1u)) >> 16u, 0x7FC0u, isnan_f32(x));
}

fn f32_of_f16(half: u32) -> f32 {
    let size = half & 0x7FFFu;
    let normal = ((size << 13u) + (112u << 23u)) | select(0u, 0x7F800000u, size >= 0x7C00u);
    return float_of(((half & 0x8000u) << 16u) | select(normal, bits_of(f32(size) * 0x1p-24), size < 0x400u));
}

fn f16_of_f32(x: f32) -> u32 {
    let size = size_bits(x);
    let subnormal = u32(round(float_of(size) * 0x1p24));
    let normal = min((size - (112u << 23u) + 0xFFFu + ((size >> 13u) & 1u)) >> 13u, 0x7C00u);
    let half = ((bits_of(x) >> 16u) & 0x8000u) | select(normal, subnormal, size < bits_of(0x1p-14));
    return select(half, 0x7E00u, isnan_f32(x));
}

fn nextafter_f32(a: f32, b: f32) -> f32 {
    if isnan_f32(a) || isnan_f32(b) { return not_a_number(); }
    if bits_of(a) == bits_of(b) || (size_bits(a) | size_bits(b)) == 0u { return b; }
    if size_bits(a) == 0u { return copysign_f32(float_of(1u), b); }
    let outwards = signbit_f32(a) == signbit_f32(b) && size_bits(a) < size_bits(b);
    return float_of(select(bits_of(a) - 1u, bits_of(a) + 1u, outwards));
}

// The size of x as (integer, exponent), such that it is the integer times 2 ** (exponent - 150).
fn unpacked(x: f32) -> vec2<u32> {
    let exponent = max(size_bits(x) >> 23u, 1u);
    return vec2(size_bits(x) - ((exponent - 1u) << 23u), exponent);
}

// The same with an integer of 24 bits. For finite x other than zero.
fn normalized(x: f32) -> vec2<i32> {
    let parts = unpacked(x);
    let shift = countLeadingZeros(parts.x) - 8u;
    return vec2(i32(parts.x << shift), i32(parts.y) - i32(shift));
}

// The way back, rounded to even, from an integer with two more bits. The last is set if anything has been cut off.
fn repacked(whole: u32, exponent: i32, sign: u32) -> f32 {
    let shift = u32(clamp(3 - exponent, 2, 28));
    let kept = (whole + (1u << (shift - 1u)) - 1u + ((whole >> shift) & 1u)) >> shift;
    return float_of(min((u32(clamp(exponent - 1, 0, 254)) << 23u) + kept, 0x7F800000u) | (sign & 0x80000000u));
}

// Whether it is finite, and not zero.
fn is_ordinary(x: f32) -> bool { return size_bits(x) - 1u < 0x7F7FFFFFu; }

fn times_power_of_two(x: f32, exponent: i32) -> f32 {
    let parts = normalized(x);
    return select(x, repacked(u32(parts.x) << 2u, parts.y + exponent, bits_of(x)), is_ordinary(x));
}

// Beside a larger number, a subnormal one would be rounded away in any case.
fn gradual_add_f32(a: f32, b: f32) -> f32 {
    if max(size_bits(a), size_bits(b)) - 1u >= bits_of(0x1p-100) { return a + b; }
    return times_power_of_two(times_power_of_two(a, 64) + times_power_of_two(b, 64), -64);
}

fn gradual_subtract_f32(a: f32, b: f32) -> f32 { return gradual_add_f32(a, negative_f32(b)); }

fn gradual_multiply_f32(a: f32, b: f32) -> f32 {
    let product = unless_subnormal(a) * unless_subnormal(b);
    let is_roomy = min(min(size_bits(a), size_bits(b)), size_bits(product)) > 0x800000u;
    if is_roomy || !is_ordinary(a) || !is_ordinary(b) { return product; }
    let left = normalized(a);
    let right = normalized(b);
    let whole = whole_product(u32(left.x) << 5u, u32(right.x) << 6u);
    let carry = whole.y >> 26u;
    let cut = u32((whole.x | (whole.y & carry)) != 0u);
    return repacked((whole.y >> carry) | cut, left.y + right.y - 127 + i32(carry), bits_of(a) ^ bits_of(b));
}

// A driver's quotient may be a few roundings off. What is left of the mantissas fits a word, and tells by how many.
fn divide_f32(a: f32, b: f32) -> f32 {
    if !is_ordinary(a) || !is_ordinary(b) {
        return opaque(unless_subnormal(a)) / opaque(select(b, copysign_f32(1.0, b), is_ordinary(b)));
    }
    let above = normalized(a);
    let below = normalized(b);
    let shift = u32(above.x < below.x);
    let guess = i32(f32(above.x << shift) / f32(below.x) * 8388608.0);
    let rest = (above.x << (23u + shift)) - guess * below.x;
    let steps = i32(round(f32(rest) / f32(below.x)));
    let twice = 2 * (rest - steps * below.x);
    let quarters = sign(twice) * (2 + sign(abs(twice) - below.x));
    let exponent = above.y + 127 - below.y - i32(shift);
    return repacked(u32(4 * (guess + steps) + quarters), exponent, bits_of(a) ^ bits_of(b));
}

// The same for a root.
fn sqrt_f32(x: f32) -> f32 {
    if bits_of(x) - 1u >= 0x7F7FFFFFu { return sqrt(unless_subnormal(x)); }
    let parts = normalized(x);
    let square = parts.x << u32(~parts.y & 1);
    let guess = i32(sqrt(f32(square) / 8388608.0) * 8388608.0);
    let near = guess + i32(round(f32((square << 23u) - guess * guess) / f32(2 * guess)));
    let rest = (square << 23u) - near * near;
    return float_of(u32((((parts.y + 125) >> 1u) << 23u) + near + i32(rest > near) - i32(rest <= -near)));
}

fn rsqrt_f32(x: f32) -> f32 {
    if is_subnormal(x) { return inverseSqrt(times_power_of_two(x, 64)) * 0x1p32; }
    return inverseSqrt(x);
}

// Exact: long division of the mantissas, eight bits at a time.
fn fmod_f32(a: f32, b: f32) -> f32 {
    if !isfinite_f32(a) || isnan_f32(b) || size_bits(b) == 0u { return not_a_number(); }
    if size_bits(a) < size_bits(b) { return a; }
    let divisor = unpacked(b);
    var left = unpacked(a).x % divisor.x;
    for (var places = unpacked(a).y - divisor.y; places > 0u; places -= min(places, 8u)) {
        left = (left << min(places, 8u)) % divisor.x;
    }
    return copysign_f32(times_power_of_two(f32(left), i32(divisor.y) - 150), a);
}

// exp(high + low) = (1 + the result's x) * 2 ** its y. The first part of log(2) is short, so its multiples are exact.
fn exp_parts(high: f32, low: f32) -> vec2<f32> {
    let exponent = round((high + low) * 1.44269504);
    let r = opaque(high - exponent * 0.693359375) + (low + exponent * 2.12194440e-4);
    let rest = (((0.00139465299 * r + 0.00836663134) * r + 0.0416662805) * r + 0.16666542) * r + 0.5;
    return vec2(opaque(rest * r * r + r), exponent);
}

// 2 ** scale * exp(high + low)
fn scaled_exp(high: f32, low: f32, scale: i32) -> f32 {
    let bounded = clamp(high, -110.0, 100.0);
    let parts = exp_parts(bounded, select(0.0, low, bounded == high));
    return unless_nan(high, times_power_of_two(1.0 + parts.x, i32(parts.y) + scale));
}

fn exp_f32(x: f32) -> f32 { return scaled_exp(x, 0.0, 0); }
fn rough_exp_f32(x: f32) -> f32 { return exp_f32(x); }

fn expm1_f32(x: f32) -> f32 {
    if size_bits(x) < bits_of(1e-10) || isnan_f32(x) { return x; }
    if x > 23.0 { return exp_f32(x); }
    let parts = exp_parts(max(x, -23.0), 0.0);
    let power = times_power_of_two(1.0, i32(parts.y));
    return parts.x * power + opaque(power - 1.0);
}

fn tanh_f32(x: f32) -> f32 {
    let grown = expm1_f32(min(2.0 * abs(x), 23.0));
    return unless_tiny(x, unless_nan(x, copysign_f32(grown / (grown + 2.0), x)));
}

fn sinh_f32(x: f32) -> f32 {
    let grown = expm1_f32(abs(x));
    let size = select(scaled_exp(abs(x), 0.0, -1), 0.5 * (grown + grown / (grown + 1.0)), abs(x) < 20.0);
    return unless_tiny(x, copysign_f32(size, x));
}

fn cosh_f32(x: f32) -> f32 {
    let half = scaled_exp(abs(x), 0.0, -1);
    return half + 0.25 / half;
}

// x = (1 + the result's x) * 2 ** its y, with the first factor near 1. For finite x > 0.
fn log_parts(x: f32) -> vec2<f32> {
    let whole = unpacked(x);
    let word = bits_of(f32(whole.x));
    let power = i32(word - bits_of(0.70710678)) >> 23u;
    return vec2(opaque(float_of(word - (u32(power) << 23u)) - 1.0), f32(power + i32(whole.y) - 150));
}

// 2 atanh(s) / s - 2
fn atanh_series(s: f32) -> f32 {
    let z = s * s;
    return z * ((((2.0 / 11.0 * z + 2.0 / 9.0) * z + 2.0 / 7.0) * z + 2.0 / 5.0) * z + 2.0 / 3.0);
}

// To any base, given that base's logarithms of e and of 2, the latter in two parts.
fn logarithm(x: f32, of_e: f32, of_two_high: f32, of_two_low: f32) -> f32 {
    if size_bits(x) == 0u { return -infinity(); }
    if signbit_f32(x) { return not_a_number(); }
    if !isfinite_f32(x) { return x; }
    let parts = log_parts(x);
    let s = parts.x / (2.0 + parts.x);
    let rest = opaque(s * (atanh_series(s) - parts.x)) + parts.x;
    return parts.y * of_two_high + opaque(rest * of_e + parts.y * of_two_low);
}

fn log_f32(x: f32) -> f32 { return logarithm(x, 1.0, 0.693359375, -2.12194440e-4); }
fn log2_f32(x: f32) -> f32 { return logarithm(x, 1.44269504, 1.0, 0.0); }
fn log10_f32(x: f32) -> f32 { return logarithm(x, 0.434294482, 0.30078125, 2.48745664e-4); }

// The second term restores what rounding 1 + x lost.
fn log1p_f32(x: f32) -> f32 {
    if size_bits(x) < bits_of(1e-10) { return x; }
    let grown = opaque(1.0 + x);
    let result = log_f32(grown);
    return select(result, result + (x - opaque(grown - 1.0)) / grown, isfinite_f32(result));
}

// The leading twelve bits. The product of two such numbers is exact.
fn shortened(x: f32) -> f32 { return float_of(bits_of(x) & 0xFFFFF000u); }

// For finite a > 0. The logarithm and its product with b are each carried in two parts.
fn positive_pow(a: f32, b: f32) -> f32 {
    let parts = log_parts(a);
    let f = parts.x;
    let s = f / (2.0 + f);
    let s_high = shortened(s);
    let sum_high = shortened(2.0 + f);
    let s_low = (opaque(f - s_high * sum_high) - s_high * opaque(f - opaque(sum_high - 2.0))) / (2.0 + f);
    let small = opaque(2.0 * s_low + s * atanh_series(s) - parts.y * 2.12194440e-4);
    let high = shortened(parts.y * 0.693359375 + 2.0 * s_high + small);
    let low = opaque(opaque(parts.y * 0.693359375 - high) + 2.0 * s_high) + small;
    return scaled_exp(opaque(shortened(b) * high), opaque(opaque(b - shortened(b)) * high + b * low), 0);
}

fn pow_f32(a: f32, b: f32) -> f32 {
    if size_bits(b) == 0u || a == 1.0 || (a == -1.0 && isinf_f32(b)) { return 1.0; }
    if isnan_f32(a) || isnan_f32(b) { return not_a_number(); }
    let is_whole = floor(b) == b && !is_subnormal(b);
    let sign_of_result = select(1.0, a, is_whole && floor(b * 0.5) != b * 0.5);
    if size_bits(a) == 0u || isinf_f32(a) || isinf_f32(b) {
        return copysign_f32(select(0.0, infinity(), (abs(a) > 1.0) != signbit_f32(b)), sign_of_result);
    }
    if signbit_f32(a) && !is_whole { return not_a_number(); }
    return copysign_f32(positive_pow(abs_f32(a), b), sign_of_result);
}

// x = an angle within an eighth of a turn, and so many quarter turns. In integers, which are exact for any x.
fn quarter_turns(x: f32) -> vec2<f32> {
    if size_bits(x) < bits_of(0.785398163) { return vec2(x, 0.0); }
    if !isfinite_f32(x) { return vec2(not_a_number(), 0.0); }
    // The bits of 1 / (2 pi). Only 96 of them matter to any one x.
    var turn = array(0u, 0x28BE60DBu, 0x9391054Au, 0x7F09D5F4u, 0x7D4D3770u, 0x36D8A566u, 0x4F10E410u, 0x7F9458EAu);
    let whole = unpacked(x);
    let first = whole.y - 118u;
    var window: vec3<u32>;
    for (var k = 0u; k < 3u; k++) {
        window[k] = shifted_left(x64(turn[first / 32u + k + 1u], turn[first / 32u + k]), first % 32u).y;
    }
    let size = add_x64(whole_product(whole.x, window.y), x64(whole_product(whole.x, window.z).y, whole.x * window.x));
    let turns = negated_if(size, signbit_f32(x));
    let quarters = (turns.y + 0x20000000u) >> 30u;
    return vec2(f32_of_i64(turns - x64(0u, quarters << 30u)) * 3.40612158e-19, f32(quarters));
}

fn sine_after(angle: f32, quarters: u32) -> f32 {
    let z = angle * angle;
    let rest = z * ((-0.000195166853 * z + 0.00833217427) * z - 0.166666552);
    let sine = unless_tiny(angle, angle + opaque(angle * rest));
    let cosine = 1.0 + z * (((2.43896775e-05 * z - 0.00138867553) * z + 0.0416666232) * z - 0.5);
    return float_of(bits_of(select(sine, cosine, (quarters & 1u) == 1u)) ^ ((quarters & 2u) << 30u));
}

fn sin_f32(x: f32) -> f32 {
    let parts = quarter_turns(x);
    return sine_after(parts.x, u32(parts.y));
}

fn cos_f32(x: f32) -> f32 {
    let parts = quarter_turns(x);
    return sine_after(parts.x, u32(parts.y) + 1u);
}

fn tan_f32(x: f32) -> f32 { return unless_tiny(x, sin_f32(x) / cos_f32(x)); }

fn atan2_f32(a: f32, b: f32) -> f32 {
    if isnan_f32(a) || isnan_f32(b) { return not_a_number(); }
    let steep = size_bits(a) > size_bits(b);
    var t = abs_f32(divide_f32(select(a, b, steep), select(b, a, steep)));
    if size_bits(a) == size_bits(b) { t = f32(size_bits(a) != 0u); }
    let z = t * t;
    let tail = ((0.00297535397 * z - 0.0165843274) * z + 0.0435588248) * z - 0.0758104399;
    let low = t + opaque(t * z * ((((tail * z + 0.106791697) * z - 0.142142713) * z + 0.199941456) * z - 0.333331674));
    let acute = select(unless_tiny(t, low), 1.57079633 - low, steep);
    return copysign_f32(select(acute, 3.14159265 - acute, signbit_f32(b)), a);
}

fn atan_f32(x: f32) -> f32 { return atan2_f32(x, 1.0); }
fn other_leg(x: f32) -> f32 { return select(not_a_number(), sqrt(opaque(1.0 - x) * opaque(1.0 + x)), abs(x) <= 1.0); }
fn asin_f32(x: f32) -> f32 { return atan2_f32(x, other_leg(x)); }
fn acos_f32(x: f32) -> f32 { return atan2_f32(other_leg(x), x); }

fn hypot_f32(a: f32, b: f32) -> f32 {
    if isinf_f32(a) || isinf_f32(b) { return infinity(); }
    let exponent = i32(max(size_bits(a), size_bits(b)) >> 23u) - 127;
    let scaled = vec2(times_power_of_two(a, -exponent), times_power_of_two(b, -exponent));
    return times_power_of_two(sqrt(dot(scaled, scaled)), exponent);
}

fn asinh_f32(x: f32) -> f32 {
    let a = abs(x);
    let size = select(log_f32(a) + 0.693147181, log1p_f32(a + a * a / (1.0 + sqrt(1.0 + a * a))), a < 1e8);
    return unless_tiny(x, copysign_f32(size, x));
}

fn acosh_f32(x: f32) -> f32 {
    if x < 1.0 { return not_a_number(); }
    let t = opaque(x - 1.0);
    return select(log_f32(x) + 0.693147181, log1p_f32(t + sqrt(t * (t + 2.0))), x < 1e8);
}

fn atanh_f32(x: f32) -> f32 {
    if abs(x) >= 1.0 { return select(not_a_number(), copysign_f32(infinity(), x), abs(x) == 1.0); }
    return unless_tiny(x, copysign_f32(0.5 * log1p_f32(2.0 * abs(x) / (1.0 - abs(x))), x));
}

// exp(-x ** 2) times a polynomial in 2 / (2 + x). The square is split so that its large part is exact.
fn erfc_f32(x: f32) -> f32 {
    let a = min(abs(x), 10.25);
    let t = 2.0 / (2.0 + a);
    let high = (((0.0119817508 * t - 0.121649452) * t + 0.425248951) * t - 0.665260136) * t + 0.417449892;
    let rest = ((((high * t - 0.0963476747) * t + 0.224892989) * t + 0.238776222) * t + 0.282842219) * t + 0.282065213;
    let short = shortened(a);
    let tail = gradual_multiply_f32(scaled_exp(-short * short, opaque(short - a) * (short + a), 0), t * rest);
    return unless_nan(x, select(tail, 2.0 - tail, x < 0.0));
}

fn erf_f32(x: f32) -> f32 {
    if abs(x) >= 1.0 { return copysign_f32(1.0 - erfc_f32(abs(x)), x); }
    let z = x * x;
    let high = ((7.88912294e-05 * z - 0.000802084222) * z + 0.00518953567) * z - 0.0268544443;
    return gradual_multiply_f32(x, ((high * z + 0.112836003) * z - 0.37612626) * z + 1.12837911);
}
