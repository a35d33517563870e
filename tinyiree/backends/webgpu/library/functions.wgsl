// The f32 functions for which a CPU's kernels use f64 or the C library. WGSL has some of them, but
// its sin may be wrong by 2^-11, and its pow knows no negative numbers.
// None has a loop, since the trips of a kernel are counted from its loop nest.

const PI = 3.141592653589793;

// Pairs: twice the digits of an f32, as the sum of a large one and a small one.
alias Pair = vec2<f32>;

const LOG_2 = Pair(0.6931472, -1.9046542e-9);

const THIRD = Pair(0.33333334, -9.934108e-9);

// The rounded sum, and what it has lost.
fn exact_sum(a: f32, b: f32) -> Pair {
    let sum = pinned(pinned(a) + pinned(b));
    let of_b = pinned(sum - pinned(a));
    return Pair(sum, pinned(pinned(a) - pinned(sum - of_b)) + pinned(pinned(b) - of_b));
}

// The halves have 12 bits each, so a product of two is exact.
fn halves(a: f32) -> Pair {
    let upper = bitcast<f32>(bitcast<u32>(a) & 0xfffff000u);
    return Pair(upper, pinned(pinned(a) - upper));
}

fn exact_product(a: f32, b: f32) -> Pair {
    let product = pinned(a * b);
    let p = halves(a);
    let q = halves(b);
    let lost = pinned(pinned(pinned(p.x * q.x - product) + p.x * q.y) + p.y * q.x);
    return Pair(product, lost + p.y * q.y);
}

fn add_pairs(a: Pair, b: Pair) -> Pair { return exact_sum(a.x, b.x) + Pair(0.0, a.y + b.y); }

fn multiply_pairs(a: Pair, b: Pair) -> Pair {
    return exact_product(a.x, b.x) + Pair(0.0, a.x * b.y + a.y * b.x);
}

// Of the size of x, which is neither 0 nor infinite.
// log(2^n * m) = n log(2) + 2 (s + s^3/3 + s^5/5 + ...), where s = (m - 1) / (m + 1).
fn log_as_pair(x: f32) -> Pair {
    let top = i32(firstLeadingBit((significand(x) * 181u) >> 7u));  // 181/128 is about sqrt(2)
    let m = scaled(f32(significand(x)), -top);
    let below = exact_sum(m, 1.0);
    let guess = (m - 1.0) / below.x;
    let rest = add_pairs(Pair(m - 1.0, 0.0), multiply_pairs(Pair(-guess, 0.0), below));
    let s = Pair(guess, (rest.x + rest.y) / below.x);
    let square = multiply_pairs(s, s);
    let z = square.x;
    let tail = z * (1.0 / 5 + z * (1.0 / 7 + z * (1.0 / 9 + z * (1.0 / 11 + z / 13))));
    let series = multiply_pairs(multiply_pairs(s, square), add_pairs(THIRD, Pair(tail, 0.0)));
    let n = Pair(f32(exponent(x) + top), 0.0);
    return add_pairs(multiply_pairs(n, LOG_2), 2.0 * add_pairs(s, series));
}

// exp(n log(2) + r) = 2^n (1 + r + r^2/2 + ...)
fn exp_of_pair(t: Pair) -> f32 {
    if abs(t.x) > 110.0 { return select(0.0, infinity(), t.x > 0.0); }
    let n = round(t.x / LOG_2.x);
    let difference = add_pairs(t, multiply_pairs(Pair(-n, 0.0), LOG_2));
    let reduced = exact_sum(difference.x, difference.y);
    let r = reduced.x;
    let far = 1.0 / 720 + r * (1.0 / 5040 + r / 40320);
    let tail = 1.0 / 6 + r * (1.0 / 24 + r * (1.0 / 120 + r * far));
    let higher = add_pairs(0.5 * multiply_pairs(reduced, reduced), Pair(r * r * r * tail, 0.0));
    let sum = add_pairs(add_pairs(Pair(1.0, 0.0), reduced), higher);
    return scaled(sum.x + sum.y, i32(n));
}

// exp magnifies the error of y log(x) up to 88 times, so that is kept as a pair.
fn power_f32(x: f32, y: f32) -> f32 {
    if is_zero(y) | equal(x, 1.0) { return 1.0; }
    if is_nan(x) | is_nan(y) { return nan(); }
    let n = maximum_f32(-0x1p40, minimum_f32(y, 0x1p40));  // which is as good as infinite
    let is_whole = floor(n) == n;
    let is_negated = has_sign(x) & is_whole & (floor(0.5 * n) != 0.5 * n);
    if is_zero(x) | is_infinite(x) {
        return negated_if(is_negated, select(0.0, infinity(), is_zero(x) == has_sign(y)));
    }
    if has_sign(x) & !is_whole { return nan(); }
    return negated_if(is_negated, exp_of_pair(multiply_pairs(log_as_pair(x), Pair(n, 0.0))));
}

fn cbrt_f32(x: f32) -> f32 {
    if is_zero(x) | !is_finite(x) { return x; }
    return negated_if(has_sign(x), exp_of_pair(multiply_pairs(log_as_pair(x), THIRD)));
}

// 32 bits of 2 / pi, from the nth on. The table starts 32 bits before the point.
fn two_over_pi(n: u32) -> u32 {
    var words = array(
        0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u,
        0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu,
    );
    return left_long(Long(words[n / 32u + 1u], words[n / 32u]), n % 32u).y;
}

