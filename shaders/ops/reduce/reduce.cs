// One pass of a reduction: dst[part][output] = the reduction of one part of that output's elements.
//
// An element lies at kept(output) + reduced(position), each a view of src over some of its axes.
// Several threads of one work group share a part and interleave their loads, so that no loop is long
// and neighbouring threads read neighbouring memory. Another pass reduces the parts.
//
// Defines: those of ops/reduce/item.h, and
//   DTYPE         of src's elements
//   SUM, PRODUCT, MAXIMUM or MINIMUM
//   POSITIONS     track where the extreme is, for floats by int keys. dst then holds (value, position)
//                 pairs, as with SCALED it holds (value, exponent)
//   DST_DTYPE     in the last pass: store only positions, or only values as this dtype
//   PACKED        with DST_DTYPE, four narrow results make whole words
//   MEAN          with DST_DTYPE, divide them by `count` first
//   PAIRS         src holds such pairs, from an earlier pass
//   RESULT        the uint or uvec that holds a value or a pair
//   FOLDS         the lanes of a load are summed in 32 bits, and only then widened
//   LANES         elements per load: 1, or up to 16 in a buffer of ELEMENT, whose size is 1 << SHIFT
//   BATCH         loads in flight, as a uint; `iterations` is a multiple of it
//   ACROSS        neighbours in memory belong to neighbouring outputs, not to the same one
//   STRIDED       the reduced elements lie on one axis
//   RAGGED        they are runs of neighbours that start anywhere, so loads reach past their ends
//   COOPERATIVE   more than one thread works on each part
//   LAST_BLOCK    with COOPERATIVE, the threads that finish an output last also reduce its parts
//   FUSED_LANES   src is not in memory, but computed by ops/fused/values.h

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_typed_cs.h"
#include "ops/axes.h"
#include "ops/reduce/item.h"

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
    uint parts;           // per output
    uint iterations;      // the loads of each thread
    uint thread_shift;    // 1 << thread_shift threads work on each part
    uint first_position;
    uvec4 run;            // with RAGGED, its loads as a divisor, and last its elements
    float count;
};
#ifdef FUSED_LANES
uvec4 fused_fetch(int dtype, uint at);
#else
TENSOR_DECLARATION(0, srcBuffer, ELEMENT, src_ptr, src_shift, SHIFT, readonly);
#endif
#if defined(DST_DTYPE)
#if DTYPE_SIZE(DST_DTYPE) == 8
TENSOR_DECLARATION(1, dstBuffer, uvec2, dst_ptr, dst_shift, 3, writeonly);
#define STORE_FINISHED(at, bits) dst_ptr[at >> dst_shift] = bits
#else
TENSOR_DECLARATION(1, dstBuffer, uint, dst_ptr, dst_shift, 2, restrict);
#define STORE_FINISHED(at, bits) GB_STORE_BITS(DST_DTYPE, dst_ptr, at, uint(bits))
#endif
#define FINISHED_BITS(item) GB_CONVERT(DST_DTYPE, false, ROUND_TOWARD_ZERO, FINISHED(item))
#if defined(POSITIONS)
#define FINISHED(item) item.extra
#elif defined(MEAN)
#define FINISHED(item) item.value / count
#else
#define FINISHED(item) unscaled(item)
#endif
#else
TENSOR_DECLARATION(1, dstBuffer, RESULT, dst_ptr, dst_shift, RESULT_SHIFT, writeonly);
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

#ifdef FOLDS
#define ITEMS 1
#else
#define ITEMS LANES
#endif

#define WORDS_PER_VALUE (DTYPE_SIZE(ACCUMULATOR) / 4)

Item from_words(uvec4 words) { return Item(DECODE(ACCUMULATOR, words.xy), words[WORDS_PER_VALUE]); }

RESULT to_words(Item item)
{
    uvec4 words = uvec4(uvec2(ENCODE(item.value)), 0u, 0u);
    words[WORDS_PER_VALUE] = item.extra;
    return RESULT(words);
}

#ifdef POSITIONS
#define FIRST_EXTRA(position) (first_position + (position))
#else
#define FIRST_EXTRA(position) 0u
#endif

// The neutral value goes with the first position. It is an extreme only if that element is too.
#define NEUTRAL Item(IDENTITY, FIRST_EXTRA(0u))

