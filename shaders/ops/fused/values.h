// The values of a fused kernel: its loads, a chain of formulas, and its stores. fused.cs runs it by
// itself. The host also puts it after a reduction or a product, to stand for one of their tensors.
//
// All views have one shape, so an element's coordinates are found once and serve them all. Between
// two formulas a value is the bits of its dtype, exactly as if it had been stored. A value of eight
// bytes is a uvec2, which takes two loads and two results, and has a buffer of uvec2 to itself.
//
// Defines:
//   FUSED_LANES, FUSED_SPACING  an invocation's elements, up to 4, and how far apart they are
//   FUSED_RANK, FUSED_VIEWS, FUSED_RESULTS   counts
//   FUSED_IN_ROW       the lanes differ only in their last coordinate
//   FUSED_BUFFERS(X)   X(slot, block, element, ptr, access)
//   FUSED_SCALARS      the members of the uniform block that hold scalars
//   FUSED_FORMULAS(X)  X(type, name, (parameters), dtype, saturates, rounding, (expression))
//   FUSED_LOADS(X)     X(name, passes, held, one of the FUSED_LOAD macros, dtype, ptr, locate, view)
//   FUSED_STEPS(X)     X(type, name, passes, held, call of a formula)
//   FUSED_YIELDS(X)    X(result, bits)
//   FUSED_MORE_PARAMS  further members of the uniform block, if any
//   FUSED_STORES       calls of the FUSED_STORE macros
// `passes` has a bit for each pass of ops/fused/rows.h that computes the value; other kernels have
// only pass 0. In the other passes the value is `held`, which is one of the results or zero.

#ifndef GB_FUSED_VALUES_H
#define GB_FUSED_VALUES_H

#include "ops/activations.h"
#include "ops/axes.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/lanes.h"
#include "private/desktop.h"

// Strides and coordinates start with the last axis. Strides count bytes.
struct FusedView {
    uvec4 inner, outer;
    uint start;
};

struct FusedPlace {
    uvec4 inner, outer;
    uint index;
};

#ifndef FUSED_MORE_PARAMS
#define FUSED_MORE_PARAMS
#endif

layout(std140, binding = 1) uniform fused_params
{
    uvec4 fused_axes[7];  // divisors, for gb_take
    FusedView fused_views[FUSED_VIEWS];
    uint fused_count;     // of elements
    uint fused_origin;    // the element at which the other shader's binding would start
    uvec4 fused_zero;
    FUSED_SCALARS
    FUSED_MORE_PARAMS
};

#define FUSED_BUFFER(slot, block, element, ptr, access) \
    layout(std430, binding = slot) access buffer block { element ptr[]; };
FUSED_BUFFERS(FUSED_BUFFER)

FusedPlace fused_places[FUSED_LANES];
uvec4 fused_results[FUSED_RESULTS];  // a lane in each component

// Addressing

FusedPlace fused_place(uint index)
{
    FusedPlace place = FusedPlace(uvec4(0u), uvec4(0u), index);
    for (int axis = FUSED_RANK - 1; axis > 0; --axis) {
        uint coordinate = gb_take(index, fused_axes[axis - 1]);
        if (axis < 4) place.inner[axis & 3] = coordinate;
        else place.outer[axis & 3] = coordinate;
    }
    place.inner.x = index;
    return place;
}

uint fused_dot(uvec4 a, uvec4 b) { return a.w * b.w + a.z * b.z + a.y * b.y + a.x * b.x; }

// The offset of a lane in a view whose axes merge into one, and in any view.
#define FUSED_FLAT(view, lane) \
    (fused_views[view].start + fused_places[lane].index * fused_views[view].inner.x)
#define FUSED_LOCATED(view, lane)                                                           \
    (fused_views[view].start + fused_dot(fused_views[view].outer, fused_places[lane].outer) \
     + fused_dot(fused_views[view].inner, fused_places[lane].inner))

