#version 310 es
// A filter of five taps, with zeros beyond the ends.
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) writeonly buffer B1 { float y[]; };
const float TAPS[5] = float[](0.0625, 0.25, 0.375, 0.25, 0.0625);
shared float line[36];

float padded(int k) { return k >= 0 && k < x.length() ? x[k] : 0.0; }

void main()
{
    int l = int(gl_LocalInvocationID.x), i = int(gl_GlobalInvocationID.x);
    line[l] = padded(i - 2);
    if (l < 4) line[l + 32] = padded(i + 30);
    barrier();
    float sum = 0.0;
    for (int k = 0; k < TAPS.length(); ++k) sum += TAPS[k] * line[l + k];
    y[i] = sum;
}
