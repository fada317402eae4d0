#version 310 es
// Sums floats into bins with a loop around compare-and-swap.
layout(local_size_x = 32) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) readonly buffer B1 { uint bins[]; };
layout(std430, binding = 2) writeonly buffer B2 { float sums[]; };
shared uint bits[4];

void add(uint bin, float value)
{
    uint seen = bits[bin], assumed;
    do {
        assumed = seen;
        seen = atomicCompSwap(bits[bin], assumed, floatBitsToUint(uintBitsToFloat(assumed) + value));
    } while (seen != assumed);
}

void main()
{
    uint l = gl_LocalInvocationID.x;
    if (l < 4u) bits[l] = 0u;
    barrier();
    add(bins[l], x[l]);
    barrier();
    if (l < 4u) sums[l] = uintBitsToFloat(bits[l]);
}
