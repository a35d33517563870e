// Integers of 64 bits. WGSL has none, so they are done as on paper, with words for digits.

alias Long = vec2<u32>;  // x is the low word, and y the high one

fn long_from_i32(a: i32) -> Long { return Long(u32(a), u32(a >> 31u)); }

fn is_negative(a: Long) -> bool { return i32(a.y) < 0; }

fn nearest_i32(a: Long) -> i32 {
    let fits = all(a == long_from_i32(i32(a.x)));
    return select(select(2147483647, -2147483648, is_negative(a)), i32(a.x), fits);
}

fn add_long(a: Long, b: Long) -> Long {
    let low = a.x + b.x;
    return Long(low, a.y + b.y + u32(low < a.x));
}

fn subtract_long(a: Long, b: Long) -> Long { return Long(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }

fn negate_long(a: Long) -> Long { return subtract_long(Long(0u, 0u), a); }

fn absolute_i64(a: Long) -> Long { return select(a, negate_long(a), is_negative(a)); }

// All 64 bits of a product of words, from four products of their halves.
fn whole_product(a: u32, b: u32) -> Long {
    let lowest = (a & 0xffffu) * (b & 0xffffu);
    let first = (a >> 16u) * (b & 0xffffu) + (lowest >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return Long(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

fn multiply_long(a: Long, b: Long) -> Long {
    return whole_product(a.x, b.x) + Long(0u, a.x * b.y + a.y * b.x);
}

fn less_u64(a: Long, b: Long) -> bool { return select((a.y < b.y), (a.x < b.x), a.y == b.y); }

fn less_i64(a: Long, b: Long) -> bool {
    return select((i32(a.y) < i32(b.y)), (a.x < b.x), a.y == b.y);
}

fn maximum_u64(a: Long, b: Long) -> Long { return select(a, b, less_u64(a, b)); }

fn maximum_i64(a: Long, b: Long) -> Long { return select(a, b, less_i64(a, b)); }

fn minimum_u64(a: Long, b: Long) -> Long { return select(b, a, less_u64(a, b)); }

fn minimum_i64(a: Long, b: Long) -> Long { return select(b, a, less_i64(a, b)); }

fn popcount_long(a: Long) -> Long { return Long(countOneBits(a.x) + countOneBits(a.y), 0u); }

// Shifts by 0 to 63. WGSL takes the amount of a word's shift modulo 32.
fn left_long(a: Long, n: u32) -> Long {
    let carried = (a.x >> 1u) >> (31u - n);
    return select(Long(a.x << n, (a.y << n) | carried), Long(0u, a.x << n), n >= 32u);
}

fn right_u64(a: Long, n: u32) -> Long {
    let carried = (a.y << 1u) << (31u - n);
    return select(Long((a.x >> n) | carried, a.y >> n), Long(a.y >> n, 0u), n >= 32u);
}

fn right_i64(a: Long, n: u32) -> Long {
    let sign = Long(u32(i32(a.y) >> 31u));  // in all 64 bits
    return right_u64(a ^ sign, n) ^ sign;
}

// Keeps the top 32 bits. The last of those says whether any were lost, so that it rounds right.
fn f32_from_u64(a: Long) -> f32 {
    let lost = 32u - countLeadingZeros(a.y);
    let top = right_u64(a, lost);
    return scaled(f32(top.x | u32(any(left_long(top, lost) != a))), i32(lost));
}

fn f32_from_i64(a: Long) -> f32 {
    return negated_if(is_negative(a), f32_from_u64(absolute_i64(a)));
}

// Truncates a float that fits.
fn long_from_f32(x: f32) -> Long {
    let digits = Long(significand(x), 0u);
    let n = exponent(x);
    let size = select(right_u64(digits, u32(min(-n, 63))), left_long(digits, u32(n)), n >= 0);
    return select(size, negate_long(size), has_sign(x));
}

// A little less than a / b, however the floats are rounded. It has 18 good bits.
fn underestimate(a: Long, b: Long) -> Long {
    return long_from_f32(f32_from_u64(a) / f32_from_u64(b) * (1.0 - 0x1p-19));
}

// Long division, with floats to guess the digits. After four guesses, at most 1 is missing.
fn quotient_u64(a: Long, b: Long) -> Long {
    var q = underestimate(a, b);
    q = add_long(q, underestimate(subtract_long(a, multiply_long(q, b)), b));
    q = add_long(q, underestimate(subtract_long(a, multiply_long(q, b)), b));
    q = add_long(q, underestimate(subtract_long(a, multiply_long(q, b)), b));
    return add_long(q, Long(u32(!less_u64(subtract_long(a, multiply_long(q, b)), b)), 0u));
}

fn quotient_i64(a: Long, b: Long) -> Long {
    let size = quotient_u64(absolute_i64(a), absolute_i64(b));
    return select(size, negate_long(size), is_negative(a ^ b));
}
