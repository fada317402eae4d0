#version 310 es
// A Haar wavelet transform of 32 values.
layout(local_size_x = 16) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) writeonly buffer B1 { float y[]; };
shared float level[32];

void main()
{
    uint l = gl_LocalInvocationID.x;
    uint count = 16u;
    level[l] = x[l];
    level[l + 16u] = x[l + 16u];
    do {
        barrier();
        vec2 pair;
        if (l < count) pair = vec2(level[2u * l], level[2u * l + 1u]);
        barrier();
        if (l < count) {
            level[l] = 0.5 * (pair.x + pair.y);
            y[count + l] = 0.5 * (pair.x - pair.y);
        }
    } while ((count /= 2u) > 0u);
    if (l == 0u) y[0] = level[0];
}
