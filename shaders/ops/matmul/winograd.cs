// The transforms of Winograd's F(2x2, 3x3), for a convolution of ops/matmul/product.h.
//
// Each filter, and the 4x4 patch under each 2x2 block of results, becomes 16 values. A batch of 16
// matrix products sums those over the channels, with 16 multiplications for a block in place of 36.
// An invocation covers one place in all 16 matrices, each of which has `tiles` elements.
//
// Defines: one of
//   FILTERS    dst gets the filters; each matrix is (rows, channels)
//   IMAGES     dst gets the patches; each matrix is (channels, blocks)
//   PRODUCTS_SLOT   dst gets the results, from the matrices of (rows, blocks) at that binding

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/product.h"

#define EACH_PLACE(side) for (int y = 0; y < side; ++y) for (int x = 0; x < side; ++x)
#define PLANE(y, x) ((4 * y + x) * int(tiles) + int(gl_GlobalInvocationID.x))

mat3 filter_at(int row, int channel)
{
    mat3 taps;
    int first = a_view.batch.w + row * a_view.row;
    EACH_PLACE(3) taps[y][x] = read_a(first + (9 * channel + 3 * y + x) * a_view.pixel.x).x;
    return taps;
}

// `block` is the (x, y, image) of its first result.
mat4 patch_at(int channel, ivec3 block)
{
    mat4 pixels;
    int plane = b_view.batch.w + channel * b_view.row + block.z * b_view.pixel.z;
    EACH_PLACE(4) {
        ivec2 at = block.xy - padding + ivec2(x, y);
        pixels[y][x] = read_pixel(plane + at.y * b_view.pixel.y + at.x * b_view.pixel.x, at.x, at.y);
    }
    return pixels;
}

// A line has spare places at its end, which repeat the last block.
ivec3 block_at(int number)
{
    number = min(number, part_length - 1);
    int image = take(number, per_image), y = take(number, per_line);
    return ivec3(2 * number, 2 * y, image);
}

// Each transform goes along the lines and then down the columns.
#define OF_TAPS(g) g[0], 0.5 * (g[0] + g[2] + g[1]), 0.5 * (g[0] + g[2] - g[1]), g[2]
#define OF_PIXELS(d) d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]
#define OF_PRODUCTS(m) m[0] + m[1] + m[2], m[1] - m[2] - m[3]

#ifdef PRODUCTS_SLOT

TENSOR_DECLARATION(PRODUCTS_SLOT, productsBuffer, float, products_ptr, products_shift, 0, restrict readonly);

vec4 direct_sums(int row, ivec3 block)
{
    vec4 sums = vec4(0.0);
    for (int channel = 0; 9 * channel < inner; ++channel) {
        mat3 taps = filter_at(row, channel);
        mat4 d = patch_at(channel, block);
        vec4 part = vec4(0.0);
        EACH_PLACE(3) part += taps[y][x] * vec4(d[y][x], d[y][x + 1], d[y + 1][x], d[y + 1][x + 1]);
        sums += part;
    }
    return sums;
}

void main()
{
    int number = int(gl_GlobalInvocationID.x), row = take(number, per_tile_line);
    if (row >= rows || number >= part_length) return;
    mat4 m;
    EACH_PLACE(4) m[y][x] = products_ptr[PLANE(y, x)];
    mat4x2 lines;
    for (int y = 0; y < 4; ++y) lines[y] = vec2(OF_PRODUCTS(m[y]));
    vec4 sums = vec4(OF_PRODUCTS(lines));

    // The transforms turn an infinity into NaN, and overflow sooner than the plain sum.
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
    int line = take(number, per_tile_line), last = inner / 9 - 1;
#ifdef FILTERS
    int channel = number;
    mat3 taps = filter_at(line, min(channel, last));
    mat3x4 lines;
    for (int y = 0; y < 3; ++y) lines[y] = vec4(OF_TAPS(taps[y]));
    mat4 values = mat4(OF_TAPS(lines));
#else
    int channel = line;
    mat4 lines = patch_at(min(channel, last), block_at(number));
    for (int y = 0; y < 4; ++y) lines[y] = vec4(OF_PIXELS(lines[y]));
    mat4 values = mat4(OF_PIXELS(lines));
#endif
    EACH_PLACE(4) dst_ptr[PLANE(y, x)] = channel <= last ? floatBitsToUint(values[y][x]) : 0u;
}

#endif
