"""Every macro of helpers_cs.h, on the default device's API."""

import re
from pathlib import Path

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, dialect

WORDS = {"float": 1, "uint": 1, "uvec2": 2, "uvec4": 4, "vec4": 4, "vec4[2]": 8}


def test_every_public_macro_is_tested_here():
    defined = re.findall(r"#define (?!GB_)(\w+)", (gb.include_dir() / "helpers_cs.h").read_text())
    names = set(re.findall(r"\w+", Path(__file__).read_text()))
    names |= {twin(name) for name, *_ in LOADS + STORES}
    assert not set(defined) - names


def test_iterators_and_offsets():
    expressions = {
        "CURRENT_ITEM_OFFSET_IN_BYTES(CONVERT_TO_VECTOR_ITERATOR(src_attrs, 2))": "o + X",
        "CURRENT_ITEM_OFFSET_IN_BYTES(CONVERT_TO_IMAGE_ITERATOR(src_attrs, 2))": "o + X + Y",
        "CURRENT_ITEM_OFFSET_IN_BYTES(t)": "t",
        "CURRENT_ITEM_OFFSET_IN_BYTES(CONVERT_TO_VECTOR_ITERATOR_NO_STEP(src_attrs, 2))": "o",
        "CURRENT_ITEM_OFFSET_IN_BYTES(CONVERT_TO_IMAGE_ITERATOR_NO_STEP(src_attrs, 2))": "o",
        "CURRENT_ITEM_OFFSET_IN_BYTES(CONVERT_TO_TENSOR3D_ITERATOR_NO_STEP(src_attrs, 2))": "o",
        "CURRENT_ITEM_OFFSET_IN_BYTES(image)": "t",
        "CURRENT_ITEM_OFFSET_IN_BYTES(CONVERT_TENSOR3D_TO_IMAGE_ITERATOR_NO_STEP(src_attrs, 2))": "o + Z",  # noqa: E501
        "CURRENT_ITEM_OFFSET(t)": "t // 4",
        "VECTOR_OFFSET(vector, -1)": "(o + X - 4) // 4",
        "IMAGE_OFFSET(image, 1u, -1)": "(t + 4 - 32) // 4",
        "TENSOR3D_OFFSET(t, -2, 1u, 1 + 1)": "(t - 8 + 32 + 2 * 224) // 4",
        "vector_offset_in_bytes(vector, 3)": "o + X + 12",
        "image_offset_in_bytes(image, -1, 2)": "t - 4 + 64",
        "tensor3D_offset_in_bytes(t, 1, -1, 1)": "t + 4 - 32 + 224",
        "TENSOR_OFFSET_ADVANCE(t, -3)": "t // 4 - 3",
        "TENSOR_OFFSET_ADVANCE_IN_BYTES(t, 24u)": "t // 4 + 6",
        "uint(t.stride_x + t.stride_y + t.stride_z + t.element_shift)": "4 + 32 + 224 + 2",
        "(TENSOR_ITERATOR_ADVANCE(t, 2u), CURRENT_ITEM_OFFSET_IN_BYTES(t))": "t + 8",
        "(TENSOR_ITERATOR_ADVANCE_IN_BYTES(t, -12), CURRENT_ITEM_OFFSET_IN_BYTES(t))": "t - 4",
        "(SET_TENSOR_ITERATOR_OFFSET_IN_BYTES(t, 40u), CURRENT_ITEM_OFFSET(t))": "10",
    }
    stores = "\n".join(f"dst_ptr[at + {k}u] = {code};" for k, code in enumerate(expressions))
    kernel = dialect(f"""
        SHADER_PARAMS_DECLARATION {{ Tensor3DAttributes src_attrs; }};
        TENSOR_DECLARATION(1, dstBuffer, uint, dst_ptr, dst_shift, 2, writeonly);
        void main() {{
            uvec3 id = gl_GlobalInvocationID;
            uint at = ((id.z * 2u + id.y) * 4u + id.x) * {len(expressions)}u;
            Tensor3DIterator t = CONVERT_TO_TENSOR3D_ITERATOR(src_attrs, dst_shift);
            ImageIterator image = CONVERT_TENSOR3D_TO_IMAGE_ITERATOR(src_attrs, 2);
            VectorIterator vector = CONVERT_TO_VECTOR_ITERATOR(src_attrs, 2u);
            {stores}
        }}""")
    found = np.zeros((3, 2, 4, len(expressions)), np.uint32)
    kernel.run(src=gb.Arg(gb.zeros((3, 7, 8))[:, 1:], (2, 3)), dst=found, global_size="src")
    z, y, x = np.indices((3, 2, 4))
    names = {"o": 32, "X": 8 * x, "Y": 96 * y, "Z": 224 * z, "t": 32 + 8 * x + 96 * y + 224 * z}
    for k, (code, formula) in enumerate(expressions.items()):
        assert (found[..., k] == eval(formula, names)).all(), code


