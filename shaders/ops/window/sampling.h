// What grid_sample.cs and roi_align.cs share. All three buffers hold float32.
//
// dst has the axes (item, channel, place), where an item is an image or a region, and a place is a
// point of its grid or one of its bins. One invocation covers one element of dst.

#ifndef GB_SAMPLING_H
#define GB_SAMPLING_H

#include "helpers_typed_cs.h"
#include "ops/axes.h"
#include "ops/math.h"

SHADER_PARAMS_DECLARATION
{
    VectorAttributes src_attrs;
    VectorAttributes places_attrs;
    VectorAttributes dst_attrs;
    uvec4 per_item, per_channel;  // divisors for gb_take
    ivec2 src_strides;            // of an image and a channel, in elements
    ivec2 dst_strides;            // of an item and a channel
    ivec3 src_size;               // x first
    int places_stride;            // of an item
    uint count;
    ivec2 bins;                   // these are for roi_align.cs
    int first_place, first_image, images;
};

TENSOR_DECLARATION(0, dstBuffer, float, dst_ptr, dst_shift, 2, restrict writeonly);
TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, restrict readonly);
TENSOR_DECLARATION(2, placesBuffer, float, places_ptr, places_shift, 2, restrict readonly);

#define FIRST(attrs) int(attrs.offset_first_element_in_bytes >> 2)

// (item, channel, place)
ivec3 own_element()
{
    uint place = gl_GlobalInvocationID.x, item = gb_take(place, per_item), channel = gb_take(place, per_channel);
    return ivec3(item, channel, place);
}

int plane_of(int image, int channel) { return FIRST(src_attrs) + image * src_strides.x + channel * src_strides.y; }

void store(ivec3 at, float value)
{
    dst_ptr[FIRST(dst_attrs) + at.x * dst_strides.x + at.y * dst_strides.y + at.z] = value;
}

#endif
