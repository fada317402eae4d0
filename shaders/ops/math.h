// Scalar functions that give NumPy's answer wherever GLSL's own are undefined or too coarse.

#ifndef GB_MATH_H
#define GB_MATH_H

#include "helpers_convert_cs.h"

#define DTYPE_IS_INTEGER(dtype) ((dtype) < 32)

#define GB_INF uintBitsToFloat(0x7f800000u)
#define GB_NAN uintBitsToFloat(0x7fc00000u)
#define GB_LN2 0.693147181
#define GB_LOG2_E 1.44269504

uint gb_size_bits(float x) { return floatBitsToUint(x) & 0x7fffffffu; }
uint gb_sign_bit(float x) { return floatBitsToUint(x) & 0x80000000u; }
bool gb_is_inf(float x) { return gb_size_bits(x) == 0x7f800000u; }
bool gb_is_finite(float x) { return gb_size_bits(x) < 0x7f800000u; }
bool gb_is_zero(float x) { return gb_size_bits(x) < 0x800000u; }  // or denormal, which may flush
bool gb_ordered(float a, float b) { return max(gb_size_bits(a), gb_size_bits(b)) <= 0x7f800000u; }
bool gb_ordered(int a, int b) { return true; }
bool gb_ordered(uint a, uint b) { return true; }

// Operators as functions, so that the same code also compiles for the structs of ops/wide.h.
#define GB_OPERATORS(T)                                      \
    T gb_add(T a, T b) { return a + b; }                     \
    T gb_multiply(T a, T b) { return a * b; }                \
    T gb_select(bool c, T a, T b) { return c ? a : b; }      \
    float gb_to_float(T x) { return float(x); }              \
    bool gb_less(T a, T b) { return a < b; }
GB_OPERATORS(float) GB_OPERATORS(int) GB_OPERATORS(uint)

// The usual `a & M | b & ~M` is wrong on Mesa 22 llvmpipe with AVX-512. If M is a constant and a
// `?:` chooses between that and `a`, LLVM 15 gives its masked vpternlog the wrong truth table.
float gb_with_sign(float x, uint sign_bit)
{
    return uintBitsToFloat((floatBitsToUint(x) | 0x80000000u) & (sign_bit | 0x7fffffffu));
}

bool gb_is_positive(float x) { return x > 0.0; }
bool gb_is_positive(int x) { return x > 0; }
bool gb_is_positive(uint x) { return x > 0u; }

float gb_negative(float x) { return uintBitsToFloat(floatBitsToUint(x) ^ 0x80000000u); }
int gb_negative(int x) { return int(0u - uint(x)); }
uint gb_negative(uint x) { return 0u - x; }

float gb_abs(float x) { return uintBitsToFloat(gb_size_bits(x)); }
int gb_abs(int x) { return x < 0 ? gb_negative(x) : x; }
uint gb_abs(uint x) { return x; }

float gb_sign(float x) { return gb_is_nan(x) ? x : sign(x); }
int gb_sign(int x) { return sign(x); }
uint gb_sign(uint x) { return min(x, 1u); }

float gb_max(float a, float b) { return gb_ordered(a, b) ? max(a, b) : GB_NAN; }
float gb_min(float a, float b) { return gb_ordered(a, b) ? min(a, b) : GB_NAN; }
int gb_max(int a, int b) { return max(a, b); }
int gb_min(int a, int b) { return min(a, b); }
uint gb_max(uint a, uint b) { return max(a, b); }
uint gb_min(uint a, uint b) { return min(a, b); }

// a / b with IEEE results at the edges. Division by zero becomes a multiplication by infinity. The
// reciprocal of a divisor above 2^126 may flush to zero, so a large divisor is scaled by 1/4 first.
// The first line is only a fast path.
float gb_divide(float a, float b)
{
    if (abs(b) > 1e-30 && abs(b) < 1e30) return a / b;
    bool is_zero = gb_is_zero(b), is_large = gb_size_bits(b) - 0x7e000000u < 0x1800000u;
    uint divisor = is_zero ? gb_sign_bit(b) | 0x3f800000u : floatBitsToUint(b) - (is_large ? 0x1000000u : 0u);
    return a * (is_zero ? GB_INF : is_large ? 0.25 : 1.0) / uintBitsToFloat(divisor);
}

// The first line handles the positive normal numbers.
float gb_sqrt(float x)
{
    if (floatBitsToUint(x) - 0x800000u < 0x7f000000u) return sqrt(x);
    return gb_is_zero(x) ? gb_with_sign(0.0, gb_sign_bit(x))
         : gb_sign_bit(x) != 0u ? GB_NAN : x;
}

