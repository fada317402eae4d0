// Loads and stores of single elements of any dtype, in a buffer of uint, by offset in bytes.
//
// The storage type is `dtype`; the arithmetic type is whatever GLSL type the shader asks for or
// stores. A float becomes an integer by truncation and saturation, and integers wrap.

#ifndef GB_HELPERS_TYPED_CS_H
#define GB_HELPERS_TYPED_CS_H

#include "helpers_cs.h"
#include "helpers_convert_cs.h"

// These choose by `?:`. Behind an early return, NVIDIA's compiler would keep the code of all other
// dtypes, and count it against its limit of 65536 instructions.

// From an element's bits, which stand lowest in `gb_bits`; the bits above do not matter.

highp uint gb_mask(int gb_dtype) { return gb_highest(DTYPE_SIZE(gb_dtype)); }

bool gb_decode_bool(int gb_dtype, highp uint gb_bits)
{
    return (gb_bits & (gb_mask(gb_dtype) >> int(DTYPE_IS_FLOAT(gb_dtype)))) != 0u;
}

highp int gb_extend(int gb_dtype, highp uint gb_bits)
{
    int gb_spare = 32 - 8 * DTYPE_SIZE(gb_dtype);
    // Not int(bool): NVIDIA 580 gets the minimum of several such values wrong.
    return gb_dtype == DTYPE_BOOL ? int(min(gb_bits & 255u, 1u))
         : DTYPE_IS_SIGNED(gb_dtype) ? int(gb_bits << gb_spare) >> gb_spare
         : int(gb_bits & gb_mask(gb_dtype));
}

highp float gb_decode_float(int gb_dtype, highp uint gb_bits)
{
    return gb_dtype == DTYPE_FLOAT32 ? uintBitsToFloat(gb_bits)
         : gb_dtype == DTYPE_FLOAT16 ? gb_unpack2(gb_bits).x
         : gb_dtype == DTYPE_UINT32 ? float(gb_bits) : float(gb_extend(gb_dtype, gb_bits));
}

highp int gb_decode_int(int gb_dtype, highp uint gb_bits)
{
    return DTYPE_IS_FLOAT(gb_dtype) ? int(gb_saturate(DTYPE_INT32, gb_decode_float(gb_dtype, gb_bits)))
                                    : gb_extend(gb_dtype, gb_bits);
}

highp uint gb_decode_uint(int gb_dtype, highp uint gb_bits)
{
    return DTYPE_IS_FLOAT(gb_dtype) ? gb_saturate(DTYPE_UINT32, gb_decode_float(gb_dtype, gb_bits))
                                    : uint(gb_extend(gb_dtype, gb_bits));
}

// To an element's bits, with zeros above them.

highp uint gb_encode(int gb_dtype, highp float gb_x)
{
    return gb_dtype == DTYPE_FLOAT32 ? floatBitsToUint(gb_x)
         : gb_dtype == DTYPE_FLOAT16 ? gb_pack2(vec2(gb_x, 0.0))
         : gb_dtype == DTYPE_BOOL ? uint(gb_decode_bool(DTYPE_FLOAT32, floatBitsToUint(gb_x)))
         : gb_saturate(gb_dtype, gb_x) & gb_mask(gb_dtype);
}

highp uint gb_encode(int gb_dtype, highp uint gb_x)
{
    return DTYPE_IS_FLOAT(gb_dtype) ? gb_encode(gb_dtype, float(gb_x))
         : gb_dtype == DTYPE_BOOL ? uint(gb_x != 0u) : gb_x & gb_mask(gb_dtype);
}

highp uint gb_encode(int gb_dtype, highp int gb_x)
{
    return DTYPE_IS_FLOAT(gb_dtype) ? gb_encode(gb_dtype, float(gb_x)) : gb_encode(gb_dtype, uint(gb_x));
}

highp uint gb_encode(int gb_dtype, bool gb_x) { return gb_encode(gb_dtype, uint(gb_x)); }

#define GB_BIT_OF(dtype, at) (DTYPE_SIZE(dtype) == 4 ? 0u : (uint(at) & 3u) << 3)
#define GB_LOAD_BITS(dtype, ptr, at) (ptr[uint(at) >> 2] >> GB_BIT_OF(dtype, at))

