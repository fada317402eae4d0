// Makes one level of a texture from the level before it. One invocation covers one texel, which is
// the mean of the area that it stands for: two texels on each axis, or parts of three if the
// length is odd. glGenerateMipmap leaves its filter to the driver, and on ES rejects most formats.
//
// Defines: those of private/image.h

#include "private/image.h"

SHADER_PARAMS_DECLARATION
{
    ivec3 size;
    ivec3 larger_size;
};
layout(FORMAT, binding = 0) writeonly uniform highp IMAGE image;
layout(FORMAT, binding = 1) readonly uniform highp IMAGE larger;

void main()
{
    ivec3 at = ivec3(gl_GlobalInvocationID);
    if (any(greaterThanEqual(at, size))) return;
    // In these units a texel of this level is `larger_size` long, and one of the larger `size`.
    ivec3 low = at * larger_size, high = low + larger_size;
    ivec3 first = low / size, last = (high - 1) / size;
    vec4 sum = vec4(0.0);
    for (int z = first.z; z <= last.z; ++z) {
        for (int y = first.y; y <= last.y; ++y) {
            for (int x = first.x; x <= last.x; ++x) {
                ivec3 from = ivec3(x, y, z), start = from * size;
                vec3 share = vec3(min(start + size, high) - max(start, low)) / vec3(larger_size);
                sum += share.x * share.y * share.z * imageLoad(larger, COORDINATE(from));
            }
        }
    }
    imageStore(image, COORDINATE(at), sum);
}