// The sine and the cosine. The angle is counted in quarter turns, with 2 bits before the point and
// 62 after it, so whole turns drop out exactly, however large x is (Payne and Hanek's method).
fn sine_and_cosine(x: f32) -> vec2<f32> {
    if !is_finite(x) { return vec2(nan()); }
    var r = abs(x);
    var quarters = 0u;
    if r > PI / 4 {
        let m = significand(x);
        let first = u32(exponent(x) + 30);
        let ends = Long(whole_product(m, two_over_pi(first + 64u)).y, m * two_over_pi(first));
        let angle = add_long(ends, whole_product(m, two_over_pi(first + 32u)));
        quarters = (angle.y + 0x20000000u) >> 30u;
        r = f32_from_i64(angle - Long(0u, quarters << 30u)) * (PI * 0x1p-63);
    }
    let z = r * r;
    let sine = r - r * z * (1.0 / 6 - z * (1.0 / 120 - z * (1.0 / 5040 - z / 362880)));
    let tail = 1.0 / 720 - z * (1.0 / 40320 - z / 3628800);
    let cosine = 1.0 - z * (0.5 - z * (1.0 / 24 - z * tail));
    let turned = select(vec2(sine, cosine), vec2(cosine, -sine), (quarters & 1u) != 0u);
    let is_past_half = quarters >= 2u;
    let signed_sine = negated_if(is_past_half != has_sign(x), turned.x);
    return vec2(signed_sine, negated_if(is_past_half, turned.y));
}

fn sin_f32(x: f32) -> f32 { return sine_and_cosine(x).x; }

fn cos_f32(x: f32) -> f32 { return sine_and_cosine(x).y; }

fn tan_f32(x: f32) -> f32 {
    let both = sine_and_cosine(x);
    return both.x / both.y;
}

// Mirrors the point into the first eighth of the circle, where Taylor's series is short.
fn atan2_f32(y: f32, x: f32) -> f32 {
    if is_nan(x) | is_nan(y) { return nan(); }
    let is_steep = unsigned_bits(y) > unsigned_bits(x);
    var t = abs(select(y, x, is_steep) / select(x, y, is_steep));
    if unsigned_bits(y) == unsigned_bits(x) { t = select(1.0, 0.0, is_zero(x)); }
    var angle = 0.0;
    if t > 0.4142 {
        angle = PI / 4;
        t = (t - 1.0) / (t + 1.0);
    }
    let z = t * t;
    let tail = 1.0 / 9 - z * (1.0 / 11 - z * (1.0 / 13 - z * (1.0 / 15 - z / 17)));
    angle += t - t * z * (1.0 / 3 - z * (1.0 / 5 - z * (1.0 / 7 - z * tail)));
    angle = select(angle, PI / 2 - angle, is_steep);
    return negated_if(has_sign(y), select(angle, PI - angle, has_sign(x)));
}

// A step of long division. The state is the remainder, and how many zeros are still to come down.
fn bring_down_8(state: vec2<u32>, divisor: u32) -> vec2<u32> {
    let count = min(state.y, 8u);
    return vec2((state.x << count) % divisor, state.y - count);
}

fn bring_down_32(state: vec2<u32>, d: u32) -> vec2<u32> {
    return bring_down_8(bring_down_8(bring_down_8(bring_down_8(state, d), d), d), d);
}

fn bring_down_128(state: vec2<u32>, d: u32) -> vec2<u32> {
    return bring_down_32(bring_down_32(bring_down_32(bring_down_32(state, d), d), d), d);
}

// Exact, since it divides the significands as integers.
fn fmod_f32(x: f32, y: f32) -> f32 {
    if !is_finite(x) | is_nan(y) | is_zero(y) { return nan(); }
    if unsigned_bits(x) < unsigned_bits(y) { return x; }
    let start = vec2(significand(x), u32(exponent(x) - exponent(y)));
    let rest = bring_down_128(bring_down_128(start, significand(y)), significand(y)).x;
    return negated_if(has_sign(x), scaled(f32(rest), exponent(y)));
}

fn log_of_size(x: f32) -> f32 {
    let pair = log_as_pair(x);
    return pair.x + pair.y;
}

// Taylor's series of lgamma(2 + t). The coefficient of (-t)^k is (zeta(k) - 1) / k.
fn lgamma_near_two(t: f32) -> f32 {
    let farthest = 9.945751e-5 - t * (4.4926237e-5 - t * 2.0507212e-5);
    let far = 0.0011927539 - t * (0.00050966954 - t * (0.00022315476 - t * farthest));
    let near = 0.020580808 - t * (0.007385551 - t * (0.0028905103 - t * far));
    return t * (0.42278433 + t * (0.32246703 - t * (0.0673523 - t * near)));
}

// Stirling's series for a large x. Gamma(x + 1) = x Gamma(x) leads from a small one to near 2.
fn lgamma_of_positive(x: f32) -> f32 {
    let n = round(x);
    var factors = x;
    if n == 0.0 { factors = x * (x + 1.0); }
    if n == 3.0 { factors = x - 1.0; }
    if n == 4.0 { factors = (x - 1.0) * (x - 2.0); }
    let logarithm = log_of_size(factors);
    if n <= 4.0 { return lgamma_near_two(x - n) + sign(n - 2.0) * logarithm; }
    let z = 1.0 / x / x;
    let series = (1.0 / 12 - z * (1.0 / 360 - z / 1260)) / x;
    return (x - 0.5) * (logarithm - 1.0) + 0.41893853 + series;  // log(2 pi) / 2 - 1 / 2
}

// Gamma(x) Gamma(-x) = -pi / (x sin(pi x))
fn lgamma_f32(x: f32) -> f32 {
    if is_nan(x) { return x; }
    if is_infinite(x) | (x <= 0.0 && x == round(x)) { return infinity(); }
    let of_size = lgamma_of_positive(abs(x));
    if x > 0.0 { return of_size; }
    return -log_of_size(x) - log_of_size(sin_f32(PI * (x - round(x))) / PI) - of_size;
}
