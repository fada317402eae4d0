#version 310 es
// A dot product of vectors, gathered in two levels.
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer B0 { vec4 a[]; };
layout(std430, binding = 1) readonly buffer B1 { vec4 b[]; };
layout(std430, binding = 2) writeonly buffer B2 { float total[]; };
shared float parts[8][8];

void main()
{
    uint l = gl_LocalInvocationID.x;
    float sum = 0.0;
    if (l < uint(a.length())) sum += dot(a[l], b[l]);
    parts[l / 8u][l % 8u] = sum;
    barrier();
    if (l < 8u) for (int k = 1; k < 8; ++k) parts[l][0] += parts[l][k];
    barrier();
    if (l != 0u) return;
    float whole = 0.0;
    for (int k = 0; k < 8; ++k) whole += parts[k][0];
    total[0] = whole;
}
