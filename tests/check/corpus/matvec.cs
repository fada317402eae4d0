#version 310 es
// A matrix times a vector that the group keeps in shared memory.
layout(local_size_x = 16) in;
layout(std430, binding = 0) readonly buffer B0 { float m[]; };
layout(std430, binding = 1) readonly buffer B1 { float v[]; };
layout(std430, binding = 2) writeonly buffer B2 { float y[]; };
const uint WIDTH = 24u;
shared float cached[WIDTH];

void main()
{
    uint l = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    for (uint k = l; k < WIDTH; k += gl_WorkGroupSize.x) cached[k] = v[k];
    barrier();
    if (i >= uint(y.length())) return;
    float sum = 0.0;
    for (uint k = 0u; k < WIDTH; ++k) sum += m[i * WIDTH + k] * cached[k];
    y[i] = sum;
}
