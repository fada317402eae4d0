// Local response normalization in aligned vectors, with a window too large for the registers.
//
// A work group covers a tile of `bands` bands, each RUN rows high. First each invocation walks down
// one column of a band, and writes the sums of squares over y to shared memory. Then it takes
// aligned vectors of the tile, whichever rows they lie in, and sums over x. A tile holds whole
// rows, or else a segment of each row with a halo. Its `pitch` equals the row length modulo 4, so
// that vectors are aligned alike in the tile and in the tensor.
//
// Defines: those of ops/normalization/flat.h, where LANES is 4; RADIUS_Y; and RUN, a multiple of 4.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "ops/axes.h"
#include "ops/elementwise/lanes.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes src_attrs;
    VectorAttributes dst_attrs;
    uvec4 width, height;  // see flat.h
    uvec4 pitch, segments;
    int count, bands, segment, halo;
    float coeff, kappa, beta;
};
#include "ops/normalization/flat.h"

TENSOR_DECLARATION(2, wordsBuffer, uint, words_ptr, words_shift, 2, readonly);  // src again

// This is indexed [lane][vector], which avoids bank conflicts in both passes.
#define TILE_VECTORS (LOCAL_SIZE_X * RUN / 4)
shared float sums[4 * TILE_VECTORS];

void sum_column(int first, uint slot)
{
    // Every other row's element lies in the same half of a word.
    const int per_word = 4 / DTYPE_SIZE(DTYPE);
    float squares[RUN + 2 * RADIUS_Y], totals[RUN];
    for (int y = 0; y < squares.length(); ++y) {
        int near = first + (y % per_word - RADIUS_Y) * int(width.x);
        uint word = min(uint((near >> per_word / 2) + y / per_word * int(width.x)), uint(count - 1) / uint(per_word));
        uint bits = words_ptr[(src_attrs.offset_first_element_in_bytes >> words_shift) + word];
        float value = gb_decode_float(DTYPE, bits >> 16 * (near & per_word - 1));
        squares[y] = value * value;
    }
    uint place = uint(first), image_starts = starts_around(gb_take(place, width), RADIUS_Y, height);
    SUM_WINDOWS(totals, RUN, squares, RADIUS_Y, image_starts, 0)
    for (int y = 0; y < RUN; ++y) {
        uint near = slot + uint(y % 4) * pitch.x;
        sums[near % 4u * uint(TILE_VECTORS) + near / 4u + uint(y / 4) * pitch.x] = totals[y];
    }
}

void finish_vector(int vector, int in_tile, uvec4 stored)
{
    const int around = (RADIUS_X + 3) / 4;
    int last = bands * RUN / 4 * int(pitch.x) - 1;
    float stretch[STRETCH];
    for (int x = 0; x < STRETCH; ++x) {
        int place = 4 * around - RADIUS_X + x;
        stretch[x] = sums[place % 4 * TILE_VECTORS + clamp(in_tile + place / 4 - around, 0, last)];
    }
    store(vector, finish_stored(vector, stored, stretch));
}

void main()
{
    uint across = gl_WorkGroupID.x, column = gl_LocalInvocationIndex;
    int top = int(gb_take(across, segments)) * bands * RUN, left = int(across) * segment;
    int origin = top * int(width.x) + left - halo, band = int(gb_take(column, pitch));

    int vectors[RUN / 4];  // -1 unless it starts within the segment
    uvec4 stored[RUN / 4];
    for (int nth = 0; nth < RUN / 4; ++nth) {
        uint x = 4u * (gl_LocalInvocationIndex + uint(nth * LOCAL_SIZE_X));
        int y = int(gb_take(x, pitch));
        bool is_own = y < bands * RUN && x - uint(halo) < uint(min(segment, int(width.x) - left));
        vectors[nth] = is_own ? origin + y * int(width.x) + int(x) >> 2 : -1;
        stored[nth] = load(vectors[nth]);
    }
    if (band < bands) {
        int first = max(origin + band * RUN * int(width.x) + int(column), 0);
        sum_column(first, uint(band * RUN) * pitch.x + column);
    }
    memoryBarrierShared();
    barrier();
    for (int nth = 0; nth < RUN / 4; ++nth) {
        int in_tile = int(gl_LocalInvocationIndex) + nth * LOCAL_SIZE_X;
        if (vectors[nth] >= 0) finish_vector(vectors[nth], in_tile, stored[nth]);
    }
}
