#version 310 es
// Merges runs of distinct keys: each key finds its rank in the other run by bisection.
layout(local_size_x = 32) in;
layout(std430, binding = 0) buffer B0 { uint keys[]; };
shared uint own[32];

uint below(uint key, uint start, uint count)
{
    uint low = 0u, high = count;
    while (low < high) {
        uint middle = (low + high) / 2u;
        if (own[start + middle] < key) low = middle + 1u; else high = middle;
    }
    return low;
}

void main()
{
    uint l = gl_LocalInvocationID.x;
    own[l] = keys[l];
    barrier();
    for (uint run = 1u; run < 32u; run *= 2u) {
        uint key = own[l], place = (l & ~(2u * run - 1u)) + l % run;
        place += below(key, (l ^ run) / run * run, run);
        barrier();
        own[place] = key;
        barrier();
    }
    keys[l] = own[l];
}
