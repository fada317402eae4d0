"""The ways in which existing dialect shaders lean on the host."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, assert_same, dialect, sample

pytestmark = pytest.mark.usefixtures("each_api")

HALVES_IN_PLACE = """
SHADER_PARAMS_DECLARATION { Tensor3DAttributes data_attrs; };
TENSOR_DECLARATION(1, dataBuffer, uvec4, data_ptr, data_shift, 4, restrict);
void main() {
    Tensor3DIterator it = CONVERT_TO_TENSOR3D_ITERATOR(data_attrs, data_shift);
    vec4 v[2] = LOAD_UNPACK8_CURRENT_ITEM_HALF(data_ptr, it);
    STORE_PACK8_CURRENT_ITEM_HALF(data_ptr, it, vec4[2](v[0] * 2.0 + 1.0, v[1] * 2.0 + 1.0));
}"""


@pytest.mark.parametrize(
    "key", [np.s_[:], np.s_[..., :27], np.s_[:, 1:, :, 3:30], np.s_[::-1, ..., ::2], np.s_[0, 0, 0]]
)
def test_packed_halves_in_place(key):
    x = sample((2, 3, 5, 32), "float16")
    tensor = gb.asarray(x)
    dialect(HALVES_IN_PLACE).run(data=tensor[key])
    x[key] = x[key].astype(np.float32) * 2 + 1
    assert_same(tensor, x)


def test_the_last_step_stays_out_of_the_padding():
    x = sample((3, 27), "float16")
    tensor = gb.asarray(x, padding=8)
    dialect(HALVES_IN_PLACE).run(data=tensor)
    assert_same(tensor.padded, np.pad(x.astype(np.float32) * 2 + 1, 8).astype(np.float16))


def test_per_channel_parameters_at_step_zero():
    kernel = dialect("""
        SHADER_PARAMS_DECLARATION {
            Tensor3DAttributes src_attrs;
            Tensor3DAttributes dst_attrs;
            VectorAttributes mean_attrs;
        };
        TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
        TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        TENSOR_DECLARATION(3, meanBuffer, float, mean_ptr, mean_shift, 2, readonly);
        void main() {
            Tensor3DIterator src = CONVERT_TO_TENSOR3D_ITERATOR(src_attrs, src_shift);
            Tensor3DIterator dst = CONVERT_TO_TENSOR3D_ITERATOR(dst_attrs, dst_shift);
            VectorIterator mean = CONVERT_TO_VECTOR_ITERATOR(mean_attrs, mean_shift);
            float m = LOAD(mean_ptr, TENSOR_OFFSET_ADVANCE(mean, gl_GlobalInvocationID.z));
            VSTORE4_CURRENT_ITEM(dst_ptr, dst, VLOAD4_CURRENT_ITEM(vec4, src_ptr, src) - m);
        }""")
    x, mean = sample((2, 3, 5, 7)), sample(3, seed=1)
    y = np.zeros_like(x)
    kernel.run(src=x, dst=y, mean=gb.Arg(mean, step=0), step=4)
    assert_same(y, x - mean[:, None, None])
    with pytest.raises(gb.ArgumentError, match=r"src needs \(2, 5, 3\).*mean needs \(1, 1, 1\)"):
        kernel.run(src=x, dst=y, mean=mean, step=4)


def test_block_transpose():
    kernel = dialect("""
        SHADER_PARAMS_DECLARATION { ImageAttributes src_attrs; ImageAttributes dst_attrs; };
        TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
        TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        void main() {
            ImageIterator src = CONVERT_TO_IMAGE_ITERATOR(src_attrs, src_shift);
            ImageIterator dst = CONVERT_TO_IMAGE_ITERATOR_NO_STEP(dst_attrs, dst_shift);
            uvec2 corner = 4u * gl_GlobalInvocationID.yx;
            mat4 block;
            for (int y = 0; y < 4; ++y) block[y] = VLOAD4(vec4, src_ptr, IMAGE_OFFSET(src, 0, y));
            block = transpose(block);
            for (uint y = 0u; y < 4u; ++y)
                VSTORE4(dst_ptr, IMAGE_OFFSET(dst, corner.x, corner.y + y), block[y]);
        }""")
    x = sample((2, 5, 7))
    whole = gb.full((2, 9, 9), -1.0)
    kernel.run(src=x, dst=whole[:, :7, :5], step=(4, 4))
    expected = np.pad(x.swapaxes(1, 2), [(0, 0), (0, 2), (0, 4)], constant_values=-1)
    assert_same(whole, expected)


@pytest.mark.parametrize("shape", [(2, 3, 5, 7), (1, 3, 1, 1)])
def test_padded_convolution_with_4d_weights(shape):
    kernel = dialect("""
        SHADER_PARAMS_DECLARATION {
            Tensor3DAttributes src_attrs;
            Tensor3DAttributes dst_attrs;
            Tensor3DAttributes weights_attrs;
            uint weights_stride_w;
            uint weights_depth;
        };
        TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
        TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        TENSOR_DECLARATION(3, weightsBuffer, float, weights_ptr, weights_shift, 2, readonly);
        void main() {
            ImageIterator src = CONVERT_TO_IMAGE_ITERATOR(src_attrs, src_shift);
            Tensor3DIterator dst = CONVERT_TO_TENSOR3D_ITERATOR(dst_attrs, dst_shift);
            Tensor3DIterator w = CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(weights_attrs, weights_shift);
            TENSOR_ITERATOR_ADVANCE_IN_BYTES(w, gl_GlobalInvocationID.z * weights_stride_w);
            float sum = 0.0;
            for (uint z = 0u; z < weights_depth; ++z) {
                for (int y = 0; y < 3; ++y)
                    sum += dot(VLOAD3(vec3, src_ptr, IMAGE_OFFSET(src, 0, y)),
                               VLOAD3(vec3, weights_ptr, TENSOR3D_OFFSET(w, 0, y, z)));
                TENSOR_ITERATOR_ADVANCE_IN_BYTES(src, src_attrs.stride_z);
            }
            STORE_CURRENT_ITEM(dst_ptr, dst, sum);
        }""")
    x, weights = np.abs(sample(shape)), np.abs(sample((4, 3, 3, 3), seed=1))
    y = gb.empty((shape[0], 4, *shape[2:]))
    source = gb.Arg(gb.asarray(x, padding=1), origin=(-1, -1, 0))
    kernel.run(src=source, dst=y, weights=gb.asarray(weights)[::-1], weights_depth=3)
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    assert_close(y, np.einsum("nchwij,ocij->nohw", windows, weights[::-1]))
    with pytest.raises(gb.ArgumentError, match="padding="):
        kernel.run(src=gb.Arg(x, origin=(-1, -1)), dst=y, weights=weights, weights_depth=3)


@pytest.mark.parametrize("step", [1, 4], ids=["in place", "on a copy"])
def test_border_fill(step):
    kernel = dialect("""
        SHADER_PARAMS_DECLARATION { Tensor3DAttributes buf_attrs; int width; int height; };
        TENSOR_DECLARATION(1, bufBuffer, float, buf_ptr, buf_shift, 2, restrict);
        void main() {
            ImageIterator it = CONVERT_TENSOR3D_TO_IMAGE_ITERATOR_NO_STEP(buf_attrs, buf_shift);
            ivec2 at = ivec2(gl_GlobalInvocationID.xy) - 2;
            ivec2 edge = clamp(at, ivec2(0), ivec2(width, height) - 1);
            if (at != edge) STORE(buf_ptr, IMAGE_OFFSET(it, at.x, at.y),
                                  LOAD(buf_ptr, IMAGE_OFFSET(it, edge.x, edge.y)));
        }""")
    x = sample((3, 5, 7))
    tensor = gb.asarray(x, padding=2)
    kernel.run(buf=tensor, width=7, height=5, global_size=(11, 9, 3), step=step)
    assert_same(tensor.padded, np.pad(x, [(0, 0), (2, 2), (2, 2)], "edge"))


def test_row_reduction():
    kernel = dialect("""
        SHADER_PARAMS_DECLARATION { ImageAttributes src_attrs, dst_attrs; uint width; };
        TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
        TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        void main() {
            ImageIterator src = CONVERT_TO_IMAGE_ITERATOR(src_attrs, src_shift);
            ImageIterator dst = CONVERT_TO_IMAGE_ITERATOR(dst_attrs, dst_shift);
            float most = LOAD_CURRENT_ITEM(src_ptr, src);
            for (uint x = 1u; x < width; ++x) most = max(most, src_ptr[IMAGE_OFFSET(src, x, 0)]);
            STORE_CURRENT_ITEM(dst_ptr, dst, most);
        }""")
    x, y = sample((3, 5, 7)), gb.empty((3, 5, 1))
    with pytest.raises(gb.ArgumentError, match=r"src needs \(7, 5, 1\), dst needs \(1, 5, 1\)"):
        kernel.run(src=x, dst=y, width=7)
    kernel.run(src=x, dst=y, width=7, global_size="dst")
    assert_same(y, x.max(-1, keepdims=True))


def test_a_row_of_length_one_broadcasts_across_a_vector():
    kernel = dialect("""
        SHADER_PARAMS_DECLARATION { ImageAttributes src_attrs, dst_attrs; };
        TENSOR_DECLARATION(1, srcBuffer, uvec2, src_ptr, src_shift, 3, readonly);
        TENSOR_DECLARATION(2, dstBuffer, vec4, dst_ptr, dst_shift, 4, writeonly);
        void main() {
            ImageIterator src = CONVERT_TO_IMAGE_ITERATOR(src_attrs, src_shift);
            ImageIterator dst = CONVERT_TO_IMAGE_ITERATOR(dst_attrs, dst_shift);
            STORE_CURRENT_ITEM(dst_ptr, dst, LOAD_UNPACK4_CURRENT_ITEM_HALF(src_ptr, src));
        }""")
    y = gb.empty((2, 3, 10))
    for shape in [(3, 1), (10,), (2, 1, 1), ()]:
        x = sample(shape, "float16")
        kernel.run(src=x, dst=y)
        assert_same(y, np.broadcast_to(x, y.shape).astype(np.float32))


def test_the_shader_walks_outer_axes_itself():
    kernel = dialect("""
        SHADER_PARAMS_DECLARATION { ImageAttributes src_attrs, dst_attrs; };
        TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
        TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        void main() {
            ImageIterator src = CONVERT_TO_IMAGE_ITERATOR(src_attrs, src_shift);
            ImageIterator dst = CONVERT_TO_IMAGE_ITERATOR(dst_attrs, dst_shift);
            STORE_CURRENT_ITEM(dst_ptr, dst, src_ptr[IMAGE_OFFSET(src, 0, 0)]
                                             + src_ptr[IMAGE_OFFSET(src, 0, 5)]);
        }""")
    x, y = sample((4, 5, 7)), gb.empty((5, 7))
    for source in (gb.asarray(x)[::2], x[::2]):
        kernel.run(src=gb.Arg(source, loop=False), dst=y)
        assert_same(y, x[0] + x[2])
