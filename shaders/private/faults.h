// Recording an invocation's faults, and reporting them. check/passes/checks.py declares the slots.

// The shader's own names may hide GLSL's functions, so checks reach them through these.
highp uint gb_bits(highp float gb_x) { return floatBitsToUint(gb_x); }
bool gb_is_finite(highp float gb_x) { return (gb_bits(gb_x) & 0x7f800000u) != 0x7f800000u; }
bool gb_exceeds(highp float gb_x, highp float gb_most) { return abs(gb_x) > gb_most; }
highp uint gb_level(highp float gb_lod) { return uint(clamp(gb_lod, 0.0, 99.0)); }

bool gb_has_texel(highp uvec4 gb_size, highp uvec3 gb_at, highp uvec3 gb_level)
{
    highp uvec3 gb_own = max(uvec3(gb_size) >> (gb_level & 31u), min(uvec3(gb_size), 1u));
    return all(lessThan(gb_at, gb_own));
}

// `gb_size` ends with the number of levels, and `gb_shrinks` is 1 for the axes that they halve.
bool gb_lacks_levels(highp uvec4 gb_size, highp uvec3 gb_shrinks)
{
    return uvec3(gb_size) * gb_shrinks >> gb_size[3] != uvec3(0u);
}

// Whether a texel came from words of GB_POISON, as channels of 32 bits, float16 or four bytes.
bool gb_is_poison(highp uvec4 gb_texel)
{
    return gb_texel[0] == GB_POISON || gb_texel == (uvec4(GB_POISON) >> uvec4(0, 8, 16, 24) & 255u);
}
bool gb_is_poison(highp ivec4 gb_texel) { return uint(gb_texel[0]) == GB_POISON; }
bool gb_is_poison(highp vec4 gb_texel)
{
    // A float16 NaN loses its payload on the way, so the finite half has to identify it.
    bool gb_is_halves = gb_texel[0] == unpackHalf2x16(GB_POISON)[0] && !gb_is_finite(gb_texel[1]);
    return gb_bits(gb_texel[0]) == GB_POISON || gb_is_halves || packUnorm4x8(gb_texel) == GB_POISON;
}

highp int gb_wide(highp int gb_i) { return gb_i; }
highp uint gb_wide(highp uint gb_i) { return gb_i; }

// How far a byte lies past the last start before it, on an axis of (stride, length - 1).
highp uint gb_within(highp uint gb_byte, highp uvec2 gb_axis)
{
    return gb_byte - min(gb_byte / gb_axis[0], gb_axis[1]) * gb_axis[0];
}

// A slot holds the site and the three recorded words of its first fault, and that site's count.
#define GB_NOTE(gb_count, gb_facts)                          \
    (gb_facts += gb_new * uint(gb_failed && gb_count == 0u), \
     gb_count += uint(gb_failed && gb_facts[0] == gb_new[0]), true)

#define GB_PICK(gb_slot, gb_its_count, gb_its_facts) \
    gb_is = uint(gb_k == gb_slot), gb_count += gb_its_count * gb_is, gb_facts += gb_its_facts * gb_is

// No atomic is wide enough for an invocation and its recorded words together. So each invocation
// that is the lowest so far adds an entry to a ring buffer of 64, where the host finds the lowest.
void gb_report(highp uint gb_count, highp uvec4 gb_facts)
{
    if (gb_count == 0u) return;
    highp uint gb_at = 2u + gb_facts[0] * (3u + 4u * 64u);
    atomicAdd(gb_report_words[gb_at], gb_count);
    if (atomicMax(gb_report_words[gb_at + 1u], ~gb_invocation) >= ~gb_invocation) return;
    gb_at += 3u + 4u * (atomicAdd(gb_report_words[gb_at + 2u], 1u) & 63u);
    gb_report_words[gb_at] = gb_invocation;
    gb_report_words[gb_at + 1u] = gb_facts[1];
    gb_report_words[gb_at + 2u] = gb_facts[2];
    gb_report_words[gb_at + 3u] = gb_facts[3];
}