// As in NumPy, NaN beats every number.
#if defined(MAXIMUM)
#define COMBINE gb_max
bool beats(TYPE b, TYPE a) { return gb_ordered(a, a) && (!gb_ordered(b, b) || gb_less(a, b)); }
#elif defined(MINIMUM)
#define COMBINE gb_min
bool beats(TYPE b, TYPE a) { return gb_ordered(a, a) && (!gb_ordered(b, b) || gb_less(b, a)); }
#elif defined(SUM)
#define COMBINE gb_add
#else
#define COMBINE gb_multiply
#endif

Item chosen(bool c, Item a, Item b) { return Item(gb_select(c, a.value, b.value), c ? a.extra : b.extra); }

Item combine(Item a, Item b)
{
#ifdef POSITIONS  // the first of equals; NVIDIA would branch at each && and ||
    bvec2 holds = bvec2(b.extra < a.extra, !beats(a.value, b.value));
    a = chosen(any(bvec2(beats(b.value, a.value), all(holds))), b, a);
#elif defined(SCALED)
    a = rescaled(multiply(a, b));
#else
    a.value = COMBINE(a.value, b.value);
#endif
    return a;
}

// The same, where `b` comes later than `a`.
Item follow(Item a, Item b)
{
#ifdef POSITIONS
    return chosen(beats(b.value, a.value), b, a);
#elif defined(SCALED)
    return multiply(a, b);
#else
    return combine(a, b);
#endif
}

#if defined(POSITIONS) && DTYPE_IS_FLOAT(DTYPE)

// An int that orders as the float does, and is quicker to compare. The two zeros are equal, and so
// are all NaNs. The subtraction wraps the negative ones round to the top.
int key_of(uint bits)
{
    const uint infinity = DTYPE == DTYPE_FLOAT32 ? 0x7f800000u : 0x7c000000u, spare = 0x80000000u - infinity;
    bits <<= 32 - 8 * DTYPE_SIZE(DTYPE);
    uint minus = uint(int(bits) >> 31);
    return min(int((bits & 0x7fffffffu ^ minus) - minus - spare), int(infinity - spare) + 1);
}
#ifdef MAXIMUM
#define ELEMENT_OF(bits) key_of(uint(bits))
#else
#define ELEMENT_OF(bits) ~key_of(uint(bits) ^ 1u << 8 * DTYPE_SIZE(DTYPE) - 1)
#endif

#else
#define ELEMENT_OF(bits) DECODE(DTYPE, bits)
#endif

// An index past the end repeats the last load. That changes no extreme, and a sum or product
// takes its neutral value instead.
void read(uint base, uint index, out Item items[ITEMS])
{
#if defined(RAGGED)
    uint vector = min(index, loads - 1u), position = 0u;
#ifndef STRIDED
    position = gb_take(vector, run) * run.w;
    base += locate_reduced(position) - reduced_attrs.offset_first_element_in_bytes;
#endif
    const uint size = uint(DTYPE_SIZE(DTYPE));
    uint column = vector * uint(LANES) - base / size % uint(LANES);  // it wraps before the run
    uint at = min((base >> SHIFT) + vector, base + (run.w - 1u) * size >> SHIFT) << SHIFT;
    position += column;
#elif defined(STRIDED)
    uint position = min(index, loads - 1u) * uint(STRIDE), at = base + position * reduced_attrs.stride_x;
#else
    uint position = min(index, loads - 1u) * uint(STRIDE);
    uint at = base + locate_reduced(position) - reduced_attrs.offset_first_element_in_bytes;
#endif
#ifdef FUSED_LANES
    uvec4 words = fused_fetch(DTYPE, at);
#else
    uvec4 words = widen(src_ptr[at >> SHIFT]);
#endif
#ifdef RAGGED
    uint width = index < loads ? run.w : 0u;
    bool is_partial = max(column, column + uint(LANES - 1)) >= width;
#endif

#if defined(PAIRS)
    items[0] = from_words(words);
#elif LANES == 1
    items[0] = Item(ELEMENT_OF(words.xy >> GB_BIT_OF(DTYPE, at)), FIRST_EXTRA(position));
#elif defined(FOLDS)
#ifdef RAGGED
    if (is_partial) {
        uvec4 inside = uvec4(0u);
        for (int lane = 0; lane < LANES; ++lane) put_lane(inside, DTYPE, lane, column + uint(lane) < width ? ~0u : 0u);
        words &= inside;
    }
#endif
    int total = 0;
    for (int lane = 0; lane < LANES; ++lane) total += gb_extend(EXTENDED_DTYPE(DTYPE), get_extended_lane(words, DTYPE, lane));
    items[0] = Item(DECODE(DTYPE_INT32, total), 0u);
#else
    for (int lane = 0; lane < LANES; ++lane) {
        items[lane].value = ELEMENT_OF(GET_BITS(words, DTYPE, lane));
        items[lane].extra = FIRST_EXTRA(position + uint(STRIDE > 1 ? lane : 0));
    }
#endif

#if defined(RAGGED) && !defined(FOLDS)
    if (is_partial) {
        for (int lane = 0; lane < LANES; ++lane) if (column + uint(lane) >= width) items[lane] = NEUTRAL;
    }
#elif !defined(RAGGED) && (defined(SUM) || defined(PRODUCT))
    for (int lane = 0; lane < ITEMS; ++lane) items[lane].value = gb_select(index < loads, items[lane].value, NEUTRAL.value);
#endif
#if defined(SCALED) && defined(PAIRS)
    items[0].extra = index < loads ? items[0].extra : 0u;
#elif defined(SCALED)
    for (int lane = 0; lane < ITEMS; ++lane) items[lane] = scaled(items[lane].value);
#endif
}

