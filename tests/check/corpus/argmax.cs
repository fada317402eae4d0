#version 310 es
// The place of each row's largest value, with a struct in shared memory.
layout(local_size_x = 16) in;
layout(std430, binding = 0) readonly buffer B0 { float x[]; };
layout(std430, binding = 1) writeonly buffer B1 { uint best[]; };
uniform uint width;
struct Item { float value; uint place; };
shared Item items[16];

Item better(Item a, Item b) { return b.value > a.value ? b : a; }

void main()
{
    uint l = gl_LocalInvocationID.x;
    Item own = Item(-1.0, 0u);
    for (uint k = l; k < width; k += 16u) own = better(own, Item(x[gl_WorkGroupID.x * width + k], k));
    items[l] = own;
    for (uint reach = 8u; reach > 0u; reach /= 2u) {
        barrier();
        if (l < reach) items[l] = better(items[l], items[l + reach]);
    }
    if (l == 0u) best[gl_WorkGroupID.x] = items[0].place;
}
