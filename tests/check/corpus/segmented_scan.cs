#version 310 es
// An inclusive scan that starts again at each head.
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer B0 { uint x[]; };
layout(std430, binding = 1) readonly buffer B1 { uint heads[]; };
layout(std430, binding = 2) writeonly buffer B2 { uint y[]; };
shared uvec2 runs[32];

void main()
{
    uint l = gl_LocalInvocationID.x;
    runs[l] = uvec2(x[l], heads[l]);
    for (uint reach = 1u; reach < 32u; reach += reach) {
        barrier();
        uvec2 before = uvec2(0u);
        if (l >= reach) before = runs[l - reach];
        barrier();
        if (runs[l].y == 0u) runs[l] += before;
    }
    y[l] = runs[l].x;
}
