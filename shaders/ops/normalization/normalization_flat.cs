// Local response normalization in aligned vectors, with the window in registers.
//
// If the window has one row, an invocation covers one vector. Otherwise it walks down an image and
// covers one vector in each of RUN rows. SKEW is the row length modulo LANES. Unless it is 0, those
// aligned vectors are staggered from row to row, so the invocation keeps every column that any of
// them touches. Only a vector that two images share is stored with atomics.
//
// Defines: those of ops/normalization/flat.h, RADIUS_Y, RUN and SKEW. RUN is a multiple of LANES,
// or else covers a whole image. With a SKEW, each image gets an extra row, which covers the end of
// its last one.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "ops/axes.h"
#include "ops/elementwise/lanes.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes src_attrs;
    VectorAttributes dst_attrs;
    uvec4 width;
    uvec4 across, runs;  // the invocations in a row and in an image, as divisors
    int count, plane;    // the elements in all images, and in one
    uint invocations;
    float coeff, kappa, beta;
};
#include "ops/normalization/flat.h"

#if RADIUS_Y == 0

#define AROUND ((RADIUS_X + LANES - 1) / LANES)  // the vectors on each side that a window reaches

void main()
{
    int vector = int(gl_GlobalInvocationID.x);
    uvec4 stored[2 * AROUND + 1];
    for (int k = 0; k <= 2 * AROUND; ++k) stored[k] = load(vector + k - AROUND);
    float squares[STRETCH];
    for (int x = 0; x < STRETCH; ++x) {
        int place = AROUND * LANES - RADIUS_X + x;
        float value = value_of(stored[place / LANES], place % LANES);
        squares[x] = value * value;
    }
    store(vector, finish_stored(vector, stored[AROUND], squares));
}

#else

// Row 0 lies RADIUS_Y above the invocation's first output row. A row's vector starts LAG columns to
// the left of a fixed reference column, and the kept columns start BEFORE to the left of that
// column.
#define ROWS (RUN + 2 * RADIUS_Y)
#define SKEWED(row) ((row + 2 * LANES - RADIUS_Y) * SKEW)
#define LAG(row) (SKEWED(row) % LANES)
#define BEFORE (LANES - 1 + RADIUS_X)
#define COLUMNS (BEFORE + LANES + RADIUS_X)
#define AROUND ((BEFORE + LANES - 1) / LANES)
#define LOADS (2 * AROUND + 1)    // in a row; the compiler drops those that no result needs
#define AHEAD (RUN == 4 ? 4 : 2)  // rows that are loaded before they are needed

int origin;     // the index of the vector in the first output row
int low, high;  // the range of the image's elements
uvec4 stored[ROWS * LOADS];
float kept[ROWS * COLUMNS];
#define KEPT(row) kept[(row) * COLUMNS + column]

int vector_of(int row)
{
    return origin + (row - RADIUS_Y) * int(width.x / uint(LANES)) + SKEWED(row) / LANES - 2 * SKEW;
}

void fetch(int row)
{
    for (int k = 0; k < LOADS; ++k) stored[row * LOADS + k] = load(vector_of(row) + k - AROUND);
}

// Unpacks a row's columns. Those outside the image are zero.
void keep(int row)
{
    int first = vector_of(row) * LANES + LAG(row) - BEFORE;
    uint inside = ~0u << clamp(low - first, 0, 31) & ~(~0u << clamp(high - first, 0, 31));
    for (int column = 0; column < COLUMNS; ++column) {
        int place = AROUND * LANES + LAG(row) - BEFORE + column;
        float value = value_of(stored[row * LOADS + place / LANES], place % LANES);
        KEPT(row) = (inside & 1u << column) != 0u ? value : 0.0;
    }
}

uvec4 finish_row(int row, uint row_starts)
{
    float values[LANES], stretch[STRETCH];
    int skip = LANES - 1 - LAG(row), above = row - RADIUS_Y;
    EACH_LANE { int column = skip + RADIUS_X + lane; values[lane] = KEPT(row); }
    for (int x = 0; x < STRETCH; ++x) {
        // The rows are summed in pairs, so that neighbouring results have common subexpressions.
        int column = skip + x, paired = above | 1, single = above % 2 == 0 ? above : above + 2 * RADIUS_Y;
        float sum = KEPT(paired) * KEPT(paired) + KEPT(paired + 1) * KEPT(paired + 1);
        for (int y = 2; y < 2 * RADIUS_Y; y += 2) {
            sum += KEPT(paired + y) * KEPT(paired + y) + KEPT(paired + y + 1) * KEPT(paired + y + 1);
        }
        stretch[x] = sum + KEPT(single) * KEPT(single);
    }
    return finish(values, stretch, row_starts, skip);
}

void main()
{
    uint rest = gl_GlobalInvocationID.x;
    if (rest >= invocations) return;
    low = int(gb_take(rest, runs)) * plane;
    high = low + plane;
    int top = int(gb_take(rest, across)) * RUN;
    origin = low / LANES + top * int(width.x) / LANES + int(rest);
    bool is_last = rest == width.x / uint(LANES);  // some rows lack this last vector
    uint row_starts = starts_around(uint(origin * LANES), BEFORE, width);

    for (int row = 0; row < min(2 * RADIUS_Y + AHEAD, ROWS); ++row) fetch(row);
    for (int row = 0; row < 2 * RADIUS_Y; ++row) keep(row);
    uvec4 tail = uvec4(0u);  // the image's last vector, if that is partial
    bool has_tail = false;
    for (int row = RADIUS_Y; row < RUN + RADIUS_Y; ++row) {
        if (row + RADIUS_Y + AHEAD < ROWS) fetch(min(row + RADIUS_Y + AHEAD, ROWS - 1));
        keep(row + RADIUS_Y);
        int vector = vector_of(row);
        uvec4 words = finish_row(row, row_starts);
        if (is_last && LAG(row) + SKEW < LANES) continue;
        if (row == RADIUS_Y && vector * LANES < low) store_part(vector, words, low, high);
        else if (vector < high / LANES) DST(vector) = VECTOR(words);
        else if (vector == high / LANES) tail = words, has_tail = true;
    }
    if (has_tail) store_part(high / LANES, tail, low, high);
}

#endif
