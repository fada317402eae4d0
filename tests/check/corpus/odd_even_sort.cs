#version 310 es
// Sorts by swapping neighbours until a round changes nothing.
layout(local_size_x = 16) in;
layout(std430, binding = 0) buffer B0 { float keys[]; };
shared float own[32];
shared uint swaps;

void main()
{
    uint l = gl_LocalInvocationID.x;
    own[2u * l] = keys[2u * l];
    own[2u * l + 1u] = keys[2u * l + 1u];
    for (int turn = 0; turn < 32; ++turn) {
        if (l == 0u) swaps = 0u;
        for (uint odd = 0u; odd < 2u; ++odd) {
            barrier();
            uint at = 2u * l + odd;
            if (at < 31u && own[at] > own[at + 1u]) {
                float larger = own[at];
                own[at] = own[at + 1u];
                own[at + 1u] = larger;
                atomicAdd(swaps, 1u);
            }
        }
        barrier();
        if (swaps == 0u) break;
        barrier();
    }
    keys[2u * l] = own[2u * l];
    keys[2u * l + 1u] = own[2u * l + 1u];
}
