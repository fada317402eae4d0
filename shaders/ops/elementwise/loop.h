// The loop of every elementwise shader. It fetches the inputs, calls
//
//     uint compute(uint index INPUT_PARAMETERS)
//
// for each element, and stores the bits that come back. The including shader defines `compute`
// after this header, and may define OWN_PARAMS before it, as more members of the uniform block.
//
// One invocation covers VECTORS times LANES consecutive elements of the output, in row order; LANES
// make up to 16 bytes of the widest dtype. Each view has its own axes, so views need only agree on
// their number of elements.
//
// Defines:
//   BUFFERS(X)    X(the arguments of TENSOR_DECLARATION but the last) for each input buffer
//   INPUTS(T, S)  T(name, type, read, dtype, access, attrs, view, ptr, shift) for each tensor, and
//                 S(name, type, read, dtype, bits) for each scalar; `read` is a READ_ macro of lanes.h
//   DST_DTYPE, DST_ACCESS, DST_ELEMENT, DST_SHIFT

#ifndef GB_LOOP_H
#define GB_LOOP_H

#include "ops/axes.h"
#include "ops/elementwise/lanes.h"

#define DENSE 0    // contiguous: one vector at a known place
#define ROWS 1     // whole vectors within each row: one vector, located
#define ONE 2      // the same element for all lanes: one element, located
#define GATHER 3   // anything else: each lane located

#ifndef OWN_PARAMS
#define OWN_PARAMS
#endif

struct View {
    Axes axes;
    float scale;
    int zero_point;
};

#define NOTHING(name, type, read, dtype, bits)
#define TENSOR_PARAMS(name, type, read, dtype, access, attrs, view, ptr, shift) \
    Tensor3DAttributes attrs; View view;
#define SCALAR_PARAMS(name, type, read, dtype, bits) uvec2 bits;

SHADER_PARAMS_DECLARATION
{
    uint count;  // of elements
    uint head;   // lanes that the first invocation skips, to align an output that starts mid-vector
    OWN_PARAMS
    Tensor3DAttributes dst_attrs;
    View dst_view;
    INPUTS(TENSOR_PARAMS, SCALAR_PARAMS)
};

#define DECLARE(slot, block, element, ptr, shift_name, shift) \
    TENSOR_DECLARATION(slot, block, element, ptr, shift_name, shift, readonly);
BUFFERS(DECLARE)
#define READ_AND_WRITE  // the ends of a view keep the bytes around it
TENSOR_DECLARATION(0, dstBuffer, DST_ELEMENT, dst_ptr, dst_shift, DST_SHIFT, READ_AND_WRITE);

#define DENSE_INDEX(attrs, shift) ((attrs.offset_first_element_in_bytes >> shift) + vector)

#define REGISTERS(name, type, read, dtype, access, attrs, view, ptr, shift) uvec4 name[VECTORS];
#define FETCH(name, type, read, dtype, access, attrs, view, ptr, shift)                   \
    name[turn] = uvec4(0u);                                                               \
    if (access == DENSE) name[turn] = widen(ptr[DENSE_INDEX(attrs, shift)]);              \
    else for (int lane = 0; lane < (access == GATHER ? LANES : 1); ++lane) {              \
        uint at;                                                                          \
        GB_LOCATE(at, min(first + uint(lane), count - 1u), attrs, view.axes);             \
        uvec4 loaded = widen(ptr[at >> shift]);                                           \
        if (access == ROWS) name[turn] = loaded;                                          \
        else put_lane(name[turn], dtype, lane, loaded.x >> GB_BIT_OF(dtype, at));         \
    }

#define TENSOR_PARAMETER(name, type, read, dtype, access, attrs, view, ptr, shift) , type name
#define SCALAR_PARAMETER(name, type, read, dtype, bits) , type name
#define INPUT_PARAMETERS INPUTS(TENSOR_PARAMETER, SCALAR_PARAMETER)
#define TENSOR_ARGUMENT(name, type, read, dtype, access, attrs, view, ptr, shift) \
    , read(view, dtype, get_lane(name[turn], dtype, access == ONE ? 0 : lane))
#define SCALAR_ARGUMENT(name, type, read, dtype, bits) , read(bits, dtype, bits.x)

uint compute(uint index INPUT_PARAMETERS);

GB_LOCATOR(locate_dst, dst_attrs, dst_view.axes)

void store(uint vector, uint first, uvec4 words)
{
#if DST_ACCESS == ONE
    GB_STORE_BITS(DST_DTYPE, dst_ptr, locate_dst(first), words.x);
#else
    uint at = DST_ACCESS == DENSE ? DENSE_INDEX(dst_attrs, dst_shift) : locate_dst(first) >> dst_shift;
    if (DST_ACCESS == DENSE && (first >= count || count - first < uint(LANES))) {
        // No other invocation touches this vector, so its other bytes can be written back.
        uvec4 mine = uvec4(0u);
        for (int lane = 0; lane < LANES; ++lane) {
            put_lane(mine, DST_DTYPE, lane, first + uint(lane) < count ? ~0u : 0u);
        }
        words = words & mine | widen(dst_ptr[at]) & ~mine;
    }
    dst_ptr[at] = DST_ELEMENT(words);
#endif
}

// In the first vector, `first` wraps, so that the lanes before the output count as past its end.
#define VECTOR(turn) \
    (gl_GlobalInvocationID.x + (gl_WorkGroupID.x * uint(VECTORS - 1) + uint(turn)) * uint(LOCAL_SIZE_X))
#define IS_INSIDE(turn) (VECTOR(turn) * uint(LANES) < head + count)
#define PLACE uint vector = VECTOR(turn), first = vector * uint(LANES) - head

void main()
{
    if (!IS_INSIDE(0)) return;
    // All loads come first, so that they are in flight together.
    INPUTS(REGISTERS, NOTHING)
    for (int turn = 0; turn < VECTORS; ++turn) {
        PLACE;
        if (turn == 0 || IS_INSIDE(turn)) { INPUTS(FETCH, NOTHING) }
    }
    for (int turn = 0; turn < VECTORS; ++turn) {
        PLACE;
        if (turn == 0 || IS_INSIDE(turn)) {
            uvec4 words = uvec4(0u);
            for (int lane = 0; lane < LANES; ++lane) {
                uint bits = compute(first + uint(lane) INPUTS(TENSOR_ARGUMENT, SCALAR_ARGUMENT));
                put_lane(words, DST_DTYPE, lane, bits);
            }
            store(vector, first, words);
        }
    }
}

#endif
