// dst = softmax(SCORE(q @ k.T)) @ v for many queries on a desktop GPU: two register-tiled products,
// as in matmul_tiled.cs, with an online softmax between them, as in attention.cs.
//
// A work group covers TILE_ROWS queries, and takes TILE_KEYS keys in each step. ACROSS invocations
// share four queries. Each holds their scores for its share of the keys, and their sums for its
// share of v's columns. Operands pass through shared memory in slabs of SLAB values of the inner
// axis: first q and k, and then the weights and v. No operand stays there, which keeps occupancy
// high.
//
// Defines: TILE_KEYS, ACROSS and SLAB, which are powers of two, and those of ops/matmul/attention_inputs.h.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#define ROLLED(count) count
#include "ops/matmul/attention_inputs.h"

#define DOWN (LOCAL_SIZE_X / ACROSS)
#define TILE_ROWS (4 * DOWN)
#define KEYS (TILE_KEYS / ACROSS)
#define OWN_QUADS ((VALUE_QUADS + ACROSS - 1) / ACROSS)

// An invocation fetches a 4x4 block of q, of k or of both, and transposes it. The PEERS invocations
// that cover the same four rows would all write to one bank of shared memory, so LINE pads the slab
// to avoid those bank conflicts.
#define PEERS (SLAB / 4)
#define LINE(d, width) ((d) * (width / 4) + (d) / 4 * ((PEERS + 7) / PEERS))
#define Q_BLOCKS (TILE_ROWS / 4 * PEERS)
#define K_BLOCKS (TILE_KEYS / 4 * PEERS)
#define Q_BLOCK int(id / uint(PEERS))
#define K_BLOCK int(id % uint(K_BLOCKS) / uint(PEERS))
#define PEER int(id % uint(PEERS))
#define HAS_Q (Q_BLOCKS == LOCAL_SIZE_X || id < uint(Q_BLOCKS))
#define HAS_K (K_BLOCKS == LOCAL_SIZE_X || id >= uint(LOCAL_SIZE_X - K_BLOCKS))
#define K_NEXT (Q_BLOCKS + K_BLOCKS > LOCAL_SIZE_X ? 4 : 0)

// An invocation fetches V_LOADS vec4s of v for each slab.
#define V_LINE (OWN_QUADS * ACROSS)
#define V_LOADS (SLAB / DOWN * OWN_QUADS)
#define V_KEY(n) (int(id / uint(ACROSS)) + n / OWN_QUADS * DOWN)
#define V_QUAD(n) (int(id % uint(ACROSS)) + n % OWN_QUADS * ACROSS)

// A slab of q or of the weights, and from RIGHT on, one of k or of v.
#define RIGHT LINE(SLAB, TILE_ROWS)
shared vec4 slabs[RIGHT + max(LINE(SLAB, TILE_KEYS), SLAB * V_LINE)];
shared vec4 exchanged[LOCAL_SIZE_X];

// The rows of these matrices are the four queries.
mat4 scores[KEYS / 4], sums[OWN_QUADS];
#define SCORES(n) scores[(n) / 4][(n) % 4]
#define EACH_KEY for (int n = 0; n < KEYS; ++n)

vec4 next[max(K_NEXT + 4, V_LOADS)];  // the next slab, prefetched while this one is multiplied
uint id, q_start, k_start, v_start;
int first_query;

void fetch_factors(int first_key, int depth)
{
    int quad = min((depth >> 2) + PEER, QUADS - 1);
    int key = first_key + (K_BLOCK & ACROSS - 1) + 4 * (K_BLOCK & -ACROSS);
    if (HAS_Q) for (int n = 0; n < 4; ++n) next[n] = read_q(q_start, first_query + 4 * Q_BLOCK + n, quad);
    if (HAS_K) for (int n = 0; n < 4; ++n) next[K_NEXT + n] = read_k(k_start, key + n * ACROSS, quad);
}

void fetch_values(int first_key)
{
    for (int n = 0; n < V_LOADS; ++n) next[n] = read_v(v_start, first_key + V_KEY(n), min(V_QUAD(n), VALUE_QUADS - 1));
}

vec4 zero_unless(bool is_inside, vec4 values) { return mix(vec4(0.0), values, bvec4(is_inside)); }

#define PUBLISH(first, at, width)                                                                         \
    for (int d = 0; d < 4; ++d) {                                                                         \
        vec4 line = vec4(next[first][d], next[first + 1][d], next[first + 2][d], next[first + 3][d]);     \
        bool is_inside = QUADS % PEERS == 0 || (depth >> 2) + PEER < QUADS;                               \
        slabs[at + PEER * LINE(4, width) + LINE(d, width)] = zero_unless(is_inside, line);                \
    }

// As `weigh`, for a maximum in each lane. On a desktop GPU, exp2 of -inf is 0.
vec4 weights_of(vec4 own, vec4 top) { return exp2(min(own - max(top, -3.4028234e38), 0.0) * GB_LOG2_E); }

