#version 310 es
// Keeps the positive values, in their order.
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) buffer B1 { float kept[]; };
layout(std430, binding = 2) writeonly buffer B2 { uint count; };
shared uint counts[32];

// Returns how many before this invocation gave true.
uint rank(bool is_in, out uint total)
{
    uint l = gl_LocalInvocationID.x;
    counts[l] = uint(is_in);
    for (uint reach = 1u; reach < 32u; reach *= 2u) {
        barrier();
        uint before = l >= reach ? counts[l - reach] : 0u;
        barrier();
        counts[l] += before;
    }
    barrier();
    total = counts[31];
    return counts[l] - uint(is_in);
}

void main()
{
    uint l = gl_LocalInvocationID.x;
    uint total, place = rank(x[l] > 0.0, total);
    if (x[l] > 0.0) kept[place] = x[l];
    if (l == 0u) count = total;
}
