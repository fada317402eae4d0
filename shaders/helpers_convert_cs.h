// Dtypes, rounding, saturation and quantization.
//
// A dtype or rounding mode is an argument. Give a constant, and the compiler keeps only its case.
// Whatever takes a scalar here also takes a vector of four.

#ifndef GB_HELPERS_CONVERT_CS_H
#define GB_HELPERS_CONVERT_CS_H

// The low four bits are the size in bytes, and the rest is the kind.
#define DTYPE_UINT8 1
#define DTYPE_UINT16 2
#define DTYPE_UINT32 4
#define DTYPE_INT8 17
#define DTYPE_INT16 18
#define DTYPE_INT32 20
#define DTYPE_FLOAT16 34
#define DTYPE_FLOAT32 36
#define DTYPE_BOOL 49

#define DTYPE_SIZE(dtype) ((dtype) & 15)
#define DTYPE_IS_SIGNED(dtype) ((dtype) >> 4 == 1)
#define DTYPE_IS_FLOAT(dtype) ((dtype) >> 4 == 2)

#define ROUND_TOWARD_ZERO 0
#define ROUND_FLOOR 1
#define ROUND_NEAREST_EVEN 2
#define ROUND_NEAREST_AWAY 3

// By its bits, since isnan() may always be false in GLSL ES.
bool gb_is_nan(highp float gb_x) { return (floatBitsToUint(gb_x) & 0x7fffffffu) > 0x7f800000u; }

highp uint gb_highest(int gb_dtype)
{
    const highp uint gb_ones = 0xffffffffu;
    return gb_ones >> (32 - 8 * DTYPE_SIZE(gb_dtype) + int(DTYPE_IS_SIGNED(gb_dtype)));
}

highp int gb_lowest(int gb_dtype) { return DTYPE_IS_SIGNED(gb_dtype) ? ~int(gb_highest(gb_dtype)) : 0; }

highp float round_to_integer(highp float gb_x, int gb_mode)
{
    if (gb_mode == ROUND_FLOOR) return floor(gb_x);
    if (gb_mode == ROUND_NEAREST_EVEN) return roundEven(gb_x);
    highp float gb_whole = trunc(gb_x);
    bool gb_away = gb_mode == ROUND_NEAREST_AWAY && abs(gb_x - gb_whole) >= 0.5;
    return gb_away ? gb_whole + sign(gb_x) : gb_whole;
}

// The nearest value of an integer dtype, as 32 bits. A float is truncated, and NaN gives 0.

highp uint gb_saturate(int gb_dtype, highp uint gb_x) { return min(gb_x, gb_highest(gb_dtype)); }

highp uint gb_saturate(int gb_dtype, highp int gb_x)
{
    return uint(clamp(gb_x, gb_lowest(gb_dtype), int(min(gb_highest(gb_dtype), 0x7fffffffu))));
}

highp uint gb_saturate(int gb_dtype, highp float gb_x)
{
    // int() is undefined out of range, and the highest 32-bit values are no floats.
    highp float gb_top = gb_dtype == DTYPE_UINT32 ? 4294967040.0
                       : gb_dtype == DTYPE_INT32 ? 2147483520.0 : float(gb_highest(gb_dtype));
    highp float gb_safe = clamp(gb_is_nan(gb_x) ? 0.0 : gb_x, float(gb_lowest(gb_dtype)), gb_top);
    highp uint gb_bits = gb_dtype == DTYPE_UINT32 ? uint(gb_safe) : uint(int(gb_safe));
    bool gb_above = DTYPE_SIZE(gb_dtype) == 4 && !gb_is_nan(gb_x) && gb_x > gb_top;
    return gb_above ? gb_highest(gb_dtype) : gb_bits;
}

// Saturating sums of two values that both fit the dtype.

highp uint add_sat(int gb_dtype, highp uint gb_a, highp uint gb_b)
{
    return gb_a + min(gb_b, gb_highest(gb_dtype) - gb_a);
}

highp uint sub_sat(int gb_dtype, highp uint gb_a, highp uint gb_b) { return gb_a - min(gb_a, gb_b); }

highp int add_sat(int gb_dtype, highp int gb_a, highp int gb_b)
{
    highp int gb_sum = int(uint(gb_a) + uint(gb_b));
    if (DTYPE_SIZE(gb_dtype) < 4) return int(gb_saturate(gb_dtype, gb_sum));
    return ((gb_sum ^ gb_a) & (gb_sum ^ gb_b)) < 0 ? (gb_a >> 31) ^ 0x7fffffff : gb_sum;
}