def twin(name):
    return re.sub(r"(_HALF|_U8|)$", r"_CURRENT_ITEM\1", name, count=1)


# The macro, the buffer's element, the value's type, and the dtype that is stored.
LOADS = [
    ("LOAD", "vec4[2]", "vec4[2]", "float32"),
    ("VLOAD2", "vec4", "vec4[2]", "float32"),
    ("VLOAD3", "float", "vec3", "float32"),
    ("VLOAD4", "uint", "uvec4", "uint32"),
    ("VLOAD5", "float", "float[5]", "float32"),
    ("LOAD_UNPACK2_HALF", "uint", "vec2", "float16"),
    ("VLOAD2_UNPACK4_HALF", "uint", "vec4", "float16"),
    ("VLOAD3_UNPACK6_HALF", "uint", "vec2[3]", "float16"),
    ("VLOAD4_UNPACK8_HALF", "uint", "vec4[2]", "float16"),
    ("LOAD_UNPACK4_HALF", "uvec2", "vec4", "float16"),
    ("VLOAD2_UNPACK8_HALF", "uvec2", "vec4[2]", "float16"),
    ("VLOAD3_UNPACK12_HALF", "uvec2", "vec4[3]", "float16"),
    ("LOAD_UNPACK8_HALF", "uvec4", "vec4[2]", "float16"),
    ("LOAD_UNPACK4_U8", "uint", "uvec4", "uint8"),
]
STORES = [
    ("STORE", "vec4[2]", "vec4[2]", "float32"),
    ("VSTORE2", "vec4", "vec4[2]", "float32"),
    ("VSTORE3", "float", "vec3", "float32"),
    ("VSTORE4", "uint", "uvec4", "uint32"),
    ("VSTORE5", "float", "float[5]", "float32"),
    ("STORE_PACK2_HALF", "uint", "vec2", "float16"),
    ("VSTORE2_PACK4_HALF", "uint", "vec4", "float16"),
    ("VSTORE4_PACK8_HALF", "uint", "vec4[2]", "float16"),
    ("STORE_PACK4_HALF", "uvec2", "vec4", "float16"),
    ("VSTORE2_PACK8_HALF", "uvec2", "vec4[2]", "float16"),
    ("STORE_PACK8_HALF", "uvec4", "vec4[2]", "float16"),
    ("STORE_PACK4_U8", "uint", "uvec4", "uint8"),
]


def lanes_of(value_type):
    """The subscripts that reach each scalar of a value."""
    lengths = [int(digit) for digit in re.findall(r"\d", value_type)][::-1]
    return ["".join(f"[{i}]" for i in index) for index in np.ndindex(*lengths)]


def moving_kernel(element, lanes, body):
    shift = (4 * WORDS[element]).bit_length() - 1
    return dialect(f"""
        SHADER_PARAMS_DECLARATION {{ VectorAttributes data_attrs; }};
        TENSOR_DECLARATION(1, dataBuffer, {element}, data_ptr, data_shift, {shift}, restrict);
        TENSOR_DECLARATION(2, flatBuffer, float, flat_ptr, flat_shift, 2, restrict);
        void main() {{
            VectorIterator it = CONVERT_TO_VECTOR_ITERATOR(data_attrs, data_shift);
            uint at = gl_GlobalInvocationID.x * {len(lanes)}u;
            bool is_even = gl_GlobalInvocationID.x % 2u == 0u;
            {body}
        }}""")


@pytest.mark.parametrize(("name", "element", "value_type", "dtype"), LOADS)
def test_load(name, element, value_type, dtype):
    lanes = lanes_of(value_type)
    typed = f"{value_type}, " if re.fullmatch(r"VLOAD\d", name) else ""
    body = f"""
        {value_type} value;
        if (is_even) value = {name}({typed}data_ptr, int(CURRENT_ITEM_OFFSET(it)));
        else value = {twin(name)}({typed}data_ptr, it);
        {"".join(f"flat_ptr[at + {k}u] = float(value{lane});" for k, lane in enumerate(lanes))}"""
    data = (np.arange(4 * len(lanes)) * 5 + 3).astype(dtype)
    flat = np.zeros(data.size, np.float32)
    moving_kernel(element, lanes, body).run(data=data, flat=flat, step=len(lanes))
    assert_same(flat, data.astype(np.float32))


