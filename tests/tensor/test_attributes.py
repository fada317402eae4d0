import dataclasses

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.kernel.kernel import definition_of
from tests.support import dialect

STRUCTS = {
    gb.VectorAttributes: 16,
    gb.ImageAttributes: 32,
    gb.Tensor3DAttributes: 32,
    gb.Tensor4DAttributes: 48,
    gb.Tensor5DAttributes: 48,
}


@pytest.mark.parametrize("struct", STRUCTS)
def test_packing_matches_the_drivers_offsets(struct, each_api):
    kernel = dialect(f"""
        #include "helpers_nd_cs.h"
        SHADER_PARAMS_DECLARATION {{ {struct.__name__} probe; uint after; }};
        TENSOR_DECLARATION(1, dstBuffer, uint, dst_ptr, dst_shift, 2, writeonly);
        void main() {{ dst_ptr[0] = probe.stride_x + after; }}""")
    parameters = definition_of(kernel).compile(each_api).interface.parameters
    offsets = {leaf.path[-1]: leaf.offset for leaf in parameters["probe"].leaves}
    attributes = struct(*range(1, len(dataclasses.fields(struct)) + 1))
    words = np.frombuffer(attributes.pack(), np.uint32)
    assert words.nbytes == parameters["after"].leaves[0].offset == STRUCTS[struct]
    for name, value in dataclasses.asdict(attributes).items():
        assert words[offsets[name] // 4] == value


def test_of_a_view():
    view = gb.zeros((3, 5, 8), "float16")[1:, ::2, 2:]
    assert gb.Tensor3DAttributes.of(view, (4, 2)) == gb.Tensor3DAttributes(2, 8, 32, 64, 80, 80, 84)
    assert gb.ImageAttributes.of(view, 0) == gb.ImageAttributes(2, 0, 32, 0, 84)
    backwards = gb.VectorAttributes.of(np.zeros(4, np.float32)[::-1])
    assert backwards == gb.VectorAttributes(2**32 - 4, 2**32 - 4, 12)
