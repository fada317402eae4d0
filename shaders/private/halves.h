// Rounding floats to 16 bits, for the sets of variables that gb_halves selects; see debug/passes/precision.py.

uniform highp uint gb_halves[GB_SET_WORDS];
uniform highp uint gb_most_iterations;  // of one loop in one invocation; 0 for no limit

bool gb_is_half(highp uint gb_set) { return (gb_halves[gb_set / 32u] >> gb_set % 32u & 1u) != 0u; }

void gb_note_iterations(highp uint gb_count)
{
    if (gb_precision_start != 0u && gb_count > gb_report_words[gb_precision_start])
        atomicMax(gb_report_words[gb_precision_start], gb_count);
}

// To the nearest even, with subnormals. By hand, since a driver may take
// unpackHalf2x16(packHalf2x16(x)) for x, or truncate in it.
highp float gb_rounded(highp float gb_x, bool gb_on)
{
    highp uint gb_bits = floatBitsToUint(gb_x), gb_size = gb_bits & 0x7fffffffu;
    highp uint gb_near = gb_size + 0xfffu + (gb_size >> 13 & 1u) & ~0x1fffu;
    highp uint gb_small = floatBitsToUint(roundEven(abs(gb_x) * 16777216.0) * 5.9604644775390625e-8);
    gb_near = gb_near > 0x477fe000u ? 0x7f800000u : gb_near;
    gb_near = gb_size < 0x38800000u ? gb_small : gb_near;
    return uintBitsToFloat(gb_bits + (gb_near - gb_size) * uint(gb_on && gb_size < 0x7f800000u));
}

#define GB_PARTS_2 gb_rounded(gb_v[0], gb_on), gb_rounded(gb_v[1], gb_on)
#define GB_PARTS_3 GB_PARTS_2, gb_rounded(gb_v[2], gb_on)
#define GB_PARTS_4 GB_PARTS_3, gb_rounded(gb_v[3], gb_on)
#define GB_ROUNDS(gb_type, gb_parts) \
    highp gb_type gb_rounded(highp gb_type gb_v, bool gb_on) { return gb_type(gb_parts); }
GB_ROUNDS(vec2, GB_PARTS_2) GB_ROUNDS(vec3, GB_PARTS_3) GB_ROUNDS(vec4, GB_PARTS_4)
GB_ROUNDS(mat2, GB_PARTS_2) GB_ROUNDS(mat2x3, GB_PARTS_2) GB_ROUNDS(mat2x4, GB_PARTS_2)
GB_ROUNDS(mat3x2, GB_PARTS_3) GB_ROUNDS(mat3, GB_PARTS_3) GB_ROUNDS(mat3x4, GB_PARTS_3)
GB_ROUNDS(mat4x2, GB_PARTS_4) GB_ROUNDS(mat4x3, GB_PARTS_4) GB_ROUNDS(mat4, GB_PARTS_4)

// A scalar's length is its absolute value. A vector's squares are held in 16 bits.
highp float gb_length(highp float gb_v, bool gb_on) { return abs(gb_v); }
highp float gb_distance(highp float gb_a, highp float gb_b, bool gb_on) { return abs(gb_a - gb_b); }
highp float gb_normalize(highp float gb_v, bool gb_on) { return normalize(gb_v); }
#define GB_SQUARES(gb_type)                                                                  \
    highp float gb_length(highp gb_type gb_v, bool gb_on)                                    \
    { return gb_on ? sqrt(gb_rounded(dot(gb_v, gb_v), true)) : length(gb_v); }               \
    highp float gb_distance(highp gb_type gb_a, highp gb_type gb_b, bool gb_on)              \
    { return gb_length(gb_rounded(gb_a - gb_b, gb_on), gb_on); }                             \
    highp gb_type gb_normalize(highp gb_type gb_v, bool gb_on)                               \
    { return gb_on ? gb_v / gb_rounded(gb_length(gb_v, true), true) : normalize(gb_v); }
GB_SQUARES(vec2) GB_SQUARES(vec3) GB_SQUARES(vec4)
