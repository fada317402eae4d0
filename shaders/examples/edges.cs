// Sobel edges of a uint8 image, with zeros beyond its border: dst = min((|gx| + |gy|) / 2, 255).
// GLSL has no 8-bit type, so four pixels share a uint, and one invocation covers those four.
//
//     gles-backend run edges.cs -o edges.png

layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y, local_size_z = LOCAL_SIZE_Z) in;
#include "helpers_cs.h"

// These attributes have two axes, so the host runs the shader once for each colour plane.
SHADER_PARAMS_DECLARATION
{
    ImageAttributes src_attrs;
    ImageAttributes dst_attrs;
};
TENSOR_DECLARATION(1, srcBuffer, uint, src_ptr, src_shift, 2, readonly);
TENSOR_DECLARATION(2, dstBuffer, uint, dst_ptr, dst_shift, 2, writeonly);

// The four pixels that lie dx words to the right and dy rows down.
ivec4 pixels(ImageIterator src, int dx, int dy)
{
    ivec2 words = ivec2(gl_NumWorkGroups * gl_WorkGroupSize);
    ivec2 at = ivec2(gl_GlobalInvocationID) + ivec2(dx, dy);
    if (any(lessThan(at, ivec2(0))) || any(greaterThanEqual(at, words))) return ivec4(0);
    return ivec4(LOAD_UNPACK4_U8(src_ptr, IMAGE_OFFSET(src, 4 * dx, dy)));
}

void main()
{
    ImageIterator src = CONVERT_TO_IMAGE_ITERATOR(src_attrs, src_shift);
    ImageIterator dst = CONVERT_TO_IMAGE_ITERATOR(dst_attrs, dst_shift);

    ivec4 gx = ivec4(0), gy = ivec4(0);
    for (int dy = -1; dy <= 1; ++dy) {
        // Each lane's neighbours are the next lanes, except at the two ends of the word.
        ivec4 centre = pixels(src, 0, dy);
        ivec4 left = ivec4(pixels(src, -1, dy).w, centre.xyz);
        ivec4 right = ivec4(centre.yzw, pixels(src, 1, dy).x);
        gx += (2 - abs(dy)) * (right - left);
        gy += dy * (left + 2 * centre + right);
    }
    STORE_PACK4_CURRENT_ITEM_U8(dst_ptr, dst, uvec4(min((abs(gx) + abs(gy)) / 2, 255)));
}
