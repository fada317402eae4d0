// The storage and the parallel loops of a matrix factorization. A shader defines algorithm() with the
// macros below, and the same code then runs in either of two modes.
//
// With IN_REGISTERS, one invocation factorizes one matrix of up to 4x4. All loops over elements unroll,
// so every index is a constant and the matrix stays in registers.
//
// Otherwise one work group factorizes one matrix, and its invocations form a 2D grid. The algorithm is
// a sequence of steps, each followed by a barrier, and only the workspace carries data between them. A
// dispatch runs the steps from `first_step` to before `last_step`, which lets the host stay within a
// GPU watchdog's time limit and llvmpipe's cap on loop iterations. The workspace lives in the buffer
// `work`, or in shared memory for the duration of a dispatch.
//
// The workspace holds three matrices of Scalars, A(i, j), V(i, j) and B(i, j); vectors of COLUMNS
// floats, VECTOR(slot, i); and single floats, STATE(slot).
//
// Defines:
//   ROWS, COLUMNS         the size of A. As uniforms they would make a Raspberry Pi spill registers.
//                         For a tall matrix in a work group, ROWS names the uniform `rows`
//   V_COLUMNS, B_COLUMNS  the widths of V and B
//   IN_REGISTERS          the mode; see above
//   GRID_COLUMNS          the width of a work group's grid
//   SHARED                the Scalars of shared memory for the workspace, if it is to live there
//   LAST_STEP             the value of `last_step` in the final dispatch
//   REPORTS               the host reads a failure flag from `work`
//   COMPLEX               see scalar.h
//
// Loops over the indices from `from` to before `to`:
//   FOR(i, from, to)                 every invocation visits every index
//   FOR_X, FOR_Y                     the indices are strided over the grid's x or y axis
//   FOR_XY                           the indices are strided over the whole group
//   FOR_X_UNIFORM(j, to, call)       as FOR_X from 0, but `call` may contain barriers. All invocations
//                                    make each call, and idle ones get j >= `to`
//   FOR_UNROLLED(k, from, to, call)  as FOR, for a body that is too large for a compiler to unroll.
//                                    With IN_REGISTERS the preprocessor unrolls it
//
// Steps:
//   STEP(call)                                 one step
//   STEPS(k, count, call)                      a step for each k below `count`
//   ITERATE(k, count, limit, condition, call)  those STEPS up to `limit` times, while `condition` holds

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
    int rows;  // the rows of A, where ROWS is not a constant
    int items, workspace_size;
    int first_step, last_step;
    int chunks, rhs_columns;  // the columns of each matrix of `rhs` are split over `chunks` workspaces
    int balancing_rounds;     // for schur.cs, which `eig` would compile twice if this were a define
};

// The buffer index of element (i, j) of the current matrix, in a tensor whose elements have 2^shift
// bytes.
#define AT(attrs, shift, i, j)                                           \
    (attrs.offset_first_element_in_bytes + uint(matrix) * attrs.stride_z \
     + uint(i) * attrs.stride_y + uint(j) * attrs.stride_x >> shift)

#if !defined(IN_REGISTERS) || defined(REPORTS)
TENSOR_DECLARATION(3, workBuffer, Scalar, work_ptr, work_shift, SCALAR_SHIFT, coherent restrict);
#endif

#define STATES 8
#define MAX_VECTORS 4

// The index of this workspace, and of its matrix in the stack. They differ only where `chunks` is above
// 1.
int item, matrix;

#ifdef IN_REGISTERS

// The loops always run to 4, because Mesa unrolls any loop over a whole array. Unused elements take no
// registers.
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

// Always 0, but the compiler cannot prove it.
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
// NVIDIA 580 moves a read of shared memory past barriers if its address is a constant.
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
// The unknown start prevents unrolling, with which a shader would take seconds to compile.
#define FOR(i, from, to) STRIDED(i, (from) + UNKNOWN_ZERO, to, 1)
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

// Reduces over the invocations that share a tid_x: the sums of value.xyz and the maximum of value.w.
// They all get the same bits. It contains barriers, so the whole group must call it.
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
    // Resume from the previous dispatch. Element 0 is the failure flag, which only `work` holds. If
    // another dispatch follows, start from zeros, so that saving copies nothing uninitialized.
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
