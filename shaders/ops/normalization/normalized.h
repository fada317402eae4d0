// x / (kappa + coeff * sum)^beta, with the uniforms of those names.
//
// Defines: QUARTERS, which is 2, 3 or 4 if beta is that many quarters, and 0 for another small
// beta. It is defined only if the base is positive; without it, any base and beta will do.

#include "ops/math.h"

vec4 normalized(vec4 x, vec4 sum)
{
    vec4 base = kappa + coeff * sum;
#if !defined(QUARTERS)
    for (int lane = 0; lane < 4; ++lane) x[lane] *= gb_power(base[lane], -beta);
#elif QUARTERS == 2
    x *= inversesqrt(base);
#elif QUARTERS == 3
    vec4 root = inversesqrt(base);
    x *= root * sqrt(root);
#elif QUARTERS == 4
    x /= base;
#else
    bvec4 is_nan = greaterThan(floatBitsToUint(base), uvec4(0x7f800000u));  // log2 may lose it
    x *= mix(exp2(-beta * log2(base)), base, is_nan);
#endif
    return x;
}
