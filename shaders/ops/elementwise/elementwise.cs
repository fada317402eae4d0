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
float gb_clamp(float x, float low, float high) { return gb_min(gb_max(x, low), high); }
int gb_clamp(int x, int low, int high) { return min(max(x, low), high); }
uint gb_clamp(uint x, uint low, uint high) { return min(max(x, low), high); }
float gb_fma(float a, float b, float c) { return a * b + c; }
uint gb_shift_left(uint x, uint n) { return n > 31u ? 0u : x << (n & 31u); }
uint gb_shift_right(uint x, uint n) { return n > 31u ? 0u : x >> (n & 31u); }
int gb_shift_left(int x, uint n) { return int(gb_shift_left(uint(x), n)); }
int gb_shift_right(int x, uint n) { return x >> min(n, 31u); }

// OVERLOADS lists these for the scalar functions that an expression calls on vectors.
#define LANE_BY_LANE(call, lanes) { for (int i = 0; i < lanes; ++i) a[i] = call; return a; }
#define OVERLOAD_1(f, T, lanes) T f(T a) LANE_BY_LANE(f(a[i]), lanes)
#define OVERLOAD_2(f, T, lanes) T f(T a, T b) LANE_BY_LANE(f(a[i], b[i]), lanes)
#define OVERLOAD_3(f, T, lanes) T f(T a, T b, T c) LANE_BY_LANE(f(a[i], b[i], c[i]), lanes)
#ifdef OVERLOADS
OVERLOADS
#endif

uint compute(uint index INPUT_PARAMETERS) { return finish(EXPRESSION); }