void read_batch(uint base, uint index, out Item items[ITEMS])
{
    Item next[ITEMS];
    read(base, index, items);
    for (uint k = 1u; k < BATCH; ++k) {
        read(base, index + (k << thread_shift), next);
        for (int lane = 0; lane < ITEMS; ++lane) items[lane] = follow(items[lane], next[lane]);
    }
}

#ifdef COOPERATIVE
#include "ops/reduce/group_reduce.h"
#endif

void main()
{
    uint threads = 1u << thread_shift, jobs_per_group = uint(LOCAL_SIZE_X) >> thread_shift;
#ifdef ACROSS
    uint thread = gl_LocalInvocationIndex / jobs_per_group, neighbour = jobs_per_group;
    uint job = gl_WorkGroupID.x * jobs_per_group + gl_LocalInvocationIndex % jobs_per_group;
    uint target = job % outputs, part = job / outputs;
#else
    uint thread = gl_LocalInvocationIndex % threads, neighbour = 1u;
    uint job = gl_WorkGroupID.x * jobs_per_group + (gl_LocalInvocationIndex >> thread_shift);
    uint target = job / parts, part = job % parts;
#endif
    // Idle threads repeat real work, since every invocation has to reach the barriers.
    uint base = locate_kept(min(target, outputs - 1u) * uint(RESULTS));
    uint index = (min(part, parts - 1u) * iterations << thread_shift) + thread;

    Item items[ITEMS], next[ITEMS];
    read_batch(base, index, items);
    for (uint done = BATCH; done < iterations; done += BATCH) {
        read_batch(base, index + (done << thread_shift), next);
        for (int lane = 0; lane < ITEMS; ++lane) items[lane] = rescaled(follow(items[lane], next[lane]));
    }
    for (int lane = RESULTS; lane < ITEMS; ++lane) items[0] = combine(items[0], items[lane]);

#ifdef COOPERATIVE
    reduce_threads(items, thread, neighbour);
#endif
#ifdef LAST_BLOCK
    part = reduce_if_last(items, thread, neighbour, target, part) ? 0u : parts;
    reduce_threads(items, thread, neighbour);
#endif

    if (thread != 0u || target >= outputs || part >= parts) return;
#ifdef PACKED
    uvec4 words = uvec4(0u);
    for (int lane = 0; lane < 4; ++lane) put_lane(words, DST_DTYPE, lane, FINISHED_BITS(items[lane]));
    for (int k = 0; k < DTYPE_SIZE(DST_DTYPE); ++k) dst_ptr[(locate_dst(4u * target) >> 2) + uint(k)] = words[k];
#endif
    for (int lane = 0; lane < RESULTS; ++lane) {
        uint at = locate_dst((part * outputs + target) * uint(RESULTS) + uint(lane));
#ifndef DST_DTYPE
        STORE(dst_ptr, at >> dst_shift, to_words(items[lane]));
#elif !defined(PACKED)
        STORE_FINISHED(at, FINISHED_BITS(items[lane]));
#endif
    }
}
