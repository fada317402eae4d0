// Local response normalization of contiguous images whose rows are not whole vectors.
//
// A group takes a tile of `bands` times RUN rows. First each invocation walks down one column of a
// band, and leaves the sums of squares over y in shared memory. Then it takes aligned vectors of the
// tile, whatever rows they lie in, and sums those over x. So every access is coalesced, and no
// float16 is stored by atomics.
//
// Rows run on into each other, and windows stop at the starts of rows and images. A tile has whole
// rows, or else a segment of each with a halo. Its `pitch` leaves the same remainder by 4 as a row.
//
// Defines: DTYPE, RADIUS_X, RADIUS_Y, RUN (a multiple of 4), and those of normalized.h.

layout(local_size_x = LOCAL_SIZE_X) in;
#pragma optionNV(unroll all)
#include "helpers_typed_cs.h"
#include "ops/axes.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes src_attrs;
    VectorAttributes dst_attrs;
    uvec4 width, height;  // divisors; the last of each has a bit at every multiple of it
    uvec4 plane, pitch, segments;
    int count, bands, segment, halo;
    float coeff, kappa, beta;
};
#include "ops/normalization/normalized.h"

#if DTYPE == DTYPE_FLOAT16
#define VECTOR uvec2
#define UNPACKED unpack4_half
#define PACKED pack4_half
#else
#define VECTOR uvec4
#define UNPACKED uintBitsToFloat
#define PACKED floatBitsToUint
#endif
TENSOR_DECLARATION(0, dstBuffer, VECTOR, dst_ptr, dst_shift, 2 + DTYPE_SIZE(DTYPE) / 2, restrict);
TENSOR_DECLARATION(1, srcBuffer, uint, src_ptr, src_shift, 2, readonly);
TENSOR_DECLARATION(2, vectorsBuffer, VECTOR, vectors_ptr, vectors_shift, 0, readonly);  // src again

// By lane and then by vector, which keeps both ways of walking it free of bank conflicts.
#define LANE (LOCAL_SIZE_X * RUN / 4 + 8)
shared float sums[4 * LANE];

// Bit i is set if a period starts i - `back` places after `place`.
uint starts_around(uint place, uint back, uvec4 period)
{
    uint first = back + period.x - place;
    gb_take(first, period);
    return first < 32u ? period.w << first : 0u;
}

// Adds the neighbours of values[own] that no start parts from it.
#define ADD_WINDOW(sum, values, own, radius, starts)                               \
    for (int d = 1; d <= radius; ++d) {                                            \
        if ((starts & (1u << d) - 1u << own - d + 1) == 0u) sum += values[own - d]; \
        if ((starts & (1u << d) - 1u << own + 1) == 0u) sum += values[own + d];    \
    }

void sum_column(int first, uint slot)
{
    float squares[RUN + 2 * RADIUS_Y];
    for (int y = 0; y < squares.length(); ++y) {
        int at = clamp(first + (y - RADIUS_Y) * int(width.x), 0, count - 1) * DTYPE_SIZE(DTYPE);
        float value = LOAD_TYPED(float, DTYPE, src_ptr, src_attrs.offset_first_element_in_bytes + uint(at));
        squares[y] = value * value;
    }
    uint place = uint(first);
    gb_take(place, plane);
    uint starts = starts_around(gb_take(place, width), uint(RADIUS_Y), height);
    for (int y = 0; y < RUN; ++y) {
        float sum = squares[y + RADIUS_Y];
        ADD_WINDOW(sum, squares, (y + RADIUS_Y), RADIUS_Y, starts)
        uint near = slot + uint(y % 4) * pitch.x;
        sums[near % 4u * uint(LANE) + near / 4u + uint(y / 4) * pitch.x] = sum;
    }
}

void finish_vector(int first, int vector, VECTOR stored)
{
    const int before = (RADIUS_X + 3) / 4 * 4;
    int last = bands * RUN / 4 * int(pitch.x) - 1;
    float stretch[2 * before + 4];
    for (int x = before - RADIUS_X; x < before + 4 + RADIUS_X; ++x) {
        stretch[x] = sums[x % 4 * LANE + clamp(vector + x / 4 - before / 4, 0, last)];
    }
    uint column = uint(first);
    gb_take(column, width);
    uint starts = starts_around(column, uint(before), width);
    vec4 sum;
    for (int lane = 0; lane < 4; ++lane) {
        sum[lane] = stretch[before + lane];
        ADD_WINDOW(sum[lane], stretch, (before + lane), RADIUS_X, starts)
    }
    VECTOR words = PACKED(normalized(UNPACKED(stored), sum));
    uint at = (dst_attrs.offset_first_element_in_bytes >> dst_shift) + uint(first >> 2);
    if (first + 4 > count) {  // no other invocation touches the bytes after the tensor
        ivec4 bits = clamp(8 * DTYPE_SIZE(DTYPE) * (count - first) - ivec4(0, 32, 64, 96), 0, 32) / 2;
        VECTOR others = VECTOR(uvec4(~0u) << bits << bits);
        words = words & ~others | dst_ptr[at] & others;
    }
    dst_ptr[at] = words;
}

void main()
{
    uint across = gl_WorkGroupID.x, column = gl_LocalInvocationIndex;
    int top = int(gb_take(across, segments)) * bands * RUN, left = int(across) * segment;
    int origin = top * int(width.x) + left - halo, band = int(gb_take(column, pitch));

    int firsts[RUN / 4];  // of each vector that starts within the segment; else past the end
    VECTOR stored[RUN / 4];
    for (int nth = 0; nth < RUN / 4; ++nth) {
        uint x = 4u * (gl_LocalInvocationIndex + uint(nth * LOCAL_SIZE_X));
        int y = int(gb_take(x, pitch));
        bool is_own = y < bands * RUN && x - uint(halo) < uint(min(segment, int(width.x) - left));
        firsts[nth] = is_own ? origin + y * int(width.x) + int(x) : count;
        uint vector = uint(firsts[nth] < count ? firsts[nth] : origin + halo) >> 2;
        stored[nth] = vectors_ptr[(src_attrs.offset_first_element_in_bytes >> dst_shift) + vector];
    }
    if (band < bands) {
        int first = max(origin + band * RUN * int(width.x) + int(column), 0);
        sum_column(first, uint(band * RUN) * pitch.x + column);
    }
    memoryBarrierShared();
    barrier();
    for (int nth = 0; nth < RUN / 4; ++nth) {
        int vector = int(gl_LocalInvocationIndex) + nth * LOCAL_SIZE_X;
        if (firsts[nth] < count) finish_vector(firsts[nth], vector, stored[nth]);
    }
}
