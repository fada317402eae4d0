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

// The lowest four codes of a word, less the zero point. 2^(23 - n) with a small integer at bit n is
// that sum as a float. This spares a conversion, which runs at a quarter of the speed or less.
// Each code is first moved down to its lane's bit of `at`. Leaving it higher up spares a shift, but
// takes a register for each constant.
vec4 steps_in(uint word, int bits, uvec4 at, uint sign_bit, uint zero)
{
    uvec4 bias = 150u - at << 23, mask = uvec4((1u << bits) - 1u) << at;
    uvec4 own = uvec4(word) >> uvec4(0, bits, 2 * bits, 3 * bits) - at & mask;
    return uintBitsToFloat(own ^ (bias ^ uvec4(sign_bit) << at)) - uintBitsToFloat(bias ^ uvec4(zero) << at);
}

// What is left to do to the codes of a block.
struct Block {
    float scale;
    uint zero;
};

// Defines three functions. `parts` is 0, 1 if blocks have scales, or 2 if they have zero points too.
//   block_of   that of the element `at`
//   run        the steps of the n-th eight elements from `at`, which is a multiple of eight
//   read       four elements from `at` on, as far as they share its word and its block
#define CODE_READER(block_of, run, read, ptr, codes, bits, parts)                                   \
    Block block_of(int at)                                                                          \
    {                                                                                               \
        uint rest = uint(at), number = gb_take(rest, codes.per_block);                              \
        Block block = Block(codes.scale, codes.zero);                                               \
        if (parts > 0) block.scale = uintBitsToFloat(ptr[codes.scales + number]);                   \
        if (parts > 1) block.zero = ptr[codes.zeros + number / 4u] >> number % 4u * 8u & 255u;      \
        return block;                                                                               \
    }                                                                                               \
    mat2x4 run(int at, int n, uint zero)                                                            \
    {                                                                                               \
        uint first = (uint(at) >> (bits == 4 ? 3 : 2)) + uint(n * bits / 4), word = ptr[first];     \
        uint next = bits == 8 ? ptr[first + 1u] : word >> 16;                                       \
        uvec4 to = bits == 4 ? uvec4(0, 4, 8, 12) : uvec4(0, 8, 0, 8);                              \
        return mat2x4(steps_in(word, bits, to, codes.sign_bit, zero),                               \
                      steps_in(next, bits, to, codes.sign_bit, zero));                              \
    }                                                                                               \
    vec4 read(int at)                                                                               \
    {                                                                                               \
        uint word = ptr[uint(at) >> (bits == 4 ? 3 : 2)] >> (uint(at * bits) & 31u);                \
        Block block = block_of(at);                                                                 \
        return steps_in(word, bits, uvec4(0), codes.sign_bit, block.zero) * block.scale;            \
    }

#endif
