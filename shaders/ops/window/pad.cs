// dst = src with a border on each mapped axis, bit for bit. A negative border crops.
//
// Defines: one of CONSTANT, REPLICATE, REFLECT, SYMMETRIC and WRAP, and those of ops/window/mapped.h.
// One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;

struct Map {
    int size;      // of src
    int shift;     // added to a place in dst; never negative in the periodic modes
    uvec4 period;  // the period of those modes, as a divisor for gb_take
};
#define MORE_PARAMS uvec2 border_bits;
#include "ops/window/mapped.h"

Bits compute(uint index)
{
    int places[MAPS];
    uint at = find(index, places);
    bool is_inside = true;
    for (int map = 0; map < MAPS; ++map) {
        int place = places[map] + maps[map].shift;
#if defined(REFLECT) || defined(SYMMETRIC) || defined(WRAP)
        uint phase = uint(place);
        gb_take(phase, maps[map].period);
        place = int(phase < uint(maps[map].size) ? phase : maps[map].period.x - phase);
#ifdef SYMMETRIC  // the edge comes twice
        place -= int(phase >= uint(maps[map].size));
#endif
#elif defined(CONSTANT)
        is_inside = is_inside && uint(place) < uint(maps[map].size);
#endif
        at += offset_of(map, place);
    }
    Bits bits = load_bits(at);
    return is_inside ? bits : Bits(border_bits);
}
