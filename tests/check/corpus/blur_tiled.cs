#version 310 es
// A box blur in two passes over a tile with a halo.
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) writeonly buffer B1 { float y[]; };
uniform ivec2 size;
shared float tile[10][10], rows[10][8];

void main()
{
    ivec2 l = ivec2(gl_LocalInvocationID.xy), at = ivec2(gl_GlobalInvocationID.xy);
    for (int k = int(gl_LocalInvocationIndex); k < 100; k += 64) {
        ivec2 from = clamp(at - l - 1 + ivec2(k % 10, k / 10), ivec2(0), size - 1);
        tile[k / 10][k % 10] = x[from.y * size.x + from.x];
    }
    barrier();
    for (int row = l.y; row < 10; row += 8) {
        rows[row][l.x] = tile[row][l.x] + tile[row][l.x + 1] + tile[row][l.x + 2];
    }
    barrier();
    float sum = 0.0;
    for (int k = 0; k < 3; ++k) sum += rows[l.y + k][l.x];
    if (at.x < size.x && at.y < size.y) y[at.y * size.x + at.x] = sum / 9.0;
}
