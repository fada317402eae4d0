// One pass of a reduction: dst[part][output] = the reduction of one part of that output's elements.
//
// An element lies at kept(output) + reduced(position), each a view of src over some of its axes.
// `team` invocations of one group share a part and take turns through it, so that no loop is long
// and neighbouring invocations read neighbouring memory. The host reduces the parts in turn.
//
// Defines:
//   DTYPE, TYPE   of src's elements, and of the 32-bit accumulator
//   SUM, PRODUCT, MAXIMUM or MINIMUM
//   POSITIONS     track where the extreme is; dst then holds (value, position) pairs
//   OVERFLOW      track whether an integer sum or product fits; the pairs are then (value, excess)
//   REPORTS       with OVERFLOW, in the last pass: store only values, and set the flag for the host
//   PAIRS         src holds such pairs, from an earlier pass
//   LANES         elements per load: 1, or 4 in a buffer of ELEMENT, whose size is 1 << SHIFT
//   BATCH         loads in flight, as a uint; `turns` is a multiple of it
//   ACROSS        neighbours in memory belong to neighbouring outputs, not to the same one
//   STRIDED       the reduced elements lie on one axis
//   TEAMS         a team has more than one member
//   FUSED_LANES   src is not in memory, but computed by ops/fused/values.h

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_typed_cs.h"
#include "ops/axes.h"
#include "ops/math.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes kept_attrs;
    Axes kept_axes;
    Tensor3DAttributes reduced_attrs;
    Axes reduced_axes;
    Tensor3DAttributes dst_attrs;
    Axes dst_axes;
    uint outputs;         // counted in loads if ACROSS
    uint loads;           // per output
    uint parts, turns;    // a part is `turns` loads by each member of a team
    uint team_shift;      // a team has 1 << team_shift members
    uint first_position;
};
#ifdef FUSED_LANES
uvec4 fused_fetch(int dtype, uint at);
#else
TENSOR_DECLARATION(0, srcBuffer, ELEMENT, src_ptr, src_shift, SHIFT, readonly);
#endif
#ifdef REPORTS
TENSOR_DECLARATION(2, flagBuffer, uint, flag_ptr, flag_shift, 2, restrict);
#endif
#if (defined(POSITIONS) || defined(OVERFLOW)) && !defined(REPORTS)
TENSOR_DECLARATION(1, dstBuffer, uvec2, dst_ptr, dst_shift, 3, writeonly);
#define STORED(item) uvec2(bits_of(item.value), item.extra)
#else
TENSOR_DECLARATION(1, dstBuffer, uint, dst_ptr, dst_shift, 2, writeonly);
#define STORED(item) bits_of(item.value)
#endif

GB_LOCATOR(locate_kept, kept_attrs, kept_axes)
GB_LOCATOR(locate_reduced, reduced_attrs, reduced_axes)
GB_LOCATOR(locate_dst, dst_attrs, dst_axes)

#ifdef ACROSS
#define RESULTS LANES
#define STRIDE 1
#else
#define RESULTS 1
#define STRIDE LANES
#endif

// With POSITIONS, `extra` is the position. With OVERFLOW it is zero unless `value` has wrapped: for
// a sum it counts the multiples of 2^32 that are lost, which later terms may bring back.
struct Item {
    TYPE value;
    uint extra;
};

uint bits_of(float x) { return floatBitsToUint(x); }
uint bits_of(int x) { return uint(x); }
uint bits_of(uint x) { return x; }

bool wraps(uint a, uint b) { uint high, low; umulExtended(a, b, high, low); return high != 0u; }
bool wraps(int a, int b) { int high, low; imulExtended(a, b, high, low); return high != low >> 31; }

#ifdef POSITIONS
#define FIRST_EXTRA(position) (first_position + (position))
#else
#define FIRST_EXTRA(position) 0u
#endif

#if defined(MAXIMUM)
#define EXTREME gb_max
#elif defined(MINIMUM)
#define EXTREME gb_min
#endif

Item combine(Item a, Item b)
{
#if defined(OVERFLOW) && defined(SUM)
    TYPE sum = a.value + b.value;
    bool is_negative = b.value < TYPE(0);
    a.extra += b.extra + (is_negative ? 0u - uint(sum > a.value) : uint(sum < a.value));
    a.value = sum;
#elif defined(OVERFLOW)
    bool has_zero = (bits_of(a.value) | a.extra) == 0u || (bits_of(b.value) | b.extra) == 0u;
    a.extra = uint(!has_zero && ((a.extra | b.extra) != 0u || wraps(a.value, b.value)));
    a.value *= b.value;
#elif defined(SUM)
    a.value += b.value;
#elif defined(PRODUCT)
    a.value *= b.value;
#elif !defined(POSITIONS)
    a.value = EXTREME(a.value, b.value);
#else
    // As in NumPy, NaN beats every number, and the first of equals wins.
    bool a_is_nan = !gb_ordered(a.value, a.value), b_is_nan = !gb_ordered(b.value, b.value);
    bool is_tie = a_is_nan || b_is_nan ? a_is_nan == b_is_nan : a.value == b.value;
    bool b_wins = a_is_nan || b_is_nan ? b_is_nan : EXTREME(a.value, b.value) == b.value;
    if (is_tie ? b.extra < a.extra : b_wins) a = b;
#endif
    return a;
}

#define DECODE(type, bits) GB_DECODE(type, DTYPE, bits)

