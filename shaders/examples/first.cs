// A first kernel: dst = src * gain, with one float32 element to an invocation.
//
//     gles-backend run first.cs gain=1.5

// The host picks the local size, and keeps invocations beyond the tensor from running.
layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y, local_size_z = LOCAL_SIZE_Z) in;
#include "helpers_cs.h"

// The argument `src` fills src_attrs with its strides, and src_ptr with its data.
SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src_attrs;
    Tensor3DAttributes dst_attrs;
    float gain;
};
// Binding, block, element type, array, name of the shift, log2 of the element's bytes, access.
TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);

void main()
{
    // Each iterator starts at this invocation's element, whatever the shape and strides.
    Tensor3DIterator src = CONVERT_TO_TENSOR3D_ITERATOR(src_attrs, src_shift);
    Tensor3DIterator dst = CONVERT_TO_TENSOR3D_ITERATOR(dst_attrs, dst_shift);
    STORE_CURRENT_ITEM(dst_ptr, dst, gain * LOAD_CURRENT_ITEM(src_ptr, src));
}
