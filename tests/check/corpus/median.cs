#version 310 es
// The median of nine neighbours, by insertion into a local array.
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) writeonly buffer B1 { float y[]; };
shared float picture[64];

void main()
{
    ivec2 at = ivec2(gl_LocalInvocationID.xy);
    picture[at.y * 8 + at.x] = x[at.y * 8 + at.x];
    barrier();
    float sorted[9];
    for (int count = 0; count < 9; ++count) {
        ivec2 near = clamp(at + ivec2(count % 3, count / 3) - 1, 0, 7);
        float value = picture[near.y * 8 + near.x];
        int k = count;
        for (; k > 0 && sorted[k - 1] > value; --k) sorted[k] = sorted[k - 1];
        sorted[k] = value;
    }
    y[at.y * 8 + at.x] = sorted[4];
}
