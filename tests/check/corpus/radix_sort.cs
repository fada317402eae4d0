#version 310 es
// Sorts keys of four bits in place in their buffer, a bit at a time.
layout(local_size_x = 32) in;
layout(std430, binding = 0) coherent buffer B0 { uint keys[]; };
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
    for (int bit = 0; bit < 4; ++bit) {
        uint key = keys[l], zeros;
        bool is_zero = (key >> bit & 1u) == 0u;
        uint place = rank(is_zero, zeros);
        keys[is_zero ? place : zeros + l - place] = key;
        memoryBarrierBuffer();
        barrier();
    }
}
