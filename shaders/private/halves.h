// What a float of a low precision becomes when it is held in GB_ROUNDING_BITS bits, 16 or 32.

highp vec2 gb_rounded(highp vec2 gb_v)
{
#if GB_ROUNDING_BITS == 16
    gb_v = unpackHalf2x16(packHalf2x16(gb_v));
#endif
    return gb_v;
}

highp float gb_rounded(highp float gb_v) { return gb_rounded(vec2(gb_v))[0]; }
highp vec3 gb_rounded(highp vec3 gb_v) { return vec3(gb_rounded(vec2(gb_v)), gb_rounded(gb_v[2])); }
highp vec4 gb_rounded(highp vec4 gb_v) { return vec4(gb_rounded(vec3(gb_v)), gb_rounded(gb_v[3])); }
