// The activation functions. `a` and `b` are their parameters. Each propagates NaN, and is finite
// wherever its true value is.

#ifndef GB_ACTIVATIONS_H
#define GB_ACTIVATIONS_H

#include "ops/math.h"

float activation_identity(float x, float a, float b) { return x; }
float activation_lu_bounded_relu(float x, float a, float b) { return gb_is_nan(x) ? x : min(max(x, b), a); }
float activation_bounded_relu(float x, float a, float b) { return activation_lu_bounded_relu(x, a, 0.0); }
float activation_relu(float x, float a, float b) { return gb_is_nan(x) ? x : max(x, 0.0); }
float activation_leaky_relu(float x, float a, float b) { return x > 0.0 ? x : a * x; }
float activation_elu(float x, float a, float b) { return x > 0.0 ? x : a * gb_expm1(x); }
float activation_tanh(float x, float a, float b) { return a * gb_tanh(b * x); }
float activation_abs(float x, float a, float b) { return gb_abs(x); }
float activation_square(float x, float a, float b) { return x * x; }
float activation_sqrt(float x, float a, float b) { return gb_sqrt(x); }
float activation_linear(float x, float a, float b) { return a * x + b; }

float activation_requantize(float x, float a, float b) { return a * roundEven(clamp(x / a, b, b + 255.0)); }

float activation_soft_relu(float x, float a, float b)
{
    return activation_relu(x, a, b) + gb_log1p(gb_exp(-abs(x)));
}

float activation_logistic(float x, float a, float b)
{
    float e = gb_exp(-abs(x));
    return (x > 0.0 ? 1.0 : e) / (1.0 + e);
}

float activation_hard_swish(float x, float a, float b)
{
    return gb_is_nan(x) || x >= 3.0 ? x : x <= -3.0 ? 0.0 : x * (x + 3.0) * (1.0 / 6.0);
}

float activation_gelu(float x, float a, float b)
{
    return gb_is_nan(x) || x > 15.0 ? x : x < -15.0 ? 0.0 : 0.5 * x * gb_erfc(-0.707106781 * x);
}

#endif
