// The body of a fused kernel: its loads, a chain of formulas, and its stores. fused.cs runs it on
// its own. The host also appends it to a reduction's shader, to compute the input, or to a matrix
// product's, as the epilogue.
//
// All views have one shape, so an element's coordinates are computed once and serve them all.
// Between two formulas a value is held as the bits of its dtype, exactly as if it had been stored.
// An 8-byte value is a uvec2; it takes two loads and two results, and has a buffer of uvec2 to
// itself.
//
// Defines:
//   FUSED_LANES, FUSED_SPACING  an invocation's elements, up to 4, and how far apart they are
//   FUSED_RANK, FUSED_VIEWS, FUSED_RESULTS   counts
//   FUSED_IN_ROW       the lanes differ only in their last coordinate
//   FUSED_SCATTERED    a product passes each lane's own offset, and whether it is in bounds
//   FUSED_BUFFERS(X)   X(slot, block, element, ptr, access)
//   FUSED_SCALARS      the members of the uniform block that hold scalars
//   FUSED_FORMULAS(X)  X(type, name, (parameters), dtype, saturates, rounding, (expression))
//   FUSED_LOCATORS(X)  X(name, view, a view with the same strides, mask of axes, extra bytes), a
//                      function that gives a lane's byte offset. The mask 256 means the flat index
//   FUSED_LOADS(X)     X(name, passes, held, call of a FUSED_LOAD macro)
//   FUSED_STEPS(X)     X(type, name, passes, held, call of a formula)
//   FUSED_YIELDS(X)    X(result, bits), which sets an entry of fused_results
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
    uint size, stride;  // of a padded axis; for an interleaved load, `size` is the binding's
    uint fill;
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
    // The index of the element at offset 0 of the reduction's or product's binding.
    uint fused_origin;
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

#define FUSED_MOVE(view, axes, bit, axis) ((axes & bit) == 0 ? 0u : fused_views[view].axis * fused_places[lane].axis)

// Fused pads and rolls. On such an axis the locator gives an index, which may lie up to one length
// outside the axis. fused_within maps it back inside.
const int FUSED_INSIDE = 0, FUSED_CONSTANT = 1, FUSED_REPLICATE = 2, FUSED_REFLECT = 3, FUSED_SYMMETRIC = 4, FUSED_WRAP = 5;

uint fused_within(int mode, uint place, uint size)
{
    uint edges = mode == FUSED_SYMMETRIC ? 1u : 0u, mirrored = min(place, 0u - edges - place);
    return mode == FUSED_INSIDE ? place
         : mode == FUSED_CONSTANT ? min(place, size - 1u)
         : mode == FUSED_REPLICATE ? uint(clamp(int(place), 0, int(size) - 1))
         : mode == FUSED_WRAP ? min(place, min(place + size, place - size))
         : min(mirrored, 2u * size - 2u + edges - mirrored);
}

#define FUSED_PADDED(place, view, mode) fused_within(mode, place(lane), fused_views[view].size) * fused_views[view].stride
#define FUSED_IS_WITHIN(place, view) (place(lane) < fused_views[view].size)

// The offset of a lane in a view.
#define FUSED_LOCATOR(name, view, alike, axes, further) uint name(int lane) {                               \
    uint moved = FUSED_MOVE(alike, axes, 128, outer.w) + FUSED_MOVE(alike, axes, 64, outer.z)               \
               + FUSED_MOVE(alike, axes, 32, outer.y) + FUSED_MOVE(alike, axes, 16, outer.x)                \
               + FUSED_MOVE(alike, axes, 8, inner.w) + FUSED_MOVE(alike, axes, 4, inner.z)                  \
               + FUSED_MOVE(alike, axes, 2, inner.y) + FUSED_MOVE(alike, axes, 1, inner.x);                 \
    if (axes == 256) moved = fused_places[lane].index * fused_views[alike].inner.x;                         \
    return fused_views[view].start + moved + further; }
FUSED_LOCATORS(FUSED_LOCATOR)

#define FUSED_EACH_LANE for (int lane = 0; lane < FUSED_LANES; ++lane)
#define FUSED_SHIFT(dtype) uint(2 + DTYPE_SIZE(dtype) / 2)  // of a vector of four elements

uvec4 fused_pack(int dtype, uvec4 lanes)
{
    uvec4 words = uvec4(0u);
    FUSED_EACH_LANE put_lane(words, dtype, lane, lanes[lane]);
    return words;
}

