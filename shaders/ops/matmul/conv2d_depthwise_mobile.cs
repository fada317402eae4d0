// A depthwise convolution (see ops/matmul/mobile.h) for phones and boards.
//
// One invocation covers 4 pixels in each of `part_length` lines, one line after the other. It reads
// one line of the window at a time, so that a large window needs no more registers than a small one.
//
// Defines: WINDOW_X, STRIDE_X and DILATION_X; SKIPPED, the pixels of an aligned vector of b that lie
// before a quad's first tap; WINDOW_Y, if the window is small enough to keep its weights in registers.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/mobile.h"

#define SPAN (SKIPPED + 3 * STRIDE_X + (WINDOW_X - 1) * DILATION_X + 1)
#define READ_WEIGHT(line, tap) read_a(first_weight + (line * WINDOW_X + tap) * a_view.pixel.x).x

void main()
{
    Place place = find_place();
    if (!place.exists) return;
    int row = place.block, first_weight = start_of(a_view, place.matrix) + row * a_view.row;
#ifdef WINDOW_Y
    float weights[WINDOW_Y * WINDOW_X];
    for (int i = 0; i < weights.length(); ++i) weights[i] = READ_WEIGHT(0, i);
#define WEIGHT(line, tap) weights[line * WINDOW_X + tap]
#else
#define WINDOW_Y window_height
#define WEIGHT READ_WEIGHT
#endif

    place.y *= part_length;
    Cursor cursor = cursor_of(place, row);
    int left = place.left * STRIDE_X - padding.x - SKIPPED, bottom = min(place.y + part_length, dst_size.y);
    int plane = start_of(b_view, place.matrix) + place.image * b_view.pixel.z + left * b_view.pixel.x;
    for (; place.y < bottom; ++place.y) {
        vec4 sum = vec4(0.0);
        for (int line = 0; line < WINDOW_Y; ++line) {
            int y = place.y * stride.y + line * dilation.y - padding.y, at = plane + y * b_view.pixel.y;
            vec4 pixels[(SPAN + B_WIDTH - 1) / B_WIDTH];  // the compiler drops what no tap uses
            for (int i = 0; i < pixels.length(); ++i) {
                pixels[i] = read_pixels(at + i * B_WIDTH * b_view.pixel.x, left + i * B_WIDTH, y);
            }
            for (int x = 0; x < WINDOW_X; ++x) {
#define PIXEL(n) pixels[(n) / B_WIDTH][(n) % B_WIDTH]
#define TAP(lane) PIXEL(SKIPPED + LANES.lane * STRIDE_X + x * DILATION_X)
                sum += WEIGHT(line, x) * GB_EACH(vec4, TAP);
            }
        }
        finish(sum, cursor);
        cursor.at += RESULT_STRIDES(pixel.y);
    }
}
