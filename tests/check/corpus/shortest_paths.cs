#version 310 es
// Floyd and Warshall's shortest paths among eight nodes.
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430, binding = 0) buffer B0 { uint distances[]; };
shared uint best[8][8];

void main()
{
    uvec2 l = gl_LocalInvocationID.xy;
    best[l.y][l.x] = distances[l.y * 8u + l.x];
    for (int via = 0; via < 8; ++via) {
        barrier();
        uint detour = best[l.y][via] + best[via][l.x];
        if (detour < best[l.y][l.x]) best[l.y][l.x] = detour;
    }
    distances[l.y * 8u + l.x] = best[l.y][l.x];
}
