// The transforms of Winograd's F(2x2, 3x3) and F(2x2, 5x5), for a convolution of ops/matmul/product.h.
//
// Each filter, and the input patch of each 2x2 block of results, is transformed into SIDE x SIDE
// values. A batch of SIDE^2 matrix products sums those over the channels. A block then takes 16
// multiplications in place of 36, or 36 in place of 100. Each matrix has `tiles` elements, and an
// invocation covers the same element of all of them.
//
// Defines: SIDE, of a patch; TRANSFORM, the rows of the matrix M that turns x into M x M^T; and one of
//   FILTERS         dst gets the filters; each matrix is (rows, channels)
//   IMAGES          dst gets the patches; each matrix is (channels, blocks)
//   PRODUCTS_SLOT   dst gets the results, from the matrices of (rows, blocks) at that binding

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/product.h"

#define TAPS (SIDE - 1)
#ifdef FILTERS
#define FROM TAPS
#else
#define FROM SIDE
#endif
#ifdef PRODUCTS_SLOT
#define TO 2
#else
#define TO SIDE
#endif

#define EACH_PLACE(side) for (int y = 0; y < side; ++y) for (int x = 0; x < side; ++x)
#define PLANE(y, x) ((SIDE * y + x) * int(tiles) + int(gl_GlobalInvocationID.x))

float given[FROM][FROM], made[TO][TO];

// Transforms along x and then along y. Zeros of M are skipped, since 0 times an infinity would
// spread NaN to further results.
void transform()
{
    const float m[TO * FROM] = float[](TRANSFORM);
    float lines[FROM][TO];
    for (int y = 0; y < FROM; ++y) for (int x = 0; x < TO; ++x) {
        lines[y][x] = 0.0;
        for (int i = 0; i < FROM; ++i) if (m[x * FROM + i] != 0.0) lines[y][x] += m[x * FROM + i] * given[y][i];
    }
    EACH_PLACE(TO) {
        made[y][x] = 0.0;
        for (int i = 0; i < FROM; ++i) if (m[y * FROM + i] != 0.0) made[y][x] += m[y * FROM + i] * lines[i][x];
    }
}

float tap_at(int row, int k) { return read_a(a_view.batch.w + row * a_view.row + k * a_view.pixel.x).x; }

// `block` is the (x, y, image) of a block's first result, and (x, y) is a position in its patch.
float pixel_at(int channel, ivec3 block, int x, int y)
{
    ivec3 at = block + ivec3(ivec2(x, y) - padding, 0), moved = at * b_view.pixel;
    return read_pixel(b_view.batch.w + channel * b_view.row + moved.z + moved.y + moved.x, at.x, at.y);
}

// The matrices' rows are padded to whole vectors, and the padding repeats the last block.
ivec3 block_at(int number)
{
    number = min(number, part_length - 1);
    int image = take(number, per_image), y = take(number, per_line);
    return ivec3(2 * number, 2 * y, image);
}

#ifdef PRODUCTS_SLOT

TENSOR_DECLARATION(PRODUCTS_SLOT, productsBuffer, float, products_ptr, products_shift, 0, restrict readonly);

vec4 direct_sums(int row, ivec3 block)
{
    vec4 sums = vec4(0.0);
    for (int line = 0; line * TAPS < inner; ++line) {
        int channel = line / TAPS, y = line - channel * TAPS;
        vec4 part = vec4(0.0);
#define PIXEL(right, down) pixel_at(channel, block, x + right, y + down)
        for (int x = 0; x < TAPS; ++x) {
            part += tap_at(row, line * TAPS + x) * vec4(PIXEL(0, 0), PIXEL(1, 0), PIXEL(0, 1), PIXEL(1, 1));
        }
        sums += part;
    }
    return sums;
}

void main()
{
    int number = int(gl_GlobalInvocationID.x), row = take(number, per_tile_line);
    if (row >= rows || number >= part_length) return;
    EACH_PLACE(SIDE) given[y][x] = products_ptr[PLANE(y, x)];
    transform();
    vec4 sums = vec4(made[0][0], made[0][1], made[1][0], made[1][1]);

    // The transforms turn an infinity into NaN, and overflow sooner than a direct convolution. So a
    // result that is not finite is computed again directly.
    ivec3 block = block_at(number);
    bvec4 is_lost = greaterThanEqual(floatBitsToUint(sums) & 0x7fffffffu, uvec4(0x7f800000u));
    if (any(is_lost)) sums = mix(sums, direct_sums(row, block), is_lost);

    ivec4 x = block.x + ivec4(0, 1, 0, 1), y = block.y + ivec4(0, 0, 1, 1);
    bvec4 is_inside = lessThan(max(x - dst_size.x, y - dst_size.y), ivec4(0));
    Pixels at = Pixels(min(x, dst_size.x - 1), min(y, dst_size.y - 1), block.zzzz, is_inside);
    Target target = target_of(ivec3(0), at);
    store(with_addends(sums, target, row), target, row);
}

#else

// Channels are padded with zeros to whole vectors.
void main()
{
    int number = int(gl_GlobalInvocationID.x);
    if (number >= int(tiles)) return;
    int line = take(number, per_tile_line), last = inner / (TAPS * TAPS) - 1;
#ifdef FILTERS
    int channel = number;
    EACH_PLACE(TAPS) given[y][x] = tap_at(line, (min(channel, last) * TAPS + y) * TAPS + x);
#else
    int channel = line;
    ivec3 block = block_at(number);
    EACH_PLACE(SIDE) given[y][x] = pixel_at(min(channel, last), block, x, y);
#endif
    transform();
    EACH_PLACE(SIDE) dst_ptr[PLANE(y, x)] = channel <= last ? floatBitsToUint(made[y][x]) : 0u;
}

#endif
