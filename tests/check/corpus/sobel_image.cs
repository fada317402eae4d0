#version 310 es
// Edges of an image, with a matrix of neighbours.
layout(local_size_x = 8, local_size_y = 8) in;
layout(r32f, binding = 0) readonly uniform highp image2D picture;
layout(r32f, binding = 1) writeonly uniform highp image2D edges;
shared float tile[100];

void main()
{
    ivec2 l = ivec2(gl_LocalInvocationID.xy), at = ivec2(gl_GlobalInvocationID.xy);
    for (int k = l.y * 8 + l.x; k < 100; k += 64) {
        ivec2 from = at - l - 1 + ivec2(k % 10, k / 10);
        tile[k] = from == clamp(from, ivec2(0), imageSize(picture) - 1) ? imageLoad(picture, from).x : 0.0;
    }
    barrier();
    mat3 near;
    for (int k = 0; k < 9; ++k) near[k % 3][k / 3] = tile[(l.y + k / 3) * 10 + l.x + k % 3];
    vec3 smoothing = vec3(1, 2, 1), slope = vec3(-1, 0, 1);
    imageStore(edges, at, vec4(length(vec2(dot(smoothing, near * slope), dot(slope, near * smoothing)))));
}
