// dst = (src - mean) / sqrt(variance + epsilon) * weight + bias, with the moments of each row.
//
// Defines: those of ops/reduce/rows.h, which says what one invocation covers, and
//   CENTRED                     without it, the mean is taken as 0, which gives the RMS norm
//   WEIGHT_DTYPE, BIAS_DTYPE    if there is one; each is a view in the shape of src
//   WEIGHT_VECTOR, BIAS_VECTOR  it can be read as src is

layout(local_size_x = LOCAL_SIZE_X) in;
#define OWN_PARAMS                                             \
    float epsilon;                                             \
    Tensor3DAttributes weight_starts_attrs; Rows weight_rows;  \
    Tensor3DAttributes bias_starts_attrs; Rows bias_rows;
#include "ops/reduce/rows.h"

#if defined(WEIGHT_VECTOR)
TENSOR_DECLARATION(2, weightBuffer, ELEMENT, weight_ptr, weight_shift, SHIFT, readonly);
#elif defined(WEIGHT_DTYPE)
TENSOR_DECLARATION(2, weightBuffer, uint, weight_ptr, weight_shift, 2, readonly);
#endif
#if defined(BIAS_VECTOR)
TENSOR_DECLARATION(3, biasBuffer, ELEMENT, bias_ptr, bias_shift, SHIFT, readonly);
#elif defined(BIAS_DTYPE)
TENSOR_DECLARATION(3, biasBuffer, uint, bias_ptr, bias_shift, 2, readonly);
#endif

uint weight_start, bias_start;

vec4 affine(uvec4 places, vec4 x)
{
    vec4 weight = vec4(1.0), bias = vec4(0.0);
#if defined(WEIGHT_VECTOR)
    READ_VECTOR(weight, weight_ptr, weight_shift, weight_start, weight_rows.stride, places);
#elif defined(WEIGHT_DTYPE)
    READ_LANES(weight, WEIGHT_DTYPE, weight_ptr, weight_start, weight_rows.stride, places);
#endif
#if defined(BIAS_VECTOR)
    READ_VECTOR(bias, bias_ptr, bias_shift, bias_start, bias_rows.stride, places);
#elif defined(BIAS_DTYPE)
    READ_LANES(bias, BIAS_DTYPE, bias_ptr, bias_start, bias_rows.stride, places);
#endif
    return x * weight + bias;
}

// The select also keeps a compiler from merging this subtraction with the next.
vec4 deviation(uvec4 places, vec4 x, float mean) { return mix(vec4(0.0), x - mean, in_row(places)); }

void main()
{
    if (!join_team()) return;
    HOLD(0.0);
    float share = 1.0 / float(row_length), mean = 0.0, drift = 0.0;
    vec4 sums = vec4(0.0), squares = vec4(0.0);
#ifdef CENTRED
    SWEEP(0.0, sums += held[k])
    mean = team_sum(sum_of(sums)) * share;
    sums = vec4(0.0);
#endif

    SWEEP(0.0, vec4 d = deviation(places, held[k], mean); sums += d; squares += d * d)
    vec2 moments = team_sums(vec2(sum_of(sums), sum_of(squares))) * share;
#ifdef CENTRED
    drift = moments.x;  // what rounding the mean lost, which matters when it dwarfs the spread
#endif
    float scale = gb_divide(1.0, gb_sqrt(gb_max(moments.y - drift * drift, 0.0) + epsilon));

#ifdef WEIGHT_DTYPE
    GB_LOCATE(weight_start, row, weight_starts_attrs, weight_rows.axes);
#endif
#ifdef BIAS_DTYPE
    GB_LOCATE(bias_start, row, bias_starts_attrs, bias_rows.axes);
#endif
    WRITE_ROW(affine(places, (deviation(places, held[k], mean) - drift) * scale))
}
