// dst = src1 * src2 * scale, in float32 arithmetic.
//
// With only SCALE defined, this has Arm Compute Library's interface: three float32 tensors, and
// one element to an invocation.
//
// With the defines of ops/elementwise/loop.h and ops/elementwise/result.h it is the operator's variant. That takes
// any dtypes and views, covers 16 bytes to an invocation, and has the scale as a uniform.

layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y, local_size_z = LOCAL_SIZE_Z) in;
#include "helpers_cs.h"

#ifdef INPUTS

#include "ops/elementwise/result.h"

Bits compute(uint index, float src1, float src2) { return finish(src1 * src2 * scale); }

#else

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src1_attrs;
    Tensor3DAttributes src2_attrs;
    Tensor3DAttributes dst_attrs;
};
TENSOR_DECLARATION(1, src1Buffer, float, src1_ptr, src1_shift, 2, readonly);
TENSOR_DECLARATION(2, src2Buffer, float, src2_ptr, src2_shift, 2, readonly);
TENSOR_DECLARATION(3, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);

void main()
{
    Tensor3DIterator src1 = CONVERT_TO_TENSOR3D_ITERATOR(src1_attrs, src1_shift);
    Tensor3DIterator src2 = CONVERT_TO_TENSOR3D_ITERATOR(src2_attrs, src2_shift);
    Tensor3DIterator dst = CONVERT_TO_TENSOR3D_ITERATOR(dst_attrs, dst_shift);
    float product = LOAD_CURRENT_ITEM(src1_ptr, src1) * LOAD_CURRENT_ITEM(src2_ptr, src2);
    STORE_CURRENT_ITEM(dst_ptr, dst, product * float(SCALE));
}

#endif
