#version 310 es
// A radix-2 Fourier transform of 32 points for each group.
layout(local_size_x = 16) in;
layout(std430, binding = 0) readonly buffer B0 { vec2 x[]; };
layout(std430, binding = 1) writeonly buffer B1 { vec2 y[]; };
shared vec2 points[32];

void twiddle(float angle, out vec2 turn) { turn = vec2(cos(angle), sin(angle)); }

void main()
{
    uint l = gl_LocalInvocationID.x, start = gl_WorkGroupID.x * 32u;
    for (uint k = l; k < 32u; k += 16u) points[bitfieldReverse(k) >> 27] = x[start + k];
    for (uint span = 1u; span < 32u; span *= 2u) {
        barrier();
        uint at = l / span * span * 2u + l % span;
        vec2 w;
        twiddle(-3.14159265 * float(l % span) / float(span), w);
        vec2 a = points[at], b = mat2(w, -w.y, w.x) * points[at + span];
        points[at] = a + b;
        points[at + span] = a - b;
    }
    barrier();
    for (uint k = l; k < 32u; k += 16u) y[start + k] = points[k];
}
