// Race detection that does not depend on the order in which invocations run. Each access writes a
// tag to a cell of shadow memory:
//
//     epoch | state (3 bits) | place (GB_PLACE_BITS) | owner
//
// The epoch counts the barriers that the group has passed, the place numbers the access in the
// source, and the owner is the invocation. Tags are written with atomicMax, so the later of two
// conflicting accesses sees the earlier.
//
// A buffer has up to four planes of cells. The first has no epochs, and tells scopes apart. A scope
// is a work group if the shader has barriers, and a single invocation if not. The second tells the
// invocations of a group apart, as the cells of shared memory do. With GB_HANDS_OVER the next has the
// time of the last write, and with GB_FENCES the next has the last writer and its count of fences.
//
// An access returns three values: the tag of a conflicting access or 0, the reason for the conflict,
// and the number of cells that nothing had touched.

#define GB_READ 1u    // 2 means read by several owners
#define GB_ATOMIC 3u  // 4 means used atomically by several owners
#define GB_WRITE 5u

// Why two accesses conflict. All but the first have tags of the second plane's kind.
#define GB_OTHER_SCOPE 0u
#define GB_NO_BARRIER 1u
#define GB_NO_FENCE 2u
#define GB_NOT_COHERENT 3u

#define GB_WIDE_OWNER (29 - GB_PLACE_BITS)
#define GB_EPOCH_SHIFT (GB_LOCAL_BITS + GB_PLACE_BITS + 3)
#define GB_LAST_EPOCH (0xffffffffu >> GB_EPOCH_SHIFT)

uniform highp uvec2 gb_group_extent;  // of the launch, in x and y
uniform highp uvec3 gb_piece;      // the groups of one dispatch
uniform highp uint gb_scratches;   // where their scratch starts
uniform highp uvec2 gb_shadow;     // where the first plane ends, and its length
uniform highp uvec2 gb_handovers;  // where they start, and how many there are
highp uint gb_owner, gb_scratch, gb_epoch = 0u, gb_fences = 0u;

void gb_begin()
{
    highp uint gb_group = gb_flatten(gl_WorkGroupID, gb_group_extent);
    gb_owner = (gb_group << GB_LOCAL_BITS | gl_LocalInvocationIndex) & ((1u << GB_WIDE_OWNER) - 1u);
    gb_group = gb_flatten(gl_WorkGroupID % gb_piece, uvec2(gb_piece));
    gb_scratch = gb_scratches + gb_group * GB_SCRATCH_WORDS;
}

void gb_end()
{
    if (gb_epoch == GB_LAST_EPOCH) atomicOr(gb_report_words[0], 2u);
}

// If GB_PLACE_BITS are too few, several places share a number. Only place 0 gets 0.
highp uint gb_place_number(highp uint gb_place)
{
    highp uint gb_places = (1u << GB_PLACE_BITS) - 1u;
    return ((gb_place + gb_places - 1u) % gb_places + 1u) * min(gb_place, 1u);
}

// Records an access in shadow memory. Returns the previous tag, and the conflicting tag or 0.
// Two owners count as different if they differ in the bits of `gb_others`.
highp uvec2 gb_touch(highp uint gb_at, highp uint gb_state, highp uint gb_place, highp uint gb_own,
                     highp int gb_owner_bits, highp uint gb_others)
{
    highp int gb_shift = gb_owner_bits + GB_PLACE_BITS;
    highp uint gb_places = (1u << GB_PLACE_BITS) - 1u;
    gb_own |= gb_place_number(gb_place) << gb_owner_bits;
    highp uint gb_first = atomicMax(gb_report_words[gb_at], gb_own | gb_state << gb_shift);
    highp uint gb_old = gb_first;
    // With the epochs taken out, what is left of an earlier epoch is above every state.
    highp uint gb_was = (gb_old ^ gb_own) >> gb_shift;
    bool gb_is_other = ((gb_old ^ gb_own) & gb_others) != 0u;
    if (gb_state != GB_WRITE) {
        // An owner that has both read and used an atomic conflicts with any other, like a writer.
        highp uint gb_next = uint(gb_was == gb_state && gb_is_other) * (gb_state + 1u)
            + uint(gb_was + gb_state == GB_READ + GB_ATOMIC && !gb_is_other) * GB_WRITE;
        if (gb_next != 0u) gb_old = atomicMax(gb_report_words[gb_at], gb_own | gb_next << gb_shift);
        gb_was = (gb_old ^ gb_own) >> gb_shift;
        gb_is_other = ((gb_old ^ gb_own) & gb_others) != 0u;
    }
    bool gb_is_race = gb_was - 1u < GB_WRITE && (gb_is_other || (gb_was & 1u) == 0u)
        && (gb_state == GB_WRITE || (gb_was + 1u) / 2u != (gb_state + 1u) / 2u)
        && (gb_old >> gb_owner_bits & gb_places) != 0u;  // place 0 is a line that allows races
    return uvec2(gb_first, gb_old * uint(gb_is_race));
}

