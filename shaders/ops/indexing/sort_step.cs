// The first `count` elements of each row in order, by a bitonic network in shared memory. It sorts
// (key, column) pairs, so equal elements keep their order.
//
// Without STREAMED, a row fits the SLOTS of shared memory, and a work group sorts as many rows as
// fit. With STREAMED, a group reads one chunk of a long row, once. It buffers only the elements
// that beat its current `count`-th best, and sorts whenever enough have collected. The chunks'
// results are stored side by side, for another pass to merge.
//
// With ONE_WORD, an item is a single word rather than a pair, so a compare-exchange is a min() and
// a max(). This needs keys of at most 16 bits, or else no POSITIONS: then only elements with equal
// keys but different bits, which are zeros and NaNs, need their column.
//
// Defines: SLOTS, which is eight for each invocation; STREAMED; ONE_WORD; FOLDS (0 or 1; see
// sort_runs); and those of ops/indexing/order.h.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#define OWN_PARAMS uint count, rows, chunks, chunk_length;
#include "ops/indexing/order.h"

#define GROUP uint(LOCAL_SIZE_X)

#ifdef ONE_WORD

#define Item uint
#define BANKS 32u

void exchange(inout Item a, inout Item b)
{
    Item first = min(a, b);
    b = max(a, b);
    a = first;
}

#else

#define Item uvec2
#define BANKS 16u

bool precedes(Item a, Item b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }

void exchange(inout Item a, inout Item b)
{
    bool swaps = precedes(b, a);
    Item first = swaps ? b : a;
    b = swaps ? a : b;
    a = first;
}

#endif

#define LAST_ITEM Item(0xffffffffu)
shared Item stored[SLOTS];
#define ITEM(slot) stored[SWIZZLED(slot)]
#define SWIZZLED(slot) ((slot) ^ (slot) >> 3 & BANKS - 1u)  // keeps every stride free of bank conflicts

uint ceil_log2(uint n) { return uint(findMSB(n - 1u) + 1); }

#define EXCHANGE(gap) for (int j = 0; j < 8; ++j) if ((j & gap) == 0) exchange(own[j], own[j | gap]);

// The swizzle is linear over XOR, so the eight slots are XORs of the first and three swizzled
// `hops`.
#define SLOT(hops, j) (SWIZZLED(first) ^ uint(j & 1) * hops.x ^ uint(j >> 1 & 1) * hops.y ^ uint(j >> 2) * hops.z)

// Up to three steps of a bitonic merge, from `gap` down, on eight items in registers. A merge
// starts by reversing its upper half, so that every compare-exchange has the same direction.
void merge_steps(uint first, uint apart, uint gap, bool mirrors)
{
    uvec3 hops = uvec3(1u, 2u, 4u) * apart;
    uvec3 mirror = uvec3(equal(hops, uvec3(mirrors ? gap : 0u))) * (gap - 1u);
    uvec3 from = SWIZZLED(hops ^ mirror), to = SWIZZLED(hops ^ mirror & apart - 1u);
    Item own[8];
    for (int j = 0; j < 8; ++j) own[j] = stored[SLOT(from, j)];
    if (gap >= 4u) EXCHANGE(4)
    if (gap >= 2u) EXCHANGE(2)
    EXCHANGE(1)
    for (int j = 0; j < 8; ++j) stored[SLOT(to, j)] = own[j];
}

// Replaces eight items by the lesser of each and the one whose slot differs in the bits of `mirror`.
void fold(uint first, uint apart, uint mirror)
{
    for (uint slot = first; slot < first + 8u * apart; slot += apart) {
        Item own = ITEM(slot), other = ITEM(slot ^ mirror);
        exchange(own, other);
        ITEM(slot) = own;
    }
}

// Sorts the first `used` items, a multiple of eight, in runs of `run`, a power of two. In each run,
// the items after the first `filled` must be LAST_ITEM, which never moves. With FOLDS this is a
// bitonic top-k, and only a run's first `count` items come out right: once two halves are longer
// than that, only their beginnings are merged.
void sort_runs(uint used, uint run, uint filled)
{
    uint kept_shift = max(ceil_log2(count), 3u), kept = 1u << kept_shift;
    SYNCHRONIZE;
    for (uint size = 2u; size <= run; size *= 2u) {
        uint merged = FOLDS == 1 ? min(size, kept) : size;
        for (uint gap = merged / 2u; gap > 0u; gap /= 8u) {
            uint apart = max(gap / 4u, 1u), own = gl_LocalInvocationIndex;
            uint first = 8u * own - 7u * (own & apart - 1u);
            first += (first >> kept_shift) * (size - merged);
            if (first < used && (first & run - 1u) < filled) {
                if (size > merged && 2u * gap == kept) fold(first, apart, size / 2u | kept - 1u);
                merge_steps(first, apart, gap, 2u * gap == size);
            }
            SYNCHRONIZE;
        }
    }
}

