// Where a factorization keeps its matrix and who works on it, so that it is written only once.
//
// The workspace has three blocks of Scalars, A(i, j), V(i, j) and B(i, j), vectors of floats,
// VECTOR(slot, i), and single floats, STATE(slot). The defines ROWS and COLUMNS give the size of A,
// and V_COLUMNS and B_COLUMNS the other widths. As uniforms they would make a Raspberry Pi spill.
//
// With IN_REGISTERS, one invocation has a matrix of up to 4x4. Every loop unrolls, so all indices are
// constants.
//
// Otherwise a work group has a matrix. Its invocations form a grid of GRID_COLUMNS. Its workspace
// lies in `work`, or during a dispatch in shared memory if SHARED gives a size. An algorithm is a
// sequence of steps with a barrier after each, and keeps nothing between them but the workspace. A
// dispatch runs a range of the steps, to stay within a watchdog's time and llvmpipe's loop budget.
//
//   FOR(i, from, to)        every invocation visits every index
//   DOWN, ACROSS            the grid's rows, or its columns, share the indices
//   EACH                    the whole group shares them
//   LANES(j, to, call)      as ACROSS, but all invocations make each call, with j >= `to` if idle
//   IN_TURN(k, from, to, call)   as FOR, for a body that is too large for a compiler to unroll
//   total(v)                over a column of the grid: the sums of v.xyz, and the maximum of v.w
//   STEP(call), STEPS(k, count, call)   steps
//   ITERATE(k, count, most, goes_on, call)   those STEPS up to `most` times, while `goes_on`

#ifndef GB_LINALG_WORKSPACE_H
#define GB_LINALG_WORKSPACE_H

#include "helpers_cs.h"
#include "ops/linalg/scalar.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes src_attrs;
    Tensor3DAttributes rhs_attrs;
    Tensor3DAttributes dst_attrs;
    Tensor3DAttributes second_attrs;
    int rows;  // of A, if ROWS names this
    int items, workspace_size;
    int first_step, last_step;
    int chunks, rhs_columns;  // `chunks` workspaces share the columns of one matrix of `rhs`
    int balancing_rounds;     // for schur.cs; as a define, `eig` would compile that twice
};

// Row i and column j of one matrix of a tensor, whose elements have 2^shift bytes.
#define AT(attrs, shift, i, j)                                           \
    (attrs.offset_first_element_in_bytes + uint(matrix) * attrs.stride_z \
     + uint(i) * attrs.stride_y + uint(j) * attrs.stride_x >> shift)

#if !defined(IN_REGISTERS) || defined(REPORTS)
TENSOR_DECLARATION(3, workBuffer, Scalar, work_ptr, work_shift, SCALAR_SHIFT, coherent restrict);
#endif

#define STATES 8
#define MAX_VECTORS 4

int item, matrix;

#ifdef IN_REGISTERS

// Mesa unrolls any loop that runs over a whole array. Unused elements take no registers.
Scalar a_block[4][4], v_block[4][4], b_block[4][4];
float vectors[MAX_VECTORS][4], states[STATES];

#define A(i, j) a_block[i][j]
#define V(i, j) v_block[i][j]
#define B(i, j) b_block[i][j]
#define VECTOR(slot, i) vectors[slot][i]
#define STATE(slot) states[slot]

const bool is_leader = true, is_y_leader = true;

#define FOR(i, from, to) for (int i = 0; i < 4; ++i) if (i >= (from) && i < (to))
#define FOR_Y(i, from, to) FOR(i, from, to)
#define FOR_X(i, from, to) FOR(i, from, to)
#define FOR_XY(i, from, to) FOR(i, from, to)
#define ITERATION(k, value, from, to, call) { int k = value; if (k >= (from) && k < (to)) call; }
#define FOR_UNROLLED(k, from, to, call) {                           \
    ITERATION(k, 0, from, to, call) ITERATION(k, 1, from, to, call) \
    ITERATION(k, 2, from, to, call) ITERATION(k, 3, from, to, call) }
#define FOR_X_UNIFORM(j, to, call) FOR_UNROLLED(j, 0, to, call)
#define STEP(call) call
#define STEPS(k, count, call) FOR_UNROLLED(k, 0, count, call)
#define ITERATE(k, count, limit, condition, call) \
    for (int sweep = 0; sweep < (limit) && (condition); ++sweep) STEPS(k, count, call)

void synchronize() {}
vec4 reduce_y(vec4 value) { return value; }

void algorithm();

