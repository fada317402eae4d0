// What a texel becomes in a narrow format, for an image whose texture has 32 bits instead.
//
// gb_format is that format's largest code, negated for snorm. It is 1 for float16, and 0 for an
// image that really has the format that it declares.

highp vec4 gb_in_format(highp vec4 gb_v, highp int gb_format)
{
    if (gb_format == 0) return gb_v;
    highp uvec4 gb_bits = floatBitsToUint(gb_v);
    if (gb_format == 1) {
        // Scaled by a power of two, so that float16's last place is 1.
        highp uvec4 gb_exponent = clamp(gb_bits & 0x7f800000u, 0x38800000u, 0x47800000u);
        highp vec4 gb_near = roundEven(gb_v * uintBitsToFloat(0x84000000u - gb_exponent))
                           * uintBitsToFloat(gb_exponent - 0x05000000u);
        highp vec4 gb_infinity = uintBitsToFloat(gb_bits & 0x80000000u | 0x7f800000u);
        return mix(gb_near, gb_infinity, greaterThan(abs(gb_near), vec4(65504.0)));
    }
    gb_v = mix(gb_v, vec4(0.0), greaterThan(gb_bits & 0x7fffffffu, uvec4(0x7f800000u)));  // NaN
    highp float gb_scale = float(abs(gb_format));
    return roundEven(clamp(gb_v, gb_format < 0 ? -1.0 : 0.0, 1.0) * gb_scale) / gb_scale;
}

highp ivec4 gb_in_format(highp ivec4 gb_v, highp int gb_format)
{
    return gb_format == 0 ? gb_v : clamp(gb_v, -gb_format - 1, gb_format);
}

highp uvec4 gb_in_format(highp uvec4 gb_v, highp int gb_format)
{
    return gb_format == 0 ? gb_v : min(gb_v, uint(gb_format));
}
