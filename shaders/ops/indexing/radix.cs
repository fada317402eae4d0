// One pass of an LSD radix sort, on an 8-bit digit of the keys. A work group covers one tile of a
// row, and an invocation covers ITEMS of its elements.
//
// With COUNTS, it stores the tile's histogram of digits. An exclusive scan of those, ordered by
// digit and then by tile, gives the output index of each digit's first element. Without COUNTS, it
// sorts the tile by that digit in shared memory, so that the stores coalesce, and scatters it.
//
// Defines: ITEMS, COUNTS, ROLLED, and those of ops/indexing/order.h. ITEMS is odd, which avoids
// bank conflicts, and below 16, so that a count of items fits four bits.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#define OWN_PARAMS Tensor3DAttributes digits_attrs; uint digit_shift, first_place, room, zero;
#include "ops/indexing/order.h"

// Unrolled, the loops need more registers for addresses than a phone has. With ROLLED, adding a
// uniform zero to their bounds keeps the compiler from unrolling them.
#if defined(ROLLED) && !defined(COUNTS)
#define UNKNOWN_ZERO zero
#else
#define UNKNOWN_ZERO 0u
#endif

#define GROUP uint(LOCAL_SIZE_X)
#define TILE (GROUP * uint(ITEMS))
#define ROW gl_WorkGroupID.y
#define START (gl_WorkGroupID.x * TILE)
#define OWN gl_LocalInvocationIndex
#define EACH_ITEM(i) for (uint i = 0u; i < uint(ITEMS) + UNKNOWN_ZERO; ++i)
#define EACH_DIGIT(digit) for (uint digit = OWN; digit < 256u; digit += GROUP)
#define STRIPED(i) (OWN + (i) * GROUP)
#define BLOCKED(i) (OWN * uint(ITEMS) + (i))
#define CLAMPED(i) min(START + STRIPED(i), width - 1u)

// The axes of `digits` are (row, tile, digit).
#define DIGIT_WORD(digit) ((AT(digits_attrs, digits_attrs.stride_x, gl_WorkGroupID.x, digit) + ROW * digits_attrs.stride_z) >> 2)

uint load_digit(uint column) { return key_of(load_value(ROW, column)) >> digit_shift & 255u; }

shared uint of_digit[256];

#ifdef COUNTS

TENSOR_DECLARATION(1, digitsBuffer, uint, digits_ptr, digits_shift, 2, writeonly);

void main()
{
    uint digits[ITEMS];
    EACH_ITEM(i) digits[i] = load_digit(CLAMPED(i));
    EACH_DIGIT(digit) of_digit[digit] = 0u;
    SYNCHRONIZE;
    EACH_ITEM(i) if (START + STRIPED(i) < width) atomicAdd(of_digit[digits[i]], 1u);
    SYNCHRONIZE;
    EACH_DIGIT(digit) digits_ptr[DIGIT_WORD(digit)] = of_digit[digit];
}

#else

TENSOR_DECLARATION(1, digitsBuffer, uint, digits_ptr, digits_shift, 2, readonly);

#define SCAN_TYPE uint
#define SCAN_IDENTITY 0u
#define SCAN_COMBINE(a, b) (a + b)
#include "ops/reduce/group_scan.h"

// An item holds its digit in bits 16 to 23, and its original index in the tile in the low 16 bits.
// The tile is sorted by one 4-bit half of the digit at a time, from one of these copies, or sides,
// into the other.
shared uint tile[2][LOCAL_SIZE_X * ITEMS];

// Eight words of 16-bit counters per invocation: word w counts the half-digits w and w + 8. A
// padding word after every 32 avoids bank conflicts in both access patterns.
shared uint counters[LOCAL_SIZE_X * 8 + LOCAL_SIZE_X / 4];
#define COUNTER(index) counters[(index) + ((index) >> 5)]
#define EACH_WORD(w) for (uint w = 0u; w < 8u + UNKNOWN_ZERO; ++w)

