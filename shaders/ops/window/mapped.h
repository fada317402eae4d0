// The elementwise loop, for operators that compute where in `src` each element of dst comes from:
// pooling, padding, resizing and gathering. A place is an index along one axis. On a mapped axis,
// the including shader computes the places in src from the place in dst. On all other axes they are
// equal.
//
// The including shader first defines `struct Map`, its uniforms for one mapped axis, and may define
// MORE_PARAMS. Places count from the start of the whole tensors, even if the host has split the
// work into several dispatches.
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

// For one mapped axis: the first place of dst in this dispatch, the range of places of src that is
// bound, and the stride of src in bytes.
struct Piece {
    int first, low, high;
    uint stride;
};

#define OWN_PARAMS \
    VectorAttributes src_attrs; uvec4 dst_axes[RANK]; Piece pieces[MAPS]; Map maps[MAPS]; MORE_PARAMS
#include "ops/elementwise/loop.h"

TENSOR_DECLARATION(3, srcBuffer, uint, src_ptr, src_shift, 2, readonly);

// The place of lane 0 on the last axis, if that axis is mapped and IN_ROW is defined.
int first_lane_place;

// Sets an element's place on each mapped axis, and returns the byte offset in src that the other
// axes contribute. With IN_ROW, all lanes start from the same element, so that the compiler
// computes their common subexpressions once.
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

// The byte offset that a place on a mapped axis contributes, clamped to the edge of src.
uint offset_of(int map, int place)
{
    return uint(clamp(place, pieces[map].low, pieces[map].high) - pieces[map].low) * pieces[map].stride;
}

Bits load_bits(uint at) { return LOAD_BITS(SRC_DTYPE, src_ptr, at) & gb_mask(min(DTYPE_SIZE(SRC_DTYPE), 4)); }
float load_float(uint at) { return gb_decode_float(SRC_DTYPE, LOAD_BITS(SRC_DTYPE, src_ptr, at)); }

// place * slope + start in fixed point, as an integer and 32 bits of fraction. The slope has 64
// bits of fraction, since a float would misplace the samples of a long axis.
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
