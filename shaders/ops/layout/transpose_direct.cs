// Copies src to dst, bit for bit, where dst is contiguous along x and src along y, for GPUs whose
// shared memory is no quicker than their cache. z and w count images.
//
// One invocation transposes a 4x4 block in registers. A work group covers a square of such blocks,
// so that it uses all of each cache line that it touches.
//
// Defines: DTYPE; SRC_VECTORS and DST_VECTORS, if that side is made of whole, aligned groups of four
// elements; and SRC_ELEMENT and DST_ELEMENT, the type of one access.

layout(local_size_x = LOCAL_SIZE_X) in;
#include "helpers_nd_cs.h"
#include "helpers_typed_cs.h"

SHADER_PARAMS_DECLARATION
{
    Tensor4DAttributes src_attrs;
    Tensor4DAttributes dst_attrs;
    uvec2 size;
    uvec2 tiles;
    uint depth;
};
#define VECTOR_SHIFT (DTYPE_SIZE(DTYPE) == 4 ? 4 : DTYPE_SIZE(DTYPE) + 1)
TENSOR_DECLARATION(0, srcBuffer, SRC_ELEMENT, src_ptr, src_shift, 0, readonly);
TENSOR_DECLARATION(1, dstBuffer, DST_ELEMENT, dst_ptr, dst_shift, 0, restrict);

uvec4 spread(uint word) { return uvec4(word) >> uvec4(0u, 8u, 16u, 24u) & 0xffu; }
uvec4 spread(uvec2 words) { return words.xxyy >> uvec4(0u, 16u, 0u, 16u) & 0xffffu; }
uvec4 spread(uvec4 words) { return words; }

#if DTYPE == DTYPE_UINT8
#define PACKED(lanes) (lanes.x | lanes.y << 8 | lanes.z << 16 | lanes.w << 24)
#elif DTYPE == DTYPE_UINT16
#define PACKED(lanes) (lanes.xz | lanes.yw << 16)
#else
#define PACKED(lanes) lanes
#endif

void main()
{
    uint row = gl_WorkGroupID.x / tiles.x, image = row / tiles.y;
    uvec2 block = uvec2(gl_LocalInvocationIndex % 8u, gl_LocalInvocationIndex / 8u);
    ivec2 corner = ivec2(32u * uvec2(gl_WorkGroupID.x - row * tiles.x, row - image * tiles.y) + 4u * block);
    ivec2 last = ivec2(size) - 1;
    if (any(greaterThan(corner, last))) return;
    int z = int(image % depth), w = int(image / depth);
    Tensor4DIterator src = CONVERT_TO_TENSOR4D_ITERATOR_NO_STEP(src_attrs, src_shift);
    Tensor4DIterator dst = CONVERT_TO_TENSOR4D_ITERATOR_NO_STEP(dst_attrs, dst_shift);

    uvec4 columns[4];
    for (int x = 0; x < 4; ++x) {
        uint from = tensor4D_offset_in_bytes(src, min(corner.x + x, last.x), corner.y, z, w);
#ifdef SRC_VECTORS
        columns[x] = spread(src_ptr[from >> VECTOR_SHIFT]);
#else
        for (int y = 0; y < 4; ++y) {
            uint at = from + uint(min(y, last.y - corner.y) * DTYPE_SIZE(DTYPE));
            columns[x][y] = GB_LOAD_BITS(DTYPE, src_ptr, at) & gb_mask(DTYPE);
        }
#endif
    }
    for (int y = 0; y < 4; ++y) {
        uvec4 lanes = uvec4(columns[0][y], columns[1][y], columns[2][y], columns[3][y]);
        uint to = tensor4D_offset_in_bytes(dst, corner.x, corner.y + y, z, w);
        if (corner.y + y > last.y) continue;
#ifdef DST_VECTORS
        dst_ptr[to >> VECTOR_SHIFT] = PACKED(lanes);
#else
        for (int x = 0; x < 4; ++x) {
            if (corner.x + x <= last.x) GB_STORE_BITS(DTYPE, dst_ptr, to + uint(x) * dst_attrs.stride_x, lanes[x]);
        }
#endif
    }
}
