// What the formulas of the operator table call, besides ops/math.h and ops/special.h.

#ifndef GB_FORMULAS_H
#define GB_FORMULAS_H

#include "helpers_typed_cs.h"
#include "ops/math.h"

#define COMPARE(a, op, b) (gb_ordered(a, b) && (a) op (b))
#define COMPARE_PAIRS(a, op, b) COMPARE(gb_deciding(a, b).x, op, gb_deciding(a, b).y)

// What gb.elementwise puts in place of built-ins that are undefined for some operands, or missing.
float gb_clamp(float x, float low, float high) { return gb_min(gb_max(x, low), high); }
int gb_clamp(int x, int low, int high) { return min(max(x, low), high); }
uint gb_clamp(uint x, uint low, uint high) { return min(max(x, low), high); }
float gb_fma(float a, float b, float c) { return a * b + c; }
uint gb_shift_left(uint x, uint n) { return n > 31u ? 0u : x << (n & 31u); }
uint gb_shift_right(uint x, uint n) { return n > 31u ? 0u : x >> (n & 31u); }
int gb_shift_left(int x, uint n) { return int(gb_shift_left(uint(x), n)); }
int gb_shift_right(int x, uint n) { return x >> min(n, 31u); }

// The power of two that is nearest to x, or 0 if x is zero, infinite or NaN.
int gb_exponent(float x) { return gb_is_zero(x) || !gb_is_finite(x) ? 0 : int(gb_size_bits(x)) - 0x3f3504f3 >> 23; }

// x * 2^n for any n, where the built-in ldexp is undefined on overflow.
float gb_ldexp(float x, int n)
{
    int field = clamp(int(gb_size_bits(x) >> 23) + n, 0, 255);
    uint size = uint(field) << 23 | (field == 0 || field == 255 ? 0u : floatBitsToUint(x) & 0x7fffffu);
    return gb_is_zero(x) || !gb_is_finite(x) ? x : gb_with_sign(uintBitsToFloat(size), gb_sign_bit(x));
}

// The low 32 bits of a whole number. From 2^55 on they are zero, as they are for NaN.
uint gb_wrap(float whole)
{
    uint bits = floatBitsToUint(whole), digits = bits & 0x7fffffu | 0x800000u;
    int shift = int(bits >> 23 & 255u) - 150;
    uint low = abs(shift) > 31 ? 0u : digits << clamp(shift, 0, 31) >> clamp(-shift, 0, 31);
    return bits >> 31 != 0u ? 0u - low : low;
}

// A number as the nearest float and the rest, and arithmetic on those: see elementwise/mixed.py.
vec2 gb_head_tail(float x) { return vec2(x, 0.0); }
vec2 gb_head_tail(int x) { return vec2(x, int(uint(x) - gb_wrap(float(x)))); }
vec2 gb_head_tail(uint x) { return vec2(x, int(x - gb_wrap(float(x)))); }

// The choice keeps the sign of a zero, and keeps a compiler from reassociating the sums.
float gb_long_add(vec2 a, vec2 b)
{
    vec2 sums = a + b;
    return sums.y == 0.0 ? sums.x : sums.x + sums.y;
}

float gb_long_remainder(vec2 a, float b) { return gb_remainder(gb_leftover(a.x, b) + a.y, b); }
float gb_long_fmod(vec2 a, float b) { return gb_long_remainder(a, gb_with_sign(b, gb_sign_bit(a.x))); }

float gb_long_floor_divide(vec2 a, float b)
{
    if (gb_is_zero(b)) return gb_divide(a.x, b);
    float rest = gb_leftover(a.x, b), whole = roundEven(gb_divide(a.x - rest, b));
    return gb_with_sign(whole + gb_floor_divide(rest + a.y, b), gb_sign_bit(a.x) ^ gb_sign_bit(b));
}

// A computed value as the bits of a dtype. `saturates` and `rounding` concern integer dtypes.

uint gb_convert(int dtype, bool saturates, int rounding, bool x) { return gb_encode(dtype, x); }
uint gb_convert(int dtype, bool saturates, int rounding, int x) { return saturates ? gb_saturate(dtype, x) : gb_encode(dtype, x); }
uint gb_convert(int dtype, bool saturates, int rounding, uint x) { return saturates ? gb_saturate(dtype, x) : gb_encode(dtype, x); }

uint gb_convert(int dtype, bool saturates, int rounding, float x)
{
    return !DTYPE_IS_INTEGER(dtype) ? gb_encode(dtype, x)
         : saturates ? gb_saturate(dtype, round_to_integer(x, rounding)) : gb_wrap(round_to_integer(x, rounding));
}

// A Pair holds any element of up to 32 bits exactly: its multiple of 256 towards zero, and the rest.
#define Pair vec2

Pair gb_decode_Pair(int dtype, uint bits)
{
    if (DTYPE_IS_FLOAT(dtype)) {
        float x = gb_decode_float(dtype, bits), coarse = trunc(x * (1.0 / 256.0)) * 256.0;
        return gb_is_finite(x) ? vec2(coarse, x - coarse) : vec2(x, 0.0);
    }
    int x = gb_extend(dtype, bits);
    bool is_negative = DTYPE_IS_SIGNED(dtype) && x < 0;
    uint size = uint(is_negative ? gb_negative(x) : x);
    return vec2(size & ~255u, size & 255u) * (is_negative ? -1.0 : 1.0);
}

// Two floats that compare as the pairs do.
vec2 gb_deciding(Pair a, Pair b)
{
    return gb_ordered(a.x, b.x) && a.x == b.x ? vec2(a.y, b.y) : vec2(a.x, b.x);
}

#endif
