// Integers with singe's answers: division rounds down, a zero divisor gives 0, and a long shift moves all bits out.
// A 64-bit integer is its low and high word. Functions that end in `x64` serve both signs.

alias x64 = vec2<u32>;

fn floor_divide_u32(a: u32, b: u32) -> u32 { return select(a / b, 0u, b == 0u); }
fn remainder_u32(a: u32, b: u32) -> u32 { return select(a % b, 0u, b == 0u); }
fn fmod_u32(a: u32, b: u32) -> u32 { return remainder_u32(a, b); }

fn fmod_i32(a: i32, b: i32) -> i32 {
    let size = i32(remainder_u32(u32(abs(a)), u32(abs(b))));
    return select(size, -size, a < 0);
}

fn remainder_i32(a: i32, b: i32) -> i32 {
    let left = fmod_i32(a, b);
    return select(left, left + b, left != 0 && (left ^ b) < 0);
}

fn floor_divide_i32(a: i32, b: i32) -> i32 {
    let size = i32(floor_divide_u32(u32(abs(a)), u32(abs(b))));
    return select(size, -size - i32(fmod_i32(a, b) != 0), (a ^ b) < 0);
}

fn pow_u32(a: u32, b: u32) -> u32 { return pow_u64(x64(a, 0u), x64(b, 0u)).x; }
fn pow_i32(a: i32, b: i32) -> i32 { return i32(pow_i64(x64_of_i32(a), x64_of_i32(b)).x); }
fn bitwise_left_shift_u32(a: u32, b: u32) -> u32 { return select(0u, a << b, b < 32u); }
fn bitwise_left_shift_i32(a: i32, b: i32) -> i32 { return i32(bitwise_left_shift_u32(u32(a), u32(b))); }
fn bitwise_right_shift_u32(a: u32, b: u32) -> u32 { return select(0u, a >> b, b < 32u); }
fn bitwise_right_shift_i32(a: i32, b: i32) -> i32 { return a >> min(u32(b), 31u); }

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

fn equal_x64(a: x64, b: x64) -> bool { return all(a == b); }
fn less_u64(a: x64, b: x64) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }
fn less_i64(a: x64, b: x64) -> bool { return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y); }

fn shift_count(b: x64) -> u32 { return select(64u, min(b.x, 64u), b.y == 0u); }

fn shifted_left(a: x64, count: u32) -> x64 {
    let carried = bitwise_right_shift_u32(a.x, 32u - count) | bitwise_left_shift_u32(a.x, count - 32u);
    return x64(bitwise_left_shift_u32(a.x, count), bitwise_left_shift_u32(a.y, count) | carried);
}

fn shifted_right(a: x64, count: u32) -> x64 {
    let carried = bitwise_left_shift_u32(a.y, 32u - count) | bitwise_right_shift_u32(a.y, count - 32u);
    return x64(bitwise_right_shift_u32(a.x, count) | carried, bitwise_right_shift_u32(a.y, count));
}

fn bitwise_left_shift_x64(a: x64, b: x64) -> x64 { return shifted_left(a, shift_count(b)); }
fn bitwise_right_shift_u64(a: x64, b: x64) -> x64 { return shifted_right(a, shift_count(b)); }

fn bitwise_right_shift_i64(a: x64, b: x64) -> x64 {
    let flip = x64(u32(i32(a.y) >> 31u));
    return bitwise_right_shift_u64(a ^ flip, b) ^ flip;
}

fn leading_zeros(a: x64) -> u32 { return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u); }

// The quotient, then the remainder. Most 64-bit numbers are small, and take the short way.
fn divided(a: x64, b: x64) -> vec4<u32> {
    if (a.y | b.y) == 0u || all(b == x64()) {
        return vec4(floor_divide_u32(a.x, b.x), 0u, remainder_u32(a.x, b.x), 0u);
    }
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

fn floor_divide_u64(a: x64, b: x64) -> x64 { return divided(a, b).xy; }
fn remainder_u64(a: x64, b: x64) -> x64 { return divided(a, b).zw; }
fn fmod_u64(a: x64, b: x64) -> x64 { return divided(a, b).zw; }
fn fmod_i64(a: x64, b: x64) -> x64 { return negated_if(divided(abs_i64(a), abs_i64(b)).zw, is_negative(a)); }

fn remainder_i64(a: x64, b: x64) -> x64 {
    let left = fmod_i64(a, b);
    return select(left, add_x64(left, b), any(left != x64()) && is_negative(left ^ b));
}

fn floor_divide_i64(a: x64, b: x64) -> x64 {
    let sizes = divided(abs_i64(a), abs_i64(b));
    let rounded_up = add_x64(sizes.xy, x64(u32(any(sizes.zw != x64())), 0u));
    return select(sizes.xy, negative_x64(rounded_up), is_negative(a ^ b));
}

fn pow_u64(a: x64, b: x64) -> x64 {
    var result = x64(1u, 0u);
    var square = a;
    for (var left = b; any(left != x64()); left = shifted_right(left, 1u)) {
        result = select(result, multiply_x64(result, square), (left.x & 1u) == 1u);
        square = multiply_x64(square, square);
    }
    return result;
}

fn pow_i64(a: x64, b: x64) -> x64 {
    if !is_negative(b) { return pow_u64(a, b); }
    return select(x64(), pow_u64(a, x64(b.x & 1u, 0u)), equal_x64(abs_i64(a), x64(1u, 0u)));
}

// As an index, whatever does not fit stays out of range.
fn index_of_i64(a: x64) -> i32 { return select(0x7FFFFFFF, i32(a.x), equal_x64(a, x64_of_i32(i32(a.x)))); }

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
