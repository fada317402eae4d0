// Local response normalization: dst = x / (kappa + coeff * S)^beta, where S is the sum of squares
// over a window around each element, clipped at the borders.
//
// With CROSS_MAP or IN_MAP_1D, COEFF, BETA, KAPPA and RADIUS, this has Arm Compute Library's
// interface: src1 is x, src2 is x squared, and one invocation covers one float32 element.
//
// With FUSED it is the operator's variant, described in ops/normalization/normalization_layer.h.

#if defined(TEXELS) && defined(GL_ES)
#extension GL_EXT_texture_buffer : require
#endif

layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y, local_size_z = LOCAL_SIZE_Z) in;
#include "helpers_cs.h"
#include "ops/math.h"

#ifdef FUSED

#include "ops/normalization/normalization_layer.h"

#else

#if defined(CROSS_MAP)
#define AXIS ivec3(0, 0, 1)
#elif defined(IN_MAP_1D)
#define AXIS ivec3(1, 0, 0)
#else
#error define CROSS_MAP or IN_MAP_1D
#endif

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src1_attrs;
    Tensor3DAttributes src2_attrs;
    Tensor3DAttributes dst_attrs;
};
TENSOR_DECLARATION(1, src1Buffer, float, src1_ptr, src1_shift, 2, readonly);
TENSOR_DECLARATION(2, src2Buffer, float, src2_ptr, src2_shift, 2, readonly);
TENSOR_DECLARATION(3, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);

int along_axis(uvec3 v) { return int(v.x) * AXIS.x + int(v.z) * AXIS.z; }

void main()
{
    Tensor3DIterator src1 = CONVERT_TO_TENSOR3D_ITERATOR(src1_attrs, src1_shift);
    Tensor3DIterator src2 = CONVERT_TO_TENSOR3D_ITERATOR(src2_attrs, src2_shift);
    Tensor3DIterator dst = CONVERT_TO_TENSOR3D_ITERATOR(dst_attrs, dst_shift);

    int here = along_axis(gl_GlobalInvocationID);
    int last = min(int(RADIUS), along_axis(gl_NumWorkGroups * gl_WorkGroupSize) - 1 - here);
    float sum = 0.0;
    for (int k = -min(int(RADIUS), here); k <= last; ++k) {
        sum += LOAD(src2_ptr, TENSOR3D_OFFSET(src2, k * AXIS.x, 0, k * AXIS.z));
    }
    float factor = gb_power(float(KAPPA) + float(COEFF) * sum, -float(BETA));
    STORE_CURRENT_ITEM(dst_ptr, dst, LOAD_CURRENT_ITEM(src1_ptr, src1) * factor);
}

#endif
