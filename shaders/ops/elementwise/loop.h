// The loop of every elementwise shader. It fetches the inputs, calls
//
//     Bits compute(uint index INPUT_PARAMETERS)
//
// for each element, and stores the bits that come back. The including shader defines `compute`
// after this header, and may define OWN_PARAMS before it, as more members of the uniform block.
//
// One invocation covers VECTORS times LANES consecutive elements of the output, in row order; LANES
// make up to 16 bytes of the widest dtype, or else one word of the output. Each view has its own
// axes, so views need only agree on their number of elements. With a RAGGED output, an invocation
// stays within one line.
//
// Defines:
//   BUFFERS(X)    X(the arguments of TENSOR_DECLARATION but the last) for each input buffer
//   INPUTS(T, S)  T(name, type, read, dtype, access, attrs, view, ptr, shift) for each tensor, and
//                 S(name, type, read, dtype, bits) for each scalar; `read` is a READ_ macro of lanes.h
//   IN_ROW        an invocation stays within one of the rows that the including shader asked for
//   DST_DTYPE, DST_ACCESS, DST_ELEMENT, DST_SHIFT

#ifndef GB_LOOP_H
#define GB_LOOP_H

#include "ops/axes.h"
#include "ops/elementwise/lanes.h"

#define DENSE 0    // contiguous: one vector at a known place
#define ROWS 1     // whole vectors within each row: one vector, located
#define ONE 2      // the same element for all lanes: one element, located
#define GATHER 3   // anything else: each lane located
#define LINE 4     // within one row: the first lane located, and the others a stride apart
#define RUN 5      // neighbours within one row: the words that hold them, shifted into place
#define RAGGED 6   // of an output: lines that start anywhere, and so have partial vectors at their ends
#define TWO 7      // one element for each of at most two rows: the first and the last lane located
#define BENT 8     // within two rows: those lanes located, and the others some strides from one of them

#ifndef OWN_PARAMS
#define OWN_PARAMS
#endif

struct View {
    Axes axes;
    float scale;
    int zero_point;
};

#define NOTHING(name, type, read, dtype, bits)
#define TENSOR_PARAMS(name, type, read, dtype, access, attrs, view, ptr, shift) \
    Tensor3DAttributes attrs; View view;

SHADER_PARAMS_DECLARATION
{
    uint count;  // of elements
    uint head;   // lanes that the first invocation skips, to align an output that starts mid-vector
#if DST_ACCESS == RAGGED
    uvec4 line;       // its vectors, as a divisor, and last its elements
    uint band_shift;  // neighbouring invocations go down 1 << band_shift lines
#endif
    OWN_PARAMS
    Tensor3DAttributes dst_attrs;
    View dst_view;
    INPUTS(TENSOR_PARAMS, NOTHING)
};

// Outside the block, so that a new number costs the host one call and no upload.
#define NO_TENSOR(name, type, read, dtype, access, attrs, view, ptr, shift)
#define SCALAR_UNIFORM(name, type, read, dtype, bits) uniform highp uvec2 bits;
INPUTS(NO_TENSOR, SCALAR_UNIFORM)

#define DECLARE(slot, block, element, ptr, shift_name, shift) \
    TENSOR_DECLARATION(slot, block, element, ptr, shift_name, shift, readonly);
BUFFERS(DECLARE)
#define READ_AND_WRITE  // the ends of a view keep the bytes around it
TENSOR_DECLARATION(0, dstBuffer, DST_ELEMENT, dst_ptr, dst_shift, DST_SHIFT, READ_AND_WRITE);

// An invocation's lanes from `low` to `high` are its own. The others are outside the output or its
// line; in the first vector, `first` wraps.
struct Place {
    uint vector;  // in the output, if that is DENSE, and in its buffer if it is RAGGED
    uint first;   // the element in lane 0
    int low, high;
};

// The element in lane 0, and the lane that `compute` is working on.
uint current_first;
int current_lane;

#define DENSE_INDEX(attrs, shift) ((attrs.offset_first_element_in_bytes >> shift) + place.vector)

// Lanes that are not an invocation's own repeat one that is, so it touches no other's elements.
#ifdef WIDE

