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

#ifdef SATURATE
#define SATURATES true
#else
#define SATURATES false
#endif
#ifndef ROUNDING
#define ROUNDING ROUND_TOWARD_ZERO
#endif

#define FINISH(T) Bits finish(T x) { return GB_CONVERT(DST_DTYPE, SATURATES, ROUNDING, x); }
FINISH(bool) FINISH(int) FINISH(uint)
#ifdef WIDE
FINISH(Int64) FINISH(Uint64)
#endif
#ifdef GB_COMPLEX_H
FINISH(Complex)
#endif

Bits finish(float x)
{
#ifdef ACTIVATION
    x = ACTIVATION(x, activation_parameters.x, activation_parameters.y);
#endif
#ifdef QUANTIZE
    return Bits(uint(quantize(DST_DTYPE, x, dst_view.scale, dst_view.zero_point)));
#else
    return GB_CONVERT(DST_DTYPE, SATURATES, ROUNDING, x);
#endif
}

#endif
