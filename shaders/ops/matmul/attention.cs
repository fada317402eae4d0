// dst = softmax(SCORE(q @ k.T)) @ v for each matrix of a batch, with an online softmax: the scores
// exist for one step of keys at a time, and the sums so far are rescaled whenever their maximum grows.
//
// THREADS threads cover ROWS queries together, and the whole work group shares its keys. In each
// step a thread scores four keys for all its rows. The threads exchange their maxima, and then their
// weights. A thread then sums four columns of v, over all keys of the step or, if THREADS is greater
// than COLUMNS, over its slice of them. So decoding gives a whole group to one query.
//
// Defines: those of ops/matmul/attention.h, and
//   DEPTH                     of q and k
//   ROWS, THREADS, COLUMNS    powers of two; COLUMNS is at least VALUE_QUADS
//   X_DTYPE, X_ELEMENT        for X in Q, K and V, and X_READ, which is READ_VECTOR or READ_LANES
//   TERMS(X), TERM_BUFFERS(X) the masks and biases, as X(number, dtype, ptr), and their buffers
//   SCORE                     statements that change `score`, and may read term[number] and call activations
//   CAUSAL                    a query sees one key more than the one before it
//   STAGED                    keys go through shared memory, where a thread reads a row without conflicts
//   FENCED                    for few registers: a thread reads one of its keys at a time
//   PARTS                     gl_WorkGroupID.y picks a part of the keys, and dst takes its records

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/activations.h"
#include "ops/matmul/attention.h"

TENSOR_DECLARATION(1, qBuffer, Q_ELEMENT, q_ptr, q_shift, 0, readonly);
TENSOR_DECLARATION(2, kBuffer, K_ELEMENT, k_ptr, k_shift, 0, readonly);
TENSOR_DECLARATION(3, vBuffer, V_ELEMENT, v_ptr, v_shift, 0, readonly);
#define DECLARE(slot, block, ptr, shift) TENSOR_DECLARATION(slot, block, uint, ptr, shift, 0, readonly);
TERM_BUFFERS(DECLARE)

#define QUADS ((DEPTH + 3) / 4)
#define STEP (4 * THREADS)
#define SLICES (THREADS / COLUMNS)
#define GROUP_ROWS (LOCAL_SIZE_X / THREADS * ROWS)
#define CHUNK 8  // quads of each key that are staged at once

// Unrolled by hand, since arrays stay in registers only then, and llvmpipe counts every iteration.
#define ROW(number, statements) { const int r = number; statements; }
#if ROWS == 1
#define EACH_ROW(s) ROW(0, s)
#elif ROWS == 2
#define EACH_ROW(s) ROW(0, s) ROW(1, s)
#elif ROWS == 4
#define EACH_ROW(s) ROW(0, s) ROW(1, s) ROW(2, s) ROW(3, s)
#else
#define EACH_ROW(s) ROW(0, s) ROW(1, s) ROW(2, s) ROW(3, s) ROW(4, s) ROW(5, s) ROW(6, s) ROW(7, s)
#endif

// A thread's keys lie THREADS apart, so that neighbours read neighbouring keys and terms. A fence gives
// each its own basic block. Within one, the compilers of phones start all loads at once, and spill.
// For the same reason they must not see how long a loop is; the max() never changes a count.
#ifdef FENCED
#define FENCE if (key < end)
#define ROLLED(count) max(count, -parts)
#else
#define FENCE
#define ROLLED(count) count
#endif
#define KEY(number, from, statements) { const int n = number; int key = from + n * THREADS; FENCE { statements; } }
#define EACH_KEY(from, s) KEY(0, from, s) KEY(1, from, s) KEY(2, from, s) KEY(3, from, s)

shared float shared_tops[ROWS * LOCAL_SIZE_X];
shared vec4 shared_weights[ROWS * LOCAL_SIZE_X];
#ifdef STAGED
shared vec4 staged[STEP * (CHUNK + 1)];
#endif

void synchronize()
{
    memoryBarrierShared();
    barrier();
}

// Four neighbours in a row. Past the last row they repeat it, and past the last column they are 0.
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

// NaN becomes +inf, since max() may drop it.
float finish_score(float score, uvec3 at, int query, int key, int end)
{
    uvec2 place = uvec2(min(query, queries - 1), min(key, keys - 1));
    float term[TERM_COUNT + 1];
#define READ_TERM(n, dtype, ptr) \
    term[n] = LOAD_TYPED(float, dtype, ptr, START_OF(term_views[n], at) + place.x * term_views[n].steps.x \
                                            + place.y * term_views[n].steps.y);
    TERMS(READ_TERM)
    SCORE
#ifdef CAUSAL
    end = min(end, last_key + query + 1);
#endif
    return key >= end ? MINUS_INF : gb_is_nan(score) ? GB_INF : score;
}

// A chain of multiply-adds saves an instruction, but a long one loses more to rounding.
float add_dot(float sum, vec4 a, vec4 b)
{
#if DEPTH > 128
    return sum + dot(a, b);
#else
    return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
#endif
}

