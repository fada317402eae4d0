// What the shaders for phones and boards add to ops/matmul/product.h.
//
// These GPUs have 64 registers per invocation. To spend few of them on addresses, a quad here never
// crosses the end of an image line, so the last quad of a line may be partly empty. The uniforms
// `columns`, `per_image` and `per_line` therefore count quads, not pixels.

#ifndef GB_MOBILE_H
#define GB_MOBILE_H

#include "ops/matmul/product.h"

struct Place {
    ivec3 matrix;
    int block;              // the index of its block of rows
    int strip, quad;        // a strip is a range of quads; `quad` counts within it
    int left, y, image;     // its first pixel
    bool exists;            // false in the padding of the last strip or work group
};

// Consecutive invocations take the quads of one strip of columns, and then the same strip in the
// next block of rows. A subgroup thus reads a contiguous range of b, which is still cached for the
// next block. The two conditions only skip divisions, which cost 25 instructions each on the
// Raspberry Pi.
Place find_place()
{
    int tile = int(gl_GlobalInvocationID.x);
    ivec3 matrix = ivec3(0);
    if (per_matrix.x < tiles) matrix = take_matrix(tile);
    int strip = take(tile, per_tile_line), block = take(tile, per_strip);
    int number = strip * int(per_strip.x) + tile, rest = number, image = 0, y = 0;
    if (int(per_line.x) < columns) {
        image = take(rest, per_image);
        y = take(rest, per_line);
    }
    bool exists = gl_GlobalInvocationID.x < tiles && number < columns;
    return Place(matrix, block, strip, tile, 4 * rest, y, image, exists);
}

Pixels pixels_of(Place place)
{
    ivec4 x = place.left + LANES;
    return Pixels(min(x, dst_size.x - 1), ivec4(place.y), ivec4(place.image), lessThan(x, dst_size.xxxx));
}

// The only state that an invocation keeps in registers for its epilogue during the main loop.
struct Cursor {
    ivec3 at;   // of a quad's first pixel in dst, bias and residual
    int width;  // the pixels from there to the end of the line
    int residual_rows;
};

#define RESULT_STRIDES(field) ivec3(dst_view.field, bias_view.field, residual_view.field)

Cursor cursor_of(Place place, int row)
{
    Target first = target_of(place.matrix, pixels_of(place));
    ivec3 at = ivec3(first.dst.x, first.bias.x, first.residual.x) + row * RESULT_STRIDES(row);
    return Cursor(at, dst_size.x - place.left, residual_rows - row);
}

void finish(vec4 sums, Cursor cursor)
{
    ivec4 lanes = min(LANES, cursor.width - 1);
    Target target = Target(cursor.at.xxxx, cursor.at.y + lanes * bias_view.pixel.x,
                           cursor.at.z + lanes * residual_view.pixel.x, bvec4(true),
                           cursor.residual_rows);
    vec4 values = with_addends(sums, target, 0);
#if DST_WIDTH == 4
    store(values, target, 0);
#else
    // This stays a loop, since four unrolled activations and scalar stores would spill registers.
    for (int lane = 0; lane < min(cursor.width, 4); ++lane, cursor.at.x += dst_view.pixel.x) {
        STORE_ONE(cursor.at.x, ACTIVATE(values.x));
        values = values.yzww;
    }
#endif
}

#endif
