#version 310 es
// A sum in one dispatch: the group that draws the last ticket adds up the others' parts.
layout(local_size_x = 16) in;
layout(std430, binding = 0) readonly buffer B0 { uint x[]; };
layout(std430, binding = 1) coherent buffer B1 { uint partial[]; };
layout(std430, binding = 2) coherent buffer B2 { uint ticket, total; };
shared uint sum;
shared bool is_last;

void main()
{
    uint l = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    if (l == 0u) sum = 0u;
    barrier();
    atomicAdd(sum, x[i]);
    barrier();
    if (l == 0u) {
        partial[gl_WorkGroupID.x] = sum;
        memoryBarrierBuffer();
        is_last = atomicAdd(ticket, 1u) == gl_NumWorkGroups.x - 1u;
    }
    barrier();
    if (!is_last) return;
    if (l < gl_NumWorkGroups.x) atomicAdd(total, partial[l]);
    if (l == 0u) ticket = 0u;
}
