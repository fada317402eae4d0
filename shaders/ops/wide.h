// Elements of eight bytes: their bits are a uvec2, with the low word or the real part first.
//
// The host puts this header, or ops/complex.h, before any shader that uses such a dtype. Other
// headers test for WIDE, so shaders of narrower dtypes pay nothing. The functions here overload
// those of helpers_typed_cs.h and ops/elementwise/formulas.h, and take the narrower dtypes too.

#ifndef WIDE
#define WIDE

#include "ops/elementwise/formulas.h"
#include "ops/int64.h"

// These are defined only here, so that a shader without support for them fails to compile.
#define DTYPE_UINT64 8
#define DTYPE_INT64 24
#define DTYPE_COMPLEX64 72
#define DTYPE_IS_WIDE(dtype) (DTYPE_SIZE(dtype) == 8)

// The dtype to give to a 32-bit function, whose shifts would be out of range for a wide one.
#define GB_NARROW(dtype) (dtype == DTYPE_COMPLEX64 ? DTYPE_FLOAT32 : DTYPE_IS_WIDE(dtype) ? dtype - 4 : dtype)

// From bits. The integer functions take integer dtypes, and wrap.

int gb_extend(int dtype, uvec2 bits) { return gb_extend(GB_NARROW(dtype), bits.x); }
int gb_decode_int(int dtype, uvec2 bits) { return gb_decode_int(GB_NARROW(dtype), bits.x); }
uint gb_decode_uint(int dtype, uvec2 bits) { return gb_decode_uint(GB_NARROW(dtype), bits.x); }
Pair gb_decode_Pair(int dtype, uvec2 bits) { return gb_decode_Pair(dtype, bits.x); }

Int64 gb_decode_Int64(int dtype, uvec2 bits)
{
    int low = gb_extend(dtype, bits);
    return Int64(uint(low), DTYPE_IS_WIDE(dtype) ? bits.y : DTYPE_IS_SIGNED(dtype) ? uint(low >> 31) : 0u);
}

Uint64 gb_decode_Uint64(int dtype, uvec2 bits) { return gb_unsigned(gb_decode_Int64(dtype, bits)); }

bool gb_decode_bool(int dtype, uvec2 bits)
{
    return gb_decode_bool(GB_NARROW(dtype), DTYPE_IS_WIDE(dtype) ? bits.x | bits.y : bits.x);
}

float gb_decode_float(int dtype, uvec2 bits)
{
    if (dtype == DTYPE_INT64) return gb_to_float(Int64(bits.x, bits.y));
    if (dtype == DTYPE_UINT64) return gb_to_float(Uint64(bits.x, bits.y));
    return gb_decode_float(GB_NARROW(dtype), bits.x);
}

// A Triple extends the Pair of ops/elementwise/formulas.h to 64 bits, for exact comparisons between
// dtypes. It is three floats that add up to the value: a multiple of 2^40, rounded towards zero, a
// multiple of 2^16, and the rest.
#define Triple vec3

Triple gb_decode_Triple(int dtype, uvec2 bits)
{
    if (DTYPE_IS_FLOAT(dtype)) {
        float x = gb_decode_float(dtype, bits);
        vec2 units = vec2(1099511627776.0, 65536.0), whole = trunc(x * (1.0 / units)) * units;
        if (abs(x) >= 1e20 || !gb_is_finite(x)) return vec3(x, 0.0, 0.0);
        return vec3(whole.x, whole.y - whole.x, x - whole.y);
    }
    Int64 x = gb_decode_Int64(dtype, bits);
    bool is_negative = DTYPE_IS_SIGNED(dtype) && gb_is_negative(x);
    x = gb_negated_if(is_negative, x);
    vec3 digits = vec3(x.high >> 8, gb_funnel(x.high & 255u, x.low, 16u), x.low & 0xffffu);
    return digits * vec3(1099511627776.0, 65536.0, 1.0) * (is_negative ? -1.0 : 1.0);
}

vec2 gb_deciding(Triple a, Triple b)
{
    return gb_ordered(a.x, b.x) && a.x == b.x ? gb_deciding(a.yz, b.yz) : vec2(a.x, b.x);
}

