// Several elementwise operators as one dispatch, with any row reductions among them.
//
// Without those, one invocation covers FUSED_LANES elements. With them, see ops/fused/rows.h.
//
// Defines: those of ops/fused/values.h.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)

#ifdef THREADS_PER_ROW
#include "ops/fused/rows.h"
#else
#include "ops/fused/values.h"

void main()
{
#if FUSED_SPACING == 1
    uint first = gl_GlobalInvocationID.x * uint(FUSED_LANES);
#else
    uint first = gl_WorkGroupID.x * uint(FUSED_LANES * LOCAL_SIZE_X) + gl_LocalInvocationID.x;
#endif
    if (first >= fused_count) return;
    fused_evaluate(first, uvec4(0u));
    fused_store(first);
}

#endif
