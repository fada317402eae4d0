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

struct CodeBlock {
    float scale;
    uint zero;
};

// The lowest four codes of a word, less the zero point. 2^23 with a small integer in its low bits is
// that sum as a float. This spares a conversion, which runs at a quarter of the speed or less.
vec4 steps_in(uint word, int bits, uint sign_bit, uint zero)
{
    const uint bias = 0x4b000000u;
    uvec4 own = uvec4(word) >> uvec4(0, bits, 2 * bits, 3 * bits) & (1u << bits) - 1u;
    return uintBitsToFloat(own ^ (bias ^ sign_bit)) - uintBitsToFloat(bias ^ zero);
}

// The same for more registers: the codes stay where they are, under a smaller power of two each.
vec4 steps_in_place(uint word, int bits, uint sign_bit, uint zero)
{
    uvec4 at = bits == 4 ? uvec4(0, 4, 8, 12) : uvec4(0, 8, 0, 8), bias = 150u - at << 23;
    uvec4 own = uvec2(word, bits == 4 ? word : word >> 16).xxyy & uvec4((1u << bits) - 1u) << at;
    return uintBitsToFloat(own ^ (bias ^ uvec4(sign_bit) << at)) - uintBitsToFloat(bias ^ uvec4(zero) << at);
}

// Defines two functions of a code's number: its block, and the elements from it on, as far as they
// share its word and block. `parts` is 0, 1 if blocks have scales, or 2 if they have zero points too.
#define CODE_READER(name, block_of, ptr, codes, bits, parts)                              \
    CodeBlock block_of(int at)                                                            \
    {                                                                                     \
        uint rest = uint(at), block = gb_take(rest, codes.per_block);                     \
        CodeBlock found = CodeBlock(codes.scale, codes.zero);                             \
        if (parts > 0) found.scale = uintBitsToFloat(ptr[codes.scales + block]);          \
        if (parts > 1) found.zero = ptr[codes.zeros + block / 4u] >> block % 4u * 8u & 255u; \
        return found;                                                                     \
    }                                                                                     \
    vec4 name(int at)                                                                     \
    {                                                                                     \
        uint word = ptr[uint(at) >> (bits == 4 ? 3 : 2)] >> (uint(at * bits) & 31u);      \
        CodeBlock block = block_of(at);                                                   \
        return steps_in(word, bits, codes.sign_bit, block.zero) * block.scale;            \
    }

#endif
