// Fills a tensor of words with POISON, the value that marks unwritten memory; see
// check/poison.py. One invocation covers one word.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_cs.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes dst_attrs;
    uint count;
};
TENSOR_DECLARATION(0, dstBuffer, uint, dst_ptr, dst_shift, 2, writeonly);

void main()
{
    uint i = gl_GlobalInvocationID.x;
    if (i < count) dst_ptr[(dst_attrs.offset_first_element_in_bytes >> 2) + i] = uint(POISON);
}
