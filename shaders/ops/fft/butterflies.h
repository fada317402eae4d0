// Twiddle factors and FFT butterflies: forward DFTs of 2, 4, 8 or 16 points, or of an odd prime up to
// 13.
//
// A butterfly works in place on one invocation's `points`, starting at index `first`. Every `first` and
// `prime` is a constant once the calls are inlined, so the points stay in registers.
//
// Defines: POINTS, the number of complex points that one invocation holds.

vec2 points[POINTS];

vec2 times(vec2 a, vec2 b) { return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
vec2 times_minus_i(vec2 a) { return vec2(a.y, -a.x); }

// The root of unity exp(-2 pi i power / order), for a power below the order. `angle_step` must be pi /
// 2 / order.
//
// GLSL's own sin and cos may be off by 2^-11. Here the range reduction removes whole quarter turns in
// integer arithmetic, which is exact, and polynomials of the remaining angle are within float32's
// rounding.
vec2 root(uint power, uint order, float angle_step)
{
    uint quarters = uint(float(power) * (angle_step * 2.54647909) + 0.5);  // 8 / pi
    float x = float(int(4u * power - quarters * order)) * angle_step, xx = x * x;
    float sine = x + x * xx * (-1.0 / 6.0 + xx * (1.0 / 120.0 + xx * (-1.0 / 5040.0 + xx / 362880.0)));
    float cosine = 1.0 + xx * (-0.5 + xx * (1.0 / 24.0 + xx * (-1.0 / 720.0 + xx * 2.4641e-5)));
    bool is_odd = (quarters & 1u) != 0u;
    uvec2 sizes = floatBitsToUint(mix(vec2(cosine, sine), vec2(sine, cosine), bvec2(is_odd)));
    return uintBitsToFloat(sizes ^ ((quarters + uvec2(1u, 2u) & 2u) << 30));
}

void dft2(inout vec2 a, inout vec2 b)
{
    vec2 difference = a - b;
    a += b;
    b = difference;
}

void dft4(inout vec2 a, inout vec2 b, inout vec2 c, inout vec2 d)
{
    vec2 sum = a + c, difference = a - c, odd_sum = b + d, odd_difference = times_minus_i(b - d);
    a = sum + odd_sum;
    b = difference + odd_difference;
    c = sum - odd_sum;
    d = difference - odd_difference;
}

// `a` times exp(-2 pi i / 8).
vec2 times_eighth(vec2 a) { return (a + times_minus_i(a)) * 0.707106781; }

#define P(k) points[(first + (k)) % POINTS]  // the % keeps butterflies that are never called in bounds

void butterfly2(int first) { dft2(P(0), P(1)); }
void butterfly4(int first) { dft4(P(0), P(1), P(2), P(3)); }

// butterfly8 and butterfly16 are one Cooley-Tukey step on the points as a matrix of four rows. They
// transform the columns, apply twiddle factors, and transform the rows. That leaves output k in row k %
// 4 and column k / 4.
void butterfly8(int first)
{
    dft4(P(0), P(2), P(4), P(6)); dft4(P(1), P(3), P(5), P(7));
    P(3) = times_eighth(P(3)), P(5) = times_minus_i(P(5)), P(7) = times_minus_i(times_eighth(P(7)));
    dft2(P(0), P(1)); dft2(P(2), P(3)); dft2(P(4), P(5)); dft2(P(6), P(7));
}

void butterfly16(int first)
{
    const vec2 w1 = vec2(0.923879533, -0.382683432), w3 = -w1.yx;
    dft4(P(0), P(4), P(8), P(12)); dft4(P(1), P(5), P(9), P(13));
    dft4(P(2), P(6), P(10), P(14)); dft4(P(3), P(7), P(11), P(15));
    P(5) = times(P(5), w1), P(6) = times_eighth(P(6)), P(7) = times(P(7), w3);
    P(9) = times_eighth(P(9)), P(10) = times_minus_i(P(10)), P(11) = times_minus_i(times_eighth(P(11)));
    P(13) = times(P(13), w3), P(14) = times_minus_i(times_eighth(P(14))), P(15) = times(P(15), -w1);
    dft4(P(0), P(1), P(2), P(3)); dft4(P(4), P(5), P(6), P(7));
    dft4(P(8), P(9), P(10), P(11)); dft4(P(12), P(13), P(14), P(15));
}

// The cosine and sine of 2 pi k / p, for k from 1 to p / 2, and p = 3, 5, 7, 11 and 13.
const vec2 PRIME_ROOTS[17] = vec2[17](
    vec2(-0.5, 0.866025404),
    vec2(0.309016994, 0.951056516), vec2(-0.809016994, 0.587785252),
    vec2(0.623489802, 0.781831482), vec2(-0.222520934, 0.974927912),
    vec2(-0.900968868, 0.433883739),
    vec2(0.841253533, 0.540640817), vec2(0.415415013, 0.909631995),
    vec2(-0.142314838, 0.989821442), vec2(-0.654860734, 0.755749574),
    vec2(-0.959492974, 0.281732557),
    vec2(0.885456026, 0.464723172), vec2(0.568064747, 0.822983866),
    vec2(0.12053668, 0.992708874), vec2(-0.354604887, 0.935016243),
    vec2(-0.748510748, 0.663122658), vec2(-0.970941817, 0.239315664)
);

// The cosine and sine of 2 pi power / prime, for a power from 1 to prime - 1.
vec2 prime_root(int power, int prime)
{
    int start = prime == 3 ? 0 : prime == 5 ? 1 : prime == 7 ? 3 : prime == 11 ? 6 : 11;
    vec2 found = PRIME_ROOTS[clamp(start + min(power, prime - power) - 1, 0, 16)];
    return 2 * power < prime ? found : vec2(found.x, -found.y);
}

// A direct DFT. Points k and prime - k have conjugate factors, so using their sum and difference halves
// the work.
void butterfly_of_prime(int first, int prime)
{
    vec2 sums[6], differences[6], zeroth = P(0);
    for (int k = 0; k < prime / 2; ++k) {
        sums[k] = P(k + 1) + P(prime - 1 - k);
        differences[k] = times_minus_i(P(k + 1) - P(prime - 1 - k));
        P(0) += sums[k];
    }
    for (int j = 1; j <= prime / 2; ++j) {
        vec2 even = zeroth, odd = vec2(0.0);
        for (int k = 0; k < prime / 2; ++k) {
            vec2 factor = prime_root(j * (k + 1) % prime, prime);
            even += factor.x * sums[k];
            odd += factor.y * differences[k];
        }
        P(j) = even + odd;
        P(prime - j) = even - odd;
    }
}