#define REGISTERS(name, type, read, dtype, access, attrs, view, ptr, shift) uvec2 name[LANES];
#define FETCH(name, type, read, dtype, access, attrs, view, ptr, shift) {                           \
    uint start, at;                                                                                 \
    GB_LOCATE(start, place.first + uint(place.low), attrs, view.axes);                              \
    if (access == DENSE || access == ROWS) {                                                        \
        uvec4 words = widen(ptr[access == DENSE ? DENSE_INDEX(attrs, shift) : start >> shift]);     \
        for (int lane = 0; lane < LANES; ++lane) name[lane] = get_wide_lane(words, dtype, lane);    \
    } else for (int lane = 0; lane < LANES; ++lane) {                                               \
        int own = access == ONE ? place.low : clamp(lane, place.low, place.high);                   \
        at = start + uint(own - place.low) * attrs.stride_x;                                        \
        if (access == GATHER || access >= TWO) { GB_LOCATE(at, place.first + uint(own), attrs, view.axes); }         \
        name[lane] = widen(ptr[at >> shift]).xy >> GB_BIT_OF(dtype, at);                            \
        if (DTYPE_IS_WIDE(dtype) && shift == 2) name[lane].y = widen(ptr[(at >> 2) + 1u]).x;        \
    } }
#define TENSOR_ARGUMENT(name, type, read, dtype, access, attrs, view, ptr, shift) , read(view, dtype, name[lane])

#else

#define LOAD_AT(dtype, ptr, at) (widen(ptr[at >> 2]).x >> GB_BIT_OF(dtype, at))
#define FETCH_LINE(words, dtype, at, stride, ptr)                                         \
    for (int lane = 0; lane < LANES; ++lane) {                                            \
        uint own = at + uint(clamp(lane, place.low, place.high) - place.low) * stride;    \
        put_lane(words, dtype, lane, LOAD_AT(dtype, ptr, own));                           \
    }
#define FETCH_RUN(words, dtype, at, ptr) {                                                \
    int start = int(at) - place.low * DTYPE_SIZE(dtype), bit = 8 * (start & 3);           \
    ivec2 ends = (start + ivec2(place.low, place.high) * DTYPE_SIZE(dtype)) >> 2;         \
    uint word = widen(ptr[clamp(start >> 2, ends.x, ends.y)]).x;                          \
    for (int k = 0; k < LANES * DTYPE_SIZE(dtype) / 4; ++k) {                             \
        uint next = widen(ptr[clamp((start >> 2) + k + 1, ends.x, ends.y)]).x;            \
        words[k] = word >> bit | next << 8 << 24 - bit;                                   \
        word = next;                                                                      \
    } }

#define FETCH_TWO_ROWS(words, dtype, access, attrs, view, ptr) {                          \
    uint column = place.first + uint(place.low), start, end;                              \
    GB_LOCATE(start, column, attrs, view.axes);                                           \
    GB_LOCATE(end, place.first + uint(place.high), attrs, view.axes);                     \
    gb_take(column, view.axes.row);                                                       \
    int next_row = place.low + int(view.axes.row.x - column);                             \
    if (access == TWO) {                                                                  \
        uvec2 both = uvec2(LOAD_AT(dtype, ptr, start), LOAD_AT(dtype, ptr, end)); \
        for (int lane = 0; lane < LANES; ++lane) put_lane(words, dtype, lane, lane < next_row ? both.x : both.y); \
    } else for (int lane = 0; lane < LANES; ++lane) {                                     \
        int own = clamp(lane, place.low, place.high);                                     \
        uvec2 origins = uvec2(start, end) - uvec2(place.low, place.high) * attrs.stride_x; \
        uint at = (own < next_row ? origins.x : origins.y) + uint(own) * attrs.stride_x;  \
        put_lane(words, dtype, lane, LOAD_AT(dtype, ptr, at));                            \
    } }

#define REGISTERS(name, type, read, dtype, access, attrs, view, ptr, shift) uvec4 name[VECTORS];
#define FETCH(name, type, read, dtype, access, attrs, view, ptr, shift)                   \
    name[nth] = uvec4(0u);                                                               \
    if (access == DENSE) name[nth] = widen(ptr[DENSE_INDEX(attrs, shift)]);              \
    else if (access == TWO || access == BENT) FETCH_TWO_ROWS(name[nth], dtype, access, attrs, view, ptr) \
    else for (int each = 0; each < (access == GATHER ? LANES : 1); ++each) { \
        uint at;                                                                          \
        GB_LOCATE(at, place.first + uint(clamp(each, place.low, place.high)), attrs, view.axes); \
        if (access == LINE) { FETCH_LINE(name[nth], dtype, at, attrs.stride_x, ptr) }    \
        else if (access == RUN) FETCH_RUN(name[nth], dtype, at, ptr)                     \
        else if (access == ROWS) name[nth] = widen(ptr[at >> shift]);                    \
        else put_lane(name[nth], dtype, each, widen(ptr[at >> shift]).x >> GB_BIT_OF(dtype, at)); \
    }
#define TENSOR_ARGUMENT(name, type, read, dtype, access, attrs, view, ptr, shift) \
    , read(view, EXTENDED_DTYPE(dtype), get_extended_lane(name[nth], dtype, access == ONE ? 0 : lane))

