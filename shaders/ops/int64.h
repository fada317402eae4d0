// 64-bit integers in pairs of words, with the functions that ops/math.h has for int and uint.
//
// They are structs and not vectors, so that `a + b`, which would lose the carry, does not compile.

#ifndef GB_INT64_H
#define GB_INT64_H

#include "ops/math.h"

struct Uint64 { uint low, high; };
struct Int64 { uint low, high; };  // in two's complement

Uint64 gb_unsigned(Int64 x) { return Uint64(x.low, x.high); }
Int64 gb_signed(Uint64 x) { return Int64(x.low, x.high); }

bool gb_is_negative(Uint64 x) { return false; }
bool gb_is_negative(Int64 x) { return x.high >> 31 != 0u; }
bool gb_less(Uint64 a, Uint64 b) { return a.high == b.high ? a.low < b.low : a.high < b.high; }
bool gb_less(Int64 a, Int64 b) { return a.high == b.high ? a.low < b.low : int(a.high) < int(b.high); }

// A funnel shift: the 32 bits of high:low that start at bit n, for n up to 31.
uint gb_funnel(uint high, uint low, uint n) { return low >> n | high << 1 << 31u - n; }

#define GB_INTEGER_FUNCTIONS(T)                                                                 \
    T gb_select(bool c, T a, T b) { return T(c ? a.low : b.low, c ? a.high : b.high); }         \
    bool gb_is_zero(T x) { return (x.low | x.high) == 0u; }                                     \
    bool gb_is_positive(T x) { return !gb_is_zero(x) && !gb_is_negative(x); }                   \
    bool gb_is_nan(T x) { return false; }                                                       \
    bool gb_is_inf(T x) { return false; }                                                       \
    bool gb_is_finite(T x) { return true; }                                                     \
    bool gb_ordered(T a, T b) { return true; }                                                  \
    bool gb_equal(T a, T b) { return a.low == b.low && a.high == b.high; }                      \
    bool gb_at_most(T a, T b) { return !gb_less(b, a); }                                        \
    T gb_max(T a, T b) { return gb_select(gb_less(a, b), b, a); }                               \
    T gb_min(T a, T b) { return gb_select(gb_less(a, b), a, b); }                               \
    T gb_clamp(T x, T low, T high) { return gb_min(gb_max(x, low), high); }                     \
    T gb_and(T a, T b) { return T(a.low & b.low, a.high & b.high); }                            \
    T gb_or(T a, T b) { return T(a.low | b.low, a.high | b.high); }                             \
    T gb_xor(T a, T b) { return T(a.low ^ b.low, a.high ^ b.high); }                            \
    T gb_not(T x) { return T(~x.low, ~x.high); }                                                \
    T gb_add(T a, T b)                                                                          \
    {                                                                                           \
        uint carry, low = uaddCarry(a.low, b.low, carry);                                       \
        return T(low, a.high + b.high + carry);                                                 \
    }                                                                                           \
    T gb_subtract(T a, T b)                                                                     \
    {                                                                                           \
        uint borrow, low = usubBorrow(a.low, b.low, borrow);                                    \
        return T(low, a.high - b.high - borrow);                                                \
    }                                                                                           \
    T gb_multiply(T a, T b)                                                                     \
    {                                                                                           \
        uint high, low;                                                                         \
        umulExtended(a.low, b.low, high, low);                                                  \
        return T(low, high + a.low * b.high + a.high * b.low);                                  \
    }                                                                                           \
    Uint64 gb_distance(T a, T b)                                                                \
    {                                                                                           \
        T gap = gb_subtract(gb_max(a, b), gb_min(a, b));                                        \
        return Uint64(gap.low, gap.high);                                                       \
    }                                                                                           \
    T gb_negative(T x) { return gb_subtract(T(0u, 0u), x); }                                    \
    T gb_negated_if(bool c, T x) { return gb_select(c, gb_negative(x), x); }                    \
    T gb_abs(T x) { return gb_negated_if(gb_is_negative(x), x); }                               \
    T gb_sign(T x) { return gb_negated_if(gb_is_negative(x), T(min(x.low | x.high, 1u), 0u)); } \
    T gb_shift_left(T x, uint n)                                                                \
    {                                                                                           \
        uint k = n & 31u, low = x.low << k, high = x.high << k | x.low >> 1 >> 31u - k;         \
        return T(n < 32u ? low : 0u, n < 32u ? high : n < 64u ? low : 0u);                      \
    }                                                                                           \
    T gb_shift_right(T x, uint n)                                                               \
    {                                                                                           \
        uint fill = gb_is_negative(x) ? ~0u : 0u;                                               \
        uint low = gb_funnel(x.high, x.low, n & 31u), high = gb_funnel(fill, x.high, n & 31u);  \
        return T(n < 32u ? low : n < 64u ? high : fill, n < 32u ? high : fill);                 \
    }                                                                                           \
    T gb_shift_left(T x, T n) { return gb_shift_left(x, n.high != 0u ? 64u : n.low); }          \
    T gb_shift_right(T x, T n) { return gb_shift_right(x, n.high != 0u ? 64u : n.low); }        \
    int gb_bit_count(T x) { return bitCount(x.low) + bitCount(x.high); }                        \
    int gb_lowest_bit(T x) { return x.low != 0u || x.high == 0u ? findLSB(x.low) : findLSB(x.high) + 32; } \
    int gb_highest_bit(T x)                                                                     \
    {                                                                                           \
        x = gb_select(gb_is_negative(x), gb_not(x), x);                                         \
        return x.high == 0u ? findMSB(x.low) : findMSB(x.high) + 32;                            \
    }                                                                                           \
    T gb_reverse_bits(T x) { return T(bitfieldReverse(x.high), bitfieldReverse(x.low)); }
