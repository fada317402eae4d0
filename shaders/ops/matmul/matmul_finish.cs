// The second pass of split-K: adds up the parts and runs the epilogue (see ops/matmul/product.h).
//
// Here b holds the parts, each in the shape of dst. One invocation covers a quad of columns.
//
// Defines: BATCH, the parts whose loads are in flight at once.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/product.h"

void main()
{
    int tile = int(gl_GlobalInvocationID.x);
    if (tile >= int(tiles)) return;
    ivec3 matrix = take_matrix(tile);
    int row = take(tile, per_tile_line);
    Pixels pixels = pixels_of(4 * tile + LANES);
    Target target = target_of(matrix, pixels);
    ivec4 at = offsets_of(b_view, matrix, pixels) + row * b_view.row;

    vec4 sum = with_addends(vec4(0.0), target, row), total = vec4(0.0);
    for (int first = 0; first < parts; first += BATCH) {
        for (int i = 0; i < BATCH; ++i) {
            vec4 part = READ_QUAD(read_b, B_WIDTH, at + min(first + i, parts - 1) * part_stride);
            total += mix(vec4(0.0), part, bvec4(first + i < parts));
        }
    }
    store(total + sum, target, row);
}
