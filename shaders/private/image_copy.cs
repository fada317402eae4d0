// Copies a tensor (D, H, W, C) into an image or, with TO_TENSOR, back. One invocation covers
// one texel. Channels that the tensor lacks are (0, 0, 0, 1), as in GL.
//
// Defines, besides those of private/image.h:
//   TEXEL                  the vector that the image loads
//   DTYPE, CHANNELS        of the tensor
//   FULL_SCALE             the tensor's integer code that stands for 1.0, if the format is normalized
//   WHOLE_WORDS            a texel of the tensor is made of whole 32-bit words

#include "private/image.h"

SHADER_PARAMS_DECLARATION
{
    Tensor4DAttributes texels_attrs;
    ivec3 size;
    ivec3 first;
};
TENSOR_DECLARATION(0, texelsBuffer, uint, texels_ptr, texels_shift, 2, restrict);
#ifdef TO_TENSOR
layout(FORMAT, binding = 0) readonly uniform highp IMAGE image;
#else
layout(FORMAT, binding = 0) writeonly uniform highp IMAGE image;
#endif

void main()
{
    ivec3 at = ivec3(gl_GlobalInvocationID);
    if (any(greaterThanEqual(at, size))) return;
    uvec3 steps =
        uvec3(at) * uvec3(texels_attrs.stride_y, texels_attrs.stride_z, texels_attrs.stride_w);
    uint start = texels_attrs.offset_first_element_in_bytes + steps.x + steps.y + steps.z;
#define CHANNEL(c) (start + uint(c) * texels_attrs.stride_x)

#ifdef TO_TENSOR
    TEXEL texel = imageLoad(image, COORDINATE(at + first));
#ifdef FULL_SCALE
    texel = roundEven(texel * FULL_SCALE);
#endif
    uvec4 bits = gb_encode(DTYPE, texel);
#ifdef WHOLE_WORDS
    const int per_word = 4 / DTYPE_SIZE(DTYPE);
    for (int c = 0; c < CHANNELS; c += per_word) {
        uint word = 0u;
        for (int k = 0; k < per_word; ++k) word |= bits[c + k] << 8 * DTYPE_SIZE(DTYPE) * k;
        texels_ptr[CHANNEL(c) >> 2] = word;
    }
#else
    for (int c = 0; c < CHANNELS; ++c) GB_STORE_BITS(DTYPE, texels_ptr, CHANNEL(c), bits[c]);
#endif
#else
    uvec4 bits = uvec4(0u);
    for (int c = 0; c < CHANNELS; ++c) bits[c] = GB_LOAD_BITS(DTYPE, texels_ptr, CHANNEL(c));
    TEXEL texel = GB_DECODE(TEXEL, DTYPE, bits);
#ifdef FULL_SCALE
    texel /= FULL_SCALE;
#endif
    if (CHANNELS < 4) texel.w = TEXEL(1).w;
    imageStore(image, COORDINATE(at + first), texel);
#endif
}
