#version 310 es
// An exclusive scan of 64 elements by a sweep up and a sweep down.
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer B0 { uint x[]; };
layout(std430, binding = 1) writeonly buffer B1 { uint y[]; };
shared uint tree[64];

void main()
{
    uint l = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    uint stride = 1u;
    tree[2u * l] = x[2u * i];
    tree[2u * l + 1u] = x[2u * i + 1u];
    for (uint busy = 32u; busy > 0u; busy >>= 1, stride <<= 1) {
        barrier();
        if (l < busy) tree[stride * (2u * l + 2u) - 1u] += tree[stride * (2u * l + 1u) - 1u];
    }
    if (l == 0u) tree[63] = 0u;
    for (uint busy = 1u; busy < 64u; busy <<= 1) {
        stride >>= 1;
        barrier();
        if (l >= busy) continue;
        uint right = stride * (2u * l + 2u) - 1u, left = tree[right - stride];
        tree[right - stride] = tree[right];
        tree[right] += left;
    }
    barrier();
    y[2u * i] = tree[2u * l];
    y[2u * i + 1u] = tree[2u * l + 1u];
}
