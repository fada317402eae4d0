#version 310 es
// A histogram with bins of its own for each group.
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer B0 { uint x[]; };
layout(std430, binding = 1) buffer B1 { uint counts[]; };
shared uint bins[16];

void main()
{
    uint l = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    if (l < 16u) bins[l] = 0u;
    barrier();
    for (uint k = i; k < uint(x.length()); k += gl_NumWorkGroups.x * 32u) atomicAdd(bins[x[k]], 1u);
    barrier();
    if (l < 16u) atomicAdd(counts[l], bins[l]);
}
