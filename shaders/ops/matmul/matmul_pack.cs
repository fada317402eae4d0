// Copies an operand into the aligned vectors that matmul_mobile.cs reads (see ops/matmul/mobile.h).
//
// Either operand is passed as b, and dst gets its matrix. With WINDOW that is im2col, with zeros
// for the padding. In dst, strips lie `part_stride` apart. One invocation covers a quad of columns
// at `part_length` values of k.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/matmul/mobile.h"

void main()
{
    Place place = find_place();
    if (!place.exists) return;
    Columns quad = b_columns(place.matrix, pixels_of(place));
    ivec4 at = ivec4(start_of(dst_view, place.matrix) + place.strip * part_stride + 4 * place.quad);
    int start = place.block * part_length;
    for (int k = start; k < min(start + part_length, rows); k += B_DEPTH) {
        mat4 values = b_block(quad, k);
        for (int d = 0; d < B_DEPTH; ++d) store(values[d], Target(at, at, at, bvec4(true), 0), k + d);
    }
}
