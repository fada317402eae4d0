// Philox-2x32 with ten rounds: 64 random bits that depend only on a counter and a key.

#ifndef GB_PHILOX_H
#define GB_PHILOX_H

uvec2 philox(uvec2 counter, uint key)
{
    for (int i = 0; i < 10; ++i) {
        uint high, low;
        umulExtended(0xd256d193u, counter.x, high, low);
        counter = uvec2(high ^ key ^ counter.y, low);
        key += 0x9e3779b9u;
    }
    return counter;
}

#endif
