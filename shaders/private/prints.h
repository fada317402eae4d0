// printf's records, which check/printing.py formats.

uniform highp uvec2 gb_prints;  // where they start, and how many fit

// `gb_type` is four times the kind (float, int, uint, bool), plus the number of the last lane.
struct gb_Value {
    highp uint gb_type;
    highp uvec4 gb_bits;
};

#define GB_VALUES(gb_kind, gb_bits_of, gb_1, gb_2, gb_3, gb_4) \
    gb_Value gb_value(gb_1 gb_v) { return gb_Value(gb_kind, uvec4(gb_bits_of(gb_v))); } \
    gb_Value gb_value(gb_2 gb_v) { return gb_Value(gb_kind + 1u, uvec4(gb_bits_of(gb_v), 0u, 0u)); } \
    gb_Value gb_value(gb_3 gb_v) { return gb_Value(gb_kind + 2u, uvec4(gb_bits_of(gb_v), 0u)); } \
    gb_Value gb_value(gb_4 gb_v) { return gb_Value(gb_kind + 3u, uvec4(gb_bits_of(gb_v))); }
#define GB_AS_GIVEN(gb_v) gb_v
GB_VALUES(0u, floatBitsToUint, highp float, highp vec2, highp vec3, highp vec4)
GB_VALUES(4u, GB_AS_GIVEN, highp int, highp ivec2, highp ivec3, highp ivec4)
GB_VALUES(8u, GB_AS_GIVEN, highp uint, highp uvec2, highp uvec3, highp uvec4)
GB_VALUES(12u, GB_AS_GIVEN, bool, bvec2, bvec3, bvec4)

// Where a new record of `gb_size` words starts, or 0 if it is dropped.
highp uint gb_record(highp uint gb_format, highp uint gb_size)
{
    highp uint gb_n = atomicAdd(gb_report_words[1], 1u), gb_at = gb_prints[0] + gb_n * gb_size;
    if (gb_n >= gb_prints[1]) return 0u;
    gb_report_words[gb_at] = gb_invocation;
    gb_report_words[gb_at + 1u] = gb_format;
    return gb_at;
}

void gb_put(highp uint gb_at, gb_Value gb_v)
{
    gb_report_words[gb_at] = gb_v.gb_type;
    gb_report_words[gb_at + 1u] = gb_v.gb_bits[0];
    gb_report_words[gb_at + 2u] = gb_v.gb_bits[1];
    gb_report_words[gb_at + 3u] = gb_v.gb_bits[2];
    gb_report_words[gb_at + 4u] = gb_v.gb_bits[3];
}
