// Copies the three group counts of an indirect dispatch from src to dst. GL leaves a count above its
// limit undefined, so such a count becomes 0, and goes into the flag for the host to report.
// One invocation covers one count.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_cs.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes src_attrs;
    uvec3 limits;
};
TENSOR_DECLARATION(0, srcBuffer, uint, src_ptr, src_shift, 2, readonly);
TENSOR_DECLARATION(1, dstBuffer, uint, dst_ptr, dst_shift, 2, writeonly);
TENSOR_DECLARATION(2, flagBuffer, uint, flag_ptr, flag_shift, 2, restrict);

void main()
{
    uint axis = gl_LocalInvocationIndex;
    uint count = src_ptr[(src_attrs.offset_first_element_in_bytes + axis * src_attrs.stride_x) >> 2];
    bool fits = count <= limits[axis];
    dst_ptr[axis] = fits ? count : 0u;
    if (!fits) atomicMax(flag_ptr[axis], count);
}
