// A matrix product or convolution (see ops/matmul/product.h) for GPUs, through shared memory.
//
// A work group computes a tile of TILE_ROWS by TILE_COLUMNS, and each invocation a register tile of
// ROWS by COLUMNS. gl_WorkGroupID.y picks a part of k. The operands pass through shared memory in
// slabs of DEPTH values of k. While one slab is multiplied, the next is prefetched into registers.
// Double buffering in shared memory would save a barrier but lower occupancy, because NVIDIA's GL
// gives all the groups on an SM only 48 KB together.
//
// Defines: those above, and
//   SLICES              split-K within the group. Each slice of the invocations computes the whole
//                       tile over its share of every slab, so a small product fills the device
//                       without a second dispatch
//   A_SPREAD, B_SPREAD  1 if the four elements of a quad lie a quarter of a tile apart, which
//                       coalesces accesses that cannot use vectors

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/product.h"

#define A_QUADS (TILE_ROWS / 4)
#define B_QUADS (TILE_COLUMNS / 4)
#define DOWN (TILE_ROWS / ROWS)
#define ACROSS (TILE_COLUMNS / COLUMNS)

// Each invocation fetches one quad of each operand. Its peers fetch the same quad at the slab's
// other values of k.
#define A_PEERS (LOCAL_SIZE_X / A_QUADS)
#define B_PEERS (LOCAL_SIZE_X / B_QUADS)

// ROLE gives an invocation's (quad, peer). Consecutive peers along k would all write to one bank of
// shared memory, so SKEW pads the slab to avoid those bank conflicts.
#ifdef A_ALONG_K
#define A_ROLE(id) ivec2((id) / uint(A_PEERS), (id) % uint(A_PEERS))
#define A_SKEW ((A_PEERS + 7) / A_PEERS)
#else
#define A_ROLE(id) ivec2((id) % uint(A_QUADS), (id) / uint(A_QUADS))
#define A_SKEW 0
#endif
#ifdef B_ALONG_K
#define B_ROLE(id) ivec2((id) / uint(B_PEERS), (id) % uint(B_PEERS))
#define B_SKEW ((B_PEERS + 7) / B_PEERS)
#else
#define B_ROLE(id) ivec2((id) % uint(B_QUADS), (id) / uint(B_QUADS))
#define B_SKEW 0
#endif
#define A_LINE(k) ((k) * A_QUADS + (k) / A_DEPTH * A_SKEW)
#define B_LINE(k) ((k) * B_QUADS + (k) / B_DEPTH * B_SKEW)

// Shared memory holds the slab of a and then that of b. After the loop it holds the slices' sums.
#define B_SLAB A_LINE(DEPTH)
#define TILE_QUADS (TILE_ROWS * B_QUADS)
shared vec4 slabs[max(B_SLAB + B_LINE(DEPTH), SLICES > 1 ? SLICES * TILE_QUADS : 0)];

vec4 a_next[DEPTH / A_PEERS], b_next[DEPTH / B_PEERS];
mat4 sums[ROWS / 4 * (COLUMNS / 4)];

// The k of an invocation's i-th fetch, relative to its first.
#define STEP(i, peers, depth) ((i) / depth * (peers * depth) + (i) % depth)

#define FETCH(next, block, quad, first, peers, depth)                             \
    for (int i = 0; i < DEPTH / peers; i += depth) {                              \
        READ_QUADS(next, i, block, quad, first + STEP(i, peers, depth), depth);   \
    }

ivec4 indices_of(int quad, int quads, int is_spread)
{
    return is_spread != 0 ? quad + LANES * quads : quad * 4 + LANES;
}

void publish(int a_at, int b_at)
{
    for (int i = 0; i < a_next.length(); ++i) slabs[a_at + A_LINE(STEP(i, A_PEERS, A_DEPTH))] = a_next[i];
    for (int i = 0; i < b_next.length(); ++i) slabs[B_SLAB + b_at + B_LINE(STEP(i, B_PEERS, B_DEPTH))] = b_next[i];
    memoryBarrierShared();
    barrier();
}

void multiply(int a_at, int b_at)
{
    vec4 a[ROWS / 4], b[COLUMNS / 4];
    for (int i = 0; i < ROWS / 4; ++i) a[i] = slabs[a_at + i * DOWN];
    for (int j = 0; j < COLUMNS / 4; ++j) b[j] = slabs[B_SLAB + b_at + j * ACROSS];
    for (int n = 0; n < sums.length(); ++n) {
        sums[n] += outerProduct(b[n % (COLUMNS / 4)], a[n / (COLUMNS / 4)]);
    }
}