// 2^(whole + rest), in two factors so that neither overflows before the result does.
float gb_exp2(float whole, float rest)
{
    float carried = floor(rest);
    int n = int(clamp(whole + carried, -250.0, 250.0)), part = n >> 1;
    float scaled = exp2(rest - carried) * intBitsToFloat((part + 127) << 23);
    return scaled * intBitsToFloat((n - part + 127) << 23);
}

// Scales in two factors like gb_exp2, but in fewer steps. Adding 2^23 + 127 to an integer puts its
// biased exponent into the low bits.
float gb_exp(float x)
{
    float half_power = clamp(x, -170.0, 170.0) * (0.5 * GB_LOG2_E), whole = floor(half_power);
    float root = uintBitsToFloat(floatBitsToUint(whole + 8388735.0) << 23);
    return gb_is_nan(x) ? x : exp2(2.0 * (half_power - whole)) * root * root;
}

// exp(x - top) for x <= top, in still fewer steps. It is exactly 0 for -inf, whatever the driver's
// exp2 gives there. The min() keeps a compiler from reassociating the difference.
float gb_exp_below(float x, float top)
{
    float below = min(x - top, 0.0);
    return mix(exp2(below * GB_LOG2_E), 0.0, below < -87.3);
}

// x - log(1 + x), for x from -0.3 to 1.
float gb_log1p_shortfall(float x)
{
    float s = x / (2.0 + x), t = s * s;
    return s * (x - t * (2.0 / 3.0 + t * (0.4 + t * (2.0 / 7.0 + t * (2.0 / 9.0
                         + t * (2.0 / 11.0 + t * (2.0 / 13.0)))))));
}

// log(1 + x), for x from -0.3 to 1. Near 1, the built-in log bounds only its absolute error.
float gb_log1p(float x) { return x - gb_log1p_shortfall(x); }

// A positive normal x as 2^result.x * (1 + result.y), with the second factor from 0.7 to 1.42.
vec2 gb_split(float x)
{
    int whole = (floatBitsToInt(x) - 0x3f3504f3) >> 23;
    return vec2(float(whole), intBitsToFloat(floatBitsToInt(x) - (whole << 23)) - 1.0);
}

float gb_log(float x)
{
    vec2 parts = gb_split(x);
    return gb_is_zero(x) ? -GB_INF : gb_sign_bit(x) != 0u ? GB_NAN
         : gb_is_finite(x) ? parts.x * GB_LN2 + gb_log1p(parts.y) : x;
}

float gb_log_one_plus(float x) { return x > -0.3 && x < 1.0 ? gb_log1p(x) : gb_log(1.0 + x); }

// exp(x) - 1
float gb_expm1(float x)
{
    float series = x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0
                        + x * (1.0 / 720.0))))));
    // A compiler may reassociate the series, and lose the sign of a zero.
    return abs(x) < 0.25 ? gb_with_sign(series, gb_sign_bit(x)) : gb_exp(x) - 1.0;
}

float gb_tanh(float x)
{
    float size = min(abs(x), 10.0), t = size * size;
    // A least-squares fit up to 0.625, below which the other form would cancel.
    float near = size + size * t * (-0.333332792 + t * (0.133313811 + t * (-0.0537352934
                                    + t * (0.0206262056 + t * -0.00569188598))));
    float far = 1.0 - 2.0 / (exp2(size * (2.0 * GB_LOG2_E)) + 1.0);
    float y = gb_with_sign(size < 0.625 ? near : far, gb_sign_bit(x));
    return gb_is_nan(x) ? x : y;
}

// 1 - erf(x), to a relative 1e-6 apart from the error of exp.
float gb_erfc(float x)
{
    // A least-squares fit of erfc(z) exp(z^2) / t for z from 0 to 10.5.
    float z = min(abs(x), 10.5), t = 1.0 / (1.0 + 0.5 * z);
    float p = 0.282081902 + t * (0.282462224 + t * (0.242415605 + t * (0.205623046
            + t * (-0.0340417079 + t * (0.289476382 + t * (-0.497691296 + t * (0.289871155
            + t * -0.0601973602)))))));
    float tail = t * p * gb_exp(-z * z);
    return gb_is_nan(x) ? x : x < 0.0 ? 2.0 - tail : tail;
}

