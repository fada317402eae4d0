#version 310 es
#extension GL_OES_shader_image_atomic : require
#pragma optimize(on)
// Atomics on an image and in shared memory, for each layer of an array.
layout(local_size_x = 4, local_size_y = 4) in;
layout(rgba8ui) readonly uniform highp uimage2DArray photos;
layout(r32ui) coherent volatile restrict uniform highp uimage2D bins;
shared uint own[4][4];

void main()
{
    uvec2 lane = gl_LocalInvocationID.xy;
    own[lane.y][lane.x] = 0u;
    memoryBarrierShared();
    barrier();
    uint bin = bitfieldExtract(imageLoad(photos, ivec3(gl_GlobalInvocationID)).g, 4, 4);
    atomicAdd(own[bin >> 2][bin & 3u], 1u);
    groupMemoryBarrier();
    barrier();
    imageAtomicAdd(bins, ivec2(gl_LocalInvocationIndex, gl_WorkGroupID.z), own[lane.y][lane.x]);
}