#endif

#define TENSOR_PARAMETER(name, type, read, dtype, access, attrs, view, ptr, shift) , type name
#define SCALAR_PARAMETER(name, type, read, dtype, bits) , type name
#define INPUT_PARAMETERS INPUTS(TENSOR_PARAMETER, SCALAR_PARAMETER)
#define SCALAR_ARGUMENT(name, type, read, dtype, bits) , read(bits, dtype, Bits(bits))

Bits compute(uint index INPUT_PARAMETERS);

GB_LOCATOR(locate_dst, dst_attrs, dst_view.axes)

uvec4 own_bits(Place place)
{
    uvec4 mine = uvec4(0u);
    for (int lane = 0; lane < LANES; ++lane) {
        put_lane(mine, DST_DTYPE, lane, Bits(uint(lane - place.low) <= uint(place.high - place.low) ? ~0u : 0u));
    }
    return mine;
}

#if DST_ACCESS == RAGGED

Place place_of(int nth)
{
    uint across = gl_GlobalInvocationID.x >> band_shift;
    uint down = (gb_take(across, line) << band_shift) + (gl_GlobalInvocationID.x & (1u << band_shift) - 1u);
    uint start = down * line.w, at = locate_dst(min(start, count - 1u));
    int column = int(across) * LANES - int(at / uint(DTYPE_SIZE(DST_DTYPE)) % uint(LANES));
    int high = start < count ? min(int(line.w) - column, LANES) - 1 : -1;
    return Place((at >> dst_shift) + across, start + uint(column), max(-column, 0), high);
}

// The next line may share the vector, and with narrow elements even a word.
#define STORE_WORD(word, k) GB_STORE_OWN_BITS(DST_DTYPE, word, words[k], mine[k]);

void store(Place place, uvec4 words)
{
    if (place.high - place.low == LANES - 1) {
        dst_ptr[place.vector] = DST_ELEMENT(words);
        return;
    }
    uvec4 mine = own_bits(place);
#if DST_SHIFT == 2
    STORE_WORD(dst_ptr[place.vector], 0)
#else
    STORE_WORD(dst_ptr[place.vector].x, 0)
    STORE_WORD(dst_ptr[place.vector].y, 1)
#endif
#if DST_SHIFT == 4
    STORE_WORD(dst_ptr[place.vector].z, 2)
    STORE_WORD(dst_ptr[place.vector].w, 3)
#endif
}

#else

Place place_of(int nth)
{
    uint groups = gl_WorkGroupID.x * uint(VECTORS - 1) + uint(nth);
    uint vector = gl_GlobalInvocationID.x + groups * uint(LOCAL_SIZE_X), first = vector * uint(LANES) - head;
    return Place(vector, first, vector == 0u ? int(head) : 0, min(int(count - first), LANES) - 1);
}

void store(Place place, uvec4 words)
{
#if DST_ACCESS == ONE && DTYPE_SIZE(DST_DTYPE) < 8
    GB_STORE_BITS(DST_DTYPE, dst_ptr, locate_dst(place.first), words.x);
#else
    uint at = DST_ACCESS == DENSE ? DENSE_INDEX(dst_attrs, dst_shift) : locate_dst(place.first) >> dst_shift;
    if (DST_ACCESS == DENSE && place.high - place.low < LANES - 1) {
        // No other invocation touches this vector, so its other bytes can be written back.
        uvec4 mine = own_bits(place);
        words = words & mine | widen(dst_ptr[at]) & ~mine;
    }
    dst_ptr[at] = DST_ELEMENT(words);
#endif
}

#endif

void main()
{
    Place places[VECTORS];
    for (int nth = 0; nth < VECTORS; ++nth) places[nth] = place_of(nth);
    if (places[0].high < 0) return;
    // All loads come first, so that they are in flight together.
    INPUTS(REGISTERS, NOTHING)
    for (int nth = 0; nth < VECTORS; ++nth) {
        Place place = places[nth];
        if (nth == 0 || place.high >= 0) { INPUTS(FETCH, NOTHING) }
    }
    for (int nth = 0; nth < VECTORS; ++nth) {
        Place place = places[nth];
        if (nth == 0 || place.high >= 0) {
            uvec4 words = uvec4(0u);
            for (int lane = 0; lane < LANES; ++lane) {
                current_first = place.first;
                current_lane = lane;
                Bits bits = compute(place.first + uint(lane) INPUTS(TENSOR_ARGUMENT, SCALAR_ARGUMENT));
                put_lane(words, DST_DTYPE, lane, bits);
            }
            store(place, words);
        }
    }
}

#endif
