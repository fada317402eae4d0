// Concatenates contiguous tensors, the parts, into a new one, bit for bit. Each row of dst holds
// one row of every part in turn, and a row may be any number of bytes long.
//
// One invocation covers 16 bytes of dst. Where those come from one row of one part, it shifts the
// words that hold them into place. Otherwise it fetches them element by element.
//
// Defines: DTYPE; PARTS, their number; and EACH_PART(X), with X(n, slot, block, ptr, shift, attrs) for each.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_typed_cs.h"
#include "ops/axes.h"

#define ATTRIBUTES(n, slot, block, ptr, shift, attrs) VectorAttributes attrs;
SHADER_PARAMS_DECLARATION
{
    uvec4 row;  // the bytes in a row of dst, as a divisor
    uint nbytes;
    uvec2 spans[PARTS];  // where in that row a part starts, and its bytes
    EACH_PART(ATTRIBUTES)
};
TENSOR_DECLARATION(0, dstBuffer, uvec4, dst_ptr, dst_shift, 4, writeonly);
#define DECLARE(n, slot, block, ptr, shift, attrs) TENSOR_DECLARATION(slot, block, uint, ptr, shift, 2, readonly);
EACH_PART(DECLARE)

#define SIZE DTYPE_SIZE(DTYPE)
#define HOLDS(n, bytes) (column >= spans[n].x && column - spans[n].x + uint(bytes) <= spans[n].y)
#define PLACE(n, attrs) (attrs.offset_first_element_in_bytes + line * spans[n].y + column - spans[n].x)

#define LOAD_WORDS(n, slot, block, ptr, shift, attrs)                             \
    if (HOLDS(n, 16)) {                                                     \
        uint at = PLACE(n, attrs), word = at >> 2;                          \
        words = uvec4(ptr[word], ptr[word + 1u], ptr[word + 2u], ptr[word + 3u]); \
        if (SIZE < 4) next = ptr[at + 15u >> 2];                            \
        bit = GB_BIT_OF(DTYPE, at);                                         \
        is_whole = true;                                                    \
    }
#define LOAD_ELEMENT(n, slot, block, ptr, shift, attrs)                           \
    if (HOLDS(n, SIZE)) {                                                   \
        at = PLACE(n, attrs);                                               \
        word = ptr[at >> 2];                                                \
    }

uint element_at(uint column)
{
    uint line = gb_take(column, row), at = 0u, word = 0u;
    EACH_PART(LOAD_ELEMENT)
    return word >> GB_BIT_OF(DTYPE, at) & gb_mask(DTYPE);
}

void main()
{
    uint first = 16u * gl_GlobalInvocationID.x, column = first;
    if (first >= nbytes) return;
    uint line = gb_take(column, row), next = 0u, bit = 0u;
    uvec4 words = uvec4(0u);
    bool is_whole = false;
    EACH_PART(LOAD_WORDS)
    if (is_whole) {
        if (SIZE < 4) words = words >> bit | uvec4(words.yzw, next) << 8 << 24u - bit;
    } else {
        for (uint start = 0u; start < 4u; start += uint(SIZE)) {
            for (int k = 0; k < 4; ++k) {
                words[k] |= element_at(min(first + 4u * uint(k) + start, nbytes - uint(SIZE))) << 8u * start;
            }
        }
    }
    dst_ptr[gl_GlobalInvocationID.x] = words;  // the last may spill into the buffer's unused tail
}
