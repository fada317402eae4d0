// The type Complex for complex64, with overloads of the float functions in ops/math.h and
// ops/special.h.
//
// Branch cuts are those of C and NumPy: on a cut, the sign of a zero chooses the side. Complex is a
// struct rather than a vec2, so that `a * b` fails to compile instead of multiplying componentwise.

#ifndef GB_COMPLEX_H
#define GB_COMPLEX_H

#include "ops/wide.h"
#include "ops/special.h"

struct Complex { float re, im; };

Complex gb_decode_Complex(int dtype, uvec2 bits)
{
    return Complex(gb_decode_float(dtype, bits), dtype == DTYPE_COMPLEX64 ? uintBitsToFloat(bits.y) : 0.0);
}

// Converting to bool tests both parts. Converting to any other real dtype takes the real part.
uvec2 gb_convert_wide(int dtype, bool saturates, int rounding, Complex z)
{
    uvec2 bits = floatBitsToUint(vec2(z.re, z.im));
    if (dtype == DTYPE_BOOL) return uvec2(gb_decode_bool(DTYPE_COMPLEX64, bits), 0u);
    return dtype == DTYPE_COMPLEX64 ? bits : gb_convert_wide(dtype, saturates, rounding, z.re);
}

Complex gb_select(bool c, Complex a, Complex b) { return Complex(c ? a.re : b.re, c ? a.im : b.im); }
bool gb_is_zero(Complex z) { return gb_is_zero(z.re) && gb_is_zero(z.im); }
bool gb_is_nan(Complex z) { return !gb_ordered(z.re, z.im); }
bool gb_is_inf(Complex z) { return gb_is_inf(z.re) || gb_is_inf(z.im); }
bool gb_is_finite(Complex z) { return gb_is_finite(z.re) && gb_is_finite(z.im); }

// Comparisons are lexicographic, as in NumPy: by the real parts, and then by the imaginary ones.
bool gb_ordered(Complex a, Complex b) { return !gb_is_nan(a) && !gb_is_nan(b); }
bool gb_equal(Complex a, Complex b) { return gb_ordered(a, b) && a.re == b.re && a.im == b.im; }
bool gb_less(Complex a, Complex b) { return gb_ordered(a, b) && (a.re == b.re ? a.im < b.im : a.re < b.re); }
bool gb_at_most(Complex a, Complex b) { return gb_ordered(a, b) && !gb_less(b, a); }
Complex gb_max(Complex a, Complex b) { return gb_select(gb_is_nan(a) || !gb_is_nan(b) && !gb_less(a, b), a, b); }
Complex gb_min(Complex a, Complex b) { return gb_select(gb_is_nan(a) || !gb_is_nan(b) && !gb_less(b, a), a, b); }

Complex gb_conj(Complex z) { return Complex(z.re, gb_negative(z.im)); }
Complex gb_negative(Complex z) { return Complex(gb_negative(z.re), gb_negative(z.im)); }
Complex gb_times_i(Complex z) { return Complex(gb_negative(z.im), z.re); }
Complex gb_over_i(Complex z) { return Complex(z.im, gb_negative(z.re)); }
Complex gb_scaled(Complex z, float factor) { return Complex(z.re * factor, z.im * factor); }
Complex gb_round(Complex z) { return Complex(gb_round(z.re), gb_round(z.im)); }
Complex gb_add(Complex a, Complex b) { return Complex(a.re + b.re, a.im + b.im); }
Complex gb_subtract(Complex a, Complex b) { return Complex(a.re - b.re, a.im - b.im); }
Complex gb_multiply(Complex a, Complex b) { return Complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }
float gb_abs(Complex z) { return gb_hypot(z.re, z.im); }
float gb_larger_part(Complex z) { return uintBitsToFloat(max(gb_size_bits(z.re), gb_size_bits(z.im))); }

int gb_exponent(Complex z) { return gb_exponent(gb_abs(z)); }
Complex gb_ldexp(Complex z, int n) { return Complex(gb_ldexp(z.re, n), gb_ldexp(z.im, n)); }

