// From an element's flat index, in row-major order, to its offset in a view of up to eight axes.
//
// The three innermost strides come from the view's Tensor3DAttributes, and the rest from Axes.
//
// Defines: FEW_AXES, if no view has more than three. Without a loop over the outer axes, a GPU can
// compute the next address while it waits for a load.

#ifndef GB_AXES_H
#define GB_AXES_H

#include "helpers_cs.h"

// Each vector is (elements in one step of an axis, multiplier, shift, stride).
struct Axes {
    uvec4 row, plane;
    uvec4 outer[5];
    uint outer_count;
};

// Division by a magic number: returns index / axis.x, and leaves the remainder in `index`, which
// must be below 2^31. The host makes `axis`, called a divisor, with `divisor` in ops/axes.py.
uint gb_take(inout uint index, uvec4 axis)
{
    uint high, low;
    umulExtended(index << 1, axis.y, high, low);
    high >>= axis.z;
    index -= high * axis.x;
    return high;
}

#ifdef FEW_AXES
#define GB_OUTER_COUNT(axes) 0u
#else
#define GB_OUTER_COUNT(axes) axes.outer_count
#endif

// Sets `at` to the offset of element `number`, in bytes from the start of the binding. It is a
// macro because a function would copy the axes out of the uniform block.
#define GB_LOCATE(at, number, attrs, axes) GB_STATEMENT(                           \
    uint rest = number;                                                            \
    Tensor3DIterator it = CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(attrs, 0);          \
    for (uint k = 0u; k < GB_OUTER_COUNT(axes); ++k) {                             \
        uvec4 axis = axes.outer[k];                                                \
        TENSOR_ITERATOR_ADVANCE_IN_BYTES(it, gb_take(rest, axis) * axis.w);        \
    }                                                                              \
    uint z = gb_take(rest, axes.plane);                                            \
    uint y = gb_take(rest, axes.row);                                              \
    at = tensor3D_offset_in_bytes(it, int(rest), int(y), int(z)))

#define GB_LOCATOR(function, attrs, axes) \
    uint function(uint number) { uint at; GB_LOCATE(at, number, attrs, axes); return at; }

#endif
