#version 310 es
// The corners of ES 3.1's declarations.
layout(local_size_y = 2) in;
layout(row_major) uniform;
struct Pair { bvec2 on; highp mat2x3 m; };
layout(shared) uniform Shared { Pair pairs[2]; float grid[2][3]; } common_block;
layout(packed) uniform Packed { float never; layout(column_major) mat3x2 squeeze; };
uniform float[2] cube[2][2], flat_list;
uniform struct { int main; uvec2 lambda; } nameless;
layout(binding = 0) buffer Rows { float rows[][3]; };
layout(std140, binding = 1) buffer Single { Pair single; };
layout(std430, binding = 2) readonly buffer AsWords { uint words[]; };
layout(std430, binding = 2) readonly buffer AsVectors { uvec2 vectors[]; };

void main()
{
    uint i = gl_GlobalInvocationID.y, carry;
    int exponent;
    switch (i) {
    case 0u:
        rows[i] = float[3](common_block.pairs[1].m[1][2], common_block.grid[1][2], squeeze[2].y);
        single.on = not(common_block.pairs[1].on);
        single.m[1] *= 2.0;
        break;
    default:
        frexp(cube[1][0][1] + flat_list[1], exponent);
        uaddCarry(words[0], vectors[0].y, carry);
        rows[i] = float[](float(exponent), float(carry + nameless.lambda.y), float(rows.length()));
        do rows[i][2] += float(nameless.main); while (false);
    }
}