// Smith's method, which never squares the divisor.
Complex gb_divide(Complex a, Complex b)
{
    if (gb_is_zero(b)) return Complex(gb_divide(a.re, 0.0), gb_divide(a.im, 0.0));
    bool is_steep = gb_size_bits(b.im) > gb_size_bits(b.re);
    a = gb_select(is_steep, gb_over_i(a), a);
    b = gb_select(is_steep, gb_over_i(b), b);
    float slope = gb_divide(b.im, b.re), size = b.re + b.im * slope;
    return Complex(gb_divide(a.re + a.im * slope, size), gb_divide(a.im - a.re * slope, size));
}

Complex gb_reciprocal(Complex z)
{
    bool is_steep = gb_size_bits(z.im) > gb_size_bits(z.re);
    float larger = is_steep ? z.im : z.re, smaller = is_steep ? z.re : z.im;
    float slope = gb_divide(smaller, larger), size = larger + smaller * slope;
    return Complex(gb_divide(is_steep ? slope : 1.0, size), gb_negative(gb_divide(is_steep ? 1.0 : slope, size)));
}

// A factor for z with which its magnitude cannot overflow.
float gb_headroom(Complex z) { return gb_larger_part(z) > 1e37 ? 0.25 : 1.0; }

// For an infinite z, each infinite part becomes 1 or -1 and the other part 0. Otherwise only NaN parts
// become 0.
Complex gb_direction(Complex z)
{
    if (!gb_is_inf(z)) return Complex(gb_is_nan(z.re) ? 0.0 : z.re, gb_is_nan(z.im) ? 0.0 : z.im);
    return Complex(gb_is_inf(z.re) ? sign(z.re) : 0.0, gb_is_inf(z.im) ? sign(z.im) : 0.0);
}

Complex gb_sign(Complex z)
{
    if (gb_is_inf(z.re) != gb_is_inf(z.im)) return gb_direction(z);
    z = gb_scaled(z, gb_headroom(z));
    float size = gb_is_zero(z) ? 1.0 : gb_abs(z);
    return Complex(gb_divide(z.re, size), gb_divide(z.im, size));
}

Complex gb_sqrt(Complex z)
{
    if (gb_is_inf(z.im)) return Complex(GB_INF, z.im);
    float room = gb_headroom(z);
    float larger = gb_sqrt(0.5 * (abs(z.re) * room + gb_abs(gb_scaled(z, room)))) * (room < 1.0 ? 2.0 : 1.0);
    float smaller = gb_is_zero(larger) ? 0.0 : gb_divide(0.5 * abs(z.im), larger);
    bool is_left = gb_sign_bit(z.re) != 0u;
    return Complex(is_left ? smaller : larger, gb_with_sign(is_left ? larger : smaller, gb_sign_bit(z.im)));
}

// A product in which zero times an infinity or a NaN is zero.
float gb_times(float a, float b)
{
    return gb_is_zero(a) || gb_is_zero(b) ? uintBitsToFloat(gb_sign_bit(a) ^ gb_sign_bit(b)) : a * b;
}

// Returns z, unless `size` is +inf and `angle` is not finite. The result is then an infinity of unknown
// direction, which C writes as (inf, NaN).
Complex gb_keep_infinity(float size, float angle, Complex z)
{
    return gb_select(floatBitsToUint(size) == 0x7f800000u && !gb_is_finite(angle), Complex(GB_INF, GB_NAN), z);
}

Complex gb_exp(Complex z)
{
    float root = gb_exp(0.5 * z.re);  // e^re may overflow where a part of the result does not
    Complex w = Complex(gb_times(gb_times(root, gb_cos(z.im)), root), gb_times(gb_times(root, gb_sin(z.im)), root));
    return gb_keep_infinity(z.re, z.im, w);
}

Complex gb_two_to(Complex z) { return gb_exp(gb_scaled(z, GB_LN2)); }

Complex gb_expm1(Complex z)
{
    Complex whole = gb_exp(z);
    float sine = gb_sin(0.5 * z.im), versine = 2.0 * sine * sine;
    return Complex(abs(z.re) < 1.0 ? gb_expm1(z.re) * (1.0 - versine) - versine : whole.re - 1.0, whole.im);
}