void main()
{
    // Invocations 2n and 2n + 1 share keys and columns, and those two apart share queries;
    // matmul_tiled.cs says why.
    id = gl_LocalInvocationID.x;
    int across = int(id / 2u % uint(ACROSS)), pair = int(id / uint(2 * ACROSS)), odd = int(id % 2u);
    int down = 2 * pair + odd, own_weights = 2 * pair * SLAB + odd, own_line = 2 * pair * ACROSS + odd;

    // Under a causal mask the last queries take longest, so those of all matrices start first.
    uint matrix = gl_WorkGroupID.x, block = gb_take(matrix, per_matrix);
    first_query = ((queries - 1) & -TILE_ROWS) - int(block) * TILE_ROWS;
    int query = first_query + 4 * down;
    uvec3 at = batch_indices(matrix);
    q_start = START_OF(q_view, at), k_start = START_OF(k_view, at), v_start = START_OF(v_view, at);
    int begin = int(gl_WorkGroupID.y) * part_length, end = min(begin + part_length, keys);
#ifdef CAUSAL
    end = min(end, last_key + first_query + TILE_ROWS);
#define END_OF(queries) min(last_key + 1 + queries, end)
#else
#define END_OF(queries) end
#endif
    vec4 top = vec4(MINUS_INF), total = vec4(0.0);  // the total is that of the invocation's own keys
    for (int j = 0; j < OWN_QUADS; ++j) sums[j] = mat4(0.0);

    fetch_factors(begin, 0);
    for (int first = begin; first < end; first += TILE_KEYS) {
        EACH_KEY SCORES(n) = vec4(0.0);
        // The max() changes nothing, but keeps this loop from being unrolled.
        for (int depth = 0; depth < max(DEPTH, -parts); depth += SLAB) {
            barrier();
            if (HAS_Q) PUBLISH(0, Q_BLOCK, TILE_ROWS)
            if (HAS_K) PUBLISH(K_NEXT, RIGHT + K_BLOCK, TILE_KEYS)
            synchronize();
            if (depth + SLAB < DEPTH) fetch_factors(first, depth + SLAB); else fetch_values(first);
            // One chain of multiply-adds saves an addition, but a long one loses more to rounding.
            mat4 part[KEYS / 4];
            for (int j = 0; j < KEYS / 4; ++j) part[j] = DEPTH > 128 ? mat4(0.0) : scores[j];
            for (int d = 0; d < SLAB; ++d) {
                vec4 q = slabs[down + LINE(d, TILE_ROWS)];
                for (int j = 0; j < KEYS / 4; ++j) {
                    part[j] += outerProduct(q, slabs[across + (RIGHT + LINE(d, TILE_KEYS) + j * ACROSS)]);
                }
            }
            for (int j = 0; j < KEYS / 4; ++j) scores[j] = DEPTH > 128 ? scores[j] + part[j] : part[j];
        }

#define KEY(n) (first + across + n * ACROSS)
        EACH_KEY for (int r = 0; r < 4; ++r) SCORES(n)[r] = score_of(SCORES(n)[r], at, query + r, KEY(n));
        if (first + TILE_KEYS > END_OF(first_query)) {
            ivec4 ends = ivec4(END_OF(query + ivec4(0, 1, 2, 3)));
            EACH_KEY SCORES(n) = mix(vec4(MINUS_INF), SCORES(n), lessThan(ivec4(KEY(n)), ends));
        }
        // max() may drop a NaN, so a sum detects it, and it then counts as +inf. The factor keeps
        // the sum from overflowing.
        vec4 old = top, sum = vec4(0.0);
        EACH_KEY top = max(top, SCORES(n)), sum += SCORES(n) * (0.5 / float(KEYS));
#define IS_NAN(lane) gb_is_nan(sum.lane)
        exchanged[id] = mix(top, vec4(GB_INF), GB_EACH(bvec4, IS_NAN));
        synchronize();
        for (int other = 0; other < ACROSS; ++other) top = max(top, exchanged[own_line + 2 * other]);
        vec4 kept = weights_of(old, top);
        for (int j = 0; j < OWN_QUADS; ++j) sums[j] = matrixCompMult(sums[j], mat4(kept, kept, kept, kept));
        total *= kept;
        EACH_KEY SCORES(n) = weights_of(SCORES(n), top), total += SCORES(n);

        int count = min(TILE_KEYS, end - first);
        for (int key = 0; key < count; key += SLAB) {
            barrier();
            EACH_KEY if (key == n * ACROSS / SLAB * SLAB) slabs[own_weights + 2 * (across + n * ACROSS % SLAB)] = SCORES(n);
            if (key + SLAB > count) {  // a weight of 0 would not cancel an infinity
                for (int n = 0; n < V_LOADS; ++n) next[n] = zero_unless(key + V_KEY(n) < count, next[n]);
            }
            for (int n = 0; n < V_LOADS; ++n) slabs[RIGHT + V_KEY(n) * V_LINE + V_QUAD(n)] = next[n];
            synchronize();
            if (key + SLAB < count) fetch_values(first + key + SLAB); else fetch_factors(first + TILE_KEYS, 0);
            for (int d = 0; d < SLAB; ++d) {
                vec4 weights = slabs[own_weights + 2 * d];
                for (int j = 0; j < OWN_QUADS; ++j) {
                    sums[j] += outerProduct(weights, slabs[across + (RIGHT + d * V_LINE + j * ACROSS)]);
                }
            }
        }
    }

    exchanged[id] = total;
    synchronize();
    total = vec4(0.0);
    for (int other = 0; other < ACROSS; ++other) total += exchanged[own_line + 2 * other];
    for (int j = 0; j < OWN_QUADS; ++j) for (int r = 0; r < 4; ++r) {
        finish(matrix, at, query + r, across + j * ACROSS, transpose(sums[j])[r], top[r], total[r]);
    }
}
