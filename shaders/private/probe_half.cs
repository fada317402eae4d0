// Shows the host how the driver converts float16. One invocation packs the float32 in x and
// unpacks the float16 in y, in place.

layout(local_size_x = 1) in;
#define GB_NATIVE_HALF 1
#include "helpers_cs.h"

TENSOR_DECLARATION(0, Words, uvec2, words_ptr, words_shift, 3, restrict);

void main()
{
    uvec2 given = words_ptr[gl_GlobalInvocationID.x];
    uint narrowed = gb_pack2(vec2(uintBitsToFloat(given.x), 0.0));
    words_ptr[gl_GlobalInvocationID.x] = uvec2(narrowed, floatBitsToUint(gb_unpack2(given.y).x));
}
