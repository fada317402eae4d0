// dst = random numbers, each of which depends only on `key`, `draw` and the element's number.
//
// Defines: those of ops/elementwise/loop.h, and one of
//   UNIFORM   from 0 up to 1, on the even grid that the dtype holds
//   NORMAL    by the transform of Box and Muller, with tails to 6.7 deviations
//   INTEGER   from `lowest`, among `choices` values, where 0 stands for 2^32
// One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;
#define OWN_PARAMS uint first_index, lowest, choices;
#include "ops/elementwise/loop.h"
#include "ops/philox.h"
#ifdef NORMAL
#include "ops/special.h"
#endif

uint compute(uint index, uint key, uint draw)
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
    // The top word of 64 random bits times `choices`, which favours no value by more than 2^-32.
    uint high, middle, small, unused, carry;
    umulExtended(bits.x, choices, high, middle);
    umulExtended(bits.y, choices, small, unused);
    uaddCarry(middle, small, carry);
    return gb_encode(DST_DTYPE, lowest + (choices == 0u ? bits.x : high + carry));
#endif
}
