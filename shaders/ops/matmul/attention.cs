// dst = softmax(SCORE(q @ k.T)) @ v for each matrix of a batch, with an online softmax: the scores
// exist for one step of keys at a time, and the sums so far are rescaled whenever their maximum grows.
//
// THREADS invocations, the threads, share ROWS queries, and the whole work group reads the same
// keys. In each step a thread scores four keys for all its queries. The threads exchange their
// maxima through shared memory, and then their softmax weights. Each thread then accumulates four
// columns of v over the step's keys. If THREADS is greater than COLUMNS, the keys are split into
// slices among the threads, which lets decoding spend a whole group on one query.
//
// Defines: those of ops/matmul/attention_inputs.h, and
//   ROWS, THREADS, COLUMNS    powers of two; COLUMNS is at least VALUE_QUADS
//   FENCED                    for GPUs with few registers: a thread loads one key at a time

layout(local_size_x = LOCAL_SIZE_X) in;

#define STEP (4 * THREADS)
#define SLICES (THREADS / COLUMNS)
#define GROUP_ROWS (LOCAL_SIZE_X / THREADS * ROWS)

// These loops are unrolled by hand, because only then do arrays stay in registers, and because
// llvmpipe limits an invocation's total number of iterations.
#define ROW(number, statements) { const int r = number; statements; }
#if ROWS == 1
#define EACH_ROW(s) ROW(0, s)
#elif ROWS == 2
#define EACH_ROW(s) ROW(0, s) ROW(1, s)
#else
#define EACH_ROW(s) ROW(0, s) ROW(1, s) ROW(2, s) ROW(3, s)
#endif

// A thread's keys lie THREADS apart, so that loads of keys and terms coalesce. FENCE gives each key
// its own basic block, since mobile compilers hoist all loads of a block and then spill. For the
// same reason, ROLLED hides a loop's trip count so that it is not unrolled; the max() never changes
// it.
#ifdef FENCED
#define FENCE if (key < end)
#define ROLLED(count) max(count, -parts)
#define ZERO_PAST_END(values) values
#else
#define FENCE
#define ROLLED(count) count
// Without a fence, a key past the end repeats the last one. Its weight of 0 would not cancel an infinity.
#define ZERO_PAST_END(values) mix(vec4(0.0), values, bvec4(key < end))
#endif
#define KEY(number, from, statements) { const int n = number; int key = from + n * THREADS; FENCE { statements; } }
#define EACH_KEY(from, s) KEY(0, from, s) KEY(1, from, s) KEY(2, from, s) KEY(3, from, s)

#include "ops/matmul/attention_inputs.h"

shared float shared_tops[ROWS * LOCAL_SIZE_X];
shared vec4 shared_weights[ROWS * LOCAL_SIZE_X];

// NaN becomes +inf, since max() may drop it.
float finish_score(float score, uvec3 at, int query, int key, int end)
{
    score = score_of(score, at, query, key);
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
    float top[ROWS], total[ROWS];  // the running maximum, and the sum of this thread's weights
    EACH_ROW(sums[r] = vec4(0.0); top[r] = MINUS_INF; total[r] = 0.0)

    for (int first = begin; first < end; first += STEP) {
        vec4 scores[ROWS];
        EACH_ROW(scores[r] = vec4(0.0))
        for (int quad = 0; quad < ROLLED(QUADS); ++quad) {
            vec4 q[ROWS];
            EACH_ROW(q[r] = read_q(q_start, query + r, quad))
            EACH_KEY(first + thread, vec4 k = read_k(k_start, key, quad);
                     EACH_ROW(scores[r][n] = add_dot(scores[r][n], q[r], k)))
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
            EACH_KEY(first + other, vec4 v = ZERO_PAST_END(read_v(v_start, key, column));
                     EACH_ROW(sums[r] += weights[r][n] * v))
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
    EACH_ROW(finish(matrix, at, query + r, thread, sums[r], top[r], total[r]))
}
