// The elements in a vector of words, and their values in the type that a formula takes.

#ifndef GB_LANES_H
#define GB_LANES_H

#include "helpers_typed_cs.h"

uvec4 widen(uint words) { return uvec4(words, 0u, 0u, 0u); }
uvec4 widen(uvec2 words) { return uvec4(words, 0u, 0u); }
uvec4 widen(uvec4 words) { return words; }

uint get_lane(uvec4 words, int dtype, int lane)
{
    int at = lane * DTYPE_SIZE(dtype) & 15;
    return words[at >> 2] >> 8 * (at & 3);
}

// Bytes are read as the int32 of their value: one instruction, where shifts take two.
#define EXTENDED_DTYPE(dtype) (dtype == DTYPE_INT8 || dtype == DTYPE_UINT8 ? DTYPE_INT32 : dtype)

uint get_extended_lane(uvec4 words, int dtype, int lane)
{
    if (dtype == DTYPE_INT8) return uint(bitfieldExtract(int(words[lane >> 2]), 8 * (lane & 3), 8));
    if (dtype == DTYPE_UINT8) return bitfieldExtract(words[lane >> 2], 8 * (lane & 3), 8);
    return get_lane(words, dtype, lane);
}

void put_lane(inout uvec4 words, int dtype, int lane, uint bits)
{
    int at = lane * DTYPE_SIZE(dtype) & 15;
    words[at >> 2] |= (bits & gb_mask(dtype)) << 8 * (at & 3);
}

// Stores the bits of `mask`, which covers whole elements. Other invocations may own the rest.
#define GB_STORE_OWN_BITS(dtype, word, bits, mask) GB_STATEMENT(  \
    uint owned = mask;                                            \
    if (owned == ~0u) word = bits;                                \
    else if (DTYPE_SIZE(dtype) < 4 && owned != 0u) {              \
        atomicAnd(word, ~owned);                                  \
        atomicOr(word, bits & owned);                             \
    })

#define READ_Real(own, dtype, bits) dequantize(gb_extend(dtype, bits), own.scale, own.zero_point)
#define READ_Bits(own, dtype, bits) (bits)
#define READ_float(own, dtype, bits) gb_decode_float(dtype, bits)
#define READ_int(own, dtype, bits) gb_decode_int(dtype, bits)
#define READ_uint(own, dtype, bits) gb_decode_uint(dtype, bits)
#define READ_bool(own, dtype, bits) gb_decode_bool(dtype, bits)
#define READ_Pair(own, dtype, bits) gb_decode_Pair(dtype, bits)
#define Real float

// Bits holds one element of any dtype in the shader. GET_BITS takes it from a vector, and LOAD_BITS
// from a buffer of words.
#ifndef WIDE

#define Bits uint
#define GB_CONVERT gb_convert
#define GET_BITS get_lane
#define LOAD_BITS GB_LOAD_BITS

#else

#define Bits uvec2
#define GB_CONVERT gb_convert_wide
#define GET_BITS get_wide_lane
#define LOAD_BITS(dtype, ptr, at) \
    uvec2(GB_LOAD_BITS(dtype, ptr, at), DTYPE_IS_WIDE(dtype) ? ptr[(uint(at) >> 2) + 1u] : 0u)

// Not uvec2(bits), since NVIDIA fails to compile that of a fused kernel's `v[lane]`.
uvec2 two_words(uint bits) { return uvec2(bits, 0u); }
uvec2 two_words(uvec2 bits) { return bits; }

#define READ_Int64(own, dtype, bits) gb_decode_Int64(dtype, two_words(bits))
#define READ_Uint64(own, dtype, bits) gb_decode_Uint64(dtype, two_words(bits))
#define READ_Complex(own, dtype, bits) gb_decode_Complex(dtype, two_words(bits))
#define READ_Triple(own, dtype, bits) gb_decode_Triple(dtype, two_words(bits))

uvec2 get_wide_lane(uvec4 words, int dtype, int lane)
{
    return !DTYPE_IS_WIDE(dtype) ? uvec2(get_lane(words, dtype, lane), 0u) : lane == 0 ? words.xy : words.zw;
}

void put_lane(inout uvec4 words, int dtype, int lane, uvec2 bits)
{
    if (!DTYPE_IS_WIDE(dtype)) put_lane(words, dtype, lane, bits.x);
    else words = lane == 0 ? uvec4(bits, words.zw) : uvec4(words.xy, bits);
}

#endif

#endif