void main()
{
    int slot = int(gl_LocalInvocationIndex), thread = slot & THREADS - 1, leader = slot - thread;
    int column = min(thread & COLUMNS - 1, VALUE_QUADS - 1), slice = thread / COLUMNS;
    uint block = gl_WorkGroupID.x, matrix = gb_take(block, per_matrix);
    // Under a causal mask the last queries take longest, so they start first.
    int group_query = int(per_matrix.x - 1u - block) * GROUP_ROWS, query = group_query + slot / THREADS * ROWS;
    uvec3 at = batch_indices(matrix);
    uint q_start = START_OF(q_view, at), k_start = START_OF(k_view, at), v_start = START_OF(v_view, at);

    int begin = int(gl_WorkGroupID.y) * part_length, end = min(begin + part_length, keys);
#ifdef CAUSAL
    end = min(end, last_key + group_query + GROUP_ROWS);
#endif
    vec4 sums[ROWS];
    float top[ROWS], total[ROWS];  // the total is that of the thread's own keys
    EACH_ROW(sums[r] = vec4(0.0); top[r] = MINUS_INF; total[r] = 0.0)

    for (int first = begin; first < end; first += STEP) {
        vec4 scores[ROWS];
        EACH_ROW(scores[r] = vec4(0.0))
        for (int quad = 0; quad < ROLLED(QUADS); ++quad) {
#ifdef STAGED
            if ((quad & CHUNK - 1) == 0) {
                if (quad != 0) synchronize();
                for (int n = slot; n < STEP * CHUNK; n += LOCAL_SIZE_X) {
                    int key = n / CHUNK;
                    staged[n + key] = read_k(k_start, first + key, min(quad + (n & CHUNK - 1), QUADS - 1));
                }
                synchronize();
            }
#define READ_KEY staged[(thread + n * THREADS) * (CHUNK + 1) + (quad & CHUNK - 1)]
#else
#define READ_KEY read_k(k_start, key, quad)
#endif
            vec4 q[ROWS];
            EACH_ROW(q[r] = read_q(q_start, query + r, quad))
            EACH_KEY(first + thread, vec4 k = READ_KEY; EACH_ROW(scores[r][n] = add_dot(scores[r][n], q[r], k)))
        }
        EACH_ROW(vec4 s = vec4(MINUS_INF);
                 EACH_KEY(first + thread, s[n] = finish_score(scores[r][n], at, query + r, key, end))
                 scores[r] = s;
                 shared_tops[r * LOCAL_SIZE_X + slot] = max(max(s.x, s.y), max(s.z, s.w)))
        synchronize();

        float new_top[ROWS];
        EACH_ROW(new_top[r] = top[r])
        for (int other = 0; other < ROLLED(THREADS); ++other) {
            EACH_ROW(new_top[r] = max(new_top[r], shared_tops[r * LOCAL_SIZE_X + leader + other]))
        }
        EACH_ROW(vec4 w = weigh(scores[r], new_top[r]); float kept = weigh(vec4(top[r]), new_top[r]).x;
                 shared_weights[r * LOCAL_SIZE_X + slot] = w;
                 total[r] = total[r] * kept + ((w.x + w.y) + (w.z + w.w));
                 sums[r] *= kept; top[r] = new_top[r])
        synchronize();

        for (int other = slice; other < min(THREADS, end - first); other += SLICES) {
            vec4 weights[ROWS];
            EACH_ROW(weights[r] = shared_weights[r * LOCAL_SIZE_X + leader + other])
            EACH_KEY(first + other, vec4 v = read_v(v_start, key, column); EACH_ROW(sums[r] += weights[r][n] * v))
        }
    }

    synchronize();
    EACH_ROW(shared_tops[r * LOCAL_SIZE_X + slot] = total[r]; total[r] = 0.0)
#if SLICES > 1
    EACH_ROW(shared_weights[r * LOCAL_SIZE_X + slot] = sums[r])
#endif
    synchronize();
    if (thread >= VALUE_QUADS) return;
    for (int other = 0; other < ROLLED(THREADS); ++other) {
        EACH_ROW(total[r] += shared_tops[r * LOCAL_SIZE_X + leader + other])
    }
    for (int other = COLUMNS; other < ROLLED(THREADS); other += COLUMNS) {
        EACH_ROW(sums[r] += shared_weights[r * LOCAL_SIZE_X + slot + other])
    }
#ifdef PARTS
    EACH_ROW(if (query + r < queries) {
        uint record = record_of(gl_WorkGroupID.y, matrix * uint(queries) + uint(query + r));
        dst_ptr[record + uint(thread)] = floatBitsToUint(sums[r]);
        if (thread == 0) dst_ptr[record + uint(VALUE_QUADS)] = floatBitsToUint(vec4(top[r], total[r], 0.0, 0.0));
    })
#else
    EACH_ROW(if (query + r < queries) store_result(at, query + r, thread, sums[r], top[r], total[r]))
#endif
}