@pytest.mark.parametrize(("name", "element", "value_type", "dtype"), STORES)
def test_store_is_one_statement(name, element, value_type, dtype):
    lanes = lanes_of(value_type)
    scalar = "uint" if value_type.startswith("u") else "float"
    body = f"""
        {value_type} value;
        {"".join(f"value{lane} = {scalar}(flat_ptr[at + {k}u]);" for k, lane in enumerate(lanes))}
        if (gl_GlobalInvocationID.x < 3u)
            if (is_even) {name}(data_ptr, int(CURRENT_ITEM_OFFSET(it)), value);
            else {twin(name)}(data_ptr, it, value);"""
    flat = np.arange(4 * len(lanes), dtype=np.float32) * 5 + 3
    data = np.ones(flat.size, dtype)
    moving_kernel(element, lanes, body).run(data=data, flat=flat, step=len(lanes))
    flat[3 * len(lanes) :] = 1
    assert_same(data, flat.astype(dtype))


def test_vector_stores_read_before_they_write():
    kernel = dialect("""
        TENSOR_DECLARATION(1, aBuffer, float, a_ptr, a_shift, 2, restrict);
        TENSOR_DECLARATION(2, bBuffer, uint, b_ptr, b_shift, 2, restrict);
        void main() {
            VSTORE4(a_ptr, 0, VLOAD4(vec4, a_ptr, 0).wzyx);
            VSTORE2(a_ptr, 4, vec4(LOAD(a_ptr, 5), LOAD(a_ptr, 4), 0, 0));
            VSTORE2_PACK4_HALF(b_ptr, 0, VLOAD2_UNPACK4_HALF(b_ptr, 0).wzyx);
        }""")
    a, b = np.arange(6, dtype=np.float32), np.arange(4, dtype=np.float16)
    kernel.run(a=a, b=b, global_size=1)
    assert a.tolist() == [3, 2, 1, 0, 5, 4]
    assert b.tolist() == [3, 2, 1, 0]


def test_iterators_move_in_a_for_header():
    kernel = dialect("""
        SHADER_PARAMS_DECLARATION { VectorAttributes src_attrs; };
        TENSOR_DECLARATION(1, srcBuffer, vec4, src_ptr, src_shift, 4, readonly);
        TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        void main() {
            VectorIterator it = CONVERT_TO_VECTOR_ITERATOR_NO_STEP(src_attrs, src_shift);
            float total = 0.0;
            for (int k = 0; k < 3; ++k, TENSOR_ITERATOR_ADVANCE(it, 1))
                total += LOAD_CURRENT_ITEM(src_ptr, it).y + LOAD_CURRENT_ITEM(src_ptr, it)[3];
            STORE(dst_ptr, 0, total);
        }""")
    total = np.zeros(1, np.float32)
    kernel.run(src=np.arange(12.0), dst=total, global_size=1)
    assert total[0] == 1 + 3 + 5 + 7 + 9 + 11


@pytest.mark.usefixtures("each_api")
def test_the_header_leaves_common_names_and_precision_alone():
    kernel = gb.Kernel.from_source("""
        layout(local_size_x = 1) in;
        precision mediump float;
        #define value 1
        #define data 2
        #include "helpers_cs.h"
        #undef value
        #undef data
        #include "helpers_cs.h"
        #define ADD_OP(a, b) ((a) + (b))
        #define CLAMP(a, b, c) min(max(a, b), c)
        #define DATA_TYPE uint
        TENSOR_DECLARATION(1, aBuffer, DATA_TYPE, a_ptr, a_shift, 2, restrict);
        void main() {
            a_ptr[1] = floatBitsToUint(LOAD_UNPACK2_HALF(a_ptr, 0).r
                                       * LOAD_UNPACK2_HALF(a_ptr, 0).g);
        }""")
    a = np.array([300, 301, 0, 0], np.float16)
    kernel.run(a=a, global_size=1)
    assert a.view(np.float32)[1] == 300 * 301
