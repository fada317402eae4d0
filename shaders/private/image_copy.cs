// Copies rows of a tensor (H, W, C) into an image or, with TO_TENSOR, back. One invocation covers
// one texel. Channels that the tensor lacks are (0, 0, 0, 1), as in GL.
//
// Defines:
//   FORMAT, IMAGE, TEXEL   the image's format and type, and the vector that it loads
//   DTYPE, CHANNELS        of the tensor
//   FULL_SCALE             the tensor's integer code that stands for 1.0, if the format is normalized
//   WHOLE_WORDS            a texel of the tensor is made of whole 32-bit words
//   MORE_FORMATS           GLSL ES has the format only by an extension

#ifdef MORE_FORMATS
#extension GL_NV_image_formats : require
#endif
layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y) in;
#include "helpers_typed_cs.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes texels_attrs;
    ivec2 size;
    int first_row;
};
TENSOR_DECLARATION(0, texelsBuffer, uint, texels_ptr, texels_shift, 2, restrict);
#ifdef TO_TENSOR
layout(FORMAT, binding = 0) readonly uniform highp IMAGE image;
#else
layout(FORMAT, binding = 0) writeonly uniform highp IMAGE image;
#endif

void main()
{
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(at, size))) return;
    Tensor3DIterator it = CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(texels_attrs, texels_shift);
#define CHANNEL(c) tensor3D_offset_in_bytes(it, c, at.x, at.y)

#ifdef TO_TENSOR
    TEXEL texel = imageLoad(image, at + ivec2(0, first_row));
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
    imageStore(image, at + ivec2(0, first_row), texel);
#endif
}
