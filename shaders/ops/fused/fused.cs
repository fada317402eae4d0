// Several elementwise operators as one dispatch, with any sums and extremes of rows among them.
//
// Without those, one invocation covers FUSED_LANES elements. With them, a team of invocations
// shares a row. It sweeps over the row once for each, and once more to store; after the first
// sweep, its loads come from the cache.
//
// Defines: those of ops/fused/values.h and ops/reduce/team.h, and
//   SWEEPS(X)  X(sweep, combine, neutral) for each sum or extreme, whose elements are result sweep - 1

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "ops/fused/values.h"

#if FUSED_FOLDS == 0

void main()
{
#if FUSED_SPACING == 1
    uint first = gl_GlobalInvocationID.x * uint(FUSED_LANES);
#else
    uint first = gl_WorkGroupID.x * uint(FUSED_LANES * LOCAL_SIZE_X) + gl_LocalInvocationID.x;
#endif
    if (first >= fused_count) return;
    fused_evaluate(0, first, uvec4(0u));
    fused_store(first);
}

#else

#include "ops/reduce/team.h"

SHADER_PARAMS_DECLARATION
{
    uint row_count, row_length;
    uint turns;
};

#if TEAM > 1
shared float partial[FUSED_FOLDS][LOCAL_SIZE_X];
#endif

#define PLACE ((turn * uint(TEAM) + OWN_MEMBER) * uint(FUSED_LANES))

// A turn past the end reads the last elements again, so that no load waits for a branch.
#define SWEEP(sweep, combine, neutral) {                                                  \
    float total = neutral;                                                                \
    for (uint turn = 0u; turn < turns; ++turn) {                                          \
        fused_evaluate(sweep, start + min(PLACE, row_length - uint(FUSED_LANES)), uvec4(0u)); \
        vec4 v = uintBitsToFloat(fused_results[sweep - 1]);                               \
        float part = FUSED_LANES == 1 ? v.x : combine(combine(v.x, v.y), combine(v.z, v.w)); \
        total = PLACE < row_length ? combine(total, part) : total;                        \
    }                                                                                     \
    ACROSS_TEAM(total, combine, partial[sweep - 1])                                       \
    fused_folded[sweep] = floatBitsToUint(total); }

void main()
{
    uint row = gl_GlobalInvocationID.x / uint(TEAM);
#if TEAM == 1
    if (row >= row_count) return;
#endif
    // Idle teams repeat the last row, since every invocation has to reach the barriers.
    uint start = min(row, row_count - 1u) * row_length;
    for (int sweep = 0; sweep <= FUSED_FOLDS; ++sweep) fused_folded[sweep] = 0u;
    SWEEPS(SWEEP)
    for (uint turn = 0u; turn < turns; ++turn) {
        if (row < row_count && PLACE < row_length) {
            fused_evaluate(0, start + PLACE, uvec4(0u));
            fused_store(start + PLACE);
        }
    }
}

#endif
