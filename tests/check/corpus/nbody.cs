#version 310 es
// The pull of all bodies on each, a tile of them at a time.
layout(local_size_x = 16) in;
layout(std430, binding = 0) readonly buffer B0 { vec4 bodies[]; };
layout(std430, binding = 1) writeonly buffer B1 { vec4 forces[]; };
shared vec4 tile[16];

void main()
{
    uint l = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    vec3 force = vec3(0.0), own = bodies[i].xyz;
    for (uint start = 0u; start < uint(bodies.length()); start += 16u) {
        tile[l] = bodies[start + l];
        barrier();
        for (int k = 0; k < 16; ++k) {
            vec3 apart = tile[k].xyz - own;
            force += apart * tile[k].w * pow(dot(apart, apart) + 0.1, -1.5);
        }
        barrier();
    }
    forces[i] = vec4(force, 0.0);
}
