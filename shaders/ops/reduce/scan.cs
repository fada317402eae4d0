// Running sums or products along y of src, whose axes are (z, y, x). 1 << thread_shift threads share
// one tile of that axis. Each holds four vectors of 16 bytes of dst, interleaved with the others'.
//
// No group waits for another: `carries` already holds what comes before each tile.
//
// Defines: those of ops/reduce/item.h, where ACCUMULATOR is the dtype of dst, and
//   DTYPE                  of the elements of src
//   PRODUCT                multiply, and do not add
//   EXCLUSIVE              a result leaves its own element out; dst may then be one longer than src
//   COMPACT                src holds flags; store the position of each true one at its running sum
//   VALUES                 with COMPACT, store the 32-bit element of `values` there instead
//   CARRIES                there is more than one tile
//   COOPERATIVE            more than one thread works on each tile
//   PAIRS                  with SCALED, an exponent follows each element of src and dst, as in `carries`
//   ELEMENT, SHIFT         of src's buffer
//   LOADS_VECTORS, STORES_VECTORS
//   RAGGED                 with both, a row is one tile, which starts and ends anywhere in its vectors

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "helpers_typed_cs.h"
#include "ops/axes.h"
#include "ops/reduce/item.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src_attrs;
    Tensor3DAttributes dst_attrs;
    Tensor3DAttributes carries_attrs;
    Tensor3DAttributes values_attrs;
    uvec4 row, plane;  // the jobs in a step of y and of z, as divisors
    uint jobs;
    uint src_length, dst_length;
    uint thread_shift;
    uint column_shift;  // 1 << column_shift neighbouring invocations take neighbouring x
    uint first_position, first_place;  // with COMPACT, where these parts of src and dst start
};

#define LANES (16 / DTYPE_SIZE(ACCUMULATOR))
#define EACH_LANE for (int lane = 0; lane < LANES; ++lane)

#ifdef STORES_VECTORS
TENSOR_DECLARATION(0, dstBuffer, uvec4, dst_ptr, dst_shift, 4, writeonly);
#elif LANES == 2
TENSOR_DECLARATION(0, dstBuffer, uvec2, dst_ptr, dst_shift, 3, writeonly);
#define STORED uvec2
#else
#define STORED uint
TENSOR_DECLARATION(0, dstBuffer, uint, dst_ptr, dst_shift, 2, writeonly);
#endif
TENSOR_DECLARATION(1, srcBuffer, ELEMENT, src_ptr, src_shift, SHIFT, readonly);
#ifdef CARRIES
TENSOR_DECLARATION(2, carriesBuffer, uint, carries_ptr, carries_shift, 2, readonly);
#endif
#ifdef VALUES
TENSOR_DECLARATION(3, valuesBuffer, uint, values_ptr, values_shift, 2, readonly);
#endif

#define NEUTRAL Item(IDENTITY, 0u)

Item combine(Item a, Item b)
{
#ifdef PRODUCT
    return multiply(a, b);
#else
    return Item(gb_add(a.value, b.value), 0u);
#endif
}

#ifdef COOPERATIVE

// Threads exchange items 16 bytes at a time, which shared memory serves without bank conflicts.
#ifdef SCALED
#define PACKED_ITEMS (LANES / 2)
#else
#define PACKED_ITEMS LANES
#endif
#define EACH_PACKED for (int nth = 0; nth < PACKED_ITEMS; ++nth)

Item get_item(uvec4 words, int nth)
{
    TYPE value = DECODE(ACCUMULATOR, GET_BITS(words, ACCUMULATOR, nth));
    return Item(value, PACKED_ITEMS < LANES ? words[2 + nth % 2] : 0u);
}

void put_item(inout uvec4 words, int nth, Item item)
{
    put_lane(words, ACCUMULATOR, nth, ENCODE(item.value));
    if (PACKED_ITEMS < LANES) words[2 + nth % 2] = item.extra;
}

uvec4 combine_packed(uvec4 a, uvec4 b)
{
    uvec4 words = uvec4(0u);
    EACH_PACKED put_item(words, nth, rescaled(combine(get_item(a, nth), get_item(b, nth))));
    return words;
}

uvec4 packed_neutrals()
{
    uvec4 words = uvec4(0u);
    EACH_PACKED put_item(words, nth, NEUTRAL);
    return words;
}

#define SCAN_TYPE uvec4
#define SCAN_IDENTITY packed_neutrals()
#define SCAN_COMBINE combine_packed
#include "ops/reduce/group_scan.h"

// Gives what the threads before this one hold, and replaces `totals` by those of all.
void scan_totals(inout Item totals[4], inout Item before[4], uint thread, uint threads)
{
    for (int first = 0; first < 4; first += PACKED_ITEMS) {
        uvec4 own = uvec4(0u), total;
        EACH_PACKED put_item(own, nth, totals[first + nth]);
        if (first > 0) barrier();
        own = scan_threads(own, thread, threads, column_shift, total);
        EACH_PACKED before[first + nth] = get_item(own, nth), totals[first + nth] = get_item(total, nth);
    }
}

#endif

uint x, z;
#define AT(attrs, y) (attrs.offset_first_element_in_bytes + x * attrs.stride_x + (y) * attrs.stride_y + z * attrs.stride_z)
#define EXPONENT_AT(ptr, at) ptr[at + uint(DTYPE_SIZE(ACCUMULATOR)) >> 2]

Item items[4 * LANES];

