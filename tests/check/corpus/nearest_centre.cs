#version 310 es
// The step of k-means that gives each point its nearest centre.
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer B0 { vec2 points[]; };
layout(std430, binding = 1) readonly buffer B1 { vec2 centres[]; };
layout(std430, binding = 2) writeonly buffer B2 { uint labels[]; };
shared vec2 cached[6];

void main()
{
    uint l = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    if (l < 6u) cached[l] = centres[l];
    barrier();
    if (i >= uint(points.length())) return;
    float least = 1e30;
    uint label;
    for (uint k = 0u; k < 6u; ++k) {
        float apart = distance(points[i], cached[k]);
        if (apart < least) least = apart, label = k;
    }
    labels[i] = label;
}
