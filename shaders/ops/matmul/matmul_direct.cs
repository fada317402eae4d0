// A matrix product or convolution (see ops/matmul/product.h), straight from memory to registers.
//
// One invocation computes a register tile of ROWS by COLUMNS, and takes DEPTH values of k in each
// iteration. A GPU uses this shader for few rows, where the time goes into reading b. A software
// renderer uses it for everything, with large tiles, since a load there costs as much as dozens of
// multiplications. gl_WorkGroupID.y picks a part of k.
//
// Defines: ROWS, COLUMNS and DEPTH, and
//   COOPERATIVE    2^thread_shift invocations, the threads of a tile, interleave along k and reduce
//                  their sums in shared memory. There are at least ROWS of them, COLUMNS is 4, and
//                  they are consecutive if b is contiguous along k
//   EARLY_ADDENDS  with COOPERATIVE, the addends are prefetched, at a cost in registers
//   B_RUNS         b is quantized, and each DEPTH codes along k share one scale and zero point

#if defined(GL_ES) && (defined(A_TEXELS) || defined(B_TEXELS))
#extension GL_EXT_texture_buffer : require
#endif
layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/product.h"

#define QUADS (COLUMNS / 4)
#define A_QUADS ((ROWS + 3) / 4)

// Mesa unrolls a long loop only if it runs over a whole array, so each loop here does.
vec4 sums[QUADS][ROWS];
#define EACH_SUM for (int j = 0; j < QUADS; ++j) for (int i = 0; i < ROWS; ++i)

#ifdef COOPERATIVE
// This holds only two rows at a time, since shared memory limits occupancy.
shared vec4 partials[min(ROWS, 2)][LOCAL_SIZE_X];

// Thread i of a tile gets the total of row i. A tile's threads lie `apart` invocations from each other.
vec4 reduce_threads(int thread, int apart)
{
    int id = int(gl_LocalInvocationID.x), row = thread & ROWS - 1;
    vec4 sum = sums[0][0];
// Each set of ROWS threads first transposes and adds, which leaves one row to a thread.
#if ROWS > 1
    sum = vec4(0.0);
    for (int pair = 0; pair < ROWS / 2; ++pair) {
        for (int i = 0; i < 2; ++i) partials[i][id] = sums[0][2 * pair + i];
        memoryBarrierShared();
        barrier();
        if (row >> 1 == pair) for (int i = 0; i < ROWS; ++i) sum += partials[row & 1][id + ((i ^ row) - row) * apart];
        barrier();
    }
#endif
    for (int remaining = 1 << thread_shift >> 1; remaining >= ROWS; remaining >>= 1) {
        if (thread >= remaining && thread < 2 * remaining) partials[0][id] = sum;
        memoryBarrierShared();
        barrier();
        if (thread < remaining) sum += partials[0][id + remaining * apart];
    }
    return sum;
}
#endif

// Fills `values` with a quad at each k of the iteration.
#define FETCH(values, block, quad, depth) \
    for (int i = 0; i < DEPTH; i += depth) { READ_QUADS(values, i, block, quad, k + i, depth); }

void main()
{
#ifdef COOPERATIVE
    int id = int(gl_LocalInvocationID.x), threads = 1 << thread_shift, tiles_per_group = LOCAL_SIZE_X >> thread_shift;
#ifdef B_ALONG_K
    int apart = 1, thread = id & threads - 1, number = id >> thread_shift;
#else
    int apart = tiles_per_group, thread = id / tiles_per_group, number = id & tiles_per_group - 1;
#endif
    number += int(gl_WorkGroupID.x) * tiles_per_group;
#else
    const int threads = 1, thread = 0;
    int number = int(gl_GlobalInvocationID.x);
    if (number >= int(tiles)) return;
#endif
    int tile = min(number, int(tiles) - 1);
    ivec3 matrix = take_matrix(tile);
    int top = take(tile, per_tile_line) * ROWS, left = tile * COLUMNS;
    int start = int(gl_WorkGroupID.y) * part_length, end = min(start + part_length, inner);

    ivec4 a_quads[A_QUADS];
    Columns b_quads[QUADS];
    for (int i = 0; i < A_QUADS; ++i) a_quads[i] = a_rows(matrix, top + min(4 * i + LANES, ROWS - 1));
    for (int j = 0; j < QUADS; ++j) b_quads[j] = b_columns(matrix, left + 4 * j + LANES);
    EACH_SUM sums[j][i] = vec4(0.0);
#ifdef EARLY_ADDENDS
    vec4 addends = with_addends(vec4(0.0), target_of(matrix, pixels_of(left + LANES)), top + thread);
#endif

    for (int k = start + thread * DEPTH; k < end; k += threads * DEPTH) {
        vec4 a[A_QUADS][DEPTH], b[QUADS][DEPTH];
        for (int n = 0; n < A_QUADS; ++n) FETCH(a[n], a_block, a_quads[n], A_DEPTH)
#ifdef B_RUNS
        vec4 scales[QUADS];
        for (int j = 0; j < COLUMNS; ++j) {
            int at = b_quads[j / 4].at[j % 4] + k;
            Block block = b_code_block(at);
            scales[j / 4][j % 4] = block.scale;
            for (int d = 0; d < DEPTH; d += 8) {
                mat2x4 run = b_run(at, d / 8, block.zero);
                for (int i = 0; i < 8; ++i) b[j / 4][d + i][j % 4] = run[i / 4][i % 4];
            }
        }
        EACH_SUM {
            vec4 steps = vec4(0.0);
            for (int d = 0; d < DEPTH; ++d) steps += a[i / 4][d][i % 4] * b[j][d];
            sums[j][i] += steps * scales[j];
        }
#else
        for (int n = 0; n < QUADS; ++n) FETCH(b[n], b_block, b_quads[n], B_DEPTH)
        for (int d = 0; d < DEPTH; ++d) EACH_SUM sums[j][i] += a[i / 4][d][i % 4] * b[j][d];
#endif
    }

#ifdef COOPERATIVE
    vec4 total = reduce_threads(thread, apart);
    if (thread < ROWS && number < int(tiles)) {
        Target target = target_of(matrix, pixels_of(left + LANES));
#ifdef EARLY_ADDENDS
        store(total + addends, target, top + thread);
#else
        store(with_addends(total, target, top + thread), target, top + thread);
#endif
    }
#else
    // These two loops stay loops, and the sums are shifted down to index 0. Unrolling them, or
    // indexing the sums at run time, would take llvmpipe many seconds to compile.
    for (int column = left; column < min(left + COLUMNS, columns); column += 4) {
        Target target = target_of(matrix, pixels_of(column + LANES));
        for (int row = top; row < min(top + ROWS, rows); ++row) {
            store(with_addends(sums[0][0], target, row), target, row);
            for (int i = 0; i < ROWS; ++i) sums[0][i] = sums[0][min(i + 1, ROWS - 1)];
        }
        EACH_SUM sums[j][i] = sums[min(j + 1, QUADS - 1)][i];
    }
#endif
}
