// A 3x3 convolution in the manner of phone inference engines: no #version, four channels to a
// texel, a slice of a 3D image for each four, and everything else from defines.
layout(std430) buffer;
layout(FORMAT, binding = 0) writeonly uniform PRECISION image3D uOutput;
layout(location = 1) uniform mediump sampler3D uInput;
layout(location = 2) uniform mediump sampler3D uKernel;
layout(binding = 3) readonly buffer bias { vec4 data[]; } uBias;
layout(location = 4) uniform ivec2 uPad;
layout(location = 10) uniform ivec3 uOutputSize;
layout (local_size_x = XLOCAL, local_size_y = YLOCAL, local_size_z = ZLOCAL) in;
#define UP_DIV(x, y) (((x)+(y)-1)/(y))

void main()
{
    ivec3 pos = ivec3(gl_GlobalInvocationID);
    if (!all(lessThan(pos, uOutputSize))) return;
    ivec3 size = textureSize(uInput, 0);
    ivec2 start = pos.xy - uPad, low = max(ivec2(0), UP_DIV(-start, 1));
    ivec2 high = min(ivec2(3), size.xy - start);
    vec4 sum = uBias.data[pos.z];
    for (int y = low.y; y < high.y; ++y)
        for (int x = low.x; x < high.x; ++x)
            for (int z = 0; z < size.z; ++z) {
                mat4 weights;
                for (int k = 0; k < 4; ++k)
                    weights[k] = texelFetch(uKernel, ivec3(4 * z + k, pos.z, 3 * y + x), 0);
                sum += weights * texelFetch(uInput, ivec3(start + ivec2(x, y), z), 0);
            }
#ifdef RELU
    sum = max(sum, vec4(0));
#endif
    imageStore(uOutput, pos, sum);
}