GB_INTEGER_FUNCTIONS(Uint64)
GB_INTEGER_FUNCTIONS(Int64)

Uint64 gb_magnitude(Uint64 x) { return x; }
Uint64 gb_magnitude(Int64 x) { return gb_unsigned(gb_abs(x)); }

// This rounds only once, because the bits that are shifted out set a sticky bit.
float gb_to_float(Uint64 x)
{
    int extra = findMSB(x.high) + 1, spare = 32 - max(extra, 1);
    uint top = x.high << spare | x.low >> 1 >> max(extra - 1, 0) | uint(x.low << spare != 0u);
    return extra == 0 ? float(x.low) : float(top) * intBitsToFloat((127 + extra) << 23);
}

float gb_to_float(Int64 x) { return gb_with_sign(gb_to_float(gb_magnitude(x)), x.high & 0x80000000u); }

// The low 64 bits of a whole number. From 2^87 on they are zero, as they are for NaN.
Uint64 gb_wrap64(float whole)
{
    uint bits = floatBitsToUint(whole);
    int shift = int(bits >> 23 & 255u) - 150;
    Uint64 digits = Uint64((bits & 0x7fffffu | 0x800000u) >> clamp(-shift, 0, 31), 0u);
    return gb_negated_if(bits >> 31 != 0u, gb_shift_left(digits, uint(max(shift, 0))));
}

Uint64 add_sat(int dtype, Uint64 a, Uint64 b) { return gb_add(a, gb_min(b, gb_not(a))); }
Uint64 sub_sat(int dtype, Uint64 a, Uint64 b) { return gb_subtract(a, gb_min(a, b)); }

// INT64_MIN if `x` is negative, and otherwise INT64_MAX.
Int64 gb_nearer_end(Int64 x)
{
    uint fill = uint(int(x.high) >> 31);
    return Int64(~fill, fill ^ 0x7fffffffu);
}

Int64 add_sat(int dtype, Int64 a, Int64 b)
{
    Int64 sum = gb_add(a, b);
    return gb_select(int((sum.high ^ a.high) & (sum.high ^ b.high)) < 0, gb_nearer_end(a), sum);
}

