#version 310 es
// A product of 16 by 16 matrices, with two sums for each invocation and one barrier for each slab.
layout(local_size_x = 4, local_size_y = 4) in;
layout(std430, binding = 0) readonly buffer B0 { float a[]; };
layout(std430, binding = 1) readonly buffer B1 { vec2 b[]; };
layout(std430, binding = 2) writeonly buffer B2 { vec2 c[]; };
shared float a_slabs[2][16];
shared vec2 b_slabs[2][16];

void main()
{
    uvec2 l = gl_LocalInvocationID.xy, at = gl_GlobalInvocationID.xy;
    vec2 sum = vec2(0.0);
    for (uint slab = 0u; slab < 4u; ++slab) {
        uint stage = slab & 1u;
        a_slabs[stage][l.y * 4u + l.x] = a[at.y * 16u + slab * 4u + l.x];
        b_slabs[stage][l.y * 4u + l.x] = b[(slab * 4u + l.y) * 8u + at.x];
        barrier();
        for (uint k = 0u; k < 4u; ++k) sum += a_slabs[stage][l.y * 4u + k] * b_slabs[stage][k * 4u + l.x];
    }
    c[at.y * 8u + at.x] = sum;
}
