// The first `count` elements of each row in order, by a bitonic network in shared memory. It sorts
// (key, column) pairs, so equal elements keep their order.
//
// Without STREAMED, rows fit the SLOTS and a group takes as many as do. With it, a group takes one
// chunk of a row and reads that once. It holds only elements that beat the last of the best so far,
// and sorts when those have piled up. The chunks' results lie side by side, for another pass.
//
// Defines: SLOTS, which is eight for each invocation, STREAMED, and those of ops/indexing/order.h.

layout(local_size_x = LOCAL_SIZE_X) in;
#define OWN_PARAMS uint count, rows, chunks, chunk_length;
#include "ops/indexing/order.h"

#define GROUP uint(LOCAL_SIZE_X)
#define LAST_PAIR uvec2(0xffffffffu)

shared uvec2 pairs[SLOTS];

bool precedes(uvec2 a, uvec2 b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }
uint ceil_log2(uint n) { return uint(findMSB(n - 1u) + 1); }

// Sorts each `run` pairs, a power of two, among the first `used`. Those after the first `filled` of
// a run have to be LAST_PAIR, which never moves.
void sort_runs(uint used, uint run, uint filled)
{
    SYNCHRONIZE;
    for (uint size = 2u; size <= run; size *= 2u) {
        for (uint gap = size / 2u; gap > 0u; gap /= 2u) {
            for (uint i = gl_LocalInvocationIndex; i < used / 2u; i += GROUP) {
                // A merge starts by mirroring, so that every comparison points the same way.
                uint low = 2u * i - (i & gap - 1u), high = low ^ (2u * gap == size ? size - 1u : gap);
                if ((high & run - 1u) >= filled) continue;
                uvec2 a = pairs[low], b = pairs[high];
                if (precedes(b, a)) {
                    pairs[low] = b;
                    pairs[high] = a;
                }
            }
            SYNCHRONIZE;
        }
    }
}

void emit(uint row, uint rank, uint column)
{
#ifdef VALUES
    store_value(row, rank, load_value(row, column));
#endif
#ifdef POSITIONS
    store_position(row, rank, load_position(row, column));
#endif
}

#ifndef STREAMED

void main()
{
    uint shift = ceil_log2(width), run = 1u << shift;
    uint first_row = gl_WorkGroupID.x * (uint(SLOTS) >> shift);
    uint used = min(rows - first_row, uint(SLOTS) >> shift) << shift;
    for (uint i = gl_LocalInvocationIndex; i < used; i += GROUP) {
        uint row = first_row + (i >> shift), column = i & run - 1u;
        pairs[i] = column < width ? uvec2(key_of(load_value(row, column)), column) : LAST_PAIR;
    }
    sort_runs(used, run, width);
    for (uint i = gl_LocalInvocationIndex; i < used; i += GROUP) {
        if ((i & run - 1u) < count) emit(first_row + (i >> shift), i & run - 1u, pairs[i].y);
    }
}

#else

shared uint held;

void main()
{
    uint row = gl_WorkGroupID.x / chunks, chunk = gl_WorkGroupID.x % chunks, own = gl_LocalInvocationIndex;
    uint end = chunk == chunks - 1u ? width : (chunk + 1u) * chunk_length;
    // Sorting early is cheap and tightens the bound. It also leaves room for all of the next step.
    uint enough = min(2u * count + 64u, uint(SLOTS / 2));
    uvec2 bound = LAST_PAIR;
    if (own == 0u) held = 0u;
    SYNCHRONIZE;
    for (uint start = chunk * chunk_length; start < end; start += 4u * GROUP) {
        uvec4 columns = start + own + GROUP * uvec4(0u, 1u, 2u, 3u), bits;
        for (int k = 0; k < 4; ++k) bits[k] = load_value(row, min(columns[k], end - 1u));
        for (int k = 0; k < 4; ++k) {
            uvec2 pair = uvec2(key_of(bits[k]), columns[k]);
            if (columns[k] < end && precedes(pair, bound)) {
                uint slot = atomicAdd(held, 1u);
                pairs[slot] = pair;
            }
        }
        SYNCHRONIZE;
        uint used = held;
        SYNCHRONIZE;
        if (used > enough || start + 4u * GROUP >= end) {
            uint run = 1u << ceil_log2(used);
            for (uint i = used + own; i < run; i += GROUP) pairs[i] = LAST_PAIR;
            if (own == 0u) held = count;
            sort_runs(run, run, used);
            bound = pairs[count - 1u];
        }
    }
    for (uint i = own; i < count; i += GROUP) emit(row, chunk * count + i, pairs[i].y);
}

#endif
