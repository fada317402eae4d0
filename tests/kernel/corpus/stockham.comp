#version 310 es
// One radix-2 pass in the manner of FFT libraries: types chosen by macros, two blocks with one
// member's name, and parameters packed into a uniform block.
#if defined(GL_ES) && !defined(FFT_HALF)
precision highp float;
#endif
#ifdef FFT_HALF
#define cfloat_buffer uint
#define load(word) unpackHalf2x16(word)
#else
#define cfloat_buffer vec2
#define load(value) (value)
#endif
layout(local_size_x = 4) in;
layout(std430, binding = 0) readonly buffer Block { cfloat_buffer data[]; } fft_in;
layout(std430, binding = 1) writeonly buffer BlockOut { vec2 data[]; } fft_out;
layout(std140, binding = 2) uniform UBO { uvec4 p_stride_padding; vec4 unused_scale; } constants;
#define uP constants.p_stride_padding.x

vec2 cmul(vec2 a, vec2 b);
void butterfly(inout vec2 a, inout vec2 b, vec2 w) { vec2 t = cmul(b, w); b = a - t; a += t; }
vec2 cmul(vec2 a, vec2 b) { return a.xx * b + vec2(-a.y, a.y) * b.yx; }

void main()
{
    uint half_count = gl_NumWorkGroups.x * gl_WorkGroupSize.x, i = gl_GlobalInvocationID.x;
    uint row = gl_GlobalInvocationID.y * half_count * 2u, k = i & (uP - 1u), j = ((i - k) << 1) + k;
    vec2 a = load(fft_in.data[row + i]), b = load(fft_in.data[row + i + half_count]);
    float angle = -3.14159265359 * float(k) / \
        float(uP);
    butterfly(a, b, vec2(cos(angle), sin(angle)));
    fft_out.data[row + j] = a;
    fft_out.data[row + j + uP] = b;
}
