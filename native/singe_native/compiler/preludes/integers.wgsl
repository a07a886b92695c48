// A 64-bit integer is its low and high word. Functions that end in `x64` serve both signs.

alias x64 = vec2<u32>;

// Some drivers get % of a negative number wrong.
fn rest_i32(a: i32, b: i32) -> i32 { return a - a / b * b; }

fn word_left(a: u32, count: u32) -> u32 { return select(0u, a << count, count < 32u); }
fn word_right(a: u32, count: u32) -> u32 { return select(0u, a >> count, count < 32u); }

fn x64_of_i32(a: i32) -> x64 { return x64(u32(a), u32(a >> 31u)); }
fn is_negative(a: x64) -> bool { return i32(a.y) < 0; }
fn negated_if(a: x64, negate: bool) -> x64 { return select(a, negative_x64(a), negate); }

fn add_x64(a: x64, b: x64) -> x64 {
    let low = a.x + b.x;
    return x64(low, a.y + b.y + u32(low < a.x));
}

fn subtract_x64(a: x64, b: x64) -> x64 { return x64(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
fn negative_x64(a: x64) -> x64 { return subtract_x64(x64(), a); }
fn abs_i64(a: x64) -> x64 { return negated_if(a, is_negative(a)); }

fn whole_product(a: u32, b: u32) -> x64 {
    let first = (a >> 16u) * (b & 0xFFFFu) + ((a & 0xFFFFu) * (b & 0xFFFFu) >> 16u);
    let second = (a & 0xFFFFu) * (b >> 16u) + (first & 0xFFFFu);
    return x64(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

fn multiply_x64(a: x64, b: x64) -> x64 { return whole_product(a.x, b.x) + x64(0u, a.x * b.y + a.y * b.x); }

fn less_u64(a: x64, b: x64) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }
fn less_i64(a: x64, b: x64) -> bool { return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y); }

fn shifted_left(a: x64, count: u32) -> x64 {
    let carried = word_right(a.x, 32u - count) | word_left(a.x, count - 32u);
    return x64(word_left(a.x, count), word_left(a.y, count) | carried);
}

fn shifted_right(a: x64, count: u32) -> x64 {
    let carried = word_left(a.y, 32u - count) | word_right(a.y, count - 32u);
    return x64(word_right(a.x, count) | carried, word_right(a.y, count));
}

fn shift_left_x64(a: x64, b: x64) -> x64 { return shifted_left(a, b.x); }
fn shift_right_u64(a: x64, b: x64) -> x64 { return shifted_right(a, b.x); }

fn shift_right_i64(a: x64, b: x64) -> x64 {
    let flip = x64(u32(i32(a.y) >> 31u));
    return shifted_right(a ^ flip, b.x) ^ flip;
}

fn leading_zeros(a: x64) -> u32 { return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u); }

// The quotient, then the remainder. Most 64-bit numbers are small, and take the short way.
fn divided(a: x64, b: x64) -> vec4<u32> {
    if (a.y | b.y) == 0u { return vec4(a.x / b.x, 0u, a.x % b.x, 0u); }
    var quotient = x64();
    var left = a;
    for (var bit = i32(leading_zeros(b)) - i32(leading_zeros(a)); bit >= 0; bit--) {
        let part = shifted_left(b, u32(bit));
        let fits = !less_u64(left, part);
        left = select(left, subtract_x64(left, part), fits);
        quotient = shifted_left(quotient, 1u) | x64(u32(fits), 0u);
    }
    return vec4(quotient, left);
}

fn quotient_u64(a: x64, b: x64) -> x64 { return divided(a, b).xy; }
fn quotient_i64(a: x64, b: x64) -> x64 { return negated_if(divided(abs_i64(a), abs_i64(b)).xy, is_negative(a ^ b)); }
fn rest_u64(a: x64, b: x64) -> x64 { return divided(a, b).zw; }
fn rest_i64(a: x64, b: x64) -> x64 { return negated_if(divided(abs_i64(a), abs_i64(b)).zw, is_negative(a)); }

// Rounded by hand, since WGSL does not say which way a conversion goes.
fn f32_of_u64(a: x64) -> f32 {
    let zeros = leading_zeros(a);
    let top = shifted_left(a, zeros);
    let dropped = (top.y & 0xFFu) | u32(top.x != 0u);
    let up = u32(dropped + ((top.y >> 8u) & 1u) > 0x80u);
    return select(float_of(((189u - zeros) << 23u) + (top.y >> 8u) + up), 0.0, zeros == 64u);
}

fn f32_of_i64(a: x64) -> f32 { return float_of(bits_of(f32_of_u64(abs_i64(a))) | (a.y & 0x80000000u)); }

// What no 64-bit integer can hold becomes the least int64.
fn x64_of_f32(x: f32) -> x64 {
    let word = bits_of(x);
    let exponent = (word >> 23u) & 0xFFu;
    let mantissa = x64(0u, (word << 8u) | 0x80000000u);
    let fits = exponent < select(191u, 190u, signbit_f32(x));
    return select(x64(0u, 0x80000000u), negated_if(shifted_right(mantissa, 190u - exponent), signbit_f32(x)), fits);
}

// For adapters that have 64-bit atomics.
fn joined(a: x64) -> u64 { return u64(a.x) | (u64(a.y) << 32u); }
fn parted(a: u64) -> x64 { return x64(u32(a), u32(a >> 32u)); }
