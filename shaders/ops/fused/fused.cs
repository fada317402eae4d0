// Several elementwise operators as one dispatch, with any row reductions among them.
//
// Without reductions, one invocation covers FUSED_LANES elements. With them, see ops/fused/rows.h.
//
// Defines: those of ops/fused/values.h.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)

// The declarations that values.h needs for row reductions. They come first so that it is included
// only once, since the driver has to parse every copy.
#ifdef THREADS_PER_ROW
uint row_start, thread;
uint row_values[ROW_VALUE_COUNT];
bool is_whole;  // the current quad needs no bounds checks; a constant once the loops are unrolled

#ifdef ALIGNED
#define FUSED_IS_INSIDE(lane) (is_whole || first - row_start < row_length)
#else
#define FUSED_IS_INSIDE(lane) (is_whole || first + uint((lane) * FUSED_SPACING) - row_start < row_length)
#endif
#define FUSED_MORE_PARAMS uint row_count, row_length, iterations;

// Stores a result that has one value per row. Only the row's first quad does so.
#define FUSED_STORE_ONE(result, element, dtype, ptr, locate) \
    if (first <= row_start) { GB_STORE_BITS(dtype, ptr, locate(0), fused_results[result].x & gb_mask(dtype)); }
#endif
#include "ops/fused/values.h"

#ifdef THREADS_PER_ROW
#include "ops/fused/rows.h"
#else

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
