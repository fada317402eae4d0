// dst[places[i] - first] = COMBINE(that element, updates[i]), for the places that dst holds.
//
// All three are contiguous. One invocation covers one update.
//
// Defines: DTYPE, of dst and the updates. 32-bit elements take either ATOMIC, the built-in that
// combines them, or TYPE and COMBINE, an expression in a and b for a compare-and-swap loop. Other
// elements are simply stored, so all updates to one element must be equal.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_typed_cs.h"
#include "ops/math.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes places_attrs;
    VectorAttributes updates_attrs;
    VectorAttributes dst_attrs;
    uint count;  // of updates
    uint first;
    uint room;   // elements in dst
};

TENSOR_DECLARATION(0, dstBuffer, uint, dst_ptr, dst_shift, 2, restrict);
TENSOR_DECLARATION(1, placesBuffer, uint, places_ptr, places_shift, 2, readonly);
TENSOR_DECLARATION(2, updatesBuffer, uint, updates_ptr, updates_shift, 2, readonly);

#define BYTE(attrs, index) (attrs.offset_first_element_in_bytes + (index) * uint(DTYPE_SIZE(DTYPE)))

void main()
{
    uint index = gl_GlobalInvocationID.x;
    if (index >= count) return;
    uint place = places_ptr[(places_attrs.offset_first_element_in_bytes >> 2) + index] - first;
    if (place >= room) return;
    uint at = BYTE(dst_attrs, place) >> 2;
#if DTYPE_SIZE(DTYPE) == 8
    for (uint word = 0u; word < 2u; ++word) dst_ptr[at + word] = updates_ptr[(BYTE(updates_attrs, index) >> 2) + word];
#else
    uint update = GB_LOAD_BITS(DTYPE, updates_ptr, BYTE(updates_attrs, index)) & gb_mask(DTYPE);
#if defined(ATOMIC)
    ATOMIC(dst_ptr[at], update);
#elif defined(COMBINE)
    uint found = atomicOr(dst_ptr[at], 0u), expected;
    do {
        expected = found;
        TYPE a = GB_DECODE(TYPE, DTYPE, expected), b = GB_DECODE(TYPE, DTYPE, update);
        found = atomicCompSwap(dst_ptr[at], expected, gb_encode(DTYPE, COMBINE));
    } while (found != expected);
#else
    GB_STORE_BITS(DTYPE, dst_ptr, BYTE(dst_attrs, place), update);
#endif
#endif
}