// Packs float16 results that are still float32, since one instruction then rounds two of them.
uvec4 fused_pack_halves(int dtype, uvec4 lanes) { return widen(pack4_half(uintBitsToFloat(lanes))); }

// Loading

#define FUSED_LOAD_VECTOR(name, dtype, ptr, locate)            \
    uvec4 words = widen(ptr[locate(0) >> FUSED_SHIFT(dtype)]); \
    FUSED_EACH_LANE name[lane] = get_lane(words, dtype, lane);
#define FUSED_LOAD_ONE(name, dtype, ptr, locate) \
    uint at = locate(0);                         \
    name = uvec4(GB_LOAD_BITS(dtype, ptr, at));
#define FUSED_LOAD_LANES(name, dtype, ptr, locate) \
    FUSED_EACH_LANE { uint at = locate(lane); name[lane] = GB_LOAD_BITS(dtype, ptr, at); }
#define FUSED_LOAD_GATHER(name, dtype, ptr, locate, view, is_within) \
    FUSED_LOAD_LANES(name, dtype, ptr, locate)                       \
    FUSED_EACH_LANE name[lane] = is_within ? name[lane] : fused_views[view].fill;

// Loads one of `count` channels that are interleaved in memory. The other channels load the same
// vectors, so the compiler can share the loads.
#define FUSED_LOAD_INTERLEAVED(name, dtype, ptr, locate, view, count, channel)                        \
    FUSED_EACH_LANE {                                                                                 \
        uint at = (locate(0) >> FUSED_SHIFT(dtype)) + uint((lane * count + channel) / 4);             \
        uvec4 words = widen(ptr[min(at, fused_views[view].size - 1u >> FUSED_SHIFT(dtype))]);         \
        name[lane] = get_lane(words, dtype, (lane * count + channel) % 4);                            \
    }
#define FUSED_LOAD_LOW(name, dtype, ptr, locate) FUSED_EACH_LANE name[lane] = ptr[locate(lane) >> 3].x;
#define FUSED_LOAD_HIGH(name, dtype, ptr, locate) FUSED_EACH_LANE name[lane] = ptr[locate(lane) >> 3].y;

// Computing

// `fused_zero` is a uniform, so the compiler does not know that it is zero. The host adds
// fused_zero.x to each result that another formula reads. The compiler then cannot reassociate two
// formulas, skip the rounding between them, or simplify `(a + b) - b` to `a`. The other components
// disguise an argument that a formula gets twice, since `a - a` is not always 0. It is an addition
// because GPUs have more units that add than units that XOR.
#define FUSED_FORMULA(type, name, parameters, dtype, saturates, rounding, expression) \
    type name parameters { return type(GB_CONVERT(dtype, saturates, rounding, expression)); }
FUSED_FORMULAS(FUSED_FORMULA)

#define FUSED_NEEDS(passes) ((passes >> pass & 1) != 0)
#define FUSED_LOAD(name, passes, held, load) uvec4 name = held; if (FUSED_NEEDS(passes)) { load }
#define FUSED_STEP(type, name, passes, held, call) type name = FUSED_NEEDS(passes) ? call : type(held[lane]);
#define FUSED_YIELD(result, bits) fused_results[result][lane] = bits;

// Computes `fused_results` for the elements at `fused_places`. `fused_given` is a product's result.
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

#ifdef FUSED_SCATTERED
bvec4 fused_inside;
#define FUSED_IS_INSIDE(lane) fused_inside[lane]
#endif
#ifndef FUSED_IS_INSIDE
#define FUSED_IS_INSIDE(lane) (first + uint((lane) * FUSED_SPACING) < fused_count)
#endif

// A partial last vector is read, merged and written back whole, which is safe because no other
// invocation touches it.
#define FUSED_STORE_VECTOR(result, element, dtype, ptr, locate, pack) {      \
    uint at = locate(0) >> FUSED_SHIFT(dtype);                               \
    uvec4 words = pack(dtype, fused_results[result]), mine = uvec4(0u);            \
    if (!FUSED_IS_INSIDE(3)) {                                                     \
        FUSED_EACH_LANE put_lane(mine, dtype, lane, FUSED_IS_INSIDE(lane) ? ~0u : 0u); \
        words = words & mine | widen(ptr[at]) & ~mine;                             \
    }                                                                              \
    ptr[at] = element(words); }

