// The records of a trace. debug/passes/trace.py writes the calls, and describes the words.

uniform highp uvec3 gb_traced;        // the global ID of the invocation
uniform highp uvec3 gb_traced_group;
uniform highp uvec3 gb_trace_room;    // records at the start, in the ring at the end, and in the log
uniform highp uvec4 gb_wanted;        // a variable's number, and a word or a texel of it

bool gb_is_traced, gb_is_logged, gb_writes_wanted = false;
highp uint gb_records = 0u, gb_steps = 0u, gb_barriers = 0u, gb_last_logged = 0u;

// The shader's own names may hide GLSL's functions.
highp uint gb_word(highp float gb_x) { return floatBitsToUint(gb_x); }
highp uint gb_word(highp int gb_x) { return uint(gb_x); }
highp uint gb_word(highp uint gb_x) { return gb_x; }
highp uint gb_word(bool gb_x) { return uint(gb_x); }

void gb_begin_trace()
{
    gb_is_traced = gb_trace_room[0] != 0u && gl_GlobalInvocationID == gb_traced;
    gb_is_logged = gb_trace_room[2] != 0u && gl_WorkGroupID == gb_traced_group;
}

// Where the next record starts.
highp uint gb_next_record(highp uint gb_head)
{
    highp uint gb_n = gb_records++, gb_first = gb_trace_room[0];
    gb_steps += uint(gb_head % GB_MAX_PARTS == 0u);
    if (gb_n >= gb_first) gb_n = gb_first + (gb_n - gb_first) % max(gb_trace_room[1], 1u);
    return gb_trace_start + GB_HEADER_WORDS + GB_RECORD_WORDS * gb_n;
}

// Where the next entry of the log starts. Those that do not fit all go to one spare place.
highp uint gb_next_entry()
{
    gb_last_logged = atomicAdd(gb_report_words[gb_trace_start + 2u], 1u) + 1u;
    highp uint gb_n = gb_trace_room[0] + gb_trace_room[1] + min(gb_last_logged - 1u, gb_trace_room[2]);
    return gb_trace_start + GB_HEADER_WORDS + GB_RECORD_WORDS * gb_n;
}

// A store to `gb_count` words from `gb_first` on, of which it may skip those set in `gb_gaps`.
bool gb_store_words(highp uint gb_variable, highp uint gb_first, highp uint gb_count, highp uint gb_gaps)
{
    highp uint gb_k = gb_wanted[1] - gb_first;
    bool gb_is_own = gb_k < gb_count && (gb_gaps >> min(gb_k, 31u) & 1u) == 0u;
    return gb_writes_wanted = gb_writes_wanted || (gb_wanted[0] == gb_variable && gb_is_own);
}

// The variable is 0 for a function's parameter, which may be any image.
bool gb_store_texel(highp uint gb_variable, highp uvec3 gb_at)
{
    bool gb_is_image = gb_variable == 0u ? gb_wanted[0] >= GB_FIRST_IMAGE : gb_wanted[0] == gb_variable;
    return gb_writes_wanted = gb_writes_wanted || (gb_is_image && gb_at == gb_wanted.yzw);
}

void gb_end_trace()
{
    if (gb_writes_wanted && atomicAdd(gb_report_words[gb_trace_start + 3u], 1u) == 0u) {
        gb_report_words[gb_trace_start + 4u] = gl_GlobalInvocationID[0];
        gb_report_words[gb_trace_start + 5u] = gl_GlobalInvocationID[1];
        gb_report_words[gb_trace_start + 6u] = gl_GlobalInvocationID[2];
    }
#if GB_IN_FULL
    if (gb_is_traced) {
        gb_report_words[gb_trace_start] = gb_records;
        gb_report_words[gb_trace_start + 1u] = gb_steps;
        gb_report_words[gb_trace_start + 7u] = uint(gb_writes_wanted);
    }
#endif
}
