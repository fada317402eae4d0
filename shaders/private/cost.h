// Counters and samples for gb.debug.cost; see debug/passes/cost.py. The words of a launch are:
//
//     GB_COST_STRIPES times, so that groups seldom contend: each counter, as a low and a high word
//     for each invocation of a sampled group: its own counters, and GB_COST_BUCKETS for each probe
//
// A `path` stands for the calls and iterations that lead to an instruction, so it is equal in the
// lanes that run that instruction together. In each bucket, a lane keeps the visit with the highest
// hash of its path. The highest in a subgroup is then a random instruction, and every lane that
// took part in it has kept its address.

uniform highp uvec3 gb_cost_sample;  // one group of each x is sampled, y of them; z counters
highp uint gb_cost_group, gb_cost_record = 0u;

void gb_cost_begin()
{
    gb_cost_group = gb_flatten(gl_WorkGroupID, uvec2(gl_NumWorkGroups));
    highp uint gb_every = max(gb_cost_sample[0], 1u), gb_slot = gb_cost_group / gb_every;
    if (gb_slot < gb_cost_sample[1] && gb_cost_group % gb_every == ((gb_slot + 1u) * 0x9E3779B1u >> 8) % gb_every)
        gb_cost_record = gb_cost_start + GB_COST_STRIPES * 2u * GB_COST_COUNTERS
                       + (gb_slot * GB_COST_GROUP + gl_LocalInvocationIndex) * GB_COST_RECORD;
}

highp uint gb_cost_probe(highp uint gb_probe, highp uint gb_path, highp uint gb_word)
{
    if (gb_cost_record != 0u) {
        highp uint gb_hash = (gb_path ^ gb_path >> 15) * 0x2C1B3C6Du;
        gb_hash = (gb_hash ^ gb_hash >> 13) * 0x297A2D39u;
        highp uint gb_at = gb_cost_record + GB_COST_COUNTERS + gb_probe * GB_COST_BUCKETS;
        atomicMax(gb_report_words[gb_at + gb_path % GB_COST_BUCKETS],
                  max(gb_hash >> GB_COST_LINE_BITS, 1u) << GB_COST_LINE_BITS
                  | gb_word / GB_COST_LINE_WORDS & (1u << GB_COST_LINE_BITS) - 1u);
    }
    return 0u;
}

// Each returns its index unchanged. `gb_before` and `gb_after` are offsets in words.
#define GB_COST_INDEX(type) \
highp type gb_cost_step(highp type gb_i, highp uint gb_stride, highp uint gb_before, out highp uint gb_after) \
{ gb_after = gb_before + uint(gb_i) * gb_stride; return gb_i; } \
highp type gb_cost_touch(highp type gb_i, highp uint gb_stride, highp uint gb_before, highp uint gb_probe, highp uint gb_path) \
{ gb_cost_probe(gb_probe, gb_path, gb_before + uint(gb_i) * gb_stride); return gb_i; }
GB_COST_INDEX(int)
GB_COST_INDEX(uint)

// The bound is a uniform, so that this is not unrolled.
void gb_cost_end(highp uint gb_counts[GB_COST_COUNTERS])
{
    for (highp uint gb_k = 0u; gb_k < gb_cost_sample[2]; ++gb_k) {
        highp uint gb_count = gb_counts[gb_k];
        highp uint gb_at = gb_cost_start + (gb_cost_group % GB_COST_STRIPES * GB_COST_COUNTERS + gb_k) * 2u;
        if (gb_count != 0u) {
            if (atomicAdd(gb_report_words[gb_at], gb_count) > ~gb_count) atomicAdd(gb_report_words[gb_at + 1u], 1u);
            if (gb_cost_record != 0u) gb_report_words[gb_cost_record + gb_k] = gb_count;
        }
    }
}
