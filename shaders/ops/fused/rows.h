// A fused kernel with row reductions, such as a softmax or a norm.
//
// THREADS_PER_ROW invocations, the threads, share a row. In an iteration each takes QUADS quads,
// where a quad is four elements. They make one pass over the row for each level of dependent
// reductions, and a last pass to store. If one iteration covers the row, its values stay in
// registers and it is read once. Otherwise it is STREAMED: every pass reloads and recomputes what
// it needs. A row value is one that is the same for a whole row, such as its maximum.
//
// Defines: those of ops/fused/values.h, THREADS_PER_ROW (a power of two), QUADS, STREAMED, and
//   THREAD_STRIDE   the distance between a row's threads in the work group. It is 1 unless adjacent
//                   rows are adjacent in memory, in which case they go to adjacent invocations
//   ALIGNED         a row consists of whole, aligned vectors
//   RAGGED          a quad is an aligned vector, inside which a row may start or end
//   FROM_START      quads count from the row's start, and its last one may be partial. With none
//                   of these three, the lanes of a quad lie THREADS_PER_ROW apart
//   WHOLE_QUADS     how many of a thread's quads are sure to end within the row
//   ROW_IN_AXIS     the elements of a row differ only in their last coordinate
//   IN_PLACE        a buffer is both read and written
//   POSITIONS       one of the reductions is an argmax or argmin
//   STORES_ONCE     every stored result is a row value
//   LAST_PASS, REDUCTION_COUNT, ROW_VALUE_COUNT
//   REDUCTIONS(X)   X(n, pass, operation, row value): reduce fused_results[n] into that row value
//   ROW_STEPS(X)    X(row value, pass, call of a formula), computed once before that pass

#ifndef GB_FUSED_ROWS_H
#define GB_FUSED_ROWS_H

#include "ops/fused/values.h"

FusedPlace row_place;
uvec4 held[QUADS][FUSED_RESULTS];

// Makes a quad the current one, and returns the index of its first element. The loads of
// consecutive threads coalesce.
uint enter(uint iteration, int quad)
{
    is_whole = quad < WHOLE_QUADS;
    uint before = 4u * (iteration * uint(QUADS) + uint(quad)) * uint(THREADS_PER_ROW);
#if defined(ALIGNED) || defined(FROM_START)
    return row_start + before + 4u * thread;
#elif defined(RAGGED)
    is_whole = is_whole && quad > 0;
    return (row_start & ~3u) + before + 4u * thread;
#else
    return row_start + before + thread;
#endif
}

// Sets each lane's coordinates. Lanes outside the row are clamped to it, so that no load sits
// behind a branch.
void locate(uint first)
{
    FUSED_EACH_LANE {
        uint column = first - row_start + uint(lane * FUSED_SPACING);
#ifdef ALIGNED
        if (!is_whole) column = min(first - row_start, row_length - 4u) + uint(lane);
#elif defined(FROM_START)
        if (!is_whole) column = min(min(first - row_start, row_length - 1u & ~3u) + uint(lane), row_length - 1u);
#else
        if (!is_whole) column = uint(clamp(int(column), 0, int(row_length) - 1));
#endif
#ifdef ROW_IN_AXIS
        fused_places[lane] = row_place;
        fused_places[lane].inner.x += column;
        fused_places[lane].index += column;
#else
        fused_places[lane] = fused_place(row_start + column);
#endif
    }
}

#define EACH_RESULT for (int result = 0; result < FUSED_RESULTS; ++result)

void evaluate(int pass, uint first, int quad)
{
    locate(first);
    EACH_RESULT fused_results[result] = pass == 0 ? uvec4(0u) : held[quad][result];
    fused_compute(pass, uvec4(0u));
    EACH_RESULT held[quad][result] = fused_results[result];
}

// Reducing. For a maximum or minimum, an accumulator is (value, sum of magnitudes): max() may drop
// a NaN, but the sum keeps it, and costs one addition where a test costs several integer
// operations. For an argmax or argmin it is (value, index), with the index in the low bits of a
// normal float.

