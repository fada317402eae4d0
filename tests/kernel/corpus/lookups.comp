#version 310 es
// Each family of texture functions, on a (4, 4) ramp with its levels.
layout(local_size_x = 1) in;
layout(binding = 3) uniform highp sampler2D ramps[2][2];
uniform highp isamplerCube faces;
uniform highp sampler2DArrayShadow shades;
layout(std430) writeonly buffer B { vec4 found[]; };

float first(highp sampler2D pair[2], vec2 at) { return texture(pair[0], at).x; }

void main()
{
    const vec2 at = vec2(0.375, 0.625);
    found[0] = textureGather(ramps[1][0], vec2(0.5));
    found[1] = textureGatherOffset(ramps[1][0], vec2(0.5), ivec2(1, 0), 0);
    found[2] = vec4(textureOffset(ramps[1][0], at, ivec2(1, 1)).x,
                    textureProj(ramps[1][0], vec3(2.0 * at, 2.0)).x,
                    textureGrad(ramps[1][1], at, vec2(1, 0), vec2(0, 1)).x,
                    texelFetchOffset(ramps[1][1], ivec2(0), 1, ivec2(1, 0)).x);
    found[3] = vec4(first(ramps[1], at), textureSize(ramps[1][1], 1).x,
                    texture(faces, vec3(0, -1, 0)).x, textureProjLod(ramps[1][1], vec3(at, 1), 2.0).x);
    found[4] = textureGather(shades, vec3(0.5, 0.5, 1.0), 0.4);
}
