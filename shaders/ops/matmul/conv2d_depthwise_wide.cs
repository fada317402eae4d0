// A convolution in which each output channel reads one input channel (see ops/matmul/product.h),
// for a window of any width. Some small windows use it too; see ops/matmul/variants.py.
//
// One invocation covers one pixel in each of LINES lines, so that neighbouring invocations read
// neighbouring pixels. It goes through the window a column at a time.
//
// Defines: LINES, a multiple of 4, and WINDOW_Y, STRIDE_Y and DILATION_Y.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/product.h"

#define PATCH_Y ((LINES - 1) * STRIDE_Y + (WINDOW_Y - 1) * DILATION_Y + 1)

void main()
{
    int x = int(gl_GlobalInvocationID.x);
    if (x >= int(tiles)) return;
    ivec3 matrix = take_matrix(x);
    int row = take(x, per_tile_line), image = take(x, per_image), top = take(x, per_line) * LINES;
    int width = int(per_window_line.x), first_weight = start_of(a_view, matrix) + row * a_view.row;
    ivec2 corner = ivec2(x, top) * stride - padding;
    int plane = start_of(b_view, matrix) + image * b_view.pixel.z;

    vec4 sums[LINES / 4];
    for (int quad = 0; quad < LINES / 4; ++quad) sums[quad] = vec4(0.0);
    for (int tap = 0; tap < width; ++tap) {
        int column = corner.x + tap * dilation.x, at = plane + column * b_view.pixel.x;
        float pixels[PATCH_Y], weights[WINDOW_Y];
        for (int y = 0; y < PATCH_Y; ++y) {
            pixels[y] = read_pixel(at + (corner.y + y) * b_view.pixel.y, column, corner.y + y);
        }
        for (int y = 0; y < WINDOW_Y; ++y) weights[y] = read_a(first_weight + (y * width + tap) * a_view.pixel.x).x;
        for (int quad = 0; quad < LINES / 4; ++quad) {
#define TAP(lane) pixels[(4 * quad + LANES.lane) * STRIDE_Y + y * DILATION_Y]
            for (int y = 0; y < WINDOW_Y; ++y) sums[quad] += weights[y] * GB_EACH(vec4, TAP);
        }
    }

    for (int quad = 0; quad < LINES / 4; ++quad) {
        ivec4 y = top + 4 * quad + LANES;
        Pixels at = Pixels(ivec4(x), min(y, dst_size.y - 1), ivec4(image), lessThan(y, dst_size.yyyy));
        Target target = target_of(matrix, at);
        store(with_addends(sums[quad], target, row), target, row);
    }
}
