"""Rows that end inside a buffer element: which inputs get zeros there, and which get data."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same

PAIR = "LOAD_UNPACK2_CURRENT_ITEM_HALF(w_ptr, w)"
NEXT_CHANNEL = "TENSOR_ITERATOR_ADVANCE_IN_BYTES(w, w_attrs.stride_z);"


def read(weights, body, count, **arguments):
    """What a shader puts into `y` from float16 weights, of which it takes one filter."""
    kernel = gb.Kernel.from_source(
        f"""#include "helpers_cs.h"
        SHADER_PARAMS_DECLARATION {{ Tensor3DAttributes w_attrs; uint w_stride_w, chosen; }};
        TENSOR_DECLARATION(1, W, uint, w_ptr, w_shift, 2, readonly);
        layout(binding = 2) buffer Y {{ float y[]; }};
        void main() {{
            Tensor3DIterator w = CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(w_attrs, w_shift);
            TENSOR_ITERATOR_ADVANCE_IN_BYTES(w, chosen * w_stride_w);
            for (int k = 0; k < {count};) {{ {body} }}
        }}""",
        check=True,
    )
    y = np.zeros(count, "float32")
    kernel.run(w=weights, y=y, global_size=1, **{"chosen": 0, **arguments})
    return y


TAKE_PAIR = f"vec2 v = {PAIR}; y[k++] = v.x; y[k++] = v.y;"


@pytest.mark.parametrize(
    "body",
    [
        f"{TAKE_PAIR} {NEXT_CHANNEL} {NEXT_CHANNEL}",
        f"y[k++] = {PAIR}.x; {NEXT_CHANNEL}",
        f"{TAKE_PAIR} TENSOR_ITERATOR_ADVANCE(w, 1);",
        "vec2 v = LOAD_UNPACK2_HALF(w_ptr, TENSOR3D_OFFSET(w, 0, 0, k));"
        "y[k++] = v.x; y[k++] = v.y;",
    ],
    ids=["pairs by stride", "singly by stride", "pairs by words", "pairs by offset"],
)
def test_the_weights_of_a_pointwise_convolution(body):
    weights = np.arange(1, 13, dtype="float16").reshape(3, 4, 1, 1)
    assert_same(read(weights, body, 4, chosen=1), np.float32([5, 6, 7, 8]))


def test_one_word_holds_two_channels():
    assert read(np.float16([3, 4]).reshape(2, 1, 1), TAKE_PAIR, 2).tolist() == [3, 4]


def test_a_shader_without_strides_gets_dense_rows():
    weights = np.arange(6, dtype="float16").reshape(1, 3, 2).transpose(0, 2, 1)
    body = f"{TAKE_PAIR} TENSOR_ITERATOR_ADVANCE(w, 1);"
    assert_same(read(weights, body, 6), weights.ravel().astype("float32"))


def test_a_shader_that_walks_planes_gets_zeros():
    body = """for (int row = 0; row < 1; ++row)
        y[k] += dot(LOAD_UNPACK2_HALF(w_ptr, TENSOR3D_OFFSET(w, 0, row, k)), vec2(1)); ++k;"""
    assert read(np.float16([3, 4]).reshape(2, 1, 1), body, 2).tolist() == [3, 4]
