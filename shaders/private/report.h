// The buffer that checked mode, printf and the loop test add to a shader. check/report.py reads it:
//
//     flags (1: a loop was cut short; 2: too many barriers to count), and the number of prints
//     for each site: its failures, ~(first invocation), and a ring of candidates for that one
//     scratch, for each group of one dispatch: its votes, the shadow of its shared memory, and
//         its counts of fences
//     the shadow of the buffers and images that are written
//     the release and acquire times of each group or invocation
//     the prints
//
// These headers come after the caller's macros, so every name starts with gb_. Nothing here loops
// without need, since a driver with a loop cap would count that too.

layout(std430, binding = GB_REPORT_BINDING) coherent buffer gb_Report { highp uint gb_report_words[]; };

uniform highp uvec2 gb_extent;  // of the launch, in x and y
uniform highp uint gb_two;
highp uint gb_invocation;

highp uint gb_flatten(highp uvec3 gb_at, highp uvec2 gb_size)
{
    return (gb_at[2] * gb_size[1] + gb_at[1]) * gb_size[0] + gb_at[0];
}

// Detects Mesa 22's loop cap: once an invocation has hit it, every loop ends after one iteration.
void gb_test_loops()
{
    highp uint gb_iterations = 0u;
    while (gb_iterations < gb_two) ++gb_iterations;
    if (gb_iterations < gb_two) atomicOr(gb_report_words[0], 1u);
}
