// dst = random numbers, each of which depends only on `key`, `draw` and the element's number.
//
// Defines: those of ops/elementwise/loop.h, and one of
//   UNIFORM   from 0 up to 1, on the even grid that the dtype holds
//   NORMAL    by the transform of Box and Muller, with tails to 6.7 deviations
//   INTEGER   from `lowest`, among `choices` values, where 0 stands for 2^32
//   LONG      with INTEGER, there are more choices than that, and 0 stands for 2^64
// One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;
#define OWN_PARAMS uvec2 lowest, choices; uint first_index;
#include "ops/elementwise/loop.h"
#include "ops/philox.h"
#ifdef NORMAL
#include "ops/special.h"
#endif

#ifdef LONG
// The high half of a 128-bit product.
Uint64 multiply_high(Uint64 a, Uint64 b)
{
    Uint64 low = gb_multiply(Uint64(a.low, 0u), Uint64(b.low, 0u));
    Uint64 first = gb_add(gb_multiply(Uint64(a.high, 0u), Uint64(b.low, 0u)), Uint64(low.high, 0u));
    Uint64 second = gb_add(gb_multiply(Uint64(a.low, 0u), Uint64(b.high, 0u)), Uint64(first.low, 0u));
    Uint64 high = gb_multiply(Uint64(a.high, 0u), Uint64(b.high, 0u));
    return gb_add(gb_add(high, Uint64(first.high, 0u)), Uint64(second.high, 0u));
}
#endif

Bits compute(uint index, uint key, uint draw)
{
    uvec2 bits = philox(uvec2(first_index + index, draw), key);
#if defined(UNIFORM)
    const int digits = DST_DTYPE == DTYPE_FLOAT16 ? 11 : 24;
    return gb_encode(DST_DTYPE, float(bits.x >> 32 - digits) / float(1 << digits));
#elif defined(NORMAL)
    float radius = sqrt(max(-2.0 * gb_log((float(bits.x) + 0.5) / 4294967296.0), 0.0));
    float angle = (float(bits.y & 0x3fffffffu) / 1073741824.0 - 0.5) * GB_HALF_PI;
    return gb_encode(DST_DTYPE, radius * gb_quadrant_sine(angle, bits.y >> 30));
#else
    // The top of a random fraction times `choices`, which favours no value by more than 2^-32.
#ifdef LONG
    uvec2 more = philox(uvec2(first_index + index, draw), ~key);
    Uint64 count = Uint64(choices.x, choices.y), first = Uint64(bits.x, bits.y);
    bool carries = gb_less(gb_not(gb_multiply(first, count)), multiply_high(Uint64(more.x, more.y), count));
    Uint64 chosen = gb_select(gb_is_zero(count), first, gb_add(multiply_high(first, count), Uint64(uint(carries), 0u)));
    uvec2 offset = uvec2(chosen.low, chosen.high);
#else
    uint high, middle, small, unused, carry;
    umulExtended(bits.x, choices.x, high, middle);
    umulExtended(bits.y, choices.x, small, unused);
    uaddCarry(middle, small, carry);
    uvec2 offset = uvec2(choices.x == 0u ? bits.x : high + carry, 0u);
#endif
    return Bits(lowest + offset + uvec2(0u, offset.x > ~lowest.x));
#endif
}
