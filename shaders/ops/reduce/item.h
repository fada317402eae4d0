// What reduce.cs and scan.cs accumulate: a value, and perhaps a word that goes with it.
//
// Defines:
//   ACCUMULATOR   a dtype of 32 or 64 bits, with its GLSL TYPE and the macro to READ that
//   NEUTRAL_BITS  those of the value that changes no result, as a uvec2
//   SCALED        this is a product of floats, and an item stands for value * 2^extra. Shaders multiply
//                 in a tree, where a part could overflow although the whole does not

#ifndef GB_ITEM_H
#define GB_ITEM_H

#include "ops/elementwise/formulas.h"
#include "ops/elementwise/lanes.h"

struct Item {
    TYPE value;
    uint extra;
};

#define DECODE(dtype, bits) READ(unused, dtype, Bits(bits))
#define ENCODE(value) GB_CONVERT(ACCUMULATOR, false, ROUND_TOWARD_ZERO, value)
#define IDENTITY DECODE(ACCUMULATOR, NEUTRAL_BITS)

Item multiply(Item a, Item b) { return Item(gb_multiply(a.value, b.value), a.extra + b.extra); }

#ifdef SCALED

// The same number with a value from 0.7 to 1.42, of which a hundred can be multiplied.
Item scaled(TYPE value)
{
    int exponent = gb_exponent(value);
#if ACCUMULATOR == DTYPE_FLOAT32  // this cannot overflow, and so needs none of ldexp's tests
    return Item(uintBitsToFloat(floatBitsToUint(value) - (uint(exponent) << 23)), uint(exponent));
#else
    return Item(gb_ldexp(value, -exponent), uint(exponent));
#endif
}

// The bound keeps the sum of as many exponents within int32.
Item rescaled(Item item)
{
    Item own = scaled(item.value);
    return Item(own.value, uint(clamp(int(own.extra + item.extra), -0xffffff, 0xffffff)));
}

TYPE unscaled(Item item) { return gb_ldexp(item.value, int(item.extra)); }

#else

Item scaled(TYPE value) { return Item(value, 0u); }
Item rescaled(Item item) { return item; }
TYPE unscaled(Item item) { return item.value; }

#endif

#endif