void main()
{
    item = int(gl_GlobalInvocationID.x);
    matrix = item;
    if (item < items) algorithm();
}

#else

#define UNKNOWN_ZERO int(gl_NumWorkGroups.x >> 31u)
#define GRID_ROWS (LOCAL_SIZE_X / GRID_COLUMNS)
#define tid int(gl_LocalInvocationID.x)
#define tid_x int(gl_LocalInvocationID.x % uint(GRID_COLUMNS))
#define tid_y int(gl_LocalInvocationID.x / uint(GRID_COLUMNS))
#define is_leader (tid == 0)
#define is_y_leader (tid < GRID_COLUMNS)  // in the first row of the grid

int base, step_number;

#ifdef SHARED
shared Scalar shared_work[SHARED];
// NVIDIA 580 moves a read of shared memory at a constant address past barriers.
#define WORK(at) shared_work[UNKNOWN_ZERO + (at)]
#else
#define WORK(at) work_ptr[base + (at)]
#endif

#define A(i, j) WORK(STATES + MAX_VECTORS * COLUMNS + (i) * COLUMNS + (j))
#define V(i, j) WORK(STATES + (MAX_VECTORS + ROWS) * COLUMNS + (i) * V_COLUMNS + (j))
#define B(i, j) WORK(STATES + (MAX_VECTORS + ROWS) * COLUMNS + ROWS * V_COLUMNS + (i) * B_COLUMNS + (j))
#define VECTOR(slot, i) REAL_PART(WORK(STATES + (slot) * COLUMNS + (i)))
#define STATE(slot) REAL_PART(WORK(slot))

#define STRIDED(i, from, to, stride) for (int i = from, end = to; i < end; i += stride)
#define FOR(i, from, to) STRIDED(i, (from) + UNKNOWN_ZERO, to, 1)  // Unrolled, it takes seconds to compile.
#define FOR_Y(i, from, to) STRIDED(i, (from) + tid_y, to, GRID_ROWS)
#define FOR_X(i, from, to) STRIDED(i, (from) + tid_x, to, GRID_COLUMNS)
#define FOR_XY(i, from, to) STRIDED(i, (from) + tid, to, LOCAL_SIZE_X)
#define FOR_UNROLLED(k, from, to, call) FOR(k, from, to) call
#define FOR_X_UNIFORM(j, to, call) STRIDED(first, 0, to, GRID_COLUMNS) { int j = first + tid_x; call; }
#define STEPS_WHILE(k, count, condition, call) {                    \
    int stop = min(count, last_step - step_number);                 \
    for (int k = max(first_step - step_number, 0); k < stop; ++k) { \
        if (!(condition)) break;                                    \
        call;                                                       \
        synchronize();                                              \
    }                                                               \
    step_number += count; }
#define STEPS(k, count, call) STEPS_WHILE(k, count, true, call)
#define STEP(call) {                                                                   \
    if (step_number >= first_step && step_number < last_step) { call; synchronize(); } \
    ++step_number; }
#define ITERATE(k, count, limit, condition, call) \
    STEPS_WHILE(index, (count) * (limit), condition, { int k = index % (count); call; })

void synchronize()
{
#ifdef SHARED
    memoryBarrierShared();
#else
    groupMemoryBarrier();
#endif
    barrier();
}

shared vec4 partials[LOCAL_SIZE_X];

// It is a barrier too. All invocations of a column get the same bits.
vec4 reduce_y(vec4 value)
{
    partials[tid] = value;
    memoryBarrierShared();
    barrier();
    vec4 sum = partials[tid_x];
    STRIDED(at, tid_x + GRID_COLUMNS, LOCAL_SIZE_X, GRID_COLUMNS) {
        vec4 partial = partials[at];
        sum = vec4(sum.xyz + partial.xyz, max(sum.w, partial.w));
    }
    memoryBarrierShared();
    synchronize();
    return sum;
}

void algorithm();

void main()
{
    item = int(gl_WorkGroupID.x);
    matrix = item;
    base = item * workspace_size;
    step_number = 0;
#ifdef SHARED
    FOR_XY(at, 1, first_step > 0 ? workspace_size : 0) WORK(at) = work_ptr[base + at];
    if (first_step == 0 && last_step < LAST_STEP) FOR_XY(at, 0, workspace_size) WORK(at) = scalar(0.0);
    synchronize();
#endif
    algorithm();
#ifdef SHARED
    FOR_XY(at, 1, last_step < LAST_STEP ? workspace_size : 0) work_ptr[base + at] = WORK(at);
#endif
}

#endif

#endif
