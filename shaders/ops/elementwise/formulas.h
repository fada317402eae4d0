// What the formulas of the operator table call, besides ops/math.h and ops/special.h.

#ifndef GB_FORMULAS_H
#define GB_FORMULAS_H

#include "ops/wide.h"

#define COMPARE(a, op, b) (gb_ordered(a, b) && (a) op (b))
#define COMPARE_PAIRS(a, op, b) COMPARE(gb_deciding(a, b).x, op, gb_deciding(a, b).y)

// What gb.elementwise puts in place of built-ins that are undefined for some operands, or missing.
float gb_clamp(float x, float low, float high) { return gb_min(gb_max(x, low), high); }
int gb_clamp(int x, int low, int high) { return min(max(x, low), high); }
uint gb_clamp(uint x, uint low, uint high) { return min(max(x, low), high); }
float gb_fma(float a, float b, float c) { return a * b + c; }
uint gb_shift_left(uint x, uint n) { return n > 31u ? 0u : x << (n & 31u); }
uint gb_shift_right(uint x, uint n) { return n > 31u ? 0u : x >> (n & 31u); }
int gb_shift_left(int x, uint n) { return int(gb_shift_left(uint(x), n)); }
int gb_shift_right(int x, uint n) { return x >> min(n, 31u); }

// The low 32 bits of a whole number. From 2^55 on they are zero, as they are for NaN.
uint gb_wrap(float whole)
{
    uint bits = floatBitsToUint(whole), digits = bits & 0x7fffffu | 0x800000u;
    int shift = int(bits >> 23 & 255u) - 150;
    uint low = abs(shift) > 31 ? 0u : digits << clamp(shift, 0, 31) >> clamp(-shift, 0, 31);
    return bits >> 31 != 0u ? 0u - low : low;
}

#endif