#define FUSED_EACH_LANE for (int lane = 0; lane < FUSED_LANES; ++lane)
#define FUSED_SHIFT(dtype) uint(2 + DTYPE_SIZE(dtype) / 2)  // of a vector of four elements

uvec4 fused_pack(int dtype, uvec4 lanes)
{
    uvec4 words = uvec4(0u);
    FUSED_EACH_LANE put_lane(words, dtype, lane, lanes[lane]);
    return words;
}

// For float16 results that are still float32, since one instruction rounds two.
uvec4 fused_pack_halves(int dtype, uvec4 lanes) { return widen(pack4_half(uintBitsToFloat(lanes))); }

// Loading

#define FUSED_LOAD_VECTOR(name, dtype, ptr, locate, view)            \
    uvec4 words = widen(ptr[locate(view, 0) >> FUSED_SHIFT(dtype)]); \
    FUSED_EACH_LANE name[lane] = get_lane(words, dtype, lane);
#define FUSED_LOAD_ONE(name, dtype, ptr, locate, view) \
    uint at = locate(view, 0);                         \
    name = uvec4(GB_LOAD_BITS(dtype, ptr, at));
#define FUSED_LOAD_LANES(name, dtype, ptr, locate, view) \
    FUSED_EACH_LANE { uint at = locate(view, lane); name[lane] = GB_LOAD_BITS(dtype, ptr, at); }
#define FUSED_LOAD_LOW(name, dtype, ptr, locate, view) FUSED_EACH_LANE name[lane] = ptr[locate(view, lane) >> 3].x;
#define FUSED_LOAD_HIGH(name, dtype, ptr, locate, view) FUSED_EACH_LANE name[lane] = ptr[locate(view, lane) >> 3].y;

// Computing

// The host writes `^ fused_zero.x` after each call whose result is computed on, and the compiler
// does not know that this is zero. So it cannot regroup two formulas, skip a rounding between them,
// or take `(a + b) - b` for `a`. The other components disguise an argument that a formula gets
// twice, since `a - a` is not always 0.
#define FUSED_FORMULA(type, name, parameters, dtype, saturates, rounding, expression) \
    type name parameters { return type(GB_CONVERT(dtype, saturates, rounding, expression)); }
FUSED_FORMULAS(FUSED_FORMULA)

#define FUSED_NEEDS(passes) ((passes >> pass & 1) != 0)
#define FUSED_LOAD(name, passes, held, load, dtype, ptr, locate, view) \
    uvec4 name = held;                                                 \
    if (FUSED_NEEDS(passes)) { load(name, dtype, ptr, locate, view) }
#define FUSED_STEP(type, name, passes, held, call) type name = FUSED_NEEDS(passes) ? call : type(held[lane]);
#define FUSED_YIELD(result, bits) fused_results[result][lane] = bits;

// From the elements at `fused_places` to `fused_results`. `fused_given` is a product's result.
void fused_compute(int pass, uvec4 fused_given)
{
    FUSED_LOADS(FUSED_LOAD)
    FUSED_EACH_LANE {
        FUSED_STEPS(FUSED_STEP)
        FUSED_YIELDS(FUSED_YIELD)
    }
}

// Lanes past the end repeat the last element.
void fused_evaluate(uint first, uvec4 given)
{
#ifdef FUSED_IN_ROW
    FusedPlace place = fused_place(first);
    FUSED_EACH_LANE { fused_places[lane] = place; ++place.inner.x; ++place.index; }
#else
    FUSED_EACH_LANE fused_places[lane] = fused_place(min(first + uint(lane * FUSED_SPACING), fused_count - 1u));
#endif
    for (int result = 0; result < FUSED_RESULTS; ++result) fused_results[result] = uvec4(0u);
    fused_compute(0, given);
}

// Storing

#ifndef FUSED_IS_INSIDE
#define FUSED_IS_INSIDE(lane) (first + uint(lane * FUSED_SPACING) < fused_count)
#endif