#define GB_HEAD_TAIL(T)                                                                              \
    vec2 gb_head_tail(T x)                                                                           \
    {                                                                                                \
        float head = gb_to_float(x);                                                                 \
        return vec2(head, gb_to_float(gb_signed(gb_subtract(Uint64(x.low, x.high), gb_wrap64(head))))); \
    }
GB_HEAD_TAIL(Int64)
GB_HEAD_TAIL(Uint64)

// To bits, as gb_convert.

uvec2 gb_convert_wide(int dtype, bool saturates, int rounding, float x)
{
    if (!DTYPE_IS_WIDE(dtype) || dtype == DTYPE_COMPLEX64) {
        return uvec2(gb_convert(GB_NARROW(dtype), saturates, rounding, x), 0u);
    }
    float whole = round_to_integer(x, rounding);
    Uint64 wrapped = gb_wrap64(whole);
    uvec2 bits = uvec2(wrapped.low, wrapped.high);
    if (!saturates || gb_is_nan(x)) return bits;
    if (dtype == DTYPE_UINT64) return whole < 0.0 ? uvec2(0u) : whole >= 1.8446744e19 ? uvec2(~0u) : bits;
    return abs(whole) < 9.223372e18 ? bits : whole < 0.0 ? uvec2(0u, 0x80000000u) : uvec2(~0u, 0x7fffffffu);
}

uvec2 gb_convert_wide(int dtype, bool saturates, int rounding, Uint64 x)
{
    if (dtype == DTYPE_BOOL) return uvec2(!gb_is_zero(x), 0u);
    if (!DTYPE_IS_INTEGER(dtype)) return gb_convert_wide(dtype, false, rounding, gb_to_float(x));
    uint top = gb_highest(GB_NARROW(dtype));
    if (saturates) x = gb_min(x, Uint64(DTYPE_IS_WIDE(dtype) ? ~0u : top, DTYPE_IS_WIDE(dtype) ? top : 0u));
    return uvec2(x.low & gb_mask(GB_NARROW(dtype)), x.high);
}

uvec2 gb_convert_wide(int dtype, bool saturates, int rounding, Int64 x)
{
    if (dtype != DTYPE_BOOL && !DTYPE_IS_INTEGER(dtype)) return gb_convert_wide(dtype, false, rounding, gb_to_float(x));
    if (saturates && dtype != DTYPE_INT64) {
        x = gb_max(x, gb_decode_Int64(DTYPE_INT32, uvec2(gb_lowest(GB_NARROW(dtype)), 0u)));
    }
    return gb_convert_wide(dtype, saturates && !gb_is_negative(x), rounding, gb_unsigned(x));
}

#define GB_CONVERT_WIDE(T, own)                                                                     \
    uvec2 gb_convert_wide(int dtype, bool saturates, int rounding, T x)                             \
    {                                                                                               \
        if (!DTYPE_IS_WIDE(dtype)) return uvec2(gb_convert(dtype, saturates, rounding, x), 0u);     \
        return gb_convert_wide(dtype, saturates, rounding, gb_decode_Int64(own, uvec2(x, 0u)));     \
    }
GB_CONVERT_WIDE(int, DTYPE_INT32)
GB_CONVERT_WIDE(uint, DTYPE_UINT32)
GB_CONVERT_WIDE(bool, DTYPE_UINT32)

// Converts a value of any type to `dtype`, and decodes it with the gb_decode function `decode`.
#define GB_CAST(decode, dtype, x) decode(dtype, gb_convert_wide(dtype, false, ROUND_TOWARD_ZERO, x))

// As in ops/special.h.
Int64 gb_whole_power(Int64 a, float b)
{
    float size = gb_power(gb_to_float(a), b), near = roundEven(size);
    if (trunc(b) == b && abs(b) < 2e9) return gb_power(a, GB_CAST(gb_decode_Int64, DTYPE_INT64, b));
    size = abs(size - near) < 1e-6 * abs(size) ? near : size;
    return gb_decode_Int64(DTYPE_INT64, gb_convert_wide(DTYPE_INT64, true, ROUND_TOWARD_ZERO, size));
}

#endif
