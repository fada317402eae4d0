// What the shaders of attention share: their uniforms, and storing a row of the result.
//
// Defines: VALUE_DEPTH, the columns of v; DST_DTYPE and DST_ELEMENT; DST_VECTORS if the rows of dst
// are whole, aligned vectors; TERM_COUNT, the number of masks and biases; LOOSE_UNIFORMS, as in
// product.h; and UNDEFINED, the result of a row whose softmax is NaN.

#ifndef GB_ATTENTION_H
#define GB_ATTENTION_H

#include "helpers_typed_cs.h"
#include "ops/axes.h"
#include "ops/math.h"

#define MINUS_INF uintBitsToFloat(0xff800000u)
#define VALUE_QUADS ((VALUE_DEPTH + 3) / 4)

// All of these count bytes.
struct View {
    uvec4 batch;  // the strides of three batch axes, and the offset of the first element
    uvec2 steps;  // to the next row, and to the next column
};

#ifdef LOOSE_UNIFORMS
#define UNIFORM uniform
#else
#define UNIFORM
SHADER_PARAMS_DECLARATION {
#endif
UNIFORM View q_view, k_view, v_view, dst_view, term_views[TERM_COUNT + 1];
UNIFORM uvec4 per_batch[2], per_matrix;  // divisors, for gb_take
UNIFORM int queries, keys;
UNIFORM int last_key;                    // the last key that query 0 sees under a causal mask
UNIFORM int parts, part_length;          // the keys are split into parts
UNIFORM uint row_count;                  // of all matrices together
#ifndef LOOSE_UNIFORMS
};
#endif

#define READ_AND_WRITE  // a lone float16 is stored with atomics
TENSOR_DECLARATION(0, dstBuffer, DST_ELEMENT, dst_ptr, dst_shift, 0, READ_AND_WRITE);

uvec3 batch_indices(uint matrix)
{
    uint x = gb_take(matrix, per_batch[0]), y = gb_take(matrix, per_batch[1]);
    return uvec3(x, y, matrix);
}

#define START_OF(view, at) (view.batch.w + view.batch.x * at.x + view.batch.y * at.y + view.batch.z * at.z)

// exp(score - top), for a score that is at most `top`. A masked score gives exactly 0, even while
// `top` is -inf too. The min() keeps a compiler from reassociating the difference.
vec4 weigh(vec4 scores, float top)
{
    vec4 below = min(scores - max(top, -3.4028234e38), 0.0);
    return mix(exp2(below * GB_LOG2_E), vec4(0.0), lessThan(below, vec4(-87.3)));
}

// As in a softmax, a row is undefined if it has a NaN or +inf, or nothing but -inf.
void store_result(uvec3 at, int query, int quad, vec4 sums, float top, float total)
{
    vec4 value = gb_is_finite(top) ? sums / total : vec4(UNDEFINED);
    uint start = START_OF(dst_view, at) + uint(query) * dst_view.steps.x + uint(4 * quad) * dst_view.steps.y;
#ifndef DST_VECTORS
    for (int lane = 0; lane < 4; ++lane) {
        uint place = start + uint(lane) * dst_view.steps.y;
        if (4 * quad + lane < VALUE_DEPTH) STORE_TYPED(DST_DTYPE, dst_ptr, place, value[lane]);
    }
#elif DST_DTYPE == DTYPE_FLOAT16
    STORE_PACK4_HALF(dst_ptr, start >> 3, value);
#else
    STORE(dst_ptr, start >> 4, floatBitsToUint(value));
#endif
}

// Each part of the keys writes a record for each row: its unnormalized sums, and then a vec4 with
// its largest score and the sum of its weights. This gives the record's index, in vec4s.
uint record_of(uint part, uint row) { return (part * row_count + row) * uint(VALUE_QUADS + 1); }

#endif
