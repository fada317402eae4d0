// The elementwise loop, and `finish`, which turns a computed value of any type into the output's bits.
//
// Defines: ACTIVATION (a function of activations.h), QUANTIZE, SATURATE and ROUNDING. The last two
// apply to plain integer outputs.

#ifndef GB_RESULT_H
#define GB_RESULT_H

#include "ops/activations.h"
#include "ops/elementwise/formulas.h"

#define OWN_PARAMS vec2 activation_parameters; float scale; uint scale_shift;
#include "ops/elementwise/loop.h"

#define IS_INTEGER_DST (!DTYPE_IS_FLOAT(DST_DTYPE) && DST_DTYPE != DTYPE_BOOL)

#if defined(SATURATE) && IS_INTEGER_DST
uint finish(int x) { return gb_saturate(DST_DTYPE, x); }
uint finish(uint x) { return gb_saturate(DST_DTYPE, x); }
uint finish(Wide x) { return gb_saturate(DST_DTYPE, x); }
#else
uint finish(int x) { return gb_encode(DST_DTYPE, x); }
uint finish(uint x) { return gb_encode(DST_DTYPE, x); }
uint finish(Wide x) { return gb_encode(DST_DTYPE, int(gb_wrap(x))); }
#endif

uint finish(bool x) { return gb_encode(DST_DTYPE, x); }

uint finish(float x)
{
#ifdef ACTIVATION
    x = ACTIVATION(x, activation_parameters.x, activation_parameters.y);
#endif
#if defined(QUANTIZE)
    return uint(quantize(DST_DTYPE, x, dst_view.scale, dst_view.zero_point));
#elif !IS_INTEGER_DST
    return gb_encode(DST_DTYPE, x);
#elif defined(SATURATE)
    return CONVERT_SAT_ROUND(uint, DST_DTYPE, x, ROUNDING);
#else
    return gb_wrap(round_to_integer(x, ROUNDING));
#endif
}

#endif
