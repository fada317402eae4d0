// The mean of each element and its neighbours above and below, repeating the edge rows.
// It has a planted bug. GL reports nothing, and all rows but the last come out right:
//
//     gles-backend run buggy_blur.cs src=random:8x8 --no-check
//     gles-backend run buggy_blur.cs src=random:8x8
//     gles-backend run buggy_blur.cs src=random:8x8 -D FIXED

layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y, local_size_z = LOCAL_SIZE_Z) in;
#include "helpers_cs.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src_attrs;
    Tensor3DAttributes dst_attrs;
};
TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);

void main()
{
    Tensor3DIterator src = CONVERT_TO_TENSOR3D_ITERATOR(src_attrs, src_shift);
    Tensor3DIterator dst = CONVERT_TO_TENSOR3D_ITERATOR(dst_attrs, dst_shift);
    int y = int(gl_GlobalInvocationID.y), height = int(gl_NumWorkGroups.y * gl_WorkGroupSize.y);

    int up = y > 0 ? -1 : 0;
#ifdef FIXED
    int down = y < height - 1 ? 1 : 0;
#else
    int down = y < height ? 1 : 0;
#endif
    float sum = LOAD_CURRENT_ITEM(src_ptr, src);
    sum += LOAD(src_ptr, TENSOR3D_OFFSET(src, 0, up, 0));
    sum += LOAD(src_ptr, TENSOR3D_OFFSET(src, 0, down, 0));
    STORE_CURRENT_ITEM(dst_ptr, dst, sum / 3.0);
}
