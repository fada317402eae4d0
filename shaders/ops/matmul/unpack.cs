// dst = rows of a matrix of quantized elements (see ops/matmul/codes.h). dst is contiguous.
//
// Defines: DTYPE of dst; BITS and PARTS of the codes; INDEXED if `rows` holds the indices of the
// rows to take, where a negative one counts from the end. One invocation covers one element.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_typed_cs.h"
#include "ops/matmul/codes.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes dst_attrs;
    VectorAttributes rows_attrs;
    Codes codes;
    uvec4 per_row;
    ivec2 strides;  // of a row and a column
    int first, height;
    uint count;
};

TENSOR_DECLARATION(0, dstBuffer, uint, dst_ptr, dst_shift, 2, restrict);
TENSOR_DECLARATION(1, wordsBuffer, uint, words_ptr, words_shift, 2, restrict readonly);
#ifdef INDEXED
TENSOR_DECLARATION(2, rowsBuffer, int, rows_ptr, rows_shift, 2, restrict readonly);
#endif

CODE_READER(block_of, run, read, words_ptr, codes, BITS, PARTS)

void main()
{
    uint index = gl_GlobalInvocationID.x, column = index;
    if (index >= count) return;
    int row = int(gb_take(column, per_row));
#ifdef INDEXED
    row = rows_ptr[int(rows_attrs.offset_first_element_in_bytes >> 2) + row];
    row = clamp(row < 0 ? row + height : row, 0, height - 1);
#endif
    float value = read(first + row * strides.x + int(column) * strides.y).x;
    int bytes = int(dst_attrs.offset_first_element_in_bytes) + int(index) * DTYPE_SIZE(DTYPE);
    STORE_TYPED(DTYPE, dst_ptr, bytes, value);
}
