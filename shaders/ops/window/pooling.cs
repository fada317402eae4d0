// The maximum or the scaled sum of a window on the last two or three axes.
//
// A long window comes in parts, each an element of dst, which a later pass pools in turn.
//
// Defines: those of ops/window/mapped.h, and
//   MAXIMUM    else a sum, times `gain`, over the number of taps in each axis's counted range
//   ABSOLUTE   take the elements' magnitudes
//   POWER      sum the elements to the power `norm`
//   ROOT       take the root of that degree at the end
//   ADAPTIVE   windows lie between neighbouring places on a line, not `stride` apart
//   PARTS      some window has several parts
//   TAPS       the length of the window on every axis, if it is small enough to unroll
// One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;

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
    uint ahead = uint(max(place - start, 0)) + maps[map].dilation.x - 1u;
    return int(gb_take(ahead, maps[map].dilation));
}

// The first place and the taps of one result on one axis. It returns what an average divides by.
float window(int map, int place, out int start, out int taps)
{
#ifdef PARTS
    uint part = uint(place);
    place = int(gb_take(part, maps[map].parts));
#endif
    start = place * maps[map].stride - maps[map].before;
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

// A tap in the padding still loads, from the nearest element, so that no load waits for a branch.
bool tap(int map, int start, int number, inout uint at)
{
    int place = start + number * int(maps[map].dilation.x);
    at += offset_of(map, place);
    return uint(place) < uint(maps[map].size);
}

float add(float total, float x, bool is_inside)
{
#ifdef ABSOLUTE
    x = gb_abs(x);
#endif
#ifdef MAXIMUM
    return is_inside ? gb_max(total, x) : total;
#else
#ifdef POWER
    x = gb_power(x, norm);
#endif
    return total + (is_inside ? x : 0.0);
#endif
}

uint compute(uint index)
{
    int places[MAPS], starts[MAPS], taps[MAPS];
    uint base = find(index, places);
    float divisor = 1.0;
    for (int map = 0; map < MAPS; ++map) divisor *= window(map, places[map], starts[map], taps[map]);

#ifdef MAXIMUM
    float total = -GB_INF;
#else
    float total = 0.0;
#endif
    const int Y = MAPS - 2, X = MAPS - 1;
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
                total = add(total, load_float(at), in_depth && in_height && in_width);
            }
        }
    }
#ifndef MAXIMUM
    total = total * gain / divisor;
#endif
#ifdef ROOT
    total = gb_power(total, inverse_norm);
#endif
    return gb_encode(DST_DTYPE, total);
}
