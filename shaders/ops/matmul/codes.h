// Reading quantized elements as floats: (code - zero) * scale.
//
// A code is the 4-bit or 8-bit integer of one element, and a block is a range of codes with one
// scale and zero point. Codes fill 32-bit words from the low bits up. In the same buffer they may
// be followed by a float scale for each block, and then by a byte for each block's zero point. This
// saves bindings, of which ES guarantees only four.

#ifndef GB_CODES_H
#define GB_CODES_H

#include "ops/axes.h"

struct Codes {
    uvec4 per_block;     // a divisor for gb_take
    uint scales, zeros;  // the indices of the words at which these tables start
    float scale;         // this and `zero` apply if the buffer has no table for them
    uint zero;
    uint sign_bit;       // flipping it makes a signed code unsigned
};

// Returns code - zero, as floats, for the lowest four codes of a word. It avoids int-to-float
// conversions, which run at quarter rate or less: putting a small integer into the float 2^(23 -
// n), at bit n of the mantissa, adds it to that float. `at` gives each lane's n. An n above 0 can
// save the shift that moves the code there, but each different n takes registers for its constants.
vec4 steps_in(uint word, int bits, uvec4 at, uint sign_bit, uint zero)
{
    uvec4 bias = 150u - at << 23, mask = uvec4((1u << bits) - 1u) << at;
    uvec4 own = uvec4(word) >> uvec4(0, bits, 2 * bits, 3 * bits) - at & mask;
    return uintBitsToFloat(own ^ (bias ^ uvec4(sign_bit) << at)) - uintBitsToFloat(bias ^ uvec4(zero) << at);
}

// The quantization parameters of one block.
struct Block {
    float scale;
    uint zero;
};

// Defines three functions. `parts` is 0 if all blocks are alike, 1 if each has its own scale, or 2
// if each has its own zero point too.
//   block_of   the parameters of the block that holds element `at`
//   run        code - zero for the eight elements from at + 8 * n; `at` is a multiple of eight
//   read       four dequantized elements from `at`, valid as far as they share its word and block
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
