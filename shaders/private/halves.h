// What a float of a low precision becomes when it is held in GB_ROUNDING_BITS bits, 16 or 32.

highp float gb_rounded(highp float gb_x)
{
#if GB_ROUNDING_BITS == 16
    // By hand, since a driver may take unpackHalf2x16(packHalf2x16(x)) for x, or truncate in it.
    highp uint gb_bits = floatBitsToUint(gb_x), gb_size = gb_bits & 0x7fffffffu;
    if (gb_size < 0x38800000u) return roundEven(gb_x * 16777216.0) / 16777216.0;  // subnormal
    if (gb_size >= 0x7f800000u) return gb_x;
    highp uint gb_near = gb_size + 0xfffu + (gb_size >> 13 & 1u) & ~0x1fffu;
    gb_x = uintBitsToFloat(gb_bits - gb_size + (gb_near > 0x477fe000u ? 0x7f800000u : gb_near));
#endif
    return gb_x;
}

highp vec2 gb_rounded(highp vec2 gb_v) { return vec2(gb_rounded(gb_v[0]), gb_rounded(gb_v[1])); }
highp vec3 gb_rounded(highp vec3 gb_v) { return vec3(gb_rounded(vec2(gb_v)), gb_rounded(gb_v[2])); }
highp vec4 gb_rounded(highp vec4 gb_v) { return vec4(gb_rounded(vec3(gb_v)), gb_rounded(gb_v[3])); }

#define GB_COLUMNS_2 gb_rounded(gb_m[0]), gb_rounded(gb_m[1])
#define GB_COLUMNS_3 GB_COLUMNS_2, gb_rounded(gb_m[2])
#define GB_COLUMNS_4 GB_COLUMNS_3, gb_rounded(gb_m[3])
#define GB_MATRIX(gb_type, gb_columns) \
    highp gb_type gb_rounded(highp gb_type gb_m) { return gb_type(gb_columns); }
GB_MATRIX(mat2, GB_COLUMNS_2) GB_MATRIX(mat2x3, GB_COLUMNS_2) GB_MATRIX(mat2x4, GB_COLUMNS_2)
GB_MATRIX(mat3x2, GB_COLUMNS_3) GB_MATRIX(mat3, GB_COLUMNS_3) GB_MATRIX(mat3x4, GB_COLUMNS_3)
GB_MATRIX(mat4x2, GB_COLUMNS_4) GB_MATRIX(mat4x3, GB_COLUMNS_4) GB_MATRIX(mat4, GB_COLUMNS_4)