highp uvec2 gb_touch_in_group(highp uint gb_at, highp uint gb_state, highp uint gb_place)
{
    highp uint gb_own = gb_epoch << GB_EPOCH_SHIFT | gl_LocalInvocationIndex;
    highp uvec2 gb_found
        = gb_touch(gb_at, gb_state, gb_place, gb_own, GB_LOCAL_BITS, (1u << GB_LOCAL_BITS) - 1u);
    return gb_found * uvec2(1u, gb_epoch != GB_LAST_EPOCH);
}

// `gb_memory` says whether it is an image, and whether it is coherent.
#define GB_ACCESS \
    highp uint gb_state, highp uint gb_place, bvec2 gb_memory, bool gb_is_inside, highp uvec3 gb_seen

highp uvec3 gb_touch_shared(highp uint gb_at, GB_ACCESS)
{
    highp uvec2 gb_found = uvec2(1u, 0u);
    if (gb_is_inside) gb_found = gb_touch_in_group(gb_at, gb_state, gb_place);
    return uvec3(max(gb_seen[0], gb_found[1]), GB_NO_BARRIER, gb_seen[2] + uint(gb_found[0] == 0u));
}

// For a read in a phase in which nothing writes.
highp uvec3 gb_look_at_shared(highp uint gb_at, GB_ACCESS)
{
    return gb_seen + uvec3(0u, 0u, gb_report_words[gb_at] == 0u && gb_is_inside);
}

// A scope releases its writes with a fence and then an atomic. Another acquires them by reading the
// result of a later atomic. One word counts all releases, and each scope has four: the time up to
// which it has released its writes, the time of its last fence, ~(the count before its first
// release), and the count after its last acquire.
#if GB_HANDS_OVER
highp uint gb_handover(highp uint gb_tag)
{
    highp uint gb_scope = (gb_tag & ((1u << GB_WIDE_OWNER) - 1u)) >> GB_SCOPE_BITS;
    return gb_handovers[0] + 1u + 4u * (gb_scope % gb_handovers[1]);
}

highp uint gb_time() { return gb_epoch << 10 | min(gb_fences, 1022u); }

bool gb_fence()
{
    atomicMax(gb_report_words[gb_handover(gb_owner) + 1u], gb_time() + 1u);
    return ++gb_fences != 0u;
}

bool gb_release()
{
    highp uint gb_at = gb_handover(gb_owner), gb_fenced = atomicOr(gb_report_words[gb_at + 1u], 0u);
    atomicMax(gb_report_words[gb_at], gb_fenced);
    atomicMax(gb_report_words[gb_at + 2u], ~atomicAdd(gb_report_words[gb_handovers[0]], 1u));
    memoryBarrierBuffer();
    return true;
}

bool gb_acquire()
{
    memoryBarrierBuffer();
    highp uint gb_count = atomicOr(gb_report_words[gb_handovers[0]], 0u);
    atomicMax(gb_report_words[gb_handover(gb_owner) + 3u], gb_count);
    return true;
}

bool gb_was_handed_over(highp uint gb_at, highp uint gb_conflict, bool gb_is_coherent)
{
    highp uint gb_released = ~atomicOr(gb_report_words[gb_handover(gb_conflict) + 2u], 0u);
    if (gb_released >= atomicOr(gb_report_words[gb_handover(gb_owner) + 3u], 0u)) return false;
    if (gb_conflict >> 29 != GB_WRITE) return true;
    return gb_is_coherent && atomicOr(gb_report_words[gb_handover(gb_conflict)], 0u)
        > atomicOr(gb_report_words[gb_at + 2u * gb_shadow[1]], 0u);
}
#endif

// barrier() orders shared memory only. A write to a buffer or image is visible after one if its
// writer ran a fence between the two. So each invocation counts its fences, and publishes the counts
// at each barrier: in two words alternately, since a slow invocation may still be reading the last.
#if GB_FENCES
#define GB_COUNT_SHIFT (GB_LOCAL_BITS + GB_PLACE_BITS)
#define GB_WRITERS ((2u + uint(GB_HANDS_OVER)) * gb_shadow[1])
const highp uint gb_most_fences = min(0xffffu, 0xffffffffu >> GB_COUNT_SHIFT);
highp uvec2 gb_fence_counts = uvec2(0u);  // for buffers and for images

bool gb_count_fence(highp uvec2 gb_orders)
{
    gb_fence_counts = min(gb_fence_counts + gb_orders, gb_most_fences);
    return true;
}

highp uint gb_published(highp uint gb_lane, highp uint gb_when)
{
    return gb_scratch + uint(GB_FENCES) + 2u * gb_lane + (gb_when & 1u);
}

