// dst = start + step * the element's number, in 64-bit fixed point. In float32, a range that
// crosses zero would lose all the digits of its small elements.
//
// Defines: those of ops/elementwise/loop.h. One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/wide.h"

// `start` and `step_size` are (high, low) in two's complement, and count units of 2^exponent. `ends`
// holds the first and last element, which may be far smaller than a unit.
#define OWN_PARAMS uvec2 start, step_size; vec2 ends; int exponent; uint first_index, last_index;
#include "ops/elementwise/loop.h"

uint compute(uint index)
{
    uint number = first_index + index, high, low, carry;
    umulExtended(number, step_size.y, high, low);
    low = uaddCarry(low, start.y, carry);
    high += number * step_size.x + start.x + carry;
    if (!DTYPE_IS_FLOAT(DST_DTYPE)) return gb_encode(DST_DTYPE, high);  // its unit is 2^-32

    bool is_negative = high >> 31 != 0u;
    Wide units = gb_wide(is_negative, is_negative ? ~high + uint(low == 0u) : high, is_negative ? 0u - low : low);
    // Each step may be off by half a unit, so what is left within that is a zero.
    float x = units.high == 0u && units.low <= number ? 0.0 : ldexp(gb_to_float(units), exponent / 2);
    x = ldexp(x, exponent - exponent / 2);
    return gb_encode(DST_DTYPE, number == 0u ? ends.x : number == last_index ? ends.y : x);
}
