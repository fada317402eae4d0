// What checked mode, printf and the loop test add to a shader. kernel/report.py reads the buffer:
//
//     a flag for loops cut short, and the number of prints
//     for each site: its failures, ~(first invocation), and a ring of candidates for that one
//     the shadow: a word for each word of the buffers that are written
//     the prints
//
// It comes after the caller's macros, so every name starts with gb_. Nothing here loops before the
// shader's own `main` has ended, since a driver with a loop cap would count that too.

layout(std430, binding = GB_REPORT_BINDING) buffer gb_Report { highp uint gb_report_words[]; };

uniform highp uvec2 gb_extent;  // of the launch, in x and y
uniform highp uvec3 gb_team;    // the invocations that may share words: a group, or one alone
highp uint gb_invocation, gb_owner;

highp uint gb_number(highp uvec3 gb_id)
{
    return (gb_id[2] * gb_extent[1] + gb_id[1]) * gb_extent[0] + gb_id[0];
}

void gb_begin()
{
    gb_invocation = gb_number(gl_GlobalInvocationID);
    gb_owner = gb_number(gl_GlobalInvocationID / gb_team * gb_team) & 0x3fffffffu;
}

uniform highp uint gb_two;

// Once an invocation has spent its budget, every loop ends after one turn.
void gb_test_loops()
{
    highp uint gb_turns = 0u;
    while (gb_turns < gb_two) ++gb_turns;
    if (gb_turns < gb_two) gb_report_words[0] = 1u;
}

#ifdef GB_REPORT_CHECKS

highp uint gb_index(highp int gb_i) { return uint(gb_i); }
highp uint gb_index(highp uint gb_i) { return gb_i; }

// How far a byte lies past the last start before it, on an axis of (stride, length - 1).
highp uint gb_within(highp uint gb_byte, highp uvec2 gb_axis)
{
    return gb_byte - min(gb_byte / gb_axis[0], gb_axis[1]) * gb_axis[0];
}

// A site holds this invocation's number of failures, and the index and rival of its first.
void gb_note(inout highp uvec3 gb_site, bool gb_failed, highp uvec2 gb_facts)
{
    gb_site = uvec3(gb_site[0] + uint(gb_failed),
                    gb_site[0] == 0u ? gb_facts : uvec2(gb_site[1], gb_site[2]));
}

// No atomic is wide enough for an invocation and its index together. So each invocation that is
// the lowest so far enters a ring of 64, and the host picks the lowest from there.
void gb_report(highp uint gb_n, highp uvec3 gb_site)
{
    if (gb_site[0] == 0u) return;
    highp uint gb_at = 2u + gb_n * (3u + 3u * 64u);
    atomicAdd(gb_report_words[gb_at], gb_site[0]);
    if (atomicMax(gb_report_words[gb_at + 1u], ~gb_invocation) >= ~gb_invocation) return;
    gb_at += 3u + 3u * (atomicAdd(gb_report_words[gb_at + 2u], 1u) & 63u);
    gb_report_words[gb_at] = gb_invocation;
    gb_report_words[gb_at + 1u] = gb_site[1];
    gb_report_words[gb_at + 2u] = gb_site[2];
}

// A shadow word holds an owner and, above it, a state that only ever rises: 1 for read, 2 for read
// by several, 3 for written. Of two accesses in conflict the later sees the earlier, in any order.
uniform highp uint gb_shadow_end;

void gb_read(highp uint gb_at, inout highp uint gb_rival)
{
    if (gb_at >= gb_shadow_end) return;
    highp uint gb_old = atomicMax(gb_report_words[gb_at], 0x40000000u | gb_owner);
    if (gb_old >> 30 == 1u && (gb_old & 0x3fffffffu) != gb_owner) {
        gb_old = atomicMax(gb_report_words[gb_at], 0x80000000u | gb_owner);
    }
    if (gb_old >> 30 == 3u && (gb_old & 0x3fffffffu) != gb_owner) gb_rival = gb_old;
}

void gb_write(highp uint gb_at, inout highp uint gb_rival)
{
    if (gb_at >= gb_shadow_end) return;
    highp uint gb_old = atomicMax(gb_report_words[gb_at], 0xc0000000u | gb_owner);
    if (gb_old >> 30 == 2u || (gb_old != 0u && (gb_old & 0x3fffffffu) != gb_owner)) gb_rival = gb_old;
}

#endif
#ifdef GB_REPORT_PRINTS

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

#endif
