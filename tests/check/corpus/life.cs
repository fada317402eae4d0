#version 310 es
// Steps of the game of life on a torus.
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430, binding = 0) buffer B0 { uint cells[]; };
uniform int steps;
shared uint board[8][8];

void main()
{
    uvec2 l = gl_LocalInvocationID.xy;
    uint alive = cells[l.y * 8u + l.x];
    for (int turn = 0; turn < steps; ++turn) {
        board[l.y][l.x] = alive;
        barrier();
        uint around = 0u;
        for (uint k = 0u; k < 9u; ++k) around += board[(l.y + k / 3u + 7u) % 8u][(l.x + k % 3u + 7u) % 8u];
        switch (around - alive) {
        case 2u: break;
        case 3u: alive = 1u; break;
        default: alive = 0u;
        }
        barrier();
    }
    cells[l.y * 8u + l.x] = alive;
}