void gb_publish_fences()
{
    gb_report_words[gb_published(gl_LocalInvocationIndex, gb_epoch + 1u)]
        = gb_fence_counts[0] | gb_fence_counts[1] << 16;
}

// Returns the tag of the last write and the reason if this invocation may not see it, and else 0.
highp uvec2 gb_unseen_write(highp uint gb_at, highp uint gb_state, highp uint gb_place, bvec2 gb_memory)
{
    highp uint gb_last, gb_count = gb_memory[0] ? gb_fence_counts[1] : gb_fence_counts[0];
    if (gb_state == GB_WRITE) {
        highp uint gb_own = (gb_count << GB_PLACE_BITS | gb_place_number(gb_place)) << GB_LOCAL_BITS;
        gb_last = atomicExchange(gb_report_words[gb_at + GB_WRITERS], gb_own | gl_LocalInvocationIndex);
    } else {
        gb_last = gb_report_words[gb_at + GB_WRITERS];
    }
    highp uint gb_tag = gb_last & ((1u << GB_COUNT_SHIFT) - 1u), gb_before = gb_last >> GB_COUNT_SHIFT;
    highp uint gb_writer = gb_tag & ((1u << GB_LOCAL_BITS) - 1u);
    highp uint gb_since = gb_report_words[gb_published(gb_writer, gb_epoch)] >> 16 * int(gb_memory[0]);
    bool gb_is_fenced = (gb_since & 0xffffu) > gb_before || gb_before == gb_most_fences;
    bool gb_is_seen = gb_is_fenced && (gb_memory[1] || GB_STRICT == 0);
    bool gb_is_conflict = gb_tag != gb_writer && gb_writer != gl_LocalInvocationIndex && !gb_is_seen
        && gb_epoch != GB_LAST_EPOCH;
    return uvec2((GB_WRITE << GB_COUNT_SHIFT | gb_tag) * uint(gb_is_conflict),
                 gb_is_fenced ? GB_NOT_COHERENT : GB_NO_FENCE);
}
#endif

highp uvec3 gb_touch_buffer(highp uint gb_at, GB_ACCESS)
{
    highp uvec2 gb_found = uvec2(0u, GB_OTHER_SCOPE);
    if (gb_is_inside && gb_at < gb_shadow[0]) {
        highp uint gb_scope_mask = ((1u << GB_WIDE_OWNER) - 1u) >> GB_SCOPE_BITS << GB_SCOPE_BITS;
        gb_found[0] = gb_touch(gb_at, gb_state, gb_place, gb_owner, GB_WIDE_OWNER, gb_scope_mask)[1];
        bool gb_is_own = gb_found[0] == 0u;
#if GB_HANDS_OVER
        if (!gb_is_own && gb_was_handed_over(gb_at, gb_found[0], gb_memory[1])) {
            if (gb_state == GB_WRITE) {  // the cell starts afresh with its new owner
                atomicExchange(gb_report_words[gb_at], 0u);
                atomicExchange(gb_report_words[gb_at + gb_shadow[1]], 0u);
#if GB_FENCES
                atomicExchange(gb_report_words[gb_at + GB_WRITERS], 0u);
#endif
                gb_touch(gb_at, gb_state, gb_place, gb_owner, GB_WIDE_OWNER, gb_scope_mask);
                gb_is_own = true;
            }
            gb_found[0] = 0u;
        }
        if (gb_state == GB_WRITE) {
            atomicExchange(gb_report_words[gb_at + 2u * gb_shadow[1]], gb_time());
        }
#endif
#if GB_SCOPE_BITS
        if (gb_is_own) {
            gb_found[0] = gb_touch_in_group(gb_at + gb_shadow[1], gb_state, gb_place)[1];
            gb_found[1] = GB_NO_BARRIER;
#if GB_FENCES
            highp uvec2 gb_unseen = gb_unseen_write(gb_at, gb_state, gb_place, gb_memory);
            gb_found = gb_found[0] != 0u ? gb_found : gb_unseen;
#endif
        }
#endif
    }
    return gb_seen + uvec3(gb_found, 0u) * uint(gb_seen[0] == 0u && gb_found[0] != 0u);
}

#define GB_SPAN(gb_name, gb_one)                                                                  \
    highp uvec3 gb_name(highp uint gb_at, highp uint gb_cells, GB_ACCESS)                         \
    {                                                                                             \
        for (highp uint gb_k = 0u; gb_k < gb_cells; ++gb_k) {                                     \
            gb_seen = gb_one(gb_at + gb_k, gb_state, gb_place, gb_memory, gb_is_inside, gb_seen); \
        }                                                                                         \
        return gb_seen;                                                                           \
    }
GB_SPAN(gb_touch_shared_span, gb_touch_shared)
GB_SPAN(gb_look_at_shared_span, gb_look_at_shared)
GB_SPAN(gb_touch_buffer_span, gb_touch_buffer)
