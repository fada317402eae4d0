// A depthwise convolution and the pointwise one that reads it (see ops/matmul/product.h), for layers
// so small that a dispatch takes longer than their arithmetic.
//
// A work group covers 2^pixel_shift pixels in a block of rows. It first puts the depthwise result
// for all channels of those pixels into shared memory. Then each of the first MULTIPLIERS
// invocations computes a 4x4 register tile of the pointwise product. 2^thread_shift invocations
// share a tile and split its channels, and the group reduces their sums in shared memory.
//
// b is the image, and the uniforms of the window are those of the depthwise convolution. Its filters
// are `taps`, and its bias is `shift`.
//
// Defines: WINDOW_X, WINDOW_Y and MULTIPLIERS. For the depthwise result, MOST_VALUES is its
// capacity, MIDDLE_DTYPE the type to which it is rounded, and MIDDLE_ACTIVATION its activation.

layout(local_size_x = LOCAL_SIZE_X) in;
#define MORE_UNIFORMS View taps_view, shift_view; vec2 middle_parameters; int pixel_shift;
#include "ops/matmul/product.h"

TENSOR_DECLARATION(3, tapsBuffer, TAPS_ELEMENT, taps_ptr, taps_shift, 0, restrict readonly);
READER(read_tap, taps_ptr, TAPS_DTYPE, 1)
#ifdef SHIFT_DTYPE
TENSOR_DECLARATION(4, shiftBuffer, SHIFT_ELEMENT, shift_ptr, shift_shift, 0, restrict readonly);
READER(read_shift, shift_ptr, SHIFT_DTYPE, 1)
#endif

shared float middle[MOST_VALUES];
shared vec4 partials[4 * MULTIPLIERS];

// `at`, `x` and `y` are those of the window's first tap in channel 0.
float depthwise(int channel, int at, int x, int y)
{
    int first_tap = taps_view.batch.w + channel * taps_view.row;
    at += channel * b_view.row;
    float sum = 0.0;
    for (int n = 0; n < WINDOW_Y * WINDOW_X; ++n) {
        ivec2 tap = ivec2(n % WINDOW_X, n / WINDOW_X), moved = tap * dilation;
        float pixel = read_pixel(at + moved.x * b_view.pixel.x + moved.y * b_view.pixel.y, x + moved.x, y + moved.y);
        sum += read_tap(first_tap + n * taps_view.pixel.x).x * pixel;
    }
#ifdef SHIFT_DTYPE
    sum += read_shift(shift_view.batch.w + channel * shift_view.row).x;
#endif
#ifdef MIDDLE_ACTIVATION
    sum = MIDDLE_ACTIVATION(sum, middle_parameters.x, middle_parameters.y);
#endif
    return MIDDLE_DTYPE == DTYPE_FLOAT16 ? unpack4_half(pack4_half(vec4(sum, 0.0, 0.0, 0.0))).x : sum;
}

void main()
{
    const ivec3 matrix = ivec3(0);
    int id = int(gl_LocalInvocationID.x), tile = int(gl_WorkGroupID.x);
    int quad_shift = pixel_shift - 2, threads = 1 << thread_shift;
    int blocks = MULTIPLIERS >> thread_shift >> quad_shift;  // of 4 rows
    int left = take(tile, per_tile_line) << pixel_shift, top = 4 * blocks * tile;

    int pixel = id & (1 << pixel_shift) - 1;
    Columns own = b_columns(matrix, pixels_of(ivec4(left + pixel)));
    for (int at = id; at < inner << pixel_shift; at += LOCAL_SIZE_X) {
        middle[at] = depthwise(at >> pixel_shift, own.at.x, own.x.x, own.y.x);
    }
    memoryBarrierShared();
    barrier();

    int quad = id & (1 << quad_shift) - 1, thread = id >> quad_shift & threads - 1;
    int block = id >> quad_shift >> thread_shift;
    ivec4 a_quad = a_rows(matrix, top + 4 * block + LANES);
    mat4 sums = mat4(0.0);
    for (int k = thread * A_DEPTH; k < inner && id < MULTIPLIERS; k += threads * A_DEPTH) {
        mat4 a = a_block(a_quad, k);
        for (int d = 0; d < A_DEPTH; ++d) {
            int at = 4 * ((k + d << quad_shift) + quad);
            sums += outerProduct(vec4(middle[at], middle[at + 1], middle[at + 2], middle[at + 3]), a[d]);
        }
    }
    int results = 4 * blocks << quad_shift;  // the quads in the group's tile
    if (id < MULTIPLIERS) {
        for (int i = 0; i < 4; ++i) partials[thread * results + (4 * block + i << quad_shift) + quad] = sums[i];
    }
    memoryBarrierShared();
    barrier();

    Target target = target_of(matrix, pixels_of(left + 4 * quad + LANES));
    for (int result = id; result < results; result += LOCAL_SIZE_X) {
        int row = top + (result >> quad_shift);
        vec4 added = with_addends(vec4(0.0), target, row), total = vec4(0.0);
        for (int at = result; at < 4 * MULTIPLIERS; at += results) total += partials[at];
        store(total + added, target, row);
    }
}
