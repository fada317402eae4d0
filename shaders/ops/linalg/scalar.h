// Arithmetic on matrix elements, so that each factorization is written once for real and complex input.
//
// Defines: COMPLEX makes a Scalar a vec2 of (real, imaginary). Without it, a Scalar is a float.

#ifndef GB_LINALG_SCALAR_H
#define GB_LINALG_SCALAR_H

#include "ops/math.h"

#define EPSILON 1.1920929e-7
// Negligible in a matrix that is scaled to about 1. A sum of squares above this has lost nothing to
// underflow.
#define NEGLIGIBLE 1e-30

// Binary exponents are stored as floats. Zero gets one below all others. An infinity or a NaN gets
// INF_EXPONENT.
#define ZERO_EXPONENT -1000.0
#define INF_EXPONENT 128.0

float exponent(float x) { return gb_is_zero(x) ? ZERO_EXPONENT : float(int(gb_size_bits(x) >> 23) - 127); }

// ldexp(x, power), for any power. It is exact, except that a denormal result becomes zero. It shares no
// subexpression with `exponent`, because a compiler would keep that in a register for each element.
float scaled(float x, float power)
{
    int bits = floatBitsToInt(x), field = bits >> 23 & 255, moved = field + int(power);
    float result = moved > 254 ? x * GB_INF : intBitsToFloat(bits + (int(power) << 23));
    return field == 255 ? x : min(field, moved) < 1 ? 0.0 : result;
}

float times(float a, float b) { return a * b; }
float conjugate(float x) { return x; }
float real(float x) { return x; }
float imaginary(float x) { return 0.0; }
float magnitude(float x) { return abs(x); }
float phase(float x) { return x < 0.0 ? -1.0 : 1.0; }
float quotient(float a, float b) { return a / b; }

#ifdef COMPLEX
#define Scalar vec2
#define SCALAR_SHIFT 3
#define REAL_PART(variable) variable.x

vec2 scalar(float re, float im) { return vec2(re, im); }
float exponent(vec2 z) { return max(exponent(z.x), exponent(z.y)); }
vec2 scaled(vec2 z, float power) { return vec2(scaled(z.x, power), scaled(z.y, power)); }
vec2 times(vec2 a, vec2 b) { return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
vec2 conjugate(vec2 z) { return vec2(z.x, -z.y); }
float real(vec2 z) { return z.x; }
float imaginary(vec2 z) { return z.y; }

// Dividing z by this first keeps the squares of its parts from overflowing or underflowing.
float larger_part(vec2 z) { return max(max(abs(z.x), abs(z.y)), 1.17549435e-38); }
float magnitude(vec2 z) { return larger_part(z) * length(z / larger_part(z)); }
// z / |z|, or 1 for zero.
vec2 phase(vec2 z) { return normalize(z / larger_part(z) + vec2(exponent(z) == ZERO_EXPONENT ? 2.0 : 0.0, 0.0)); }

vec2 quotient(vec2 a, vec2 b)
{
    vec2 direction = b / larger_part(b);
    return times(a, conjugate(direction)) / dot(b, direction);
}
#else
#define Scalar float
#define SCALAR_SHIFT 2
#define REAL_PART(variable) variable

float scalar(float re, float im) { return re; }
#endif

Scalar scalar(float re) { return scalar(re, 0.0); }
Scalar identity(int i, int j) { return scalar(i == j ? 1.0 : 0.0); }
float squared(Scalar x) { return dot(x, x); }

// A Givens rotation. It stores the versine, 1 - cosine, because the cosine of a small angle would round
// to 1 and so add an error of its own.
struct Rotation {
    Scalar sine;
    float versine;
};

Rotation rotation(Scalar sine, float cosine) { return Rotation(sine, squared(sine) / (1.0 + cosine)); }

// The rotation of two rows that makes a similarity transform together with `r` on the same two columns.
Rotation for_rows(Rotation r) { return Rotation(conjugate(r.sine), r.versine); }

// Rotates the elements p and q in place.
#define ROTATE(r, p, q) GB_STATEMENT(                               \
    Scalar old_p = p; Scalar old_q = q;                             \
    p = old_p - (times(conjugate(r.sine), old_q) + r.versine * old_p); \
    q = old_q + (times(r.sine, old_p) - r.versine * old_q))

#endif
