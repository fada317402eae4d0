// The maximum or the scaled sum of a window on the last two or three axes.
//
// A long window is split into parts. Each part gives one element of dst, and a later pass pools
// those.
//
// Defines: those of ops/window/mapped.h, and
//   MAXIMUM    take the maximum. Without it, the result is the sum times `gain`, divided by the
//              number of taps within each axis's `counted` range
//   ABSOLUTE   take the elements' magnitudes
//   POWER      sum the elements to the power `norm`
//   ROOT       take the root of that degree at the end
//   ADAPTIVE   window i runs from floor(i * slope) to ceil((i + 1) * slope), whatever `stride` is
//   PARTS      some window has several parts
//   TAPS       the length of the window on every axis, if it is small enough to unroll
//   STRIDE     with TAPS, the stride of the last axis, if its windows overlap and none is dilated
// One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)

struct Map {
    int size;         // of src
    int taps, stride, before;
    uvec4 dilation;   // as a divisor
    uvec4 parts;      // as a divisor
    int part_taps;
    ivec2 counted;    // the places that count towards an average; empty if there is none
    uvec3 slope;      // zero unless the axis is adaptive
    uvec2 start;
};
#define MORE_PARAMS float gain, norm, inverse_norm;
#include "ops/window/mapped.h"
#include "ops/math.h"

// How many taps from `start` on come before `place`.
int taps_before(int map, int start, int place)
{
#ifdef STRIDE
    return max(place - start, 0);
#else
    uint ahead = uint(max(place - start, 0)) + maps[map].dilation.x - 1u;
    return int(gb_take(ahead, maps[map].dilation));
#endif
}

// Sets the first place and the number of taps of one result's window on one axis, and returns that
// axis's factor in an average's divisor.
float window(int map, int place, out int start, out int taps)
{
#ifdef PARTS
    uint part = uint(place);
    place = int(gb_take(part, maps[map].parts));
#endif
    start = place * maps[map].stride - maps[map].before;
#if defined(STRIDE) && defined(IN_ROW)  // so that the compiler sees which loads the lanes share
    if (map == MAPS - 1) start = first_lane_place * STRIDE - maps[map].before + current_lane * STRIDE;
#endif
    taps = maps[map].taps;
#ifdef ADAPTIVE
    if (maps[map].slope != uvec3(0u)) {
        uint fraction;
        start = along_line(place, maps[map].slope, maps[map].start, fraction);
        taps = along_line(place + 1, maps[map].slope, maps[map].start, fraction) - start;
        taps += int(fraction != 0u);
    }
#endif
    ivec2 counted = maps[map].counted;
    int divisor = min(taps_before(map, start, counted.y), taps) - taps_before(map, start, counted.x);
#ifdef PARTS
    int done = int(part) * maps[map].part_taps;
    start += done * int(maps[map].dilation.x);
    taps = min(taps - done, maps[map].part_taps);
#endif
#ifdef TAPS
    taps = TAPS;
#endif
    return float(max(divisor, 1));
}

// Adds a tap's offset to `at`, and returns whether it lies inside src. A tap in the padding still
// loads the nearest element, so that no load sits behind a branch.
bool tap(int map, int start, int number, inout uint at)
{
#ifdef STRIDE
    int place = start + number;
#else
    int place = start + number * int(maps[map].dilation.x);
#endif
    at += offset_of(map, place);
    return uint(place) < uint(maps[map].size);
}

#ifdef MAXIMUM
#define NEUTRAL -GB_INF
float add(float total, float x, bool is_inside) { return gb_max(total, is_inside ? x : NEUTRAL); }
#else
#define NEUTRAL 0.0
float add(float total, float x, bool is_inside) { return total + (is_inside ? x : NEUTRAL); }
#endif

float load_term(uint at)
{
    float x = load_float(at);
#ifdef ABSOLUTE
    x = gb_abs(x);
#endif
#ifdef POWER
    x = gb_power(x, norm);
#endif
    return x;
}

uint compute(uint index)
{
    int places[MAPS], starts[MAPS], taps[MAPS];
    uint base = find(index, places);
    float divisor = 1.0;
    for (int map = 0; map < MAPS; ++map) divisor *= window(map, places[map], starts[map], taps[map]);

    float total = NEUTRAL;
    const int Y = MAPS - 2, X = MAPS - 1;
#ifdef TAPS
    for (int x = 0; x < TAPS; ++x) {  // by columns, which neighbouring lanes may share
        uint top = base;
        bool in_width = tap(X, starts[X], x, top);
        float column = NEUTRAL;
        for (int y = 0; y < TAPS; ++y) {
            uint at = top;
            bool in_height = tap(Y, starts[Y], y, at);
            column = add(column, load_term(at), in_height);
        }
        total = add(total, column, in_width);
    }
#else
    for (int z = 0; z < (MAPS == 3 ? taps[0] : 1); ++z) {
        uint plane = base;
        bool in_depth = true;
        if (MAPS == 3) in_depth = tap(0, starts[0], z, plane);
        for (int y = 0; y < taps[Y]; ++y) {
            uint row = plane;
            bool in_height = tap(Y, starts[Y], y, row);
            for (int x = 0; x < taps[X]; ++x) {
                uint at = row;
                bool in_width = tap(X, starts[X], x, at);
                total = add(total, load_term(at), in_depth && in_height && in_width);
            }
        }
    }
#endif
#ifndef MAXIMUM
    total = total * gain / divisor;
#endif
#ifdef ROOT
    total = gb_power(total, inverse_norm);
#endif
    return gb_encode(DST_DTYPE, total);
}