void main()
{
    int tile = int(gl_WorkGroupID.x);
    ivec3 matrix = take_matrix(tile);
    int left = take(tile, per_tile_line) * TILE_COLUMNS, top = tile * TILE_ROWS;
    int start = int(gl_WorkGroupID.y) * part_length, end = min(start + part_length, inner);

    // Invocations 2n and 2n + 1 read the same quad of b, and those two apart read the same quad of
    // a. NVIDIA's shared memory serves such pairs at twice the rate.
    uint id = gl_LocalInvocationID.x;
    uint place = SLICES > 1 ? id % uint(DOWN * ACROSS) : id;
    int across = int(place / 2u % uint(ACROSS)), down = int(place / uint(2 * ACROSS) * 2u + place % 2u);
    int slice = SLICES > 1 ? int(id / uint(DOWN * ACROSS)) : 0;
    int a_own = down + slice * A_LINE(DEPTH / SLICES), b_own = across + slice * B_LINE(DEPTH / SLICES);
    ivec2 a_role = A_ROLE(id), b_role = B_ROLE(id);  // (quad, peer)
    ivec4 a_quad = a_rows(matrix, top + indices_of(a_role.x, A_QUADS, A_SPREAD));
    Columns b_quad = b_columns(matrix, left + indices_of(b_role.x, B_QUADS, B_SPREAD));
    int a_first = a_role.y * A_DEPTH, a_home = a_role.x + a_role.y * A_LINE(A_DEPTH);
    int b_first = b_role.y * B_DEPTH, b_home = b_role.x + b_role.y * B_LINE(B_DEPTH);

    for (int n = 0; n < sums.length(); ++n) sums[n] = mat4(0.0);
    FETCH(a_next, a_block, a_quad, start + a_first, A_PEERS, A_DEPTH)
    FETCH(b_next, b_block, b_quad, start + b_first, B_PEERS, B_DEPTH)
#if SLICES > 1
    // All slices share the epilogue. They prefetch its addends here, to hide the latency.
    Target target = target_of(matrix, pixels_of(left + indices_of(int(id % uint(B_QUADS)), B_QUADS, B_SPREAD)));
    vec4 values[max(TILE_QUADS / LOCAL_SIZE_X, 1)];
#define LINE(n) (int(id / uint(B_QUADS)) + n * B_PEERS)
#define ROW(n) top + (A_SPREAD != 0 ? (LINE(n) >> 2) + (LINE(n) & 3) * A_QUADS : LINE(n))
    for (int n = 0; n < values.length(); ++n) values[n] = with_addends(vec4(0.0), target, ROW(n));
#endif
    publish(a_home, b_home);
    for (int slab = start; slab < end; slab += DEPTH) {
        FETCH(a_next, a_block, a_quad, slab + DEPTH + a_first, A_PEERS, A_DEPTH)
        FETCH(b_next, b_block, b_quad, slab + DEPTH + b_first, B_PEERS, B_DEPTH)
        for (int k = 0; k < DEPTH / SLICES; ++k) multiply(a_own + A_LINE(k), b_own + B_LINE(k));
        barrier();
        publish(a_home, b_home);
    }

#if SLICES > 1
    for (int n = 0; n < sums.length(); ++n) for (int i = 0; i < 4; ++i) {
        int row = 4 * (down + n / (COLUMNS / 4) * DOWN) + i;
        slabs[slice * TILE_QUADS + row * B_QUADS + across + n % (COLUMNS / 4) * ACROSS] = sums[n][i];
    }
    memoryBarrierShared();
    barrier();
    if (id >= uint(TILE_QUADS)) return;
    for (int n = 0; n < values.length(); ++n) {
        vec4 sum = slabs[int(id) + n * LOCAL_SIZE_X];
        for (int other = 1; other < SLICES; ++other) sum += slabs[int(id) + (n * LOCAL_SIZE_X + other * TILE_QUADS)];
        values[n] += sum;
    }
    for (int n = 0; n < values.length(); ++n) store(values[n], target, ROW(n));
#else
    for (int j = 0; j < COLUMNS / 4; ++j) {
        Target target = target_of(matrix, pixels_of(left + indices_of(across + j * ACROSS, B_QUADS, B_SPREAD)));
        vec4 values[ROWS];
#define ROW(i) top + indices_of(down + i / 4 * DOWN, A_QUADS, A_SPREAD)[i % 4]
        for (int i = 0; i < ROWS; ++i) {
            values[i] = with_addends(sums[i / 4 * (COLUMNS / 4) + j][i % 4], target, ROW(i));
        }
        for (int i = 0; i < ROWS; ++i) store(values[i], target, ROW(i));
    }
#endif
}
