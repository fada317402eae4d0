// One step of a bitonic sorting network, in place, on contiguous rows of (key, position) pairs.
//
// Element i meets element i ^ partner, and the smaller pair goes first. Since every comparison
// points the same way, a row of any length sorts as if it were filled up with the largest pair.
// One invocation covers one element, and works if that is the first of its two.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_cs.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes pairs_attrs;
    uint count;  // of pairs in all rows
    uint width;
    uint partner;
};

TENSOR_DECLARATION(0, pairsBuffer, uvec2, pairs_ptr, pairs_shift, 3, restrict);

void main()
{
    uint index = gl_GlobalInvocationID.x, own = index % width, other = own ^ partner;
    if (index >= count || other < own || other >= width) return;
    uint row = (pairs_attrs.offset_first_element_in_bytes >> pairs_shift) + index - own;
    uvec2 a = pairs_ptr[row + own], b = pairs_ptr[row + other];
    if (b.x < a.x || (b.x == a.x && b.y < a.y)) {
        pairs_ptr[row + own] = b;
        pairs_ptr[row + other] = a;
    }
}