// log |z|. Near |z| = 1 it uses log1p(|z|^2 - 1), which does not cancel.
float gb_log_abs(Complex z)
{
    float larger = gb_larger_part(z), smaller = min(abs(z.re), abs(z.im)), room = gb_headroom(z);
    bool is_near_one = gb_is_finite(z) && larger > 0.7 && larger < 1.4;
    return is_near_one ? 0.5 * gb_log_one_plus((larger - 1.0) * (larger + 1.0) + smaller * smaller)
                       : gb_log(gb_abs(gb_scaled(z, room))) + (room < 1.0 ? 2.0 * GB_LN2 : 0.0);
}

Complex gb_log(Complex z) { return Complex(gb_log_abs(z), gb_atan2(z.im, z.re)); }
Complex gb_log2(Complex z) { return gb_scaled(gb_log(z), GB_LOG2_E); }
Complex gb_log10(Complex z) { return gb_scaled(gb_log(z), 0.434294482); }

Complex gb_log_one_plus(Complex z)
{
    Complex whole = gb_log(Complex(1.0 + z.re, z.im));
    bool is_small = gb_is_finite(z) && gb_larger_part(z) < 0.25;
    return Complex(is_small ? 0.5 * gb_log_one_plus(z.re * (2.0 + z.re) + z.im * z.im) : whole.re, whole.im);
}

// The product of C99's Annex G, in which an infinity times anything but zero is an infinity. NumPy's
// `*` can give NaN there.
Complex gb_multiply_infinities(Complex a, Complex b)
{
    Complex plain = gb_multiply(a, b), unit = gb_multiply(gb_direction(a), gb_direction(b));
    bool is_lost = gb_is_nan(plain.re) && gb_is_nan(plain.im) && (gb_is_inf(a) || gb_is_inf(b));
    return gb_select(is_lost, Complex(gb_is_zero(unit.re) ? GB_NAN : gb_with_sign(GB_INF, gb_sign_bit(unit.re)),
                                      gb_is_zero(unit.im) ? GB_NAN : gb_with_sign(GB_INF, gb_sign_bit(unit.im))), plain);
}

Complex gb_power(Complex a, Complex b)
{
    if (gb_is_zero(b)) return Complex(1.0, 0.0);
    if (gb_is_zero(a)) return gb_select(COMPARE(b.re, >, 0.0), Complex(0.0, 0.0), Complex(GB_NAN, GB_NAN));
    if (!gb_is_zero(b.im) || !COMPARE(abs(b.re), <, 100.0) || trunc(b.re) != b.re) {
        return gb_exp(gb_multiply_infinities(b, gb_log(a)));
    }
    // A small integer power uses repeated squaring, which is exact where the products are. After an
    // overflow, the order of the products decides which parts become NaN, so the order is NumPy's: from
    // the lowest bit, and starting with a multiplication by 1 unless the power is 1, 2 or 3.
    bool is_started = b.re < 0.0 || b.re > 3.0;
    Complex result = Complex(1.0, 0.0);
    for (uint rest = uint(abs(b.re)); rest != 0u; rest >>= 1) {
        if ((rest & 1u) != 0u) {
            result = gb_select(is_started, gb_multiply(result, a), a);
            is_started = true;
        }
        a = gb_multiply(a, a);
    }
    return gb_select(b.re < 0.0, gb_divide(Complex(1.0, 0.0), result), result);
}

// sinh z or cosh z. As in gb_exp, a large e^|re| is applied as two factors, because it may overflow
// where a part of the result does not.
Complex gb_hyperbolic(Complex z, bool is_sinh)
{
    bool is_far = COMPARE(abs(z.re), >, 80.0);
    float root = is_far ? gb_exp(0.5 * abs(z.re)) : 1.0;
    float even = is_far ? 0.5 * root : gb_cosh(z.re);
    float odd = is_far ? gb_with_sign(even, gb_sign_bit(z.re)) : gb_sinh(z.re);
    Complex w = Complex(gb_times(gb_times(is_sinh ? odd : even, gb_cos(z.im)), root),
                        gb_times(gb_times(is_sinh ? even : odd, gb_sin(z.im)), root));
    return gb_keep_infinity(gb_abs(z.re), z.im, w);
}

Complex gb_sinh(Complex z) { return gb_hyperbolic(z, true); }
Complex gb_cosh(Complex z) { return gb_hyperbolic(z, false); }

