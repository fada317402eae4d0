// sums += a @ b over one part of the inner axis, for integers and bools of any two dtypes.
//
// a is (batch, rows, inner), and b is (batch, inner, columns). The sums wrap in 32 bits, or with
// ops/wide.h in 64, so the parts may arrive in any order.
//
// Defines: A_DTYPE, B_DTYPE and ROWS. One invocation covers `depth` terms of ROWS by 4 results.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_typed_cs.h"
#include "ops/axes.h"
#include "ops/elementwise/lanes.h"
#include "ops/math.h"

SHADER_PARAMS_DECLARATION
{
    Tensor3DAttributes a_attrs;
    Tensor3DAttributes b_attrs;
    Tensor3DAttributes sums_attrs;
    uvec4 per_batch, per_part, per_row;  // divisors of the invocation's index
    uint jobs, rows, columns, inner, depth;
};

TENSOR_DECLARATION(0, sumsBuffer, uint, sums_ptr, sums_shift, 2, restrict);
TENSOR_DECLARATION(1, aBuffer, uint, a_ptr, a_shift, 2, readonly);
TENSOR_DECLARATION(2, bBuffer, uint, b_ptr, b_shift, 2, readonly);

#define AT(attrs, y, x) (attrs.offset_first_element_in_bytes + batch * attrs.stride_z + (y) * attrs.stride_y + (x) * attrs.stride_x)

#ifdef WIDE
#define Sum Uint64
#define READ READ_Uint64
#else
#define Sum uint
#define READ READ_uint
#endif
#define LOAD_TERM(dtype, ptr, at) READ(unused, dtype, LOAD_BITS(dtype, ptr, at))

void main()
{
    uint rest = gl_GlobalInvocationID.x;
    if (rest >= jobs) return;
    uint batch = gb_take(rest, per_batch), first = gb_take(rest, per_part) * depth;
    uint row = uint(ROWS) * gb_take(rest, per_row), across = per_row.x;

    // An invocation's columns lie `across` apart, so that a subgroup's loads from b coalesce.
    Sum sums[4 * ROWS];
    for (int n = 0; n < 4 * ROWS; ++n) sums[n] = READ(unused, DTYPE_UINT32, 0u);
    uvec2 a_at = AT(a_attrs, min(row + uvec2(0u, 1u), rows - 1u), first);
    uvec4 b_at = AT(b_attrs, first, min(rest + across * uvec4(0u, 1u, 2u, 3u), columns - 1u));
    for (uint k = min(depth, inner - first); k > 0u; --k) {
        Sum left[ROWS];
        for (int i = 0; i < ROWS; ++i) left[i] = LOAD_TERM(A_DTYPE, a_ptr, a_at[i]);
        for (int j = 0; j < 4; ++j) {
            Sum right = LOAD_TERM(B_DTYPE, b_ptr, b_at[j]);
            for (int i = 0; i < ROWS; ++i) sums[4 * i + j] = gb_add(sums[4 * i + j], gb_multiply(left[i], right));
        }
        a_at += a_attrs.stride_x;
        b_at += b_attrs.stride_y;
    }

    for (uint n = 0u; n < uint(4 * ROWS); ++n) {
        uint y = row + n / 4u, x = rest + across * (n % 4u), at = AT(sums_attrs, y, x) >> 2;
        if (y < rows && x < columns) {
#ifdef WIDE
            uint before = atomicAdd(sums_ptr[at], sums[n].low);
            atomicAdd(sums_ptr[at + 1u], sums[n].high + uint(before > ~sums[n].low));
#else
            atomicAdd(sums_ptr[at], sums[n]);
#endif
        }
    }
}