void load(int vector, uint y, uint end)
{
#ifdef LOADS_VECTORS
    uvec4 words = uvec4(0u);
    if (min(y, y + uint(LANES - 1)) < end) words = widen(src_ptr[AT(src_attrs, y) >> SHIFT]);
#endif
    EACH_LANE {
        bool is_inside = y + uint(lane) < end;
#ifdef LOADS_VECTORS
        Bits bits = GET_BITS(words, DTYPE, lane);
#else
        Bits bits = Bits(0u);
        if (is_inside) bits = LOAD_BITS(DTYPE, src_ptr, AT(src_attrs, y + uint(lane)));
#endif
        Item item = scaled(gb_select(is_inside, DECODE(DTYPE, bits), IDENTITY));
#ifdef PAIRS
        if (is_inside) item.extra += EXPONENT_AT(src_ptr, AT(src_attrs, y + uint(lane)));
#endif
        items[vector * LANES + lane] = item;
    }
}

// What COMPACT stores for the four flags from `y` on.
uvec4 chosen_at(uint y)
{
    uvec4 places = y + uvec4(0u, 1u, 2u, 3u);
#ifdef VALUES
    for (int lane = 0; lane < 4; ++lane) {
        places[lane] = values_ptr[AT(values_attrs, min(places[lane], src_length - 1u)) >> values_shift];
    }
    return places;
#else
    return first_position + places;
#endif
}

// Stores the results of one vector, which come after `running`.
void finish(int vector, uint y, Item running, uvec4 chosen)
{
    uvec4 words = uvec4(0u);
    EACH_LANE {
        Item item = items[vector * LANES + lane], result = running;
        running = combine(running, item);
#ifndef EXCLUSIVE
        result = running;
#endif
#if defined(COMPACT)
        uint place = uint(result.value) - first_place;
        if (item.value != 0 && place < dst_length) dst_ptr[AT(dst_attrs, place) >> dst_shift] = chosen[lane];
#elif defined(STORES_VECTORS)
        put_lane(words, ACCUMULATOR, lane, ENCODE(unscaled(result)));
#else
        uint place = y + uint(lane), at = AT(dst_attrs, place) >> dst_shift;
#ifdef PAIRS
        result = rescaled(result);
        if (place < dst_length) dst_ptr[at] = STORED(ENCODE(result.value)), dst_ptr[at + 1u] = STORED(result.extra);
#else
        if (place < dst_length) dst_ptr[at] = STORED(ENCODE(unscaled(result)));
#endif
#endif
    }
#if defined(RAGGED)
    uint at = AT(dst_attrs, y) >> dst_shift;
    uvec4 places = y + uvec4(0u, 1u, 2u, 3u) / uint(4 / LANES);  // of each word
    bvec4 is_own = lessThan(places, uvec4(dst_length));
    if (all(is_own)) dst_ptr[at] = words;
    else {
        if (is_own.x) dst_ptr[at].x = words.x;
        if (is_own.y) dst_ptr[at].y = words.y;
        if (is_own.z) dst_ptr[at].z = words.z;
        if (is_own.w) dst_ptr[at].w = words.w;
    }
#elif defined(STORES_VECTORS)
    if (y < dst_length) dst_ptr[AT(dst_attrs, y) >> dst_shift] = words;
#endif
}

void main()
{
    uint threads = 1u << thread_shift, thread = gl_LocalInvocationIndex >> column_shift & threads - 1u;
    uint column = gl_LocalInvocationIndex & (1u << column_shift) - 1u;
    uint job = (gl_GlobalInvocationID.x >> thread_shift >> column_shift << column_shift) + column;
    // Backwards, since the pass that summed the tiles has left the last ones in the cache.
    uint rest = jobs - 1u - min(job, jobs - 1u);
    z = gb_take(rest, plane);
    uint tile = gb_take(rest, row);
    x = rest;
    uint first = uint(LANES) * (4u * threads * tile + thread);
    uint apart = uint(LANES) * threads;
#ifdef RAGGED
    first -= AT(dst_attrs, 0u) / uint(DTYPE_SIZE(ACCUMULATOR)) % uint(LANES);  // it wraps before the row
#endif

    // Idle threads go on with no elements, since every invocation has to reach the barriers.
    for (int v = 0; v < 4; ++v) load(v, first + apart * uint(v), job < jobs ? src_length : 0u);
    uvec4 chosen[4];  // loaded now, to be in flight with the flags
    for (int v = 0; v < 4; ++v) chosen[v] = chosen_at(first + apart * uint(v));
    Item totals[4], before[4], carry = NEUTRAL;
    for (int v = 0; v < 4; ++v) {
        before[v] = NEUTRAL;
        totals[v] = items[v * LANES];
        for (int lane = 1; lane < LANES; ++lane) totals[v] = combine(totals[v], items[v * LANES + lane]);
    }
#ifdef COOPERATIVE
    scan_totals(totals, before, thread, threads);
#endif
    if (job >= jobs) return;

#ifdef CARRIES
    carry.value = DECODE(ACCUMULATOR, LOAD_BITS(ACCUMULATOR, carries_ptr, AT(carries_attrs, tile)));
#ifdef SCALED
    carry.extra = EXPONENT_AT(carries_ptr, AT(carries_attrs, tile));
#endif
#endif
    for (int v = 0; v < 4; ++v) {
        finish(v, first + apart * uint(v), combine(carry, before[v]), chosen[v]);
        carry = combine(carry, totals[v]);
    }
}
