// dst = EXPRESSION, element by element, over any views. Every row of the operator table and every
// gb.elementwise call is this shader with another EXPRESSION.
//
// Defines: EXPRESSION, in terms of the inputs' names, and those of ops/elementwise/loop.h and
// ops/elementwise/result.h. One invocation covers up to 16 bytes of consecutive elements.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/elementwise/result.h"
#include "private/desktop.h"

// OVERLOADS lists these for the scalar functions that an expression calls on vectors.
#define LANE_BY_LANE(call, lanes) { for (int i = 0; i < lanes; ++i) a[i] = call; return a; }
#define OVERLOAD_1(f, T, lanes) T f(T a) LANE_BY_LANE(f(a[i]), lanes)
#define OVERLOAD_2(f, T, lanes) T f(T a, T b) LANE_BY_LANE(f(a[i], b[i]), lanes)
#define OVERLOAD_3(f, T, lanes) T f(T a, T b, T c) LANE_BY_LANE(f(a[i], b[i], c[i]), lanes)
#ifdef OVERLOADS
OVERLOADS
#endif

Bits compute(uint index INPUT_PARAMETERS) { return finish(EXPRESSION); }
