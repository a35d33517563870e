// A driver may assume that no float is a NaN or infinite, and may reorder arithmetic as if floats
// were real numbers. It may do neither with integers, so these functions go by a float's bits.

// The same number, but no compiler can tell where it came from.
fn pinned(x: f32) -> f32 { return from_bits(bitcast<u32>(x)); }

fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits | at.zero); }

fn infinity() -> f32 { return from_bits(0x7f800000u); }

fn nan() -> f32 { return from_bits(0x7fc00000u); }

fn unsigned_bits(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }

fn is_zero(x: f32) -> bool { return unsigned_bits(x) == 0u; }

fn is_nan(x: f32) -> bool { return unsigned_bits(x) > 0x7f800000u; }

fn is_infinite(x: f32) -> bool { return unsigned_bits(x) == 0x7f800000u; }

fn is_finite(x: f32) -> bool { return unsigned_bits(x) < 0x7f800000u; }

fn has_sign(x: f32) -> bool { return bitcast<i32>(x) < 0; }

fn negated_if(condition: bool, x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ (u32(condition) << 31u));
}

fn equal(x: f32, y: f32) -> bool { return (x == y) & !is_nan(x) & !is_nan(y); }

fn less(x: f32, y: f32) -> bool { return (x < y) & !is_nan(x) & !is_nan(y); }

fn at_most(x: f32, y: f32) -> bool { return (x <= y) & !is_nan(x) & !is_nan(y); }

// An integer that sorts as the float does, with -0 below +0.
fn rank(x: f32) -> i32 { return bitcast<i32>(x) ^ select(0, 0x7fffffff, has_sign(x)); }

fn maximum_f32(x: f32, y: f32) -> f32 {
    return select(y, x, is_nan(x) | (!is_nan(y) & (rank(x) > rank(y))));
}

fn minimum_f32(x: f32, y: f32) -> f32 {
    return select(y, x, is_nan(x) | (!is_nan(y) & (rank(x) < rank(y))));
}

// The size of a finite x is significand(x) * 2^exponent(x).
fn significand(x: f32) -> u32 {
    return (unsigned_bits(x) & 0x7fffffu) | select(0u, 0x800000u, unsigned_bits(x) >= 0x800000u);
}

fn exponent(x: f32) -> i32 { return max(i32(unsigned_bits(x) >> 23u), 1) - 150; }

// x * 2^n, for n from -252 to 254. In two steps, since 2^n alone may be out of range.
fn scaled(x: f32, n: i32) -> f32 {
    let half = n >> 1u;
    return pinned(x * bitcast<f32>((half + 127) << 23u)) * bitcast<f32>((n - half + 127) << 23u);
}
