// The softmax of each row, or with LOGARITHM its logarithm. As in PyTorch, a row is all NaN if it
// has a NaN or +inf, or nothing but -inf.
//
// Defines: LOGARITHM, and those of ops/reduce/rows.h, which says what one invocation covers.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/reduce/rows.h"

#define MINUS_INF uintBitsToFloat(0xff800000u)

// NaN counts as +inf, since max() may drop it.
vec4 without_nan(vec4 x)
{
    bvec4 is_nan = greaterThan(floatBitsToUint(x) & 0x7fffffffu, uvec4(0x7f800000u));
    return mix(x, vec4(GB_INF), is_nan);
}

// For x <= 0. A masked element gives exactly 0, whatever the driver makes of exp2(-inf).
vec4 decay(vec4 x)
{
    return mix(exp2(x * GB_LOG2_E), vec4(0.0), lessThan(x, vec4(-87.3)));
}

// The min() changes no value. It keeps a compiler from regrouping this with what follows.
#define BELOW_TOP min(held[k] - top, 0.0)

#if defined(LOGARITHM)
#define IS_TOP equal(held[k], vec4(top))
#define TERM decay(BELOW_TOP)
#define RESULT BELOW_TOP - scale
#elif defined(STREAMED)
#define TERM decay(BELOW_TOP)
#define RESULT TERM * scale
#else
#define TERM (held[k] = decay(BELOW_TOP))
#define RESULT held[k] * scale
#endif

void main()
{
    if (!join_team()) return;
    HOLD(MINUS_INF);
    vec4 tops = vec4(MINUS_INF), sums = vec4(0.0);
    SWEEP(MINUS_INF, tops = max(tops, without_nan(held[k])))
    float top = team_maximum(max(max(tops.x, tops.y), max(tops.z, tops.w)));

#ifdef LOGARITHM
    // The terms of exactly 1 are counted apart, since they would round the small ones away.
    vec4 ties = vec4(0.0);
    SWEEP(MINUS_INF, sums += mix(TERM, vec4(0.0), IS_TOP); ties += mix(vec4(0.0), vec4(1.0), IS_TOP))
    vec2 totals = team_sums(vec2(sum_of(sums), sum_of(ties)));
    float scale = gb_log_one_plus(totals.x + max(totals.y - 1.0, 0.0));  // max(), as min() above
#else
    SWEEP(MINUS_INF, sums += TERM)
    float scale = 1.0 / team_sums(vec2(sum_of(sums))).x;
#endif
    bool is_defined = gb_is_finite(top);
    WRITE_ROW(is_defined ? RESULT : vec4(GB_NAN))
}