// A turn past the end reads the last load again. That changes no extreme, and a sum or product
// takes its neutral value instead.
void read(uint base, uint turn, out Item items[LANES])
{
    uint position = min(turn, loads - 1u) * uint(STRIDE);
#ifdef STRIDED
    uint at = base + position * reduced_attrs.stride_x;
#else
    uint at = base + locate_reduced(position) - reduced_attrs.offset_first_element_in_bytes;
#endif
#ifdef FUSED_LANES
    ELEMENT stored = ELEMENT(fused_fetch(DTYPE, at));
#else
    ELEMENT stored = src_ptr[at >> SHIFT];
#endif
#if defined(PAIRS)
    items[0] = Item(DECODE(TYPE, stored.x), stored.y);
#elif LANES == 1
    items[0] = Item(DECODE(TYPE, stored >> GB_BIT_OF(DTYPE, at)), FIRST_EXTRA(position));
#else
    for (int lane = 0; lane < LANES; ++lane) {
        int byte_ = lane * DTYPE_SIZE(DTYPE);
#if SHIFT == 2
        uint word = stored;
#else
        uint word = stored[byte_ >> 2];
#endif
        items[lane].value = DECODE(TYPE, word >> 8 * (byte_ & 3));
        items[lane].extra = FIRST_EXTRA(position + uint(STRIDE > 1 ? lane : 0));
    }
#endif
#if defined(SUM) || defined(PRODUCT)
#ifdef SUM
    const TYPE neutral = TYPE(0);
#else
    const TYPE neutral = TYPE(1);
#endif
    for (int lane = 0; lane < LANES; ++lane) {
        items[lane].value = turn < loads ? items[lane].value : neutral;
        items[lane].extra = turn < loads ? items[lane].extra : 0u;
    }
#endif
}

void read_batch(uint base, uint turn, out Item items[LANES])
{
    Item next[LANES];
    read(base, turn, items);
    for (uint k = 1u; k < BATCH; ++k) {
        read(base, turn + (k << team_shift), next);
        for (int lane = 0; lane < LANES; ++lane) items[lane] = combine(items[lane], next[lane]);
    }
}

#ifdef TEAMS

shared TYPE values[RESULTS][LOCAL_SIZE_X];
#if defined(POSITIONS) || defined(OVERFLOW)
shared uint extras[RESULTS][LOCAL_SIZE_X];
#define SHARED_ITEM(lane, slot) Item(values[lane][slot], extras[lane][slot])
#define SHARE(lane, slot, item) values[lane][slot] = item.value, extras[lane][slot] = item.extra
#else
#define SHARED_ITEM(lane, slot) Item(values[lane][slot], 0u)
#define SHARE(lane, slot, item) values[lane][slot] = item.value
#endif

// Members 0, `every`, 2 * `every`, ... each gather the next `count` sharers, `apart` members apart.
void gather(inout Item items[LANES], uint member, uint neighbour, uint every, uint apart, uint count)
{
    uint slot = gl_LocalInvocationIndex;
    if (member % apart == 0u) for (int lane = 0; lane < RESULTS; ++lane) SHARE(lane, slot, items[lane]);
    memoryBarrierShared();
    barrier();
    for (uint k = 1u; k < (member % every == 0u ? count : 0u); ++k) {
        for (int lane = 0; lane < RESULTS; ++lane) {
            items[lane] = combine(items[lane], SHARED_ITEM(lane, slot + k * apart * neighbour));
        }
    }
}

#endif

void main()
{
    uint team = 1u << team_shift, teams = uint(LOCAL_SIZE_X) >> team_shift;
#ifdef ACROSS
    uint member = gl_LocalInvocationIndex / teams, neighbour = teams;
    uint job = gl_WorkGroupID.x * teams + gl_LocalInvocationIndex % teams;
    uint target = job % outputs, part = job / outputs;
#else
    uint member = gl_LocalInvocationIndex % team, neighbour = 1u;
    uint job = gl_WorkGroupID.x * teams + (gl_LocalInvocationIndex >> team_shift);
    uint target = job / parts, part = job % parts;
#endif
    // Idle teams repeat real work, since every invocation has to reach the barriers.
    uint base = locate_kept(min(target, outputs - 1u) * uint(RESULTS));
    uint turn = (min(part, parts - 1u) * turns << team_shift) + member;

    Item items[LANES], next[LANES];
    read_batch(base, turn, items);
    for (uint done = BATCH; done < turns; done += BATCH) {
        read_batch(base, turn + (done << team_shift), next);
        for (int lane = 0; lane < LANES; ++lane) items[lane] = combine(items[lane], next[lane]);
    }
    for (int lane = RESULTS; lane < LANES; ++lane) items[0] = combine(items[0], items[lane]);

#ifdef TEAMS
    uint squad = min(team, 16u);
    gather(items, member, neighbour, squad, 1u, squad);
    gather(items, member, neighbour, team, squad, team / squad);
#endif

    if (member != 0u || target >= outputs || part >= parts) return;
    for (int lane = 0; lane < RESULTS; ++lane) {
        uint at = locate_dst((part * outputs + target) * uint(RESULTS) + uint(lane));
        STORE(dst_ptr, at >> dst_shift, STORED(items[lane]));
#ifdef REPORTS
        if (items[lane].extra != 0u) atomicOr(flag_ptr[0], 1u);
#endif
    }
}
