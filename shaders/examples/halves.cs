// A contrast curve on float16 data: dst = x * x * (3 - 2 * x).
// Eight halves share a uvec4, so one invocation moves 16 bytes and computes in float32.
//
//     gles-backend run halves.cs src=random:5x27:float16

layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y, local_size_z = LOCAL_SIZE_Z) in;
#include "helpers_cs.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src_attrs;
    Tensor3DAttributes dst_attrs;
};
// A uvec4 has 2^4 bytes. The host sees that it holds 8 halves, steps by 8, and pads rows whose
// width is no multiple of 8.
TENSOR_DECLARATION(1, srcBuffer, uvec4, src_ptr, src_shift, 4, readonly);
TENSOR_DECLARATION(2, dstBuffer, uvec4, dst_ptr, dst_shift, 4, writeonly);

vec4 curve(vec4 x) { return x * x * (3.0 - 2.0 * x); }

void main()
{
    Tensor3DIterator src = CONVERT_TO_TENSOR3D_ITERATOR(src_attrs, src_shift);
    Tensor3DIterator dst = CONVERT_TO_TENSOR3D_ITERATOR(dst_attrs, dst_shift);

    vec4 x[2] = LOAD_UNPACK8_CURRENT_ITEM_HALF(src_ptr, src);
    x[0] = curve(x[0]);
    x[1] = curve(x[1]);
    STORE_PACK8_CURRENT_ITEM_HALF(dst_ptr, dst, x);
}
