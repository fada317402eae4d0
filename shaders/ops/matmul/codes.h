// Reading quantized elements as floats: (code - zero) * scale.
//
// Codes of 4 or 8 bits fill 32-bit words from the low bits up. The same buffer may go on with a
// float scale for each block of codes, and then a byte with the zero point of each. That takes no
// further binding, of which ES guarantees only four.

#ifndef GB_CODES_H
#define GB_CODES_H

#include "ops/axes.h"

struct Codes {
    uvec4 per_block;     // a divisor for gb_take
    uint scales, zeros;  // the words at which they start
    float scale;         // these two serve where the blocks have none of their own
    uint zero;
    uint sign_bit;       // flipping it makes a signed code unsigned
};

// 2^23 with a small integer in its low bits is that sum as a float. This spares a conversion, which
// runs at a quarter of the speed or less.
#define GB_BIASED(integer) uintBitsToFloat((integer) ^ 0x4b000000u)

// Defines a function that returns the four elements from `at` on, as far as they share its word and
// its block. `parts` is 0, 1 if blocks have scales, or 2 if they have zero points too.
#define CODE_READER(name, ptr, codes, bits, parts)                                              \
    vec4 name(int at)                                                                           \
    {                                                                                           \
        uint word = ptr[at >> (bits == 4 ? 3 : 2)] >> (uint(at * bits) & 31u), rest = uint(at); \
        uvec4 own = uvec4(word) >> uvec4(0, bits, 2 * bits, 3 * bits) & (1u << bits) - 1u;      \
        uint block = gb_take(rest, codes.per_block), zero = codes.zero;                         \
        float scale = codes.scale;                                                              \
        if (parts > 0) scale = uintBitsToFloat(ptr[codes.scales + block]);                      \
        if (parts > 1) zero = ptr[codes.zeros + block / 4u] >> block % 4u * 8u & 255u;          \
        return (GB_BIASED(own ^ codes.sign_bit) - GB_BIASED(zero)) * scale;                     \
    }

#endif