// Stores a vector of two or four words, whose other elements may belong to other rows.
#define FUSED_STORE_RAGGED(result, element, dtype, ptr, locate, pack) {          \
    uint at = locate(0) >> FUSED_SHIFT(dtype);                                   \
    uvec4 words = pack(dtype, fused_results[result]), mine = uvec4(0u);                \
    if (FUSED_IS_INSIDE(0) && FUSED_IS_INSIDE(3)) ptr[at] = element(words);            \
    else {                                                                             \
        FUSED_EACH_LANE put_lane(mine, dtype, lane, FUSED_IS_INSIDE(lane) ? ~0u : 0u); \
        GB_STORE_OWN_BITS(dtype, ptr[at][0], words.x, mine.x);                         \
        GB_STORE_OWN_BITS(dtype, ptr[at][1], words.y, mine.y);                         \
        GB_STORE_OWN_BITS(dtype, ptr[at][DTYPE_SIZE(dtype) - 2], words.z, mine.z);     \
        GB_STORE_OWN_BITS(dtype, ptr[at][DTYPE_SIZE(dtype) - 1], words.w, mine.w);     \
    } }

#define FUSED_STORE_LANES(result, element, dtype, ptr, locate)                                \
    FUSED_EACH_LANE if (FUSED_IS_INSIDE(lane)) {                                              \
        GB_STORE_BITS(dtype, ptr, locate(lane), fused_results[result][lane] & gb_mask(dtype)); \
    }

#define FUSED_STORE_WIDE(result, element, dtype, ptr, locate)                                  \
    FUSED_EACH_LANE if (FUSED_IS_INSIDE(lane)) {                                                     \
        ptr[locate(lane) >> 3] = uvec2(fused_results[result][lane], fused_results[result + 1][lane]); \
    }

// Stores `count` results that are interleaved in memory, like the channels of an image. No branch
// comes between the stores of an invocation, so that a GPU can combine them.
#define FUSED_EACH_VECTOR(count) for (int vector = 0; vector < count * FUSED_LANES / 4; ++vector)
#define FUSED_STORE_INTERLEAVED(result, element, dtype, ptr, locate, count) {                       \
    uint at = locate(0) >> FUSED_SHIFT(dtype);                                                      \
    uvec4 words[count * FUSED_LANES / 4];                                                           \
    FUSED_EACH_VECTOR(count) {                                                                      \
        words[vector] = uvec4(0u);                                                                  \
        for (int k = 0; k < 4; ++k)                                                                 \
            put_lane(words[vector], dtype, k, fused_results[result + (4 * vector + k) % count][(4 * vector + k) / count]); \
    }                                                                                               \
    if (FUSED_IS_INSIDE(FUSED_LANES - 1)) FUSED_EACH_VECTOR(count) ptr[at + uint(vector)] = element(words[vector]); \
    else FUSED_EACH_VECTOR(count) if (FUSED_IS_INSIDE(4 * vector / count)) {                        \
        uvec4 mine = uvec4(0u);                                                                     \
        for (int k = 0; k < 4; ++k) put_lane(mine, dtype, k, FUSED_IS_INSIDE((4 * vector + k) / count) ? ~0u : 0u); \
        ptr[at + uint(vector)] = element(words[vector] & mine | widen(ptr[at + uint(vector)]) & ~mine); \
    } }

void fused_store(uint first) { FUSED_STORES }

// Called by a reduction in place of a load: computes the words at this byte offset of its input.
uvec4 fused_fetch(int dtype, uint at)
{
    fused_evaluate(fused_origin + at / uint(DTYPE_SIZE(dtype)), uvec4(0u));
#if FUSED_RESULTS == 2
    if (DTYPE_SIZE(dtype) == 8) return uvec4(fused_results[0].x, fused_results[1].x, fused_results[0].y, fused_results[1].y);
#endif
    return fused_pack(dtype, fused_results[0]) << GB_BIT_OF(dtype, at);
}

// Called by a product in place of a store: runs the epilogue on the values for this element offset.
void fused_finish(int dtype, int at, vec4 values)
{
    uint first = fused_origin + uint(at);
    fused_evaluate(first, gb_encode(dtype, values) ^ fused_zero.x);
    fused_store(first);
}

#ifdef FUSED_SCATTERED
void fused_finish(int dtype, ivec4 at, bvec4 is_inside, vec4 values)
{
    fused_inside = is_inside;
    FUSED_EACH_LANE fused_places[lane] = fused_place(fused_origin + uint(is_inside[lane] ? at[lane] : at.x));
    for (int result = 0; result < FUSED_RESULTS; ++result) fused_results[result] = uvec4(0u);
    fused_compute(0, gb_encode(dtype, values) ^ fused_zero.x);
    fused_store(0u);
}
#endif

#endif
