#version 310 es
// Sorts each group's keys with a bitonic network.
layout(local_size_x = 32) in;
layout(std430, binding = 0) buffer B0 { uint keys[]; };
shared uint own[32];

void order(inout uint a, inout uint b)
{
    uint least = min(a, b);
    b = max(a, b);
    a = least;
}

void main()
{
    uint l = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    own[l] = keys[i];
    barrier();
    for (uint size = 2u; size <= 32u; size <<= 1) {
        for (uint reach = size >> 1; reach > 0u; reach >>= 1) {
            uint other = l ^ reach;
            bool rises = (l & size) == 0u;
            if (other > l) order(own[rises ? l : other], own[rises ? other : l]);
            barrier();
        }
    }
    keys[i] = own[l];
}
