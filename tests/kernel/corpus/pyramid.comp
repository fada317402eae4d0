#version 310 es
// Occlusion against a depth pyramid, appending the survivors, in the manner of phone SDK samples.
precision highp float;
precision highp sampler2DShadow;
layout(local_size_x = 8) in;
layout(location = 0) uniform uint uCount;
layout(binding = 0) uniform sampler2DShadow uDepth;
layout(binding = 0, offset = 0) uniform atomic_uint uNear;
layout(binding = 0, offset = 4) uniform atomic_uint uFar;
layout(std430, binding = 0) readonly buffer Input { vec4 data[]; } boxes;
layout(std430, binding = 1) writeonly buffer Near { vec4 data[]; } near;
layout(std430, binding = 2) buffer Far { vec4 data[]; } far;

void main()
{
    if (gl_GlobalInvocationID.x >= uCount) return;
    vec4 box = boxes.data[gl_GlobalInvocationID.x];
    if (textureLod(uDepth, box.xyz, box.w) == 0.0) return;
    if (box.z < 0.25) near.data[atomicCounterIncrement(uNear)] = box;
    else far.data[atomicCounterIncrement(uFar)] = box;
}
