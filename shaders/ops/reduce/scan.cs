// Running sums or products along y of src, whose axes are (z, y, x). 1 << thread_shift threads share
// one tile of that axis. Each holds four vectors of 16 bytes of dst, interleaved with the others'.
//
// No group waits for another: `carries` already holds what comes before each tile.
//
// Defines:
//   DTYPE                  of the elements of src
//   ACCUMULATOR            the dtype of dst, with TYPE, READ and NEUTRAL_BITS as in reduce.cs
//   Quad                   the vector of TYPE, if that has 32 bits
//   PRODUCT                multiply, and do not add
//   EXCLUSIVE              a result leaves its own element out; dst may then be one longer than src
//   COMPACT                src holds flags; store the position of each true one at its running sum
//   VALUES                 with COMPACT, store the 32-bit element of `values` there instead
//   CARRIES                there is more than one tile
//   COOPERATIVE            more than one thread works on each tile
//   ELEMENT, SHIFT         of src's buffer
//   LOADS_VECTORS, STORES_VECTORS

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "helpers_typed_cs.h"
#include "ops/axes.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/lanes.h"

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
    uint first_position, first_place;  // with COMPACT, where these parts of src and dst start
};

#define LANES (16 / DTYPE_SIZE(ACCUMULATOR))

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

#ifdef PRODUCT
#define COMBINE gb_multiply
#else
#define COMBINE gb_add
#endif
#define DECODE(dtype, bits) READ(unused, dtype, bits)
#define ENCODE(value) GB_CONVERT(ACCUMULATOR, false, ROUND_TOWARD_ZERO, value)
#define IDENTITY DECODE(ACCUMULATOR, Bits(NEUTRAL_BITS))

// Four values: the lanes of a vector, of which only LANES are used, or one for each of a thread's vectors.
#if LANES == 4
#define AT_LANE(quad, lane) quad[lane]
#define SCAN_IDENTITY Quad(IDENTITY)
#else
struct Quad { TYPE lanes[4]; };
#define AT_LANE(quad, lane) quad.lanes[lane]
#define SCAN_IDENTITY Quad(TYPE[4](IDENTITY, IDENTITY, IDENTITY, IDENTITY))
#endif

Quad combine_quads(Quad a, Quad b)
{
    for (int lane = 0; lane < 4; ++lane) AT_LANE(a, lane) = COMBINE(AT_LANE(a, lane), AT_LANE(b, lane));
    return a;
}

#ifdef COOPERATIVE
#define SCAN_TYPE Quad
#define SCAN_COMBINE combine_quads
#include "ops/reduce/group_scan.h"
#endif

#define AT(attrs, y) (attrs.offset_first_element_in_bytes + x * attrs.stride_x + (y) * attrs.stride_y + z * attrs.stride_z)

Quad load(uint x, uint y, uint z, uint end)
{
    Quad items = SCAN_IDENTITY;
#ifdef LOADS_VECTORS
    uvec4 words = uvec4(0u);
    if (y < end) words = widen(src_ptr[AT(src_attrs, y) >> SHIFT]);
#endif
    for (int lane = 0; lane < LANES; ++lane) {
        bool is_inside = y + uint(lane) < end;
#ifdef LOADS_VECTORS
        Bits bits = GET_BITS(words, DTYPE, lane);
#else
        Bits bits = Bits(0u);
        if (is_inside) bits = LOAD_BITS(DTYPE, src_ptr, AT(src_attrs, y + uint(lane)));
#endif
        AT_LANE(items, lane) = gb_select(is_inside, DECODE(DTYPE, bits), IDENTITY);
    }
    return items;
}

// What COMPACT stores for the four flags from `y` on.
uvec4 chosen_at(uint x, uint y, uint z)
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

void store(uint x, uint y, uint z, Quad items, Quad results, uvec4 chosen)
{
#if defined(COMPACT)
    for (int lane = 0; lane < 4; ++lane) {
        uint place = uint(results[lane]) - first_place;
        if (items[lane] != IDENTITY && place < dst_length) {
            dst_ptr[AT(dst_attrs, place) >> dst_shift] = chosen[lane];
        }
    }
#elif defined(STORES_VECTORS)
    uvec4 words = uvec4(0u);
    for (int lane = 0; lane < LANES; ++lane) put_lane(words, ACCUMULATOR, lane, ENCODE(AT_LANE(results, lane)));
    if (y < dst_length) dst_ptr[AT(dst_attrs, y) >> dst_shift] = words;
#else
    for (int lane = 0; lane < LANES; ++lane) {
        uint place = y + uint(lane);
        if (place < dst_length) {
            dst_ptr[AT(dst_attrs, place) >> dst_shift] = STORED(ENCODE(AT_LANE(results, lane)));
        }
    }
#endif
}

void main()
{
    // Backwards, since the pass that summed the tiles has left the last ones in the cache.
    uint job = gl_GlobalInvocationID.x >> thread_shift, x = jobs - 1u - min(job, jobs - 1u);
    uint z = gb_take(x, plane), tile = gb_take(x, row), threads = 1u << thread_shift;
    uint first = uint(LANES) * (4u * threads * tile + (gl_LocalInvocationIndex & threads - 1u));
    uint apart = uint(LANES) * threads;

    // Idle threads go on with no elements, since every invocation has to reach the barriers.
    Quad items[4], totals, before = SCAN_IDENTITY;
    for (int v = 0; v < 4; ++v) items[v] = load(x, first + apart * uint(v), z, job < jobs ? src_length : 0u);
    uvec4 chosen[4];  // loaded now, to be in flight with the flags
    for (int v = 0; v < 4; ++v) chosen[v] = chosen_at(x, first + apart * uint(v), z);
    for (int v = 0; v < 4; ++v) {
        TYPE total = AT_LANE(items[v], 0);
        for (int lane = 1; lane < LANES; ++lane) total = COMBINE(total, AT_LANE(items[v], lane));
        AT_LANE(totals, v) = total;
    }
#ifdef COOPERATIVE
    Quad own = totals;
    before = scan_threads(own, threads, totals);
#endif
    if (job >= jobs) return;

#ifdef CARRIES
    TYPE carry = DECODE(ACCUMULATOR, LOAD_BITS(ACCUMULATOR, carries_ptr, AT(carries_attrs, tile)));
#else
    TYPE carry = IDENTITY;
#endif
    for (int v = 0; v < 4; ++v) {
        TYPE running = COMBINE(carry, AT_LANE(before, v));
        Quad results = SCAN_IDENTITY;
        for (int lane = 0; lane < LANES; ++lane) {
            AT_LANE(results, lane) = running;
            running = COMBINE(running, AT_LANE(items[v], lane));
#ifndef EXCLUSIVE
            AT_LANE(results, lane) = running;
#endif
        }
        store(x, first + apart * uint(v), z, items[v], results, chosen[v]);
        carry = COMBINE(carry, AT_LANE(totals, v));
    }
}
