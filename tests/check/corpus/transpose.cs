#version 310 es
// A transpose through a tile with a spare column.
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) writeonly buffer B1 { float y[]; };
uniform uvec2 size;
shared float tile[8][9];

void main()
{
    uvec2 l = gl_LocalInvocationID.xy, at = gl_GlobalInvocationID.xy;
    if (all(lessThan(at, size))) tile[l.y][l.x] = x[at.y * size.x + at.x];
    barrier();
    uvec2 to = gl_WorkGroupID.yx * 8u + l;
    if (all(lessThan(to, size.yx))) y[to.y * size.y + to.x] = tile[l.x][l.y];
}
