// dst = src1 * src2 * scale for integers of up to 32 bits, with an exact product, and for quantized tensors.
//
// Defines: those of ops/elementwise/loop.h and ops/elementwise/result.h, and one of
//   BY_SHIFT   the scale is 2^-scale_shift, applied exactly
//   BY_255     the scale is 1/255, applied exactly
//   BY_FLOAT   any other scale, applied in float32
//   QUANTIZE   the inputs are real values
// With the first two, LARGEST may bound the size of every product, if that and the divisor add up
// to less than 2^31. SIGNED then says whether a product may be negative.
// One invocation covers up to 16 bytes of consecutive elements.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/elementwise/result.h"

#if defined(QUANTIZE)

Bits compute(uint index, Real src1, Real src2) { return finish(src1 * src2 * scale); }

#elif defined(BY_FLOAT)

Bits compute(uint index, Int64 src1, Int64 src2)
{
    float size = gb_to_float(gb_multiply(gb_magnitude(src1), gb_magnitude(src2)));
    return finish((gb_is_negative(src1) != gb_is_negative(src2) ? -size : size) * scale);
}

#elif defined(LARGEST)

Bits compute(uint index, int src1, int src2)
{
    int product = src1 * src2;
    bool is_negative = SIGNED != 0 && product < 0, is_floor = ROUNDING == ROUND_FLOOR;
    bool is_nearest = ROUNDING == ROUND_NEAREST_EVEN || ROUNDING == ROUND_NEAREST_AWAY;
    // Each rounding adds a bias, and then rounds down.
#if defined(BY_255) && SIGNED && LARGEST < 65536 && ROUNDING == ROUND_TOWARD_ZERO
    return finish((product * 0x8081 >> 23) - (product >> 31));
#elif defined(BY_255)
    const int offset = SIGNED * ((LARGEST + 254) / 255);  // in the result; the dividend is then positive
    int bias = is_nearest ? 127 : !is_floor && is_negative ? 254 : 0;  // 255 is odd, so there is no tie
    uint dividend = uint(product) + uint(bias) + 255u * uint(offset);
    return finish(int(LARGEST < 65536 ? dividend * 0x8081u >> 23 : dividend / 255u) - offset);
#else
    int rest = (1 << scale_shift) - 1;
    int tie = ROUNDING == ROUND_NEAREST_EVEN ? product >> scale_shift & 1 : int(!is_negative);
    return finish(product + (is_nearest ? rest + tie >> 1 : !is_floor && is_negative ? rest : 0) >> scale_shift);
#endif
}

#else

// What a division left over: whether it reached half the divisor, and whether there is more.
struct Dropped {
    bool has_half, has_more;
};

#ifdef BY_255
Dropped divide(inout Uint64 x)
{
    uint middle = x.high % 255u << 16 | x.low >> 16, low = middle % 255u << 16 | x.low & 0xffffu;
    x.high /= 255u;
    x.low = middle / 255u << 16 | low / 255u;
    return Dropped(low % 255u > 127u, low % 255u != 0u);
}
#else
// Shifts by up to 32 bits, and returns those that fell off, at the top of a word.
uint shift_out(inout Uint64 x, uint n)
{
    if (n == 0u) return 0u;
    uint fallen = x.low << 32u - n;
    x.low = x.low >> 1 >> n - 1u | x.high << 32u - n;
    x.high = x.high >> 1 >> n - 1u;
    return fallen;
}

Dropped divide(inout Uint64 x)
{
    uint last = min(scale_shift, 32u), middle = min(scale_shift - last, 32u);
    uint earlier = shift_out(x, min(scale_shift - last - middle, 32u));
    earlier |= shift_out(x, middle);
    uint fallen = shift_out(x, last);
    return Dropped(fallen >> 31 != 0u, (fallen << 1 | earlier) != 0u);
}
#endif

Bits compute(uint index, Int64 src1, Int64 src2)
{
    Uint64 x = gb_multiply(gb_magnitude(src1), gb_magnitude(src2));
    bool is_negative = gb_is_negative(src1) != gb_is_negative(src2);
    Dropped rest = divide(x);
    bool is_odd = (x.low & 1u) != 0u;
    bool grows = ROUNDING == ROUND_FLOOR ? is_negative && (rest.has_half || rest.has_more)
               : ROUNDING == ROUND_NEAREST_EVEN ? rest.has_half && (rest.has_more || is_odd)
               : ROUNDING == ROUND_NEAREST_AWAY && rest.has_half;
    x = gb_add(x, Uint64(uint(grows), 0u));
    return is_negative ? finish(gb_signed(gb_negative(x))) : finish(x);
}

#endif
