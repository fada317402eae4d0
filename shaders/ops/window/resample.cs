// dst = a weighted sum of neighbouring elements of src along one mapped axis, in float32.
//
// `table` has a row for each place of dst on that axis: the bits of its first place in src, and
// then the weight of each tap. A tap outside src takes the nearest element inside.
//
// Defines: those of ops/window/mapped.h. One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;

struct Map {
    int taps;
};
#include "ops/window/mapped.h"

TENSOR_DECLARATION(2, tableBuffer, uint, table_ptr, table_shift, 2, readonly);

uint compute(uint index)
{
    int places[MAPS];
    uint at = find(index, places);
    int row = places[0] * (maps[0].taps + 1), first = int(table_ptr[row]);
    float total = 0.0;
    for (int tap = 0; tap < maps[0].taps; ++tap) {
        float weight = uintBitsToFloat(table_ptr[row + 1 + tap]);
        float x = load_float(at + offset_of(0, first + tap));
        total += weight != 0.0 ? weight * x : 0.0;  // 0 * infinity would be NaN
    }
    return gb_encode(DST_DTYPE, total);
}
