#version 310 es
// Heat spreading along a rod, in place in its buffer.
layout(local_size_x = 32) in;
layout(std430, binding = 0) coherent buffer B0 { float heat[]; };
uniform int steps;

void main()
{
    uint l = gl_LocalInvocationID.x;
    int done = 0;
    while (done++ < steps) {
        float next = heat[l];
        if (l > 0u && l < 31u) next = 0.5 * (heat[l - 1u] + heat[l + 1u]);
        barrier();
        heat[l] = next;
        memoryBarrierBuffer();
        barrier();
    }
}
