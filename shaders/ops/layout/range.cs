// dst = start + step * the element's number, in fixed point. In float32, a range that
// crosses zero would lose all the digits of its small elements.
//
// Defines: those of ops/elementwise/loop.h. One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_typed_cs.h"
#include "ops/int64.h"

// `start` and `step_size` are four words in two's complement, lowest first. For an integer dtype,
// the lower two are the fraction. For a float dtype, the middle two count units of 2^exponent, and
// `ends` holds the first and last elements exactly, since they may be far smaller than a unit.
#define OWN_PARAMS uvec4 start, step_size; vec2 ends; int exponent; uint first_index, last_index;
#include "ops/elementwise/loop.h"

Bits compute(uint index)
{
    uint number = first_index + index;
    Uint64 count = Uint64(number, 0u);
    Uint64 lowest = gb_add(gb_multiply(count, Uint64(step_size.x, 0u)), Uint64(start.x, 0u));
    Uint64 low = gb_add(gb_multiply(count, Uint64(step_size.y, 0u)), Uint64(start.y, 0u));
    Uint64 high = gb_add(gb_multiply(count, Uint64(step_size.z, step_size.w)), Uint64(start.z, start.w));
    low = gb_add(low, Uint64(lowest.high, 0u));
    high = gb_add(high, Uint64(low.high, 0u));
#if DTYPE_IS_INTEGER(DST_DTYPE)
    return Bits(uvec2(high.low, high.high));
#else
    // Each step may be off by half a unit, so a result within the accumulated error is taken as
    // zero.
    Int64 units = Int64(low.low, high.low);
    float x = gb_less(count, gb_magnitude(units)) ? ldexp(gb_to_float(units), exponent / 2) : 0.0;
    x = ldexp(x, exponent - exponent / 2);
    return gb_encode(DST_DTYPE, number == 0u ? ends.x : number == last_index ? ends.y : x);
#endif
}
