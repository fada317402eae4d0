// A convolution in which each output channel reads one input channel (see ops/matmul/product.h).
//
// One invocation covers 4 pixels in each of LINES lines. It keeps the weights in registers, and
// loads each input pixel under its patch once.
//
// Defines: LINES, and WINDOW_, STRIDE_ and DILATION_ with X and Y.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/product.h"

#define PATCH_X (3 * STRIDE_X + (WINDOW_X - 1) * DILATION_X + 1)
#define PATCH_Y ((LINES - 1) * STRIDE_Y + (WINDOW_Y - 1) * DILATION_Y + 1)

void main()
{
    int tile = int(gl_GlobalInvocationID.x);
    if (tile >= int(tiles)) return;
    ivec3 matrix = take_matrix(tile);
    int row = take(tile, per_tile_line), image = take(tile, per_image);
    int top = take(tile, per_line) * LINES, left = tile * 4;

    float weights[WINDOW_Y][WINDOW_X];
    int first_weight = start_of(a_view, matrix) + row * a_view.row;
    for (int y = 0; y < WINDOW_Y; ++y) {
        for (int x = 0; x < WINDOW_X; ++x) {
            weights[y][x] = read_a(first_weight + (y * WINDOW_X + x) * a_view.pixel.x).x;
        }
    }

    vec4 sums[LINES];
    for (int line = 0; line < LINES; ++line) sums[line] = vec4(0.0);
    ivec2 corner = ivec2(left * STRIDE_X, top * STRIDE_Y) - padding;
    int plane = start_of(b_view, matrix) + image * b_view.pixel.z;
    float pixels[PATCH_Y][PATCH_X];  // the compiler drops the loads that no tap uses
    for (int y = 0; y < PATCH_Y; ++y) {
        for (int x = 0; x < PATCH_X; ++x) {
            ivec2 at = corner + ivec2(x, y);
            pixels[y][x] = read_pixel(plane + at.y * b_view.pixel.y + at.x * b_view.pixel.x, at.x, at.y);
        }
    }
    for (int line = 0; line < LINES; ++line) {
        for (int y = 0; y < WINDOW_Y; ++y) {
            for (int x = 0; x < WINDOW_X; ++x) {
#define TAP(lane) pixels[line * STRIDE_Y + y * DILATION_Y][LANES.lane * STRIDE_X + x * DILATION_X]
                sums[line] += weights[y][x] * GB_EACH(vec4, TAP);
            }
        }
    }

    ivec4 x = left + LANES;
    for (int line = 0; line < LINES; ++line) {
        if (top + line >= dst_size.y) return;
        Pixels at = Pixels(min(x, dst_size.x - 1), ivec4(top + line), ivec4(image),
                           lessThan(x, dst_size.xxxx));
        Target target = target_of(matrix, at);
        store(with_addends(sums[line], target, row), target, row);
    }
}
