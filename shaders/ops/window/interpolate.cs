// dst = src, sampled at index * slope + start on each mapped axis, and clamped to the edge.
//
// Defines: those of ops/window/mapped.h, and
//   LINEAR      interpolate. Without it, the element at the coordinate's floor is copied, and
//               the host adjusts `start` for other roundings
//   IN_FLOAT32  the coordinate is one float32 product instead, which breaks ties as PyTorch does
// One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;

struct Map {
#ifdef IN_FLOAT32
    float half_scale;
    int centre;  // 1 to sample at the middle of an element, 0 at its start
#else
    uvec3 slope;
    uvec2 start;
#endif
};
#include "ops/window/mapped.h"

Bits compute(uint index)
{
    int places[MAPS];
    uint at = find(index, places), lows[MAPS], highs[MAPS];
    vec2 weights[MAPS];
    for (int map = 0; map < MAPS; ++map) {
        uint fraction = 0u;
#ifdef IN_FLOAT32
        int place = int(float(2 * places[map] + maps[map].centre) * maps[map].half_scale);
#else
        int place = along_line(places[map], maps[map].slope, maps[map].start, fraction);
#endif
        lows[map] = offset_of(map, place);
        highs[map] = offset_of(map, place + 1);
        // Both weights are computed from the fixed-point fraction, since 1 - w would lose a small
        // one.
        if (place < 0) fraction = 0u;
        weights[map] = vec2(fraction == 0u ? 4294967296.0 : float(0u - fraction), float(fraction));
        weights[map] *= 1.0 / 4294967296.0;
    }
#ifdef LINEAR
    float total = 0.0;
    for (int corner = 0; corner < 1 << MAPS; ++corner) {
        uint own = at;
        float weight = 1.0;
        for (int map = 0; map < MAPS; ++map) {
            bool is_high = (corner >> map & 1) != 0;
            own += is_high ? highs[map] : lows[map];
            weight *= is_high ? weights[map].y : weights[map].x;
        }
        float x = load_float(own);
        total += weight > 0.0 ? weight * x : 0.0;
    }
    return Bits(gb_encode(DST_DTYPE, total));
#else
    for (int map = 0; map < MAPS; ++map) at += lows[map];
    return load_bits(at);
#endif
}
