// Local response normalization of contiguous images, in aligned vectors whatever the rows' length.
// The tensor is read as one flat array, so a vector may hold the end of one row and the start of
// the next.
//
// The including shader declares `src`, `dst`, `width`, `count` and the uniforms of normalized.h.
// `width` is a divisor for gb_take, and `width.w` has a bit set at every multiple of the width.
//
// Defines: DTYPE; VECTOR, of LANES elements and 1 << SHIFT bytes; RADIUS_X; and those of normalized.h.

#include "ops/normalization/normalized.h"

TENSOR_DECLARATION(0, dstBuffer, VECTOR, dst_ptr, dst_shift, SHIFT, restrict);
TENSOR_DECLARATION(1, srcBuffer, VECTOR, src_ptr, src_shift, SHIFT, readonly);

#define STRETCH (LANES + 2 * RADIUS_X)
#define EACH_LANE for (int lane = 0; lane < LANES; ++lane)
#define DST(vector) dst_ptr[(dst_attrs.offset_first_element_in_bytes >> dst_shift) + uint(vector)]

// An index outside the tensor reads its last vector, whose values no window then uses.
uvec4 load(int vector)
{
    uint inside = min(uint(vector), uint(count - 1) / uint(LANES));
    return widen(src_ptr[(src_attrs.offset_first_element_in_bytes >> src_shift) + inside]);
}

float value_of(uvec4 words, int lane)
{
    return DTYPE == DTYPE_FLOAT16 ? gb_unpack2(words[lane / 2])[lane % 2] : uintBitsToFloat(words[lane % 4]);
}

// Stores those elements of a vector whose indices lie in [low, high). Another invocation may own
// the rest.
void store_part(int vector, uvec4 words, int low, int high)
{
    uvec4 mine = uvec4(0u);
    EACH_LANE put_lane(mine, DTYPE, lane, uint(vector * LANES + lane - low) < uint(high - low) ? ~0u : 0u);
    GB_STORE_OWN_BITS(DTYPE, DST(vector).x, words.x, mine.x);
    GB_STORE_OWN_BITS(DTYPE, DST(vector).y, words.y, mine.y);
#if SHIFT == 4
    GB_STORE_OWN_BITS(DTYPE, DST(vector).z, words.z, mine.z);
    GB_STORE_OWN_BITS(DTYPE, DST(vector).w, words.w, mine.w);
#endif
}

// Stores as much of a vector as lies within the tensor.
void store(int vector, uvec4 words)
{
    if (vector < count / LANES) DST(vector) = VECTOR(words);
    else if (vector == count / LANES) store_part(vector, words, 0, count);
}

// Bit i is set if `place - back + i` is a multiple of the period.
uint starts_around(uint place, int back, uvec4 period)
{
    gb_take(place, period);
    uint ahead = uint(back) + period.x - place;
    gb_take(ahead, period);
    return ahead < 32u ? period.w << ahead : 0u;
}

// sums[i] is the sum of terms[radius + i] and its neighbours within `radius`, without crossing the
// start of a row or image. Bit `skip + j` of `starts` is set if one starts at terms[j]. The tests
// are on single bits, because NVIDIA turns several of those into predicates in one instruction.
#define SUM_WINDOWS(sums, length, terms, radius, starts, skip) {                            \
    uint parted = 0u;                                                                       \
    for (int i = 0; i < length; ++i) sums[i] = terms[radius + i];                           \
    for (int d = 1; d <= radius; ++d) {                                                     \
        parted |= starts >> d;                                                              \
        for (int i = 0; i < length; ++i) {                                                  \
            if ((parted & 1u << skip + radius + i - d) == 0u) sums[i] += terms[radius + i - d]; \
            if ((parted & 1u << skip + radius + i) == 0u) sums[i] += terms[radius + i + d]; \
        }                                                                                   \
    } }

// The results of one vector. `stretch` holds the sums of squares over y for its elements, and for
// RADIUS_X more on each side.
uvec4 finish(float values[LANES], float stretch[STRETCH], uint row_starts, int skip)
{
    float sums[LANES];
    SUM_WINDOWS(sums, LANES, stretch, RADIUS_X, row_starts, skip)
    uvec4 words = uvec4(0u);
    for (int quad = 0; quad < LANES; quad += 4) {
        vec4 x, sum;
        for (int lane = 0; lane < 4; ++lane) x[lane] = values[quad + lane], sum[lane] = sums[quad + lane];
        x = normalized(x, sum);
        if (DTYPE == DTYPE_FLOAT32) words = floatBitsToUint(x);
        else words = quad == 0 ? uvec4(pack4_half(x), 0u, 0u) : uvec4(words.xy, pack4_half(x));
    }
    return words;
}

uvec4 finish_stored(int vector, uvec4 stored, float stretch[STRETCH])
{
    float values[LANES];
    EACH_LANE values[lane] = value_of(stored, lane);
    return finish(values, stretch, starts_around(uint(vector * LANES), RADIUS_X, width), 0);
}
