// Barriers that run only if the whole group reaches them; see check/passes/barriers.py.

highp uint gb_split = 0u;  // the line on which the group disagreed, or 0; the same in all of it
highp uint gb_votes = 0u;
bool gb_is_lost = false;   // whether this invocation has come to a barrier while it was split

void gb_pass_barrier()
{
#if GB_FENCES
    gb_publish_fences();
#endif
    memoryBarrierBuffer();  // for the shadows; the shader's own writes need a fence of its own
    barrier();
    gb_epoch = min(gb_epoch + 1u, GB_LAST_EPOCH);
}

void gb_barrier(highp uint gb_site)
{
    if (gb_split == 0u) {
        gb_pass_barrier();
    } else {
        // Report now: llvmpipe may never resume an invocation after others of its group have ended.
        gb_report(1u, uvec4(gb_site, gb_split, 0u, 0u));
        gb_is_lost = true;
    }
}

// Each side writes the vote's number into a word of its own. Votes alternate between two pairs of
// words, since a quick invocation may be in the next vote while a slow one still reads this.
bool gb_vote(bool gb_side, highp uint gb_line)
{
    if (gb_split == 0u) {
        highp uint gb_pair = gb_scratch + 2u * (++gb_votes & 1u);
        atomicMax(gb_report_words[gb_pair + uint(gb_side)], gb_votes);
        memoryBarrierBuffer();
        barrier();
        if (atomicOr(gb_report_words[gb_pair + uint(!gb_side)], 0u) == gb_votes) gb_split = gb_line;
    }
    return gb_side;
}

// The vote on a loop's condition. A loop whose barriers are skipped might never end, so it stops.
bool gb_vote_to_go_on(bool gb_side, highp uint gb_line)
{
    return gb_vote(gb_side, gb_line) && !gb_is_lost;
}

void gb_rejoin(highp uint gb_before)
{
    gb_split = gb_before;
    gb_is_lost = gb_is_lost && gb_before != 0u;
}