Int64 sub_sat(int dtype, Int64 a, Int64 b)
{
    Int64 rest = gb_subtract(a, b);
    return gb_select(int((a.high ^ b.high) & (a.high ^ rest.high)) < 0, gb_nearer_end(a), rest);
}

Uint64 gb_power(Uint64 a, Uint64 b)
{
    Uint64 result = Uint64(1u, 0u);
    for (; !gb_is_zero(b); b = gb_shift_right(b, 1u), a = gb_multiply(a, a)) {
        result = gb_select((b.low & 1u) != 0u, gb_multiply(result, a), result);
    }
    return result;
}

// A negative exponent gives the true power, truncated.
Int64 gb_power(Int64 a, Int64 b)
{
    bool vanishes = gb_is_negative(b) && !gb_equal(gb_abs(a), Int64(1u, 0u));
    return gb_select(vanishes, Int64(0u, 0u), gb_signed(gb_power(gb_unsigned(a), gb_magnitude(b))));
}

// Returns the quotient and leaves the remainder in `a`. A zero divisor gives 0 for both.
Uint64 gb_long_division(inout Uint64 a, Uint64 b)
{
    Uint64 quotient = Uint64(0u, 0u);
    if ((a.high | b.high) == 0u || gb_is_zero(b)) {
        quotient.low = gb_quotient(a.low, b.low);
        a = Uint64(gb_leftover(a.low, b.low), 0u);
        return quotient;
    }
    int places = gb_highest_bit(a) - gb_highest_bit(b);
    for (b = gb_shift_left(b, uint(max(places, 0))); places >= 0; --places, b = gb_shift_right(b, 1u)) {
        bool goes_in = !gb_less(a, b);
        a = gb_select(goes_in, gb_subtract(a, b), a);
        quotient = gb_shift_left(quotient, 1u);
        quotient.low |= uint(goes_in);
    }
    return quotient;
}

Uint64 gb_quotient(Uint64 a, Uint64 b) { return gb_long_division(a, b); }
Uint64 gb_leftover(Uint64 a, Uint64 b) { gb_long_division(a, b); return a; }
Uint64 gb_floor_divide(Uint64 a, Uint64 b) { return gb_quotient(a, b); }
Uint64 gb_remainder(Uint64 a, Uint64 b) { return gb_leftover(a, b); }

Int64 gb_quotient(Int64 a, Int64 b)
{
    return gb_negated_if(int(a.high ^ b.high) < 0, gb_signed(gb_quotient(gb_magnitude(a), gb_magnitude(b))));
}

Int64 gb_leftover(Int64 a, Int64 b)
{
    return gb_negated_if(gb_is_negative(a), gb_signed(gb_leftover(gb_magnitude(a), gb_magnitude(b))));
}

Int64 gb_floor_divide(Int64 a, Int64 b)
{
    Uint64 rest = gb_magnitude(a);
    Int64 size = gb_signed(gb_long_division(rest, gb_magnitude(b)));
    return gb_select(int(a.high ^ b.high) >= 0, size, gb_select(gb_is_zero(rest), gb_negative(size), gb_not(size)));
}

Int64 gb_remainder(Int64 a, Int64 b)
{
    Int64 rest = gb_leftover(a, b);
    return gb_select(int(a.high ^ b.high) < 0 && !gb_is_zero(rest), gb_add(rest, b), rest);
}

// The nearest multiple of `unit`. A tie goes to the even one.
Uint64 gb_round_to_multiple(Uint64 x, Uint64 unit)
{
    Uint64 whole = gb_long_division(x, unit), above = gb_subtract(unit, x);
    bool grows = gb_less(above, gb_add(x, Uint64(whole.low & 1u, 0u)));
    return gb_multiply(gb_add(whole, Uint64(uint(grows), 0u)), unit);
}

Int64 gb_round_to_multiple(Int64 x, Uint64 unit)
{
    return gb_negated_if(gb_is_negative(x), gb_signed(gb_round_to_multiple(gb_magnitude(x), unit)));
}

#endif
