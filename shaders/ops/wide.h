// Integers past 32 bits, for the results and comparisons that NumPy works out in 64.

#ifndef GB_WIDE_H
#define GB_WIDE_H

#include "helpers_typed_cs.h"
#include "ops/math.h"

// A sign and a 64-bit size. Zero is never negative.
struct Wide {
    bool is_negative;
    uint high, low;
};

Wide gb_wide(bool is_negative, uint high, uint low)
{
    return Wide(is_negative && (high | low) != 0u, high, low);
}

Wide gb_decode_Wide(int dtype, uint bits)
{
    int value = gb_extend(dtype, bits);
    bool is_negative = DTYPE_IS_SIGNED(dtype) && value < 0;
    return Wide(is_negative, 0u, uint(is_negative ? gb_negative(value) : value));
}

uint gb_wrap(Wide x) { return x.is_negative ? 0u - x.low : x.low; }

uint gb_saturate(int dtype, Wide x)
{
    uint most = x.is_negative ? 0u - uint(gb_lowest(dtype)) : gb_highest(dtype);
    x.low = x.high != 0u ? most : min(x.low, most);
    return gb_wrap(x);
}

// Rounded once: the bits that are shifted out leave a mark in the lowest one.
float gb_to_float(Wide x)
{
    int extra = findMSB(x.high) + 1, spare = 32 - max(extra, 1);
    uint top = x.high << spare | x.low >> 1 >> max(extra - 1, 0) | uint(x.low << spare != 0u);
    float size = extra == 0 ? float(x.low) : float(top) * intBitsToFloat((127 + extra) << 23);
    return x.is_negative ? -size : size;
}

// The operands from here on have no high word.

Wide gb_negative(Wide x) { return gb_wide(!x.is_negative, 0u, x.low); }

Wide gb_add(Wide a, Wide b)
{
    if (a.is_negative == b.is_negative) return Wide(a.is_negative, uint(a.low > ~b.low), a.low + b.low);
    return gb_wide(a.low > b.low ? a.is_negative : b.is_negative, 0u, max(a.low, b.low) - min(a.low, b.low));
}

Wide gb_multiply(Wide a, Wide b)
{
    uint high, low;
    umulExtended(a.low, b.low, high, low);
    return gb_wide(a.is_negative != b.is_negative, high, low);
}

bool gb_less(Wide a, Wide b) { return gb_add(a, gb_negative(b)).is_negative; }
Wide gb_max(Wide a, Wide b) { if (gb_less(a, b)) return b; return a; }
Wide gb_min(Wide a, Wide b) { if (gb_less(a, b)) return a; return b; }

Wide gb_floor_divide(Wide a, Wide b)
{
    bool is_negative = a.is_negative != b.is_negative;
    uint away = uint(is_negative && gb_leftover(a.low, b.low) != 0u);
    return gb_wide(is_negative, 0u, gb_quotient(a.low, b.low) + away);
}

Wide gb_remainder(Wide a, Wide b)
{
    uint rest = gb_leftover(a.low, b.low);
    return gb_wide(b.is_negative, 0u, a.is_negative != b.is_negative && rest != 0u ? b.low - rest : rest);
}

int gb_power(Wide a, Wide b)
{
    return b.is_negative && a.low != 1u ? 0 : int(gb_power(gb_wrap(a), b.low));
}

// A Pair holds any element exactly: its multiple of 256 towards zero, and the rest.
#define Pair vec2

Pair gb_decode_Pair(int dtype, uint bits)
{
    if (DTYPE_IS_FLOAT(dtype)) {
        float x = gb_decode_float(dtype, bits), coarse = trunc(x * (1.0 / 256.0)) * 256.0;
        return gb_is_finite(x) ? vec2(coarse, x - coarse) : vec2(x, 0.0);
    }
    Wide x = gb_decode_Wide(dtype, bits);
    return vec2(x.low & ~255u, x.low & 255u) * (x.is_negative ? -1.0 : 1.0);
}

// Two floats that compare as the pairs do.
vec2 gb_deciding(Pair a, Pair b)
{
    return gb_ordered(a.x, b.x) && a.x == b.x ? vec2(a.y, b.y) : vec2(a.x, b.x);
}

#endif
