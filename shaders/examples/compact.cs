// Moves the elements of src that exceed `least` to the front of dst, in their order. An element's
// place is the number of kept ones before it: a prefix sum, or scan. Work groups cannot wait for
// each other, so that takes three runs, with `phase` 0, 1 and 2.
//
//     gles-backend run compact.cs src=random:300 --repeat 3 --clock phase

#define GROUP 128u
layout(local_size_x = GROUP) in;

layout(std430, binding = 0) readonly buffer Source { float src[]; };
layout(std430, binding = 1) buffer Target { float dst[]; };
layout(std430, binding = 2) buffer Starts { uint starts[]; };  // one for each group
layout(std430, binding = 3) buffer Result { uint kept; };
uniform int phase = 0;
uniform float least = 0.5;

shared uint sums[GROUP];

// The sum of `own` over the invocations before this one. All of a group have to call it.
uint scan(uint own, out uint total)
{
    uint lane = gl_LocalInvocationID.x, sum = own;
    for (uint reach = 1u; reach <= GROUP; reach *= 2u) {
        barrier();  // the reads of the iteration before are done
        sums[lane] = sum;
        barrier();
        if (lane >= reach) sum += sums[lane - reach];
    }
    total = sums[GROUP - 1u];
    return sum - own;
}

void main()
{
    uint i = gl_GlobalInvocationID.x, group = gl_WorkGroupID.x, total;
    if (phase != 1) {
        bool keeps = i < uint(src.length()) && src[i] > least;
        uint before = scan(uint(keeps), total);
        if (phase == 0 && gl_LocalInvocationID.x == 0u) starts[group] = total;
        if (phase == 2 && keeps) dst[starts[group] + before] = src[i];
    } else if (group == 0u) {  // one group turns the groups' counts into their starts
        uint carried = 0u;
        for (uint first = 0u; first < gl_NumWorkGroups.x; first += GROUP) {
            bool is_inside = first + i < gl_NumWorkGroups.x;
            uint before = scan(is_inside ? starts[first + i] : 0u, total);
            if (is_inside) starts[first + i] = carried + before;
            carried += total;
        }
        if (i == 0u) kept = carried;
    }
}
