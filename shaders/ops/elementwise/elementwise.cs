// dst = EXPRESSION, element by element, over any views. Every row of the operator table and every
// gb.elementwise call is this shader with another EXPRESSION.
//
// Defines: EXPRESSION, in terms of the inputs' names, and those of ops/elementwise/loop.h and
// ops/elementwise/result.h. One invocation covers up to 16 bytes of consecutive elements.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/elementwise/result.h"
#include "private/desktop.h"

#define COMPARE(a, op, b) (gb_ordered(a, b) && (a) op (b))
#define COMPARE_PAIRS(a, op, b) COMPARE(gb_deciding(a, b).x, op, gb_deciding(a, b).y)

// What gb.elementwise puts in place of built-ins that are undefined for some operands, or missing.
#define gb_clamp(x, low, high) gb_min(gb_max(x, low), high)
#define gb_fma(a, b, c) ((a) * (b) + (c))
uint gb_shift_left(uint x, uint n) { return n > 31u ? 0u : x << (n & 31u); }
uint gb_shift_right(uint x, uint n) { return n > 31u ? 0u : x >> (n & 31u); }
int gb_shift_left(int x, uint n) { return int(gb_shift_left(uint(x), n)); }
int gb_shift_right(int x, uint n) { return x >> min(n, 31u); }

uint compute(uint index INPUT_PARAMETERS) { return finish(EXPRESSION); }
