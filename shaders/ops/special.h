// More elementary functions, with a relative error near 1e-6 over all floats. GLSL's own sine is
// only required to be within 2^-11 between -pi and pi, and its inverse functions are coarser still.

#ifndef GB_SPECIAL_H
#define GB_SPECIAL_H

#include "helpers_typed_cs.h"
#include "ops/activations.h"

#define GB_HALF_PI 1.57079633

float gb_odd(float size, float x) { return gb_is_nan(x) ? x : gb_with_sign(size, gb_sign_bit(x)); }

// 96 bits of 1 / (2 pi), starting at bit `at`, where the binary point lies before bit 32. These are
// selects because an array with a dynamic index would live in memory.
uvec3 gb_turn_digits(int at)
{
    const uvec4 first = uvec4(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u);
    const uvec4 last = uvec4(0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau);
    uvec4 words = first;
    if (at >= 32) {
        words = at < 64 ? uvec4(first.yzw, last.x) : at < 96 ? uvec4(first.zw, last.xy)
              : at < 128 ? uvec4(first.w, last.xyz) : last;
    }
    return words.xyz << (at & 31) | words.yzw >> 1 >> 31 - (at & 31);
}

// Range reduction: |x| = quarters * pi / 2 + result, where the result is within pi / 4 of zero. A
// large angle takes the Payne-Hanek method, in 64-bit fixed point, which suffices for any float.
float gb_reduce_angle(float x, out uint quarters)
{
    if (gb_size_bits(x) < 0x43480000u) {  // below 200
        // Cody-Waite: pi / 2 in three terms, whose first two give exact products. The max() changes
        // no value, but keeps a compiler from adding the terms up first.
        quarters = uint(abs(x) * 0.636619772 + 0.5);
        float count = float(quarters), rest = max(abs(x) - count * 1.57080078125, -1.0);
        return max(rest + count * 4.454399459064007e-06, -2.0) + count * 5.56443155e-11;
    }
    quarters = 0u;
    if (!gb_is_finite(x)) return GB_NAN;
    uint digits = floatBitsToUint(x) & 0x7fffffu | 0x800000u, high, low, carry, unused;
    uvec3 per_radian = gb_turn_digits(int(gb_size_bits(x) >> 23) - 118);
    umulExtended(digits, per_radian.y, high, low);
    umulExtended(digits, per_radian.z, carry, unused);
    low += carry;
    high += digits * per_radian.x + uint(low < carry);
    quarters = high + 0x20000000u >> 30;
    high -= quarters << 30;
    bool is_negative = high >> 31 != 0u;
    float turns = float(is_negative ? ~high : high) + float(is_negative ? ~low : low) / 4294967296.0;
    return turns * (is_negative ? -1.46291808e-9 : 1.46291808e-9);  // 2 pi / 2^32
}

float gb_quadrant_sine(float r, uint quarters)
{
    float t = r * r;
    float sine = r * (1.0 - t * (1.0 / 6.0 - t * (1.0 / 120.0 - t * (1.0 / 5040.0 - t / 362880.0))));
    float cosine = 1.0 - t * (0.5 - t * (1.0 / 24.0 - t * (1.0 / 720.0 - t / 40320.0)));
    float value = (quarters & 1u) != 0u ? cosine : sine;
    return (quarters & 2u) != 0u ? -value : value;
}

float gb_sin(float x)
{
    uint quarters;
    float r = gb_reduce_angle(x, quarters);
    return uintBitsToFloat(floatBitsToUint(gb_quadrant_sine(r, quarters)) ^ gb_sign_bit(x));
}

float gb_cos(float x)
{
    uint quarters;
    float r = gb_reduce_angle(x, quarters);
    return gb_quadrant_sine(r, quarters + 1u);
}

float gb_tan(float x) { return gb_sin(x) / gb_cos(x); }

