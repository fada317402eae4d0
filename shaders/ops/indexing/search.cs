// dst = how many elements of the sorted `table` come before `value`, by bisection. Any two dtypes
// compare exactly, and NaN comes last.
//
// Defines: TABLE_DTYPE, RIGHT to count equal elements too, and those of ops/elementwise/loop.h.
// One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/wide.h"
#define OWN_PARAMS VectorAttributes table_attrs; uint size;
#include "ops/elementwise/loop.h"

TENSOR_DECLARATION(3, tableBuffer, uint, table_ptr, table_shift, 2, readonly);

bool precedes(Pair a, Pair b)
{
    vec2 deciding = gb_deciding(a, b);
    return !gb_is_nan(a.x) && (gb_is_nan(b.x) || deciding.x < deciding.y);
}

uint compute(uint index, Pair value)
{
    uint low = 0u, high = size;
    while (low < high) {
        uint middle = (low + high) / 2u;
        uint at = table_attrs.offset_first_element_in_bytes + middle * table_attrs.stride_x;
        Pair entry = gb_decode_Pair(TABLE_DTYPE, GB_LOAD_BITS(TABLE_DTYPE, table_ptr, at));
#ifdef RIGHT
        bool is_before = !precedes(value, entry);
#else
        bool is_before = precedes(entry, value);
#endif
        low = is_before ? middle + 1u : low;
        high = is_before ? high : middle;
    }
    return low;
}
