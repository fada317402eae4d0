// One block of greedy non-maximum suppression, for each row of candidates.
//
// `order` holds the boxes' indices by descending score, with -1 for those that take no part. A row
// of `kept` holds its count, and then the boxes that earlier blocks kept. One work group covers the
// block of one row. Each invocation tests its candidate against the kept boxes, and builds a bit
// mask of the earlier candidates in the block that overlap it. Only the walk through those masks is
// serial.
//
// A box is two opposite corners. The group has 128 invocations, one for each bit of a mask.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_typed_cs.h"
#include "ops/special.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes kept_attrs;
    VectorAttributes order_attrs;
    VectorAttributes boxes_attrs;
    int start;       // of the block
    int candidates;  // in a row
    int most;        // to keep in a row
    float threshold;
};

TENSOR_DECLARATION(0, keptBuffer, int, kept_ptr, kept_shift, 2, restrict);
TENSOR_DECLARATION(1, orderBuffer, int, order_ptr, order_shift, 2, restrict readonly);
TENSOR_DECLARATION(2, boxesBuffer, vec4, boxes_ptr, boxes_shift, 4, restrict readonly);

shared uvec4 overlaps_of[LOCAL_SIZE_X];  // the earlier candidates of the block that overlap this one
shared bool is_possible[LOCAL_SIZE_X];

vec4 box_at(int number)
{
    vec4 box = boxes_ptr[int(boxes_attrs.offset_first_element_in_bytes >> 4) + max(number, 0)];
    return vec4(min(box.xy, box.zw), max(box.xy, box.zw));
}

float area(vec2 sides) { return sides.x * sides.y; }

bool overlap(vec4 a, vec4 b)
{
    float both = area(max(min(a.zw, b.zw) - max(a.xy, b.xy), 0.0));
    return both > 0.0 && gb_exact_divide(both, area(a.zw - a.xy) + area(b.zw - b.xy) - both) > threshold;
}

uvec4 bit(int at) { return uvec4(equal(ivec4(at >> 5), ivec4(0, 1, 2, 3))) << uint(at & 31); }

void main()
{
    int id = int(gl_LocalInvocationID.x), row = int(gl_WorkGroupID.x);
    int list = int(kept_attrs.offset_first_element_in_bytes >> 2) + row * (most + 1);
    int block = int(order_attrs.offset_first_element_in_bytes >> 2) + row * candidates + start;
    int count = kept_ptr[list], number = id < candidates - start ? order_ptr[block + id] : -1;
    vec4 box = box_at(number);
    bool is_open = number >= 0 && count < most;
    for (int n = 0; is_open && n < count; ++n) is_open = !overlap(box, box_at(kept_ptr[list + 1 + n]));
    uvec4 mask = uvec4(0u);
    for (int n = 0; is_open && n < id; ++n) {
        if (overlap(box, box_at(order_ptr[block + n]))) mask |= bit(n);
    }
    overlaps_of[id] = mask;
    is_possible[id] = is_open;
    memoryBarrier();
    barrier();

    // The last invocation walks the whole block, to learn the new count.
    bool is_last = id == LOCAL_SIZE_X - 1, is_kept = false;
    uvec4 chosen = uvec4(0u);
    for (int n = 0; (is_open || is_last) && n <= id; ++n) {
        is_kept = is_possible[n] && count < most && (overlaps_of[n] & chosen) == uvec4(0u);
        if (is_kept) {
            chosen |= bit(n);
            ++count;
        }
    }
    if (is_kept) kept_ptr[list + count] = number;
    if (is_last) kept_ptr[list] = count;
}
