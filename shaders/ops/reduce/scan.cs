// Running sums or products along y of src, whose axes are (z, y, x). 1 << thread_shift threads share
// one tile of that axis. Each holds four vectors of four elements, interleaved with the others'.
//
// No group waits for another: `carries` already holds what comes before each tile.
//
// Defines:
//   DTYPE, DST_DTYPE       of the elements of src, and of the 32-bit accumulator and dst
//   TYPE, VECTOR           the scalar and vector of DST_DTYPE
//   PRODUCT                multiply, and do not add
//   EXCLUSIVE              a result leaves its own element out; dst may then be one longer than src
//   COMPACT                src holds flags; store the position of each true one at its running sum
//   VALUES                 with COMPACT, store the 32-bit element of `values` there instead
//   REPORTS                set the flag for the host if an integer wraps
//   CARRIES                there is more than one tile
//   COOPERATIVE            more than one thread works on each tile
//   ELEMENT, SHIFT         of src's buffer
//   LOADS_VECTORS, STORES_VECTORS

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "helpers_typed_cs.h"
#include "ops/axes.h"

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

#ifdef STORES_VECTORS
TENSOR_DECLARATION(0, dstBuffer, uvec4, dst_ptr, dst_shift, 4, writeonly);
#else
TENSOR_DECLARATION(0, dstBuffer, uint, dst_ptr, dst_shift, 2, writeonly);
#endif
TENSOR_DECLARATION(1, srcBuffer, ELEMENT, src_ptr, src_shift, SHIFT, readonly);
#ifdef CARRIES
TENSOR_DECLARATION(2, carriesBuffer, uint, carries_ptr, carries_shift, 2, readonly);
#endif
#if defined(REPORTS)
TENSOR_DECLARATION(3, flagBuffer, uint, flag_ptr, flag_shift, 2, restrict);
#elif defined(VALUES)
TENSOR_DECLARATION(3, valuesBuffer, uint, values_ptr, values_shift, 2, readonly);
#endif

#ifdef PRODUCT
#define SCAN_OPERATOR *
#define IDENTITY TYPE(1)
#else
#define SCAN_OPERATOR +
#define IDENTITY TYPE(0)
#endif
#define SCAN_TYPE VECTOR
#define SCAN_IDENTITY VECTOR(IDENTITY)
#ifdef COOPERATIVE
#include "ops/reduce/group_scan.h"
#endif

#define AT(attrs, y) (attrs.offset_first_element_in_bytes + x * attrs.stride_x + (y) * attrs.stride_y + z * attrs.stride_z)

#ifdef PRODUCT
bool wraps(uint a, uint b) { uint high, low; umulExtended(a, b, high, low); return high != 0u; }
bool wraps(int a, int b) { int high, low; imulExtended(a, b, high, low); return high != low >> 31; }
#else
bool wraps(uint a, uint b) { return a > ~b; }
bool wraps(int a, int b) { int sum = int(uint(a) + uint(b)); return ((sum ^ a) & (sum ^ b)) < 0; }
#endif

VECTOR load(uint x, uint y, uint z, uint end)
{
    uvec4 bits = uvec4(0u);
#if !defined(LOADS_VECTORS)
    for (int lane = 0; lane < 4; ++lane) {
        if (y + uint(lane) < end) bits[lane] = GB_LOAD_BITS(DTYPE, src_ptr, AT(src_attrs, y + uint(lane)));
    }
#elif SHIFT == 4
    if (y < end) bits = src_ptr[AT(src_attrs, y) >> SHIFT];
#elif SHIFT == 3
    if (y < end) bits = src_ptr[AT(src_attrs, y) >> SHIFT].xxyy >> uvec4(0u, 16u, 0u, 16u);
#else
    if (y < end) bits = uvec4(src_ptr[AT(src_attrs, y) >> SHIFT]) >> uvec4(0u, 8u, 16u, 24u);
#endif
    VECTOR items = GB_DECODE(VECTOR, DTYPE, bits);
    for (int lane = 0; lane < 4; ++lane) items[lane] = y + uint(lane) < end ? items[lane] : IDENTITY;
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

void store(uint x, uint y, uint z, VECTOR items, VECTOR results, uvec4 chosen)
{
#if defined(COMPACT)
    for (int lane = 0; lane < 4; ++lane) {
        uint place = uint(results[lane]) - first_place;
        if (items[lane] != IDENTITY && place < dst_length) {
            dst_ptr[AT(dst_attrs, place) >> dst_shift] = chosen[lane];
        }
    }
#elif defined(STORES_VECTORS)
    if (y < dst_length) dst_ptr[AT(dst_attrs, y) >> dst_shift] = gb_encode(DST_DTYPE, results);
#else
    for (uint lane = 0u; lane < 4u; ++lane) {
        if (y + lane < dst_length) dst_ptr[AT(dst_attrs, y + lane) >> dst_shift] = gb_encode(DST_DTYPE, results[lane]);
    }
#endif
}

void main()
{
    // Backwards, since the pass that summed the tiles has left the last ones in the cache.
    uint job = gl_GlobalInvocationID.x >> thread_shift, x = jobs - 1u - min(job, jobs - 1u);
    uint z = gb_take(x, plane), tile = gb_take(x, row), threads = 1u << thread_shift;
    uint first = 4u * (4u * threads * tile + (gl_LocalInvocationIndex & threads - 1u));

    // Idle threads go on with no elements, since every invocation has to reach the barriers.
    VECTOR items[4], totals, before = SCAN_IDENTITY;
    for (int v = 0; v < 4; ++v) items[v] = load(x, first + 4u * threads * uint(v), z, job < jobs ? src_length : 0u);
    uvec4 chosen[4];  // loaded now, to be in flight with the flags
    for (int v = 0; v < 4; ++v) chosen[v] = chosen_at(x, first + 4u * threads * uint(v), z);
    for (int v = 0; v < 4; ++v) {
        totals[v] = items[v].x SCAN_OPERATOR items[v].y SCAN_OPERATOR items[v].z SCAN_OPERATOR items[v].w;
    }
#ifdef COOPERATIVE
    VECTOR own = totals;
    before = scan_threads(own, threads, totals);
#endif
    if (job >= jobs) return;

#ifdef CARRIES
    TYPE carry = GB_DECODE(TYPE, DST_DTYPE, carries_ptr[AT(carries_attrs, tile) >> carries_shift]);
#else
    TYPE carry = IDENTITY;
#endif
    bool has_wrapped = false;
    for (int v = 0; v < 4; ++v) {
        TYPE running = carry SCAN_OPERATOR before[v];
        VECTOR results;
        for (int lane = 0; lane < 4; ++lane) {
#ifdef REPORTS  // all results are exact up to the first that wraps, so this step finds it
            has_wrapped = has_wrapped || wraps(running, items[v][lane]);
#endif
            results[lane] = running;
            running = running SCAN_OPERATOR items[v][lane];
#ifndef EXCLUSIVE
            results[lane] = running;
#endif
        }
        store(x, first + 4u * threads * uint(v), z, items[v], results, chosen[v]);
        carry = carry SCAN_OPERATOR totals[v];
    }
#ifdef REPORTS
    if (has_wrapped) atomicOr(flag_ptr[0], 1u);
#endif
}
