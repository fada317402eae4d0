#version 310 es
// The softmax of each row, with one function for both reductions.
layout(local_size_x = 16) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) writeonly buffer B1 { float y[]; };
uniform uint width;
shared float posted[16];

float across_group(float value, bool is_maximum)
{
    uint l = gl_LocalInvocationID.x;
    posted[l] = value;
    barrier();
    for (uint k = 1u; k < 16u; ++k) {
        float other = posted[(l + k) % 16u];
        value = is_maximum ? max(value, other) : value + other;
    }
    barrier();
    return value;
}

void main()
{
    uint l = gl_LocalInvocationID.x, start = gl_WorkGroupID.x * width;
    float peak = -1e30;
    for (uint k = l; k < width; k += 16u) peak = max(peak, x[start + k]);
    peak = across_group(peak, true);
    float sum = 0.0;
    for (uint k = l; k < width; k += 16u) sum += exp(x[start + k] - peak);
    float scale = 1.0 / across_group(sum, false);
    for (uint k = l; k < width; k += 16u) y[start + k] = exp(x[start + k] - peak) * scale;
}