// All values are loaded before any is stored, so that the loads are in flight together.
#ifdef ROLLED
#define WITH_EACH(T, name, value, statements) EACH_ITEM(i) { T name = value; statements }
#else
#define WITH_EACH(T, name, value, statements) \
    { T held[ITEMS]; EACH_ITEM(i) held[i] = value; EACH_ITEM(i) { T name = held[i]; statements } }
#endif

// `seen` packs sixteen 4-bit counts. Increments that of a half-digit, and returns its old value.
uint count(inout uvec2 seen, uint half_digit)
{
    uint at = 4u * (half_digit & 7u), before = (half_digit < 8u ? seen.x : seen.y) >> at & 15u;
    seen += half_digit < 8u ? uvec2(1u << at, 0u) : uvec2(0u, 1u << at);
    return before;
}

// Returns an item and its rank in the tile. The counters must have been scanned.
uvec2 placed(inout uvec2 seen, uint item, uint shift)
{
    uint half_digit = item >> shift & 15u;
    uint first = COUNTER((half_digit & 7u) * GROUP + OWN) >> 2u * (half_digit & 8u) & 0xffffu;
    return uvec2(item, first + count(seen, half_digit));
}

// A stable counting sort from one side into the other: by the digit's low half from side 0, and by
// its high half from side 1.
void sort_side(uint side)
{
    uint shift = 16u + 4u * side;
    uvec2 seen = uvec2(0u);
    EACH_ITEM(i) count(seen, tile[side][BLOCKED(i)] >> shift & 15u);
    EACH_WORD(w) COUNTER(w * GROUP + OWN) = seen.x >> 4u * w & 15u | (seen.y >> 4u * w & 15u) << 16;
    SYNCHRONIZE;

    uint sum = 0u, total;
    EACH_WORD(w) sum += COUNTER(8u * OWN + w);
    sum = scan_threads(sum, OWN, GROUP, 0u, total);
    sum += total << 16;  // the high halves follow all the low ones
    EACH_WORD(w) {
        uint own = COUNTER(8u * OWN + w);
        COUNTER(8u * OWN + w) = sum;
        sum += own;
    }
    SYNCHRONIZE;

    seen = uvec2(0u);
    WITH_EACH(uvec2, item, placed(seen, tile[side][BLOCKED(i)], shift), tile[side ^ 1u][item.y] = item.x;)
    SYNCHRONIZE;
}

// Returns the value at index `at` of the sorted tile, and its index in the output row.
uvec2 bound_for(uint at)
{
    uint item = tile[0][at];
    return uvec2(tile[1][item & 0xffffu], of_digit[item >> 16] + at);
}

// The tile is read in order and permuted in shared memory, since a gather from the buffer is slower.
#define MOVE(load, store)                                                        \
    WITH_EACH(uint, bits, load(ROW, CLAMPED(i)), tile[1][STRIPED(i)] = bits;)    \
    SYNCHRONIZE;                                                                 \
    WITH_EACH(uvec2, item, bound_for(STRIPED(i)),                                \
              if (START + STRIPED(i) < width && item.y < room) store(ROW, item.y, item.x);)

void main()
{
    // Padding past the row's end gets the largest digit, so that it sorts last.
    WITH_EACH(uint, digit, load_digit(CLAMPED(i)),
              tile[0][STRIPED(i)] = (START + STRIPED(i) < width ? digit : 255u) << 16 | STRIPED(i);)
    EACH_DIGIT(digit) of_digit[digit] = digits_ptr[DIGIT_WORD(digit)] - first_place;
    SYNCHRONIZE;
    for (uint side = 0u; side < 2u + UNKNOWN_ZERO; ++side) sort_side(side);

    // The first item of each digit subtracts its rank, so that of_digit[digit] + rank is the output
    // index of any item.
    WITH_EACH(uvec2, pair, uvec2(tile[0][STRIPED(i)], tile[0][max(STRIPED(i), 1u) - 1u]) >> 16,
              if (pair.x != pair.y) of_digit[pair.x] -= STRIPED(i);)
#ifdef VALUES
    MOVE(load_value, store_value)
    SYNCHRONIZE;
#endif
#ifdef POSITIONS
    MOVE(load_position, store_position)
#endif
}

#endif
