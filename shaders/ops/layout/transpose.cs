// Copies src to dst, bit for bit, where dst is contiguous along x and src along y.
//
// A work group moves one TILE by TILE square of one image through shared memory, so that both its
// loads and its stores coalesce. The axes z and w count images.
//
// Defines: DTYPE, TILE, and WHOLE_WORDS if each row of dst is made of whole 32-bit words.

layout(local_size_x = LOCAL_SIZE_X, local_size_y = LOCAL_SIZE_Y) in;
#pragma optionNV(unroll all)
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
TENSOR_DECLARATION(0, srcBuffer, uint, src_ptr, src_shift, 2, readonly);
TENSOR_DECLARATION(1, dstBuffer, uint, dst_ptr, dst_shift, 2, restrict);

#ifdef WHOLE_WORDS
#define PER_STORE (4 / DTYPE_SIZE(DTYPE))
#else
#define PER_STORE 1
#endif
#define GROUP (LOCAL_SIZE_X * LOCAL_SIZE_Y)

shared uint tile[TILE][TILE + 1];  // the extra column avoids bank conflicts

void main()
{
    uint row = gl_WorkGroupID.x / tiles.x, image = row / tiles.y;
    ivec2 corner = TILE * ivec2(gl_WorkGroupID.x - row * tiles.x, row - image * tiles.y);
    int z = int(image % depth), w = int(image / depth);
    Tensor4DIterator src = CONVERT_TO_TENSOR4D_ITERATOR_NO_STEP(src_attrs, src_shift);
    Tensor4DIterator dst = CONVERT_TO_TENSOR4D_ITERATOR_NO_STEP(dst_attrs, dst_shift);

    uint loaded[TILE * TILE / GROUP];  // all in flight before any is stored
    for (int pass = 0; pass < TILE * TILE / GROUP; ++pass) {
        uint k = uint(pass * GROUP) + gl_LocalInvocationIndex;
        ivec2 local = ivec2(k / uint(TILE), k % uint(TILE)), at = min(corner + local, ivec2(size) - 1);
        uint from = tensor4D_offset_in_bytes(src, at.x, at.y, z, w);
        loaded[pass] = GB_LOAD_BITS(DTYPE, src_ptr, from) & gb_mask(DTYPE);
    }
    for (int pass = 0; pass < TILE * TILE / GROUP; ++pass) {
        uint k = uint(pass * GROUP) + gl_LocalInvocationIndex;
        tile[k % uint(TILE)][k / uint(TILE)] = loaded[pass];
    }
    memoryBarrierShared();
    barrier();
    for (int pass = 0; pass < TILE * TILE / GROUP / PER_STORE; ++pass) {
        uint k = (uint(pass * GROUP) + gl_LocalInvocationIndex) * uint(PER_STORE);
        ivec2 local = ivec2(k % uint(TILE), k / uint(TILE)), at = corner + local;
        uint bits = 0u;
        for (int lane = 0; lane < PER_STORE; ++lane) {
            bits |= tile[local.y][local.x + lane] << 8 * DTYPE_SIZE(DTYPE) * lane;
        }
        if (all(lessThan(at, ivec2(size)))) {
            uint to = tensor4D_offset_in_bytes(dst, at.x, at.y, z, w);
            GB_STORE_BITS(PER_STORE > 1 ? DTYPE_UINT32 : DTYPE, dst_ptr, to, bits);
        }
    }
}
