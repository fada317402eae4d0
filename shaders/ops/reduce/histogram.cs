// Adds to dst how many elements of the vector src fall into each bin.
//
// Defines:
//   DTYPE, TYPE   of src's elements, and the scalar that they are compared as
//   EDGES         `edges` holds the least value of each bin, then the greatest of the last. Without
//                 it, an element is the number of its bin
//   PRIVATE       the room for a group's own counts in shared memory, which it adds at its end
// One invocation covers `per_thread` elements, a group apart, and `per_thread` is a multiple of four.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "helpers_typed_cs.h"
#include "ops/math.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes src_attrs;
    uint count, per_thread, bins;
    float origin, density;  // a guess at the bin is (element - origin) * density
    float margin;           // and it is right if it is further than this from a whole number
};

TENSOR_DECLARATION(0, dstBuffer, uint, dst_ptr, dst_shift, 2, restrict);
TENSOR_DECLARATION(1, srcBuffer, uint, src_ptr, src_shift, 2, readonly);

#define GROUP uint(LOCAL_SIZE_X)

#ifdef EDGES
TENSOR_DECLARATION(2, edgesBuffer, TYPE, edges_ptr, edges_shift, 2, readonly);

// The edges decide, so a guess that rounding or uneven bins have spoilt costs only time.
uint bin_of(TYPE x, TYPE least, TYPE greatest)
{
    if (!gb_ordered(x, x) || x < least || x > greatest) return bins;
    float place = (float(x) - origin) * density;
    uint guess = min(gb_saturate(DTYPE_UINT32, place), bins - 1u);
    if (abs(place - float(guess) - 0.5) < 0.5 - margin) return guess;
    bool is_too_high = x < edges_ptr[guess], is_too_low = x >= edges_ptr[guess + 1u];
    uint low = is_too_high ? 0u : guess, high = is_too_low ? bins - 1u : guess;
    while (low < high) {
        uint middle = (low + high + 1u) / 2u;
        if (x < edges_ptr[middle]) high = middle - 1u;
        else low = middle;
    }
    return low;
}
#endif

#ifdef PRIVATE
shared uint counts[PRIVATE];
#else
#define counts dst_ptr
#endif

void main()
{
    uint own = gl_LocalInvocationIndex, first = gl_WorkGroupID.x * GROUP * per_thread + own;
#ifdef PRIVATE
    for (uint bin = own; bin < bins; bin += GROUP) counts[bin] = 0u;
    memoryBarrierShared();
    barrier();
#endif
#ifdef EDGES
    TYPE least = edges_ptr[0], greatest = edges_ptr[bins];
#endif
    for (uint done = 0u; done < per_thread; done += 4u) {
        uvec4 indices = first + GROUP * (done + uvec4(0u, 1u, 2u, 3u)), bits;
        uvec4 at = src_attrs.offset_first_element_in_bytes + min(indices, count - 1u) * src_attrs.stride_x;
        for (int k = 0; k < 4; ++k) bits[k] = GB_LOAD_BITS(DTYPE, src_ptr, at[k]);
        for (int k = 0; k < 4; ++k) {
#ifdef EDGES
            uint bin = bin_of(GB_DECODE(TYPE, DTYPE, bits[k]), least, greatest);
#else
            uint bin = gb_decode_uint(DTYPE, bits[k]);
#endif
            if (indices[k] < count && bin < bins) atomicAdd(counts[bin], 1u);
        }
    }
#ifdef PRIVATE
    memoryBarrierShared();
    barrier();
    for (uint bin = own; bin < bins; bin += GROUP) {
        if (counts[bin] != 0u) atomicAdd(dst_ptr[bin], counts[bin]);
    }
#endif
}
