// How the shaders of attention read q, k, v and the masks.
//
// Defines: those of ops/matmul/attention.h, and
//   DEPTH                     of q and k
//   X_DTYPE, X_ELEMENT        for X in Q, K and V, and X_READ, which is READ_VECTOR or READ_LANES
//   TERMS(X), TERM_BUFFERS(X) the masks and biases, as X(number, dtype, ptr), and their buffers
//   SCORE                     statements that change `score`, and may read term[number] and call activations
//   CAUSAL                    a query sees one key more than the one before it
//   PARTS                     gl_WorkGroupID.y picks a part of the keys, and dst gets its records
//   ROLLED(count)             a short loop's trip count, which may be disguised to stop unrolling

#ifndef GB_ATTENTION_INPUTS_H
#define GB_ATTENTION_INPUTS_H

#include "ops/activations.h"
#include "ops/matmul/attention.h"

TENSOR_DECLARATION(1, qBuffer, Q_ELEMENT, q_ptr, q_shift, 0, readonly);
TENSOR_DECLARATION(2, kBuffer, K_ELEMENT, k_ptr, k_shift, 0, readonly);
TENSOR_DECLARATION(3, vBuffer, V_ELEMENT, v_ptr, v_shift, 0, readonly);
#define DECLARE(slot, block, ptr, shift) TENSOR_DECLARATION(slot, block, uint, ptr, shift, 0, readonly);
TERM_BUFFERS(DECLARE)

#define QUADS ((DEPTH + 3) / 4)

void synchronize()
{
    memoryBarrierShared();
    barrier();
}

// Readers return four adjacent elements of a row. A row past the end repeats the last one, and a
// column past the end is 0.
#define READ_LANES(dtype, ptr, view, depth)                                                 \
    for (int lane = 0; lane < ROLLED(4); ++lane) {                                          \
        int last = depth - 1 - 4 * quad;                                                    \
        float x = LOAD_TYPED(float, dtype, ptr, start + uint(min(lane, last)) * view.steps.y); \
        value = vec4(value.yzw, lane <= last ? x : 0.0);                                    \
    }
#define READ_VECTOR(dtype, ptr, view, depth) value = decode(ptr[start >> (dtype == DTYPE_FLOAT16 ? 3 : 4)]);
#define READER(name, READ, dtype, ptr, view, rows, depth)                                   \
    vec4 name(uint start, int row, int quad)                                                \
    {                                                                                       \
        start += uint(min(row, rows - 1)) * view.steps.x + uint(4 * quad) * view.steps.y;   \
        vec4 value = vec4(0.0);                                                             \
        READ(dtype, ptr, view, depth)                                                       \
        return value;                                                                       \
    }

vec4 decode(uvec2 words) { return unpack4_half(words); }
vec4 decode(uvec4 words) { return uintBitsToFloat(words); }

READER(read_q, Q_READ, Q_DTYPE, q_ptr, q_view, queries, DEPTH)
READER(read_k, K_READ, K_DTYPE, k_ptr, k_view, keys, DEPTH)
READER(read_v, V_READ, V_DTYPE, v_ptr, v_view, keys, VALUE_DEPTH)

float score_of(float score, uvec3 at, int query, int key)
{
    uvec2 place = uvec2(min(query, queries - 1), min(key, keys - 1));
    float term[TERM_COUNT + 1];
#define READ_TERM(n, dtype, ptr) \
    term[n] = LOAD_TYPED(float, dtype, ptr, START_OF(term_views[n], at) + place.x * term_views[n].steps.x \
                                            + place.y * term_views[n].steps.y);
    TERMS(READ_TERM)
    SCORE
    return score;
}

// Stores four values of a row: the result, or with PARTS the partial result for attention_merge.cs.
void finish(uint matrix, uvec3 at, int query, int quad, vec4 sums, float top, float total)
{
    if (query >= queries || quad >= VALUE_QUADS) return;
#ifdef PARTS
    uint record = record_of(gl_WorkGroupID.y, matrix * uint(queries) + uint(query));
    dst_ptr[record + uint(quad)] = floatBitsToUint(sums);
    if (quad == 0) dst_ptr[record + uint(VALUE_QUADS)] = floatBitsToUint(vec4(top, total, 0.0, 0.0));
#else
    store_result(at, query, quad, sums, top, total);
#endif
}

#endif
