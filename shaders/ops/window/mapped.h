// The elementwise loop, for operators that choose where in `src` each element of dst comes from:
// pooling, padding, resizing and gathering. Along a mapped axis the shader works that out from the
// element's place; along the others, src and dst go in step.
//
// The including shader first defines `struct Map`, its settings for one mapped axis, and may define
// MORE_PARAMS. Places count from the start of the whole tensors, even where the host has cut them.
//
// Defines: those of ops/elementwise/loop.h, and
//   SRC_DTYPE
//   RANK           the number of axes
//   MAPPED, MAPS   a bit for each mapped axis, the outermost lowest, and how many there are

#ifndef GB_MAPPED_H
#define GB_MAPPED_H

#ifndef MORE_PARAMS
#define MORE_PARAMS
#endif

// Where this dispatch's part of dst starts on a mapped axis, and the places of src that are bound.
struct Piece {
    int first, low, high;
    uint stride;
};

#define OWN_PARAMS \
    VectorAttributes src_attrs; uvec4 dst_axes[RANK]; Piece pieces[MAPS]; Map maps[MAPS]; MORE_PARAMS
#include "ops/elementwise/loop.h"

TENSOR_DECLARATION(3, srcBuffer, uint, src_ptr, src_shift, 2, readonly);

// With IN_ROW and a mapped last axis, the place there of lane 0.
int first_lane_place;

// The element's place on each mapped axis, and the offset in src that the other axes give. With
// IN_ROW, all lanes count from the same element, so that the compiler shares their common work.
uint find(uint index, out int places[MAPS])
{
#ifdef IN_ROW
    index = current_first;
#endif
    uint rest = min(index, count - 1u), at = src_attrs.offset_first_element_in_bytes;
    int map = 0;
    for (int axis = 0; axis < RANK; ++axis) {
        uint place = rest;
        if (axis < RANK - 1) place = gb_take(rest, dst_axes[axis]);
#ifdef IN_ROW
        else {
            first_lane_place = int(place) + pieces[MAPS - 1].first;
            place += uint(current_lane);
        }
#endif
        if ((MAPPED >> axis & 1) == 0) {
            at += place * dst_axes[axis].w;
        } else {
            places[map] = int(place) + pieces[map].first;
            ++map;
        }
    }
    return at;
}

// What a place on a mapped axis adds to the offset. One outside src gives the nearest inside.
uint offset_of(int map, int place)
{
    return uint(clamp(place, pieces[map].low, pieces[map].high) - pieces[map].low) * pieces[map].stride;
}

Bits load_bits(uint at) { return LOAD_BITS(SRC_DTYPE, src_ptr, at) & gb_mask(min(DTYPE_SIZE(SRC_DTYPE), 4)); }
float load_float(uint at) { return gb_decode_float(SRC_DTYPE, LOAD_BITS(SRC_DTYPE, src_ptr, at)); }

// place * slope + start, as a whole number and 32 bits of fraction. The slope has 64 bits of
// fraction. A float would put the samples of a long axis in the wrong places.
int along_line(int place, uvec3 slope, uvec2 start, out uint fraction)
{
    uint whole, middle, small, unused, carry, second_carry;
    umulExtended(uint(place), slope.y, whole, middle);
    umulExtended(uint(place), slope.z, small, unused);
    middle = uaddCarry(middle, small, carry);
    fraction = uaddCarry(middle, start.y, second_carry);
    return int(uint(place) * slope.x + whole + start.x + carry + second_carry);
}

#endif
