#version 310 es
// An inclusive scan of each group's elements, between two halves of shared memory.
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer B0 { uint x[]; };
layout(std430, binding = 1) writeonly buffer B1 { uint y[]; };
shared uint sums[2][32];

void main()
{
    uint l = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    int side = 0;
    sums[0][l] = x[i];
    for (uint reach = 1u; reach < 32u; reach *= 2u) {
        barrier();
        sums[1 - side][l] = sums[side][l] + (l >= reach ? sums[side][l - reach] : 0u);
        side = 1 - side;
    }
    y[i] = sums[side][l];
}
