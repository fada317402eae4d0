// dst = how many elements of the sorted `table` come before `value`, by bisection. Any two dtypes
// compare exactly, and NaN comes last.
//
// Defines: TABLE_DTYPE; KEY and READ_KEY, the type that they compare in and its macro; RIGHT, to
// count equal elements too; and those of ops/elementwise/loop.h.
// One invocation covers up to 16 bytes of dst.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "ops/elementwise/formulas.h"
#define OWN_PARAMS VectorAttributes table_attrs; uint size;
#include "ops/elementwise/loop.h"

TENSOR_DECLARATION(3, tableBuffer, uint, table_ptr, table_shift, 2, readonly);

bool precedes(KEY a, KEY b)
{
#ifdef GB_COMPLEX_H
    // As NumPy sorts them: numbers, then a NaN in the imaginary part, in the real part, and in both.
    ivec2 ranks = 2 * ivec2(gb_is_nan(a.re), gb_is_nan(b.re)) + ivec2(gb_is_nan(a.im), gb_is_nan(b.im));
    if (ranks.x != ranks.y) return ranks.x < ranks.y;
    return ranks.x < 2 && a.re != b.re ? a.re < b.re : COMPARE(a.im, <, b.im);
#else
    vec2 deciding = gb_deciding(a, b);
    return !gb_is_nan(a.x) && (gb_is_nan(b.x) || deciding.x < deciding.y);
#endif
}

Bits compute(uint index, KEY value)
{
    uint low = 0u, high = size;
    while (low < high) {
        uint middle = (low + high) / 2u;
        uint at = table_attrs.offset_first_element_in_bytes + middle * table_attrs.stride_x;
        KEY entry = READ_KEY(table_attrs, TABLE_DTYPE, LOAD_BITS(TABLE_DTYPE, table_ptr, at));
#ifdef RIGHT
        bool is_before = !precedes(value, entry);
#else
        bool is_before = precedes(entry, value);
#endif
        low = is_before ? middle + 1u : low;
        high = is_before ? high : middle;
    }
    return Bits(low);
}
