// dst[places[i] - first] = COMBINE(that element, updates[i]), for the places that dst holds.
//
// All three are contiguous. Defines: DTYPE, of dst and the updates. For 32-bit elements, either
// ATOMIC, a built-in that combines them, or TYPE and COMBINE, in terms of a and b. Elements of eight
// bytes may be added to, word by word: with CARRIES as integers, and with COMBINE as two floats.
// All others are replaced, so the updates of one place have to be equal. One invocation covers one
// update.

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

#define WORD_DTYPE (DTYPE == DTYPE_COMPLEX64 ? DTYPE_FLOAT32 : DTYPE_SIZE(DTYPE) == 8 ? DTYPE_UINT32 : DTYPE)
#define BYTE(attrs, index) (attrs.offset_first_element_in_bytes + (index) * uint(DTYPE_SIZE(DTYPE)))

void main()
{
    uint index = gl_GlobalInvocationID.x;
    if (index >= count) return;
    uint place = places_ptr[(places_attrs.offset_first_element_in_bytes >> 2) + index] - first;
    if (place >= room) return;
    uint to = BYTE(dst_attrs, place), from = BYTE(updates_attrs, index), carry = 0u;
    for (int word = 0; word < (DTYPE_SIZE(DTYPE) + 3) / 4; ++word, to += 4u, from += 4u) {
        uint at = to >> 2, update = GB_LOAD_BITS(WORD_DTYPE, updates_ptr, from) & gb_mask(WORD_DTYPE);
#if defined(CARRIES)
        update += carry;
        carry = uint(atomicAdd(dst_ptr[at], update) > ~update);
#elif defined(ATOMIC)
        ATOMIC(dst_ptr[at], update);
#elif defined(COMBINE)
        uint found = atomicOr(dst_ptr[at], 0u), expected;
        do {
            expected = found;
            TYPE a = GB_DECODE(TYPE, WORD_DTYPE, expected), b = GB_DECODE(TYPE, WORD_DTYPE, update);
            found = atomicCompSwap(dst_ptr[at], expected, gb_encode(WORD_DTYPE, COMBINE));
        } while (found != expected);
#else
        GB_STORE_BITS(WORD_DTYPE, dst_ptr, to, update);
#endif
    }
}