void emit_column(uint row, uint rank, uint column)
{
#ifdef VALUES
    store_value(row, rank, load_value(row, column));
#endif
#ifdef POSITIONS
    store_position(row, rank, load_position(row, column));
#endif
}

#if !defined(ONE_WORD)

Item item_of(uint key, uint column) { return Item(key, column); }
void emit(uint row, uint rank, Item item) { emit_column(row, rank, item.y); }

#elif DTYPE_SIZE(DTYPE) < 4

Item item_of(uint key, uint column) { return key << 16 | column; }
void emit(uint row, uint rank, Item item) { emit_column(row, rank, item & 0xffffu); }

#elif DTYPE != DTYPE_FLOAT32

Item item_of(uint key, uint column) { return key; }
void emit(uint row, uint rank, Item item) { store_value(row, rank, key_of(item)); }  // its own inverse

#else

// All NaNs share one key, which frees a range of keys. That range gives each column its own key for
// a zero and for a NaN, which keeps the sort stable and lets `emit` reload their exact bits.
#define ZERO_KEY (0x80000000u ^ flip)

Item item_of(uint key, uint column)
{
    uint ordinary = key + (key > ZERO_KEY ? uint(SLOTS) : 0u) + (key == ZERO_KEY ? column : 0u);
    return key == ~flip ? key << 16 | column : ordinary;
}

void emit(uint row, uint rank, Item item)
{
    bool is_zero = item - ZERO_KEY < uint(SLOTS), is_nan = (item ^ flip) >= 0xffff0000u;
    uint key = item - (item > ZERO_KEY ? uint(SLOTS) : 0u) ^ flip;
    uint bits = key > 0x80000000u ? key ^ 0x80000000u : 0u - key;
    if (is_zero || is_nan) bits = load_value(row, is_nan ? item & 0xffffu : item - ZERO_KEY);
    store_value(row, rank, bits);
}

#endif

#ifndef STREAMED

void main()
{
    uint shift = ceil_log2(width), run = 1u << shift;
    uint first_row = gl_WorkGroupID.x * (uint(SLOTS) >> shift);
    uint used = min(rows - first_row, uint(SLOTS) >> shift) << shift;
    uint bits[8];  // all in flight together
    for (uint j = 0u; j < 8u; ++j) {
        uint i = min(gl_LocalInvocationIndex + j * GROUP, used - 1u);
        bits[j] = load_value(first_row + (i >> shift), min(i & run - 1u, width - 1u));
    }
    for (uint j = 0u; j < 8u; ++j) {
        uint i = gl_LocalInvocationIndex + j * GROUP, column = i & run - 1u;
        ITEM(i) = column < width ? item_of(key_of(bits[j]), column) : LAST_ITEM;
    }
    sort_runs(used + 7u & ~7u, run, width);
    for (uint i = gl_LocalInvocationIndex; i < used; i += GROUP) {
        if ((i & run - 1u) < count) emit(first_row + (i >> shift), i & run - 1u, ITEM(i));
    }
}

#else

shared uint held;

void main()
{
    uint row = gl_WorkGroupID.x / chunks, chunk = gl_WorkGroupID.x % chunks, own = gl_LocalInvocationIndex;
    uint end = chunk == chunks - 1u ? width : (chunk + 1u) * chunk_length;
    // Sorting early is cheap and tightens `bound`. It also leaves room for all the items of the
    // next step.
    uint enough = min(2u * count + 64u, uint(SLOTS / 2));
    uvec2 bound = LAST_ITEM;
    if (own == 0u) held = 0u;
    SYNCHRONIZE;
    for (uint start = chunk * chunk_length; start < end; start += 4u * GROUP) {
        uvec4 columns = start + own + GROUP * uvec4(0u, 1u, 2u, 3u), bits;
        for (int k = 0; k < 4; ++k) bits[k] = load_value(row, min(columns[k], end - 1u));
        for (int k = 0; k < 4; ++k) {
            uvec2 pair = uvec2(key_of(bits[k]), columns[k]);
            if (columns[k] < end && precedes(pair, bound)) {
                uint slot = atomicAdd(held, 1u);
                ITEM(slot) = pair;
            }
        }
        SYNCHRONIZE;
        // NVIDIA's compiler would repeat a plain read at each use, after the next barrier too.
        uint used = atomicOr(held, 0u);
        SYNCHRONIZE;
        if (used > enough || start + 4u * GROUP >= end) {
            uint run = max(1u << ceil_log2(used), 8u);
            for (uint i = used + own; i < run; i += GROUP) ITEM(i) = LAST_ITEM;
            if (own == 0u) held = count;
            sort_runs(run, run, used);
            bound = ITEM(count - 1u);
        }
    }
    for (uint i = own; i < count; i += GROUP) emit(row, chunk * count + i, ITEM(i));
}

#endif
