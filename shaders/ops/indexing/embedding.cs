// Gathers from src along the mapped axis, bit for bit, at the indices in the input `number`. A
// negative index counts from the end, and one that is out of range gives zeros.
//
// A table that exceeds a binding is read in blocks, with one dispatch each. All but the first
// define EARLIER and get dst as the input `earlier`, so that they keep what other blocks wrote.
//
// Defines: EARLIER, and those of ops/window/mapped.h. One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;

struct Map {
    uint size;  // of the whole table
    uint block_start, block_size;
};
#include "ops/window/mapped.h"

uint from_start(int number) { return uint(number) + (number < 0 ? maps[0].size : 0u); }
uint from_start(uint number) { return number; }
#ifdef WIDE
uint from_start(Uint64 number) { return number.high == 0u ? number.low : ~0u; }
uint from_start(Int64 number) { return int(number.high) == int(number.low) >> 31 ? from_start(int(number.low)) : ~0u; }
#endif

Bits compute(uint index INPUT_PARAMETERS)
{
#ifndef EARLIER
    const Bits earlier = Bits(0u);
#endif
    int places[MAPS];
    uint place = from_start(number) - maps[0].block_start;
    Bits bits = load_bits(find(index, places) + offset_of(0, int(place)));
    return place < maps[0].block_size ? bits : earlier;
}
