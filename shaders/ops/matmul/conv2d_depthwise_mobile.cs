// A depthwise convolution (see ops/matmul/mobile.h) for phones and boards.
//
// One invocation covers 4 pixels in each of `part_length` lines, one line after the other. It reads
// one line of the window at a time, so that a large window needs no more registers than a small one.
//
// Defines: WINDOW_X, STRIDE_X and DILATION_X, and
//   SKIPPED   the pixels between the start of an aligned vector of b and a quad's first tap
//   WINDOW_Y  only if the stride and dilation in y are 1, and the weights fit the registers

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/mobile.h"

#define SPAN (SKIPPED + 3 * STRIDE_X + (WINDOW_X - 1) * DILATION_X + 1)
#define READ_WEIGHT(line, tap) read_a(first_weight + (line * WINDOW_X + tap) * a_view.pixel.x).x

int first_weight = 0;
#ifdef WINDOW_Y
float weights[WINDOW_Y * WINDOW_X];
#define WEIGHT(line, tap) weights[line * WINDOW_X + tap]
#else
#define WEIGHT READ_WEIGHT
#endif

vec4 pixels[(SPAN + B_WIDTH - 1) / B_WIDTH];  // the compiler drops those that no tap uses

// `plane` is the offset of the pixel at `left` in line 0.
void read_line(int plane, int left, int y)
{
    for (int i = 0; i < pixels.length(); ++i) {
        int x = i * B_WIDTH;
        pixels[i] = read_pixels(plane + y * b_view.pixel.y + x * b_view.pixel.x, left + x, y);
    }
}

// Adds the products of those pixels with one line of the window.
void accumulate(inout vec4 sum, int line)
{
    for (int tap = 0; tap < WINDOW_X; ++tap) {
#define PIXEL(n) pixels[(n) / B_WIDTH][(n) % B_WIDTH]
#define TAP(lane) PIXEL(SKIPPED + LANES.lane * STRIDE_X + tap * DILATION_X)
        sum += WEIGHT(line, tap) * GB_EACH(vec4, TAP);
    }
}

void main()
{
    Place place = find_place();
    if (!place.exists) return;
    place.y *= part_length;
    Cursor cursor = cursor_of(place, place.block);
    int bottom = min(place.y + part_length, dst_size.y), left = place.left * STRIDE_X - padding.x - SKIPPED;
    int plane = start_of(b_view, place.matrix) + place.image * b_view.pixel.z + left * b_view.pixel.x;
    first_weight = start_of(a_view, place.matrix) + place.block * a_view.row;
#ifdef WINDOW_Y
    for (int i = 0; i < weights.length(); ++i) weights[i] = READ_WEIGHT(0, i);

    // Each line of b is read once, and added to every output line whose window covers it. sums[i]
    // belongs to output line y + i. The first iterations only warm up the sums, and store nothing.
    vec4 sums[WINDOW_Y];
    for (int i = 0; i < WINDOW_Y; ++i) sums[i] = vec4(0.0);
    for (int y = place.y - WINDOW_Y + 1; y < bottom; ++y) {
        read_line(plane, left, y + WINDOW_Y - 1 - padding.y);
        for (int i = 0; i < WINDOW_Y; ++i) accumulate(sums[i], WINDOW_Y - 1 - i);
        vec4 sum = sums[0];
        for (int i = 0; i < WINDOW_Y; ++i) sums[i] = sums[min(i + 1, WINDOW_Y - 1)];
        sums[WINDOW_Y - 1] = vec4(0.0);
        if (y < place.y) continue;
#else
    for (int y = place.y; y < bottom; ++y) {
        vec4 sum = vec4(0.0);
        for (int line = 0; line < window_height; ++line) {
            read_line(plane, left, y * stride.y + line * dilation.y - padding.y);
            accumulate(sum, line);
        }
#endif
        finish(sum, cursor);
        cursor.at += RESULT_STRIDES(pixel.y);
    }
}