float gb_power(float a, float b)
{
    if (gb_is_zero(b) || floatBitsToUint(a) == 0x3f800000u) return 1.0;
    if (!gb_ordered(a, b)) return GB_NAN;
    bool is_whole = !gb_is_finite(b) || trunc(b) == b;
    bool is_odd = abs(b) < 16777216.0 && abs(b) - 2.0 * floor(abs(b) * 0.5) == 1.0;
    float base = abs(a), size;
    if (gb_is_zero(a) || gb_is_inf(a) || abs(b) > 1e30) {
        size = base == 1.0 ? 1.0 : (base > 1.0) == (b > 0.0) ? GB_INF : 0.0;
    } else if (!is_whole && a < 0.0) {
        return GB_NAN;
    } else if (b == 2.0 || b == 3.0 || b == 1.0) {  // exact if the product is representable
        size = base * (b > 1.0 ? base : 1.0) * (b > 2.0 ? base : 1.0);
    } else {
        // b * log2(base) may exceed 100, where float32's rounding error would show in the result.
        // So the factors are split into heads and tails, and the heads have so few bits that their
        // products are exact.
        vec2 parts = gb_split(base);
        float b_head = uintBitsToFloat(floatBitsToUint(b) & 0xfffff000u);
        float y_head = uintBitsToFloat(floatBitsToUint(parts.y) & 0xfffc0000u);
        vec2 heads = vec2(parts.x, y_head * 1.4375), exact = b_head * heads;
        float tail = y_head * 0.00519504089 + (parts.y - y_head - gb_log1p_shortfall(parts.y)) * GB_LOG2_E;
        float rest = fract(exact.x) + fract(exact.y) + (b - b_head) * (heads.x + heads.y) + b * tail;
        size = gb_exp2(floor(exact.x) + floor(exact.y), rest);
    }
    return gb_with_sign(size, is_odd ? gb_sign_bit(a) : 0u);
}

uint gb_power(uint a, uint b)
{
    uint result = 1u;
    for (; b != 0u; b >>= 1, a *= a) result *= (b & 1u) != 0u ? a : 1u;
    return result;
}

// A negative exponent gives the true power, truncated.
int gb_power(int a, int b) { return b < 0 && gb_abs(a) != 1 ? 0 : int(gb_power(uint(a), uint(b))); }

// Integer division. Signed `/` and `%` are undefined for negative operands, and a zero divisor
// gives 0 here.

uint gb_quotient(uint a, uint b) { return b == 0u ? 0u : a / max(b, 1u); }
uint gb_leftover(uint a, uint b) { return a % max(b, 1u); }

int gb_quotient(int a, int b)
{
    int size = int(gb_quotient(uint(gb_abs(a)), uint(gb_abs(b))));
    return (a ^ b) < 0 ? gb_negative(size) : size;
}

int gb_leftover(int a, int b)
{
    int size = int(gb_leftover(uint(gb_abs(a)), uint(gb_abs(b))));
    return a < 0 ? -size : size;
}

// C's fmod, exactly, by long division of the significands.
float gb_leftover(float a, float b)
{
    if (!gb_is_finite(a) || gb_is_nan(b) || gb_is_zero(b)) return GB_NAN;
    if (gb_size_bits(a) < gb_size_bits(b)) return a;
    uvec2 bits = uvec2(gb_size_bits(a), gb_size_bits(b)), digits = bits & 0x7fffffu | 0x800000u;
    uint rest = digits.x % digits.y;
    for (int left = int(bits.x >> 23) - int(bits.y >> 23); left > 0; left -= 8) {
        rest = (rest << min(left, 8)) % digits.y;
    }
    uint scaled = gb_size_bits(float(rest));
    int exponent = int(scaled >> 23) + int(bits.y >> 23) - 150;
    uint size = rest == 0u || exponent < 1 ? 0u : scaled & 0x7fffffu | uint(exponent) << 23;
    return uintBitsToFloat(size | gb_sign_bit(a));
}

// Python's // and %, which round towards minus infinity.

uint gb_floor_divide(uint a, uint b) { return gb_quotient(a, b); }
uint gb_remainder(uint a, uint b) { return gb_leftover(a, b); }

int gb_floor_divide(int a, int b)
{
    return gb_quotient(a, b) - int((a ^ b) < 0 && gb_leftover(a, b) != 0);
}

int gb_remainder(int a, int b)
{
    int rest = gb_leftover(a, b);
    return (a ^ b) < 0 && rest != 0 ? rest + b : rest;
}

float gb_remainder(float a, float b)
{
    float rest = gb_leftover(a, b);
    if (gb_is_zero(rest)) return uintBitsToFloat(gb_sign_bit(b));
    return gb_sign_bit(a) != gb_sign_bit(b) ? rest + b : rest;
}

float gb_floor_divide(float a, float b)
{
    if (gb_is_zero(b)) return gb_divide(a, b);
    float rest = gb_leftover(a, b), whole = roundEven(gb_divide(a - rest, b));
    if (gb_is_nan(rest)) return GB_NAN;
    uint sign_bit = gb_sign_bit(a) ^ gb_sign_bit(b);
    return gb_with_sign(sign_bit != 0u && !gb_is_zero(rest) ? whole - 1.0 : whole, sign_bit);
}

#endif