Complex gb_tanh(Complex z)
{
    float sine = gb_sin(z.im), cosine = gb_cos(z.im), s = gb_sinh(z.re);
    if (!gb_is_finite(z.im)) {
        if (gb_is_inf(z.re)) return Complex(sign(z.re), gb_with_sign(0.0, gb_sign_bit(z.im)));
        return Complex(gb_is_zero(z.re) ? z.re : GB_NAN, GB_NAN);
    }
    if (COMPARE(abs(z.re), >, 15.0)) return Complex(sign(z.re), gb_times(4.0 * sine * cosine, gb_exp(-2.0 * abs(z.re))));
    float below = s * s + cosine * cosine;  // unlike cosh 2x + cos 2y, this does not cancel
    return Complex(gb_divide(s * sqrt(1.0 + s * s), below), gb_is_zero(z.im) ? z.im : gb_divide(sine * cosine, below));
}

Complex gb_sin(Complex z)
{
    Complex w = gb_over_i(gb_sinh(gb_times_i(z)));
    return Complex(w.re, gb_is_nan(w.re) && gb_is_inf(w.im) ? GB_INF : w.im);
}

Complex gb_cos(Complex z) { return gb_cosh(gb_times_i(z)); }
Complex gb_tan(Complex z) { return gb_over_i(gb_tanh(gb_times_i(z))); }

// Returns (Re asin z, Re acos z, Im asin z), by Kahan's formulas. Far from 0 those would overflow, and
// the first term of the asymptotic series is enough.
vec3 gb_arcs(Complex z)
{
    if (gb_is_zero(z.re) && gb_is_nan(z.im)) return vec3(z.re, GB_HALF_PI, z.im);
    bool is_far = gb_is_inf(z) || COMPARE(gb_larger_part(z), >, 1e6);
    Complex below = gb_sqrt(Complex(1.0 - z.re, gb_negative(z.im))), above = gb_sqrt(Complex(1.0 + z.re, z.im));
    float height = is_far ? gb_log_abs(z) + GB_LN2 : gb_asinh(below.re * above.im - below.im * above.re);
    return vec3(gb_atan2(z.re, gb_abs(is_far ? z.im : below.re * above.re - below.im * above.im)),
                gb_atan2(is_far ? gb_abs(z.im) : below.re, is_far ? z.re : above.re) * (is_far ? 1.0 : 2.0),
                gb_with_sign(height, gb_sign_bit(z.im)));
}

Complex gb_asin(Complex z) { vec3 arcs = gb_arcs(z); return Complex(arcs.x, arcs.z); }
Complex gb_acos(Complex z) { vec3 arcs = gb_arcs(z); return Complex(arcs.y, gb_negative(arcs.z)); }
Complex gb_asinh(Complex z) { return gb_over_i(gb_asin(gb_times_i(z))); }

Complex gb_acosh(Complex z)
{
    vec3 arcs = gb_arcs(z);
    return Complex(gb_abs(arcs.z), gb_with_sign(arcs.y, gb_sign_bit(z.im)));
}

Complex gb_atanh(Complex z)
{
    float x = abs(z.re), rest = 1.0 - x, re, im;
    if (gb_is_inf(z) || COMPARE(gb_larger_part(z), >, 1e6)) {
        re = gb_is_inf(z) ? 0.0 : gb_reciprocal(z).re;
        im = gb_is_nan(z.im) ? z.im : GB_HALF_PI;
    } else {
        re = rest == 0.0 && abs(z.im) < 1e-6 ? 0.5 * (GB_LN2 - gb_log(abs(z.im)))
           : 0.25 * gb_log_one_plus(gb_divide(4.0 * x, rest * rest + z.im * z.im));
        im = 0.5 * gb_atan2(2.0 * z.im, rest * (1.0 + x) - z.im * z.im);
    }
    return Complex(gb_with_sign(gb_is_zero(z.re) ? 0.0 : re, gb_sign_bit(z.re)), gb_with_sign(im, gb_sign_bit(z.im)));
}

Complex gb_atan(Complex z) { return gb_over_i(gb_atanh(gb_times_i(z))); }

#endif