// The angle of the point (x, y), where neither is negative.
float gb_angle(float y, float x)
{
    float q = gb_divide(min(x, y), max(x, y));
    bool is_far = q > 0.414213562;
    float s = is_far ? (q - 1.0) / (q + 1.0) : q, t = s * s;
    float small = s * (1.0 - t * (1.0 / 3.0 - t * (0.2 - t * (1.0 / 7.0 - t * (1.0 / 9.0
                       - t * (1.0 / 11.0 - t * (1.0 / 13.0 - t / 15.0)))))));
    float angle = is_far ? 0.5 * GB_HALF_PI + small : small;
    return !gb_ordered(x, y) ? GB_NAN : y > x ? GB_HALF_PI - angle : angle;
}

float gb_other_side(float x) { return gb_sqrt(1.0 - abs(x)) * sqrt(1.0 + abs(x)); }
float gb_atan(float x) { return gb_odd(gb_angle(abs(x), 1.0), x); }
float gb_asin(float x) { return gb_odd(gb_angle(abs(x), gb_other_side(x)), x); }

float gb_atan2(float y, float x)
{
    float angle = gb_is_zero(y) && !gb_is_nan(x) ? 0.0
                : gb_is_inf(y) && gb_is_inf(x) ? 0.5 * GB_HALF_PI : gb_angle(abs(y), abs(x));
    return gb_odd(gb_sign_bit(x) != 0u ? 2.0 * GB_HALF_PI - angle : angle, y);
}

float gb_acos(float x) { return gb_atan2(gb_abs(gb_other_side(x)), x); }

float gb_two_to(float x) { return gb_is_nan(x) ? x : gb_exp2(0.0, clamp(x, -250.0, 250.0)); }
float gb_rsqrt(float x) { return gb_divide(1.0, gb_sqrt(x)); }

float gb_log2(float x)
{
    bool is_ordinary = gb_is_finite(x) && !gb_is_zero(x) && x > 0.0;
    return is_ordinary ? gb_split(x).x + gb_log1p(gb_split(x).y) * GB_LOG2_E : gb_log(x);
}

// A power of ten gives an exact integer, so that floor(log10(x)) is right.
float gb_log10(float x)
{
    float y = gb_log(x), near = roundEven(y * 0.434294482);
    if (!gb_is_finite(y)) return y;
    return abs(y * 0.434294482 - near) < 2e-7 * abs(near) ? near : y * 0.434294482;
}

float gb_logaddexp(float a, float b)
{
    float most = gb_max(a, b);
    return gb_is_finite(most) ? most + gb_log_one_plus(gb_exp(min(a, b) - most)) : most;
}

float gb_hypot(float a, float b)
{
    if (gb_is_inf(a) || gb_is_inf(b)) return GB_INF;
    float most = gb_max(gb_abs(a), gb_abs(b)), least = min(abs(a), abs(b));
    if (gb_is_nan(most) || gb_is_zero(least)) return most;
    if (most > 1e-15 && most < 1e18) return sqrt(a * a + b * b);
    float ratio = gb_divide(least, most);
    return most * sqrt(1.0 + ratio * ratio);
}

// This uses only integer operations, since float arithmetic may flush denormals to zero.
float gb_nextafter(int dtype, float a, float b)
{
    uint from = gb_encode(dtype, a), to = gb_encode(dtype, b), sizes = gb_mask(dtype) >> 1;
    bool is_outwards = (from ^ to) <= sizes && to > from;
    uint next = from == to || ((from | to) & sizes) == 0u ? to
              : (from & sizes) == 0u ? to & ~sizes | 1u : is_outwards ? from + 1u : from - 1u;
    return gb_ordered(a, b) ? gb_decode_float(dtype, next) : GB_NAN;
}

float gb_ceil(float x) { return gb_is_finite(x) ? ceil(x) : x; }
float gb_floor(float x) { return gb_is_finite(x) ? floor(x) : x; }
float gb_round(float x) { return gb_is_finite(x) ? roundEven(x) : x; }
float gb_trunc(float x) { return gb_is_finite(x) ? trunc(x) : x; }

#define GB_ALREADY_WHOLE(T) T gb_ceil(T x) { return x; } T gb_floor(T x) { return x; } T gb_trunc(T x) { return x; }
GB_ALREADY_WHOLE(int) GB_ALREADY_WHOLE(uint)

