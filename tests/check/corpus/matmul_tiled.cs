#version 310 es
// A matrix product in tiles, of any rows, columns and depth.
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430, binding = 0) readonly buffer B0 { float a[]; };
layout(std430, binding = 1) readonly buffer B1 { float b[]; };
layout(std430, binding = 2) writeonly buffer B2 { float c[]; };
uniform uvec3 size;
shared float a_tile[8][8], b_tile[8][8];

void main()
{
    uvec2 l = gl_LocalInvocationID.xy, at = gl_GlobalInvocationID.xy;
    float sum = 0.0;
    for (uint k = 0u; k < size.z; k += 8u) {
        a_tile[l.y][l.x] = at.y < size.x && k + l.x < size.z ? a[at.y * size.z + k + l.x] : 0.0;
        b_tile[l.y][l.x] = at.x < size.y && k + l.y < size.z ? b[(k + l.y) * size.y + at.x] : 0.0;
        barrier();
        for (int j = 0; j < 8; ++j) sum += a_tile[l.y][j] * b_tile[j][l.x];
        barrier();
    }
    if (at.y < size.x && at.x < size.y) c[at.y * size.y + at.x] = sum;
}
