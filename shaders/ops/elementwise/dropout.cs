// dst = src * gain or src * 0, by a random number that depends only on the seed and on the
// element's number in row order: the first word that Philox gives.
//
// Defines: those of ops/elementwise/loop.h. One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;
#define OWN_PARAMS uint first_index, threshold; float gain;
#include "ops/elementwise/loop.h"
#include "ops/math.h"
#include "ops/philox.h"

uint compute(uint index, float src, uint seed_low, uint seed_high)
{
    bool is_kept = philox(uvec2(first_index + index, seed_high), seed_low).x >> 1 >= threshold;
    float dropped = gb_is_finite(src) ? gb_with_sign(0.0, gb_sign_bit(src)) : GB_NAN;
    return gb_encode(DST_DTYPE, is_kept ? src * gain : dropped);
}