// Narrow elements share a word with other invocations' elements, so only atomics may change it.
// That is why the buffer cannot be `writeonly`.
#define GB_STORE_BITS(dtype, ptr, at, bits) GB_STATEMENT(                          \
    highp uint gb_byte = uint(at); highp uint gb_new = bits;                        \
    if (DTYPE_SIZE(dtype) == 4) ptr[gb_byte >> 2] = gb_new;                         \
    else {                                                                          \
        atomicAnd(ptr[gb_byte >> 2], ~(gb_mask(dtype) << GB_BIT_OF(dtype, gb_byte))); \
        atomicOr(ptr[gb_byte >> 2], gb_new << GB_BIT_OF(dtype, gb_byte));           \
    })

#define GB_ENCODE_LANE(lane) gb_encode(gb_dtype, gb_v.lane)
#define GB_DECODE_LANE(lane) gb_decode(gb_like.x, gb_dtype, gb_bits.lane)

// The first argument of gb_decode only picks the type: Mesa has no token pasting in GLSL ES.
#define GB_TYPED(precision_, scalar, vector, decode)                                         \
    precision_ scalar gb_decode(scalar gb_like, int gb_dtype, highp uint gb_bits)            \
    {                                                                                        \
        return decode(gb_dtype, gb_bits);                                                    \
    }                                                                                        \
    precision_ vector gb_decode(vector gb_like, int gb_dtype, highp uvec4 gb_bits)           \
    {                                                                                        \
        return GB_EACH(vector, GB_DECODE_LANE);                                              \
    }                                                                                        \
    highp uvec4 gb_encode(int gb_dtype, precision_ vector gb_v)                              \
    {                                                                                        \
        return GB_EACH(uvec4, GB_ENCODE_LANE);                                               \
    }
#define GB_NO_PRECISION
GB_TYPED(highp, float, vec4, gb_decode_float)
GB_TYPED(highp, int, ivec4, gb_decode_int)
GB_TYPED(highp, uint, uvec4, gb_decode_uint)
GB_TYPED(GB_NO_PRECISION, bool, bvec4, gb_decode_bool)

#define GB_DECODE(type, dtype, bits) gb_decode(type(0), dtype, bits)

// `type` is float, int, uint or bool.
#define LOAD_TYPED(type, dtype, ptr, at) GB_DECODE(type, dtype, GB_LOAD_BITS(dtype, ptr, at))
#define STORE_TYPED(dtype, ptr, at, value) GB_STORE_BITS(dtype, ptr, at, gb_encode(dtype, value))

// Four consecutive elements. `type` is vec4, ivec4, uvec4 or bvec4. The partial forms touch only
// the first n; the lanes that a load leaves out are zero.

#define GB_LANE_AT(dtype, at, lane) uint(at) + uint(lane * DTYPE_SIZE(dtype))
#define GB_LOAD_LANE(dtype, ptr, at, n, lane) \
    (lane < int(n) ? GB_LOAD_BITS(dtype, ptr, GB_LANE_AT(dtype, at, lane)) : 0u)
#define GB_STORE_LANE(dtype, ptr, lane) \
    if (lane < gb_count) GB_STORE_BITS(dtype, ptr, GB_LANE_AT(dtype, gb_start, lane), gb_lanes[lane])

#define VLOAD4_PARTIAL_TYPED(type, dtype, ptr, at, n)                                          \
    GB_DECODE(type, dtype, uvec4(                                                              \
        GB_LOAD_LANE(dtype, ptr, at, n, 0), GB_LOAD_LANE(dtype, ptr, at, n, 1),                \
        GB_LOAD_LANE(dtype, ptr, at, n, 2), GB_LOAD_LANE(dtype, ptr, at, n, 3)))
#define VSTORE4_PARTIAL_TYPED(dtype, ptr, at, value, n) GB_STATEMENT(                          \
    highp uint gb_start = uint(at); highp int gb_count = int(n);                               \
    highp uvec4 gb_lanes = gb_encode(dtype, value);                                            \
    GB_STORE_LANE(dtype, ptr, 0); GB_STORE_LANE(dtype, ptr, 1);                                \
    GB_STORE_LANE(dtype, ptr, 2); GB_STORE_LANE(dtype, ptr, 3))
#define VLOAD4_TYPED(type, dtype, ptr, at) VLOAD4_PARTIAL_TYPED(type, dtype, ptr, at, 4)
#define VSTORE4_TYPED(dtype, ptr, at, value) VSTORE4_PARTIAL_TYPED(dtype, ptr, at, value, 4)

#endif
