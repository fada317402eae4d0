#version 310 es
// The sum of each group's elements, as a tree.
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) writeonly buffer B1 { float sums[]; };
shared float partial[32];

void main()
{
    uint l = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    partial[l] = i < uint(x.length()) ? x[i] : 0.0;
    barrier();
    for (uint reach = 16u; reach > 0u; reach >>= 1) {
        if (l < reach) partial[l] += partial[l + reach];
        barrier();
    }
    if (l == 0u) sums[gl_WorkGroupID.x] = partial[0];
}