// No other invocation touches the last vector, so the bytes after the view can be written back.
#define FUSED_STORE_VECTOR(result, dtype, ptr, element, locate, view, pack) {      \
    uint at = locate(view, 0) >> FUSED_SHIFT(dtype);                               \
    uvec4 words = pack(dtype, fused_results[result]), mine = uvec4(0u);            \
    if (!FUSED_IS_INSIDE(3)) {                                                     \
        FUSED_EACH_LANE put_lane(mine, dtype, lane, FUSED_IS_INSIDE(lane) ? ~0u : 0u); \
        words = words & mine | widen(ptr[at]) & ~mine;                             \
    }                                                                              \
    ptr[at] = element(words); }

// A vector of two or four words, whose other elements may belong to other rows.
#define FUSED_STORE_RAGGED(result, dtype, ptr, element, locate, view, pack) {          \
    uint at = locate(view, 0) >> FUSED_SHIFT(dtype);                                   \
    uvec4 words = pack(dtype, fused_results[result]), mine = uvec4(0u);                \
    if (FUSED_IS_INSIDE(0) && FUSED_IS_INSIDE(3)) ptr[at] = element(words);            \
    else {                                                                             \
        FUSED_EACH_LANE put_lane(mine, dtype, lane, FUSED_IS_INSIDE(lane) ? ~0u : 0u); \
        GB_STORE_OWN_BITS(dtype, ptr[at][0], words.x, mine.x);                         \
        GB_STORE_OWN_BITS(dtype, ptr[at][1], words.y, mine.y);                         \
        GB_STORE_OWN_BITS(dtype, ptr[at][DTYPE_SIZE(dtype) - 2], words.z, mine.z);     \
        GB_STORE_OWN_BITS(dtype, ptr[at][DTYPE_SIZE(dtype) - 1], words.w, mine.w);     \
    } }

#define FUSED_STORE_LANES(result, dtype, ptr, element, locate, view)                                \
    FUSED_EACH_LANE if (FUSED_IS_INSIDE(lane)) {                                                    \
        GB_STORE_BITS(dtype, ptr, locate(view, lane), fused_results[result][lane] & gb_mask(dtype)); \
    }

#define FUSED_STORE_WIDE(result, dtype, ptr, element, locate, view)                                  \
    FUSED_EACH_LANE if (FUSED_IS_INSIDE(lane)) {                                                     \
        ptr[locate(view, lane) >> 3] = uvec2(fused_results[result][lane], fused_results[result + 1][lane]); \
    }

// `count` results whose elements alternate in memory, as the channels of an image do.
#define FUSED_STORE_INTERLEAVED(result, dtype, ptr, element, locate, view, count)                \
    for (int vector = 0; vector < count; ++vector) {                                             \
        uvec4 lanes = uvec4(0u);                                                                 \
        FUSED_EACH_LANE {                                                                        \
            lanes[lane] = fused_results[result + (4 * vector + lane) % count][(4 * vector + lane) / count]; \
        }                                                                                        \
        ptr[(locate(view, 0) >> FUSED_SHIFT(dtype)) + uint(vector)] = element(fused_pack(dtype, lanes)); \
    }

void fused_store(uint first) { FUSED_STORES }

// For a reduction: the words that it would load from this offset in bytes.
uvec4 fused_fetch(int dtype, uint at)
{
    fused_evaluate(fused_origin + at / uint(DTYPE_SIZE(dtype)), uvec4(0u));
#if FUSED_RESULTS == 2
    if (DTYPE_SIZE(dtype) == 8) return uvec4(fused_results[0].x, fused_results[1].x, fused_results[0].y, fused_results[1].y);
#endif
    return fused_pack(dtype, fused_results[0]) << GB_BIT_OF(dtype, at);
}

// For a product: go on from the values that it would store at this offset in elements.
void fused_finish(int dtype, int at, vec4 values)
{
    uint first = fused_origin + uint(at);
    fused_evaluate(first, gb_encode(dtype, values) ^ fused_zero.x);
    fused_store(first);
}

#endif
