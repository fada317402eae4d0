// Tensors of four and five axes (w and v), and the offset of an element by its number.

#ifndef GB_HELPERS_ND_CS_H
#define GB_HELPERS_ND_CS_H

#include "helpers_cs.h"

struct Tensor4DAttributes {
    highp uint stride_x, step_x, stride_y, step_y, stride_z, step_z, stride_w, step_w;
    highp uint offset_first_element_in_bytes;
    highp uint padding1, padding2, padding3;
};

struct Tensor5DAttributes {
    highp uint stride_x, step_x, stride_y, step_y, stride_z, step_z, stride_w, step_w;
    highp uint stride_v, step_v;
    highp uint offset_first_element_in_bytes;
    highp uint padding;
};

struct Tensor4DIterator {
    highp int current_offset_in_bytes, stride_x, stride_y, stride_z, stride_w, element_shift;
};

struct Tensor5DIterator {
    highp int current_offset_in_bytes, stride_x, stride_y, stride_z, stride_w, stride_v;
    highp int element_shift;
};

#define GB_TENSOR4D(attrs, shift, moved) \
    Tensor4DIterator(GB_START(attrs, moved), GB_STRIDES_XYZ(attrs), int(attrs.stride_w), int(shift))
#define GB_TENSOR5D(attrs, shift, moved)                                                  \
    Tensor5DIterator(GB_START(attrs, moved), GB_STRIDES_XYZ(attrs), int(attrs.stride_w), \
                     int(attrs.stride_v), int(shift))
#define GB_STEP_WITHIN(attrs, depth) \
    GB_STEP_XY(attrs) + gl_GlobalInvocationID.z % uint(depth) * attrs.step_z
#define GB_VOLUME(depth) (gl_GlobalInvocationID.z / uint(depth))

// The invocation's z runs over z, then w, then v. `depth` and `batches` count the invocations
// along z and w.
#define CONVERT_TO_TENSOR4D_ITERATOR(attrs, shift, depth) \
    GB_TENSOR4D(attrs, shift, GB_STEP_WITHIN(attrs, depth) + GB_VOLUME(depth) * attrs.step_w)
#define CONVERT_TO_TENSOR5D_ITERATOR(attrs, shift, depth, batches)                \
    GB_TENSOR5D(attrs, shift, GB_STEP_WITHIN(attrs, depth)                        \
                              + GB_VOLUME(depth) % uint(batches) * attrs.step_w \
                              + GB_VOLUME(depth) / uint(batches) * attrs.step_v)
#define CONVERT_TO_TENSOR4D_ITERATOR_NO_STEP(attrs, shift) GB_TENSOR4D(attrs, shift, 0u)
#define CONVERT_TO_TENSOR5D_ITERATOR_NO_STEP(attrs, shift) GB_TENSOR5D(attrs, shift, 0u)

highp uint tensor4D_offset_in_bytes(
    Tensor4DIterator gb_it, highp int gb_x, highp int gb_y, highp int gb_z, highp int gb_w)
{
    return uint(gb_it.current_offset_in_bytes + gb_x * gb_it.stride_x + gb_y * gb_it.stride_y
                + gb_z * gb_it.stride_z + gb_w * gb_it.stride_w);
}

highp uint tensor5D_offset_in_bytes(Tensor5DIterator gb_it, highp int gb_x, highp int gb_y,
                                    highp int gb_z, highp int gb_w, highp int gb_v)
{
    return uint(gb_it.current_offset_in_bytes + gb_x * gb_it.stride_x + gb_y * gb_it.stride_y
                + gb_z * gb_it.stride_z + gb_w * gb_it.stride_w + gb_v * gb_it.stride_v);
}

#define TENSOR4D_OFFSET(it, x, y, z, w) \
    GB_ELEMENT(it, tensor4D_offset_in_bytes(it, int(x), int(y), int(z), int(w)))
#define TENSOR5D_OFFSET(it, x, y, z, w, v) \
    GB_ELEMENT(it, tensor5D_offset_in_bytes(it, int(x), int(y), int(z), int(w), int(v)))

// The element that is `index` after the iterator, in row order. `index` is below
// width * height * depth.
highp uint tensor3D_index_to_offset_in_bytes(Tensor3DIterator gb_it, highp uint gb_index,
    highp uint gb_width, highp uint gb_height, highp uint gb_depth)
{
    highp uint gb_row = gb_index / gb_width;
    return tensor3D_offset_in_bytes(gb_it, int(gb_index % gb_width), int(gb_row % gb_height),
                                    int(gb_row / gb_height % gb_depth));
}

#define TENSOR3D_INDEX_TO_OFFSET(it, index, width, height, depth) \
    GB_ELEMENT(it, tensor3D_index_to_offset_in_bytes(              \
        it, uint(index), uint(width), uint(height), uint(depth)))

#endif
