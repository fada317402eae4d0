#version 310 es
// Twists the middle of a picture by `angle` radians. This is plain GLSL, with no header: its own
// version and local size, images, and a loose uniform. One invocation covers one texel.
//
//     gles-backend run swirl.cs src=arange:128x128x4 angle=6 --plot

layout(local_size_x = 8, local_size_y = 8) in;

layout(rgba32f, binding = 0) readonly uniform highp image2D src;
layout(rgba32f, binding = 1) writeonly uniform highp image2D dst;
uniform float angle;

vec4 texel(ivec2 at) { return imageLoad(src, clamp(at, ivec2(0), imageSize(src) - 1)); }

void main()
{
    ivec2 here = ivec2(gl_GlobalInvocationID.xy), size = imageSize(dst);
    if (any(greaterThanEqual(here, size))) return;

    // An invocation asks where its texel comes from, so no two of them write the same one.
    vec2 centre = vec2(size - 1) / 2.0, ray = vec2(here) - centre;
    float inside = max(1.0 - 2.0 * length(ray) / float(min(size.x, size.y)), 0.0);
    float turn = angle * inside * inside;
    vec2 from = centre + mat2(cos(turn), sin(turn), -sin(turn), cos(turn)) * ray;

    ivec2 corner = ivec2(floor(from));
    vec2 weight = from - vec2(corner);
    vec4 top = mix(texel(corner), texel(corner + ivec2(1, 0)), weight.x);
    vec4 bottom = mix(texel(corner + ivec2(0, 1)), texel(corner + ivec2(1, 1)), weight.x);
    imageStore(dst, here, mix(top, bottom, weight.y));
}