// The nearest multiple of `unit`, which is below 2^31. A tie goes to the even one.
uint gb_round_to_multiple(uint x, uint unit)
{
    uint whole = x / unit;
    return (whole + uint(2u * (x - whole * unit) + (whole & 1u) > unit)) * unit;
}

int gb_round_to_multiple(int x, uint unit) { return sign(x) * int(gb_round_to_multiple(uint(gb_abs(x)), unit)); }

// e^|x| / 2, which overflows a little later than e^|x|.
float gb_half_exp(float x) { return gb_exp2(-1.0, min(abs(x), 170.0) * GB_LOG2_E); }

float gb_cosh(float x) { return gb_is_nan(x) ? x : gb_half_exp(x) + 0.5 * gb_exp(-abs(x)); }

float gb_sinh(float x)
{
    float e = gb_expm1(abs(x));
    return gb_odd(abs(x) > 10.0 ? gb_half_exp(x) : 0.5 * (e + e / (e + 1.0)), x);
}

float gb_asinh(float x)
{
    float a = abs(x);
    return gb_odd(a > 1e4 ? gb_log(a) + GB_LN2
                          : gb_log_one_plus(a + a * a / (1.0 + sqrt(1.0 + a * a))), x);
}

float gb_acosh(float x)
{
    float d = x - 1.0;
    return x < 1.0 ? GB_NAN : x > 1e4 ? gb_log(x) + GB_LN2 : gb_log_one_plus(d + gb_sqrt(d * (x + 1.0)));
}

float gb_atanh(float x)
{
    float a = abs(x);
    return a > 1.0 ? GB_NAN : gb_odd(0.5 * gb_log_one_plus(gb_divide(2.0 * a, 1.0 - a)), x);
}

float gb_erf(float x)
{
    float t = x * x;
    float series = 1.12837917 * x * (1.0 - t * (1.0 / 3.0 - t * (0.1 - t * (1.0 / 42.0
                                     - t * (1.0 / 216.0 - t / 1320.0)))));
    return abs(x) < 0.5 ? series : gb_odd(1.0 - gb_erfc(abs(x)), x);
}

float gb_logistic(float x) { return activation_logistic(x, 0.0, 0.0); }

// x * logistic(gate), which is 0 and not NaN where x is minus infinity.
float gb_gated(float x, float gate) { return gate < -110.0 && !gb_is_nan(x) ? 0.0 : x * gb_logistic(gate); }

// a / b, correctly rounded. GLSL's division may be 2.5 ULP off, which changes a floor or a tie.
float gb_exact_divide(float a, float b)
{
    ivec2 bits = ivec2(gb_size_bits(a), gb_size_bits(b)), digits = bits & 0x7fffff | 0x800000;
    int lift = int(digits.x < digits.y), exponent = (bits.x >> 23) - (bits.y >> 23) + 127 - lift;
    bool are_normal = min(bits.x, bits.y) >= 0x800000 && max(bits.x, bits.y) < 0x7f800000;
    if (!are_normal || exponent < 1 || exponent > 254) return gb_divide(a, b);
    // Underestimate 25 bits of the quotient, and correct them by the remainder. That is small, so
    // arithmetic modulo 2^32 gives it exactly.
    uint top = uint(digits.x << lift), bottom = uint(digits.y);
    uint quotient = uint(float(top) / float(bottom) * 16777216.0) - 16u;
    quotient += ((top << 24) - quotient * bottom) / bottom;
    uint size = (uint(exponent - 1) << 23) + (quotient + 1u >> 1);
    return uintBitsToFloat(size | gb_sign_bit(a) ^ gb_sign_bit(b));
}

// An integer to a float power, truncated. A result that should be an integer is snapped to it, so
// that it does not fall just short.
int gb_whole_power(int a, float b)
{
    float size = gb_power(float(a), b), near = roundEven(size);
    if (trunc(b) == b && abs(b) < 2e9) return gb_power(a, int(b));
    return CONVERT_SAT(int, DTYPE_INT32, abs(size - near) < 1e-6 * abs(size) ? near : size);
}

float gb_whole_power(float a, float b) { return gb_power(a, b); }

#endif
