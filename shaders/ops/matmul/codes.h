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

// The lowest four codes of a word, less the zero point. 2^23 with a small integer in its low bits is
// that sum as a float. This spares a conversion, which runs at a quarter of the speed or less.
vec4 steps_in(uint word, int bits, uint sign_bit, uint zero)
{
    const uint bias = 0x4b000000u;
    uvec4 own = uvec4(word) >> uvec4(0, bits, 2 * bits, 3 * bits) & (1u << bits) - 1u;
    return uintBitsToFloat(own ^ (bias ^ sign_bit)) - uintBitsToFloat(bias ^ zero);
}

// Defines a function that returns the elements from `at` on, as far as they share its block: four in
// the first column, as far as they share its word, and with `is_run` four more, if `at` is a
// multiple of eight. `parts` is 0, 1 if blocks have scales, or 2 if they have zero points too.
#define CODE_READER(name, ptr, codes, bits, parts)                                        \
    mat2x4 name(int at, bool is_run)                                                      \
    {                                                                                     \
        uint first = uint(at) >> (bits == 4 ? 3 : 2), word = ptr[first], rest = uint(at); \
        uint next = is_run && bits == 8 ? ptr[first + 1u] : word >> 16;                   \
        if (!is_run) word >>= uint(at * bits) & 31u;                                      \
        uint block = gb_take(rest, codes.per_block), zero = codes.zero;                   \
        float scale = codes.scale;                                                        \
        if (parts > 0) scale = uintBitsToFloat(ptr[codes.scales + block]);                \
        if (parts > 1) zero = ptr[codes.zeros + block / 4u] >> block % 4u * 8u & 255u;    \
        return mat2x4(steps_in(word, bits, codes.sign_bit, zero) * scale,                 \
                      steps_in(next, bits, codes.sign_bit, zero) * scale);                \
    }

#endif