const int SUM = 0, MEAN = 1, MAXIMUM = 2, MINIMUM = 3, ARGMAXIMUM = 4, ARGMINIMUM = 5;
const uint FIRST_POSITION = 0x40000000u;

float neutral(int operation) { return operation <= MEAN ? 0.0 : operation % 2 == 0 ? -GB_INF : GB_INF; }

// As in NumPy, NaN beats every number.
bool beats(int operation, float b, float a)
{
    bool is_beyond = operation == ARGMAXIMUM ? b > a : b < a;
    return all(bvec2(!gb_is_nan(a), any(bvec2(gb_is_nan(b), is_beyond))));
}

vec2 combine(int operation, vec2 a, vec2 b)
{
    return operation <= MEAN ? vec2(a.x + b.x, 0.0)
         : operation <= MINIMUM ? vec2(operation == MAXIMUM ? max(a.x, b.x) : min(a.x, b.x), a.y + b.y)
         : mix(a, b, bvec2(b.y < a.y ? !beats(operation, a.x, b.x) : beats(operation, b.x, a.x)));
}

vec2 accumulator(float x) { return vec2(x, abs(x)); }
float value_of(int operation, vec2 a) { return operation > MEAN && operation <= MINIMUM && gb_is_nan(a.y) ? GB_NAN : a.x; }

uint result_of(int operation, vec2 a)
{
    return operation > MINIMUM ? floatBitsToUint(a.y) - FIRST_POSITION
         : floatBitsToUint(operation == MEAN ? a.x / float(row_length) : value_of(operation, a));
}

vec2 accumulate(int operation, vec2 total, uvec4 bits, uint first)
{
    vec4 v = uintBitsToFloat(bits);
#ifndef ALIGNED
    bvec4 is_inside = bvec4(FUSED_IS_INSIDE(0), FUSED_IS_INSIDE(1), FUSED_IS_INSIDE(2), FUSED_IS_INSIDE(3));
    v = mix(vec4(neutral(operation)), v, is_inside);
#endif
    if (operation > MINIMUM) {  // indices only grow here, so a tie keeps the first
        FUSED_EACH_LANE {
            float position = uintBitsToFloat(first - row_start + uint(lane * FUSED_SPACING) + FIRST_POSITION);
            total = mix(total, vec2(v[lane], position), bvec2(beats(operation, v[lane], total.x)));
        }
    } else {
        vec2 part = combine(operation, combine(operation, accumulator(v.x), accumulator(v.y)),
                                       combine(operation, accumulator(v.z), accumulator(v.w)));
#ifdef ALIGNED
        // Clamped lanes are harmless in an extreme, but not in a sum.
        if (operation <= MEAN) part.x = mix(0.0, part.x, FUSED_IS_INSIDE(0));
#endif
        total = combine(operation, total, part);
    }
    return total;
}

// With many threads per row, the partial results are reduced as a two-level tree. This many threads
// reduce a share of them each in the first level.
#define GATHERERS (THREADS_PER_ROW <= 8 ? THREADS_PER_ROW : THREADS_PER_ROW == 16 ? 4 \
                 : THREADS_PER_ROW <= 64 ? 8 : THREADS_PER_ROW <= 256 ? 16 : 32)

#if THREADS_PER_ROW > 1
// Separate arrays save barriers between reductions.
shared float partials[REDUCTION_COUNT][LOCAL_SIZE_X];
#ifdef POSITIONS
shared float positions[REDUCTION_COUNT][LOCAL_SIZE_X];
#define SHARE_POSITION(n) positions[n][slot] = totals[n].y;
#define PARTIAL(n, operation, at) (operation > MINIMUM ? vec2(partials[n][at], positions[n][at]) : accumulator(partials[n][at]))
#else
#define SHARE_POSITION(n)
#define PARTIAL(n, operation, at) accumulator(partials[n][at])
#endif
#endif

#define START(n, own, operation, value) totals[n] = vec2(neutral(operation), operation > MINIMUM ? uintBitsToFloat(FIRST_POSITION) : 0.0);
#define ADD(n, own, operation, value) \
    if (own == pass) totals[n] = accumulate(operation, totals[n], fused_results[n], first);