highp int sub_sat(int gb_dtype, highp int gb_a, highp int gb_b)
{
    highp int gb_rest = int(uint(gb_a) - uint(gb_b));
    if (DTYPE_SIZE(gb_dtype) < 4) return int(gb_saturate(gb_dtype, gb_rest));
    return ((gb_a ^ gb_b) & (gb_a ^ gb_rest)) < 0 ? (gb_a >> 31) ^ 0x7fffffff : gb_rest;
}

// For 8-bit and 16-bit dtypes: real = (code - zero_point) * scale.

highp float dequantize(highp int gb_code, highp float gb_scale, highp int gb_zero_point)
{
    return (float(gb_code) - float(gb_zero_point)) * gb_scale;
}

// Ties go to the even code, and NaN to the zero point.
highp int quantize(int gb_dtype, highp float gb_real, highp float gb_scale, highp int gb_zero_point)
{
    // Division may be a few units off in the last place, which would break a tie. A tie ends in
    // zeros, so erring upwards and then cutting those places off restores it.
    bool gb_is_byte = DTYPE_SIZE(gb_dtype) == 1;
    highp float gb_inverse = uintBitsToFloat(floatBitsToUint(1.0 / gb_scale) + (gb_is_byte ? 3u : 2u));
    highp uint gb_bits = floatBitsToUint(gb_real * gb_inverse) & ~(gb_is_byte ? 15u : 7u);
#ifdef GL_ES
    highp float gb_steps = gb_is_nan(gb_real) ? 0.0 : uintBitsToFloat(gb_bits);
#else  // one instruction fewer, where requantizing is bound by arithmetic
    highp float gb_steps = isnan(gb_real) ? 0.0 : uintBitsToFloat(gb_bits);
#endif
    highp ivec2 gb_range = ivec2(gb_lowest(gb_dtype), gb_highest(gb_dtype)) - gb_zero_point;
    gb_steps = roundEven(clamp(gb_steps, float(gb_range.x), float(gb_range.y)));
    // Adding 1.5 * 2^23 leaves a whole number in the low bits; on GPUs, int() takes four times as long.
    return floatBitsToInt(gb_steps + float(0xc00000 + gb_zero_point)) - 0x4b400000;
}

#define GB_EACH(type, call) type(call(x), call(y), call(z), call(w))

#define GB_ROUND_LANE(lane) round_to_integer(gb_v.lane, gb_mode)
highp vec4 round_to_integer(highp vec4 gb_v, int gb_mode) { return GB_EACH(vec4, GB_ROUND_LANE); }

#define GB_SATURATE_LANE(lane) gb_saturate(gb_dtype, gb_v.lane)
#define GB_SATURATE4(type) \
    highp uvec4 gb_saturate(int gb_dtype, highp type gb_v) { return GB_EACH(uvec4, GB_SATURATE_LANE); }
GB_SATURATE4(vec4) GB_SATURATE4(ivec4) GB_SATURATE4(uvec4)

#define GB_ADD_LANE(lane) add_sat(gb_dtype, gb_a.lane, gb_b.lane)
#define GB_SUB_LANE(lane) sub_sat(gb_dtype, gb_a.lane, gb_b.lane)
#define GB_SUM4(type, name, call) \
    highp type name(int gb_dtype, highp type gb_a, highp type gb_b) { return GB_EACH(type, call); }
GB_SUM4(ivec4, add_sat, GB_ADD_LANE) GB_SUM4(uvec4, add_sat, GB_ADD_LANE)
GB_SUM4(ivec4, sub_sat, GB_SUB_LANE) GB_SUM4(uvec4, sub_sat, GB_SUB_LANE)

highp vec4 dequantize(highp ivec4 gb_codes, highp float gb_scale, highp int gb_zero_point)
{
    return vec4(gb_codes - gb_zero_point) * gb_scale;
}

#define GB_QUANTIZE_LANE(lane) quantize(gb_dtype, gb_v.lane, gb_scale, gb_zero_point)
highp ivec4 quantize(int gb_dtype, highp vec4 gb_v, highp float gb_scale, highp int gb_zero_point)
{
    return GB_EACH(ivec4, GB_QUANTIZE_LANE);
}

// `type` is the GLSL type of the result: int, uint, ivec4 or uvec4.
#define CONVERT_SAT(type, dtype, value) type(gb_saturate(dtype, value))
#define CONVERT_SAT_ROUND(type, dtype, value, mode) \
    CONVERT_SAT(type, dtype, round_to_integer(value, mode))

#endif
