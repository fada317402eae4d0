// What the sorting shaders share: rows of src, their keys, and the stores of their results.
//
// Defines:
//   DTYPE       of the elements
//   VALUES      store the elements, bit for bit, in `values`
//   POSITIONS   store each element's original index in its row, in `positions`
//   ORIGINS     an earlier pass has moved the elements, and `origins` holds their original indices
//   VALUES_SLOT the binding of `values`: one that is free, since ES 3.1 may have only four
// The including shader defines OWN_PARAMS, as more members of the uniform block.

#ifndef GB_ORDER_H
#define GB_ORDER_H

#include "helpers_typed_cs.h"

SHADER_PARAMS_DECLARATION
{
    ImageAttributes src_attrs;
    ImageAttributes origins_attrs;
    ImageAttributes values_attrs;
    ImageAttributes positions_attrs;
    uint width;           // the elements of a row that this dispatch covers
    uint first_position;  // the index of the first of them in the whole row
    uint flip;            // all ones for a descending order
    OWN_PARAMS
};

TENSOR_DECLARATION(0, srcBuffer, uint, src_ptr, src_shift, 2, readonly);
#ifdef ORIGINS
TENSOR_DECLARATION(2, originsBuffer, uint, origins_ptr, origins_shift, 2, readonly);
#endif
#ifdef POSITIONS
TENSOR_DECLARATION(3, positionsBuffer, uint, positions_ptr, positions_shift, 2, writeonly);
#endif
#ifdef VALUES
TENSOR_DECLARATION(VALUES_SLOT, valuesBuffer, uint, values_ptr, values_shift, 2, restrict);
#endif

// Every row is contiguous.
#define AT(attrs, size, row, column) \
    (attrs.offset_first_element_in_bytes + (row) * attrs.stride_y + (column) * uint(size))

#define SYNCHRONIZE memoryBarrierShared(); barrier()

uint load_value(uint row, uint column)
{
    return GB_LOAD_BITS(DTYPE, src_ptr, AT(src_attrs, DTYPE_SIZE(DTYPE), row, column)) & gb_mask(DTYPE);
}

// The sort key of an element: an unsigned integer of the same width that has the same order. Every
// NaN comes after infinity, and the two zeros are equal.
uint key_of(uint bits)
{
    uint ones = gb_mask(DTYPE), middle = ones / 2u + 1u, size = bits & ones / 2u, key = bits;
    if (DTYPE_IS_FLOAT(DTYPE)) {
        bool is_nan = size > (DTYPE == DTYPE_FLOAT32 ? 0x7f800000u : 0x7c00u);
        // NVIDIA compiles nested `?:` to branches, which would serialize the loads. So this uses
        // masks.
        uint minus = 0u - uint(bits >= middle);
        key = middle + ((size ^ minus) - minus) | 0u - uint(is_nan);
    }
    if (DTYPE_IS_SIGNED(DTYPE)) key = bits ^ middle;
    if (DTYPE == DTYPE_BOOL) key = min(bits, 1u);
    return (key ^ flip) & ones;
}

#ifdef VALUES
void store_value(uint row, uint column, uint bits)
{
    GB_STORE_BITS(DTYPE, values_ptr, AT(values_attrs, DTYPE_SIZE(DTYPE), row, column), bits);
}
#endif

#ifdef POSITIONS
uint load_position(uint row, uint column)
{
#ifdef ORIGINS
    return origins_ptr[AT(origins_attrs, 4, row, column) >> 2];
#else
    return first_position + column;
#endif
}

void store_position(uint row, uint column, uint position)
{
    positions_ptr[AT(positions_attrs, 4, row, column) >> 2] = position;
}
#endif

#endif