#define SHARE(n, own, operation, value) \
    if (own == pass) { partials[n][slot] = value_of(operation, totals[n]); SHARE_POSITION(n) }
#define GATHER(n, own, operation, value) if (own == pass) {                                                 \
    totals[n] = PARTIAL(n, operation, from);                                                                \
    for (int k = 1; k < count; ++k)                                                                         \
        totals[n] = combine(operation, totals[n], PARTIAL(n, operation, from + uint(k * THREAD_STRIDE * apart))); }
#define FINISH(n, own, operation, value) if (own == pass) row_values[value] = fused_zero.x ^ result_of(operation, totals[n]);
#define ROW_STEP(value, own, call) if (own == pass) row_values[value] = call;

#ifdef STREAMED
#define EACH_ITERATION for (uint iteration = 0u; iteration < iterations; ++iteration)
#else
#define EACH_ITERATION const uint iteration = 0u;
#endif
#define EACH_QUAD for (int quad = 0; quad < QUADS; ++quad)

// All threads of a row end with bit-identical results.
void reduce(int pass)
{
    vec2 totals[REDUCTION_COUNT];
    REDUCTIONS(START)
    ROW_STEPS(ROW_STEP)
    EACH_ITERATION EACH_QUAD {
        uint first = enter(iteration, quad);
        evaluate(pass, first, quad);
        REDUCTIONS(ADD)
    }
#if THREADS_PER_ROW > 1
    uint slot = gl_LocalInvocationIndex;
    REDUCTIONS(SHARE)
    memoryBarrierShared();
    barrier();
#if THREADS_PER_ROW > 8
    if (thread < uint(GATHERERS)) {
        const int count = THREADS_PER_ROW / GATHERERS, apart = GATHERERS;
        uint from = slot;
        REDUCTIONS(GATHER)
        REDUCTIONS(SHARE)
    }
    memoryBarrierShared();
    barrier();
#endif
    const int count = GATHERERS, apart = 1;
    uint from = slot - thread * uint(THREAD_STRIDE);
    REDUCTIONS(GATHER)
#endif
    REDUCTIONS(FINISH)
}

// All loads of an iteration come before its stores, since the compiler may not hoist a load above a
// store.
void store(int pass)
{
    ROW_STEPS(ROW_STEP)
#ifdef STORES_ONCE
    if (thread == 0u) {
        uint first = enter(0u, 0);
        evaluate(pass, first, 0);
        fused_store(first);
    }
#else
    EACH_ITERATION {
        EACH_QUAD {
            uint first = enter(iteration, quad);
#ifdef IN_PLACE
            if (FUSED_IS_INSIDE(0))  // the row's last elements may have been replaced already
#endif
            evaluate(pass, first, quad);
        }
        EACH_QUAD {
            uint first = enter(iteration, quad);
            locate(first);
            EACH_RESULT fused_results[result] = held[quad][result];
            if (FUSED_IS_INSIDE(0) || FUSED_IS_INSIDE(3)) fused_store(first);
        }
    }
#endif
}

void main()
{
    uint slot = gl_LocalInvocationIndex;
    uint row = gl_WorkGroupID.x * uint(LOCAL_SIZE_X / THREADS_PER_ROW)
             + (THREAD_STRIDE == 1 ? slot / uint(THREADS_PER_ROW) : slot % uint(THREAD_STRIDE));
#if THREADS_PER_ROW == 1
    if (row >= row_count) return;
#endif
    thread = slot / uint(THREAD_STRIDE) % uint(THREADS_PER_ROW);
    // Invocations past the last row repeat it, since all of them have to reach the barriers.
    row_start = min(row, row_count - 1u) * row_length;
    row_place = fused_place(row_start);
    for (int value = 0; value < ROW_VALUE_COUNT; ++value) row_values[value] = 0u;  // every pass yields all results
    // This is unrolled by hand, so that `pass` is a constant on every compiler.
    reduce(0);
#if LAST_PASS > 1
    reduce(1);
#endif
#if LAST_PASS > 2
    reduce(2);
#endif
#if LAST_PASS > 3
    reduce(3);
#endif
    if (row < row_count) store(LAST_PASS);
}

#endif
