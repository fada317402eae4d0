"""What a public header defines is public for good, and takes that name from every shader."""

import re

import pytest

import gles_backend as gb
from tests.support import ROOT

ITERATORS = """CONVERT_TO_VECTOR_ITERATOR CONVERT_TO_IMAGE_ITERATOR CONVERT_TO_TENSOR3D_ITERATOR
    CONVERT_TENSOR3D_TO_IMAGE_ITERATOR CONVERT_TO_TENSOR4D_ITERATOR CONVERT_TO_TENSOR5D_ITERATOR"""
ACCESSES = """LOAD VLOAD2 VLOAD3 VLOAD4 VLOAD5 STORE VSTORE2 VSTORE3 VSTORE4 VSTORE5
    LOAD_UNPACK2_HALF LOAD_UNPACK4_HALF LOAD_UNPACK8_HALF LOAD_UNPACK4_U8 VLOAD2_UNPACK4_HALF
    VLOAD3_UNPACK6_HALF VLOAD4_UNPACK8_HALF VLOAD2_UNPACK8_HALF VLOAD3_UNPACK12_HALF
    STORE_PACK2_HALF STORE_PACK4_HALF STORE_PACK8_HALF STORE_PACK4_U8 VSTORE2_PACK4_HALF
    VSTORE2_PACK8_HALF VSTORE4_PACK8_HALF"""
# docs/dialect.md gives the rule for these, and lists all others.
TWINS = {
    **{name: f"{name}_NO_STEP" for name in ITERATORS.split()},
    **{n: re.sub("(_HALF|_U8|)$", r"_CURRENT_ITEM\1", n, count=1) for n in ACCESSES.split()},
}
NAMES = {
    "helpers_cs.h": f"""{ACCESSES} SHADER_PARAMS_DECLARATION TENSOR_DECLARATION
        VectorAttributes ImageAttributes Tensor3DAttributes
        VectorIterator ImageIterator Tensor3DIterator
        CONVERT_TO_VECTOR_ITERATOR CONVERT_TO_IMAGE_ITERATOR CONVERT_TO_TENSOR3D_ITERATOR
        CONVERT_TENSOR3D_TO_IMAGE_ITERATOR VECTOR_OFFSET IMAGE_OFFSET TENSOR3D_OFFSET
        vector_offset_in_bytes image_offset_in_bytes tensor3D_offset_in_bytes
        CURRENT_ITEM_OFFSET CURRENT_ITEM_OFFSET_IN_BYTES TENSOR_OFFSET_ADVANCE
        TENSOR_OFFSET_ADVANCE_IN_BYTES TENSOR_ITERATOR_ADVANCE TENSOR_ITERATOR_ADVANCE_IN_BYTES
        SET_TENSOR_ITERATOR_OFFSET_IN_BYTES pack4_half pack8_half unpack4_half unpack6_half
        unpack8_half unpack12_half pack4_u8 unpack4_u8""",
    "helpers_nd_cs.h": """Tensor4DAttributes Tensor5DAttributes Tensor4DIterator Tensor5DIterator
        CONVERT_TO_TENSOR4D_ITERATOR CONVERT_TO_TENSOR5D_ITERATOR TENSOR4D_OFFSET TENSOR5D_OFFSET
        tensor4D_offset_in_bytes tensor5D_offset_in_bytes TENSOR3D_INDEX_TO_OFFSET
        tensor3D_index_to_offset_in_bytes""",
    "helpers_convert_cs.h": """DTYPE_FLOAT32 DTYPE_FLOAT16 DTYPE_INT8 DTYPE_UINT8 DTYPE_INT16
        DTYPE_UINT16 DTYPE_INT32 DTYPE_UINT32 DTYPE_BOOL DTYPE_SIZE DTYPE_IS_SIGNED DTYPE_IS_FLOAT
        ROUND_TOWARD_ZERO ROUND_FLOOR ROUND_NEAREST_EVEN ROUND_NEAREST_AWAY round_to_integer
        CONVERT_SAT CONVERT_SAT_ROUND add_sat sub_sat quantize dequantize""",
    "helpers_typed_cs.h": """LOAD_TYPED STORE_TYPED VLOAD4_TYPED VSTORE4_TYPED
        VLOAD4_PARTIAL_TYPED VSTORE4_PARTIAL_TYPED""",
    "helpers_lanes_cs.h": """LANE_NUMBERS CLAMP_LANES select_lanes reverse_lanes rotate_lanes
        sum_lanes product_lanes max_lanes min_lanes""",
    "helpers_image_cs.h": """READ_IMAGE2D_FLOATX1 READ_IMAGE2D_FLOATX2 READ_IMAGE2D_FLOATX4
        READ_IMAGE2D_HALFX1 READ_IMAGE2D_HALFX2 READ_IMAGE2D_HALFX4 WRITE_IMAGE2D_FLOATX1
        WRITE_IMAGE2D_FLOATX2 WRITE_IMAGE2D_FLOATX4 WRITE_IMAGE2D_HALFX1 WRITE_IMAGE2D_HALFX2
        WRITE_IMAGE2D_HALFX4""",
}
# A macro, a struct, a global, or a function, which may be in a macro's body.
DEFINITION = re.compile(
    r"#define (\w+)|\bstruct (\w+)|^(?:const|shared|uniform) [\w ]+ (\w+)"
    r"|[\w\]] (\w+)\([^()]*\)[\s\\]*\{",
    re.M,
)


def test_the_public_headers():
    assert {path.name for path in gb.include_dir().glob("*.h")} == set(NAMES)


@pytest.mark.parametrize("header", NAMES)
def test_a_header_defines_only_its_documented_names(header):
    code = re.sub("//.*", "", (gb.include_dir() / header).read_text())
    defined = {"".join(groups) for groups in DEFINITION.findall(code)}
    defined.discard("name")  # a parameter of the macro that makes add_sat and sub_sat
    names = set(NAMES[header].split())
    twins = {TWINS[name] for name in names if name in TWINS}
    assert {name for name in defined if not name.startswith(("gb_", "GB_"))} == names | twins

    page = (ROOT / "docs/dialect.md").read_text()
    section = page.partition(f"\n## {header}\n")[2].partition("\n## ")[0]
    assert not names - set(re.findall(r"\w+", section))


RELEASED = """conv2d_depthwise dropout elementwise elementwise_special embedding interpolate
    matmul_direct matmul_finish matmul_tiled normalization_layer pad pixelwise_mul_float
    pixelwise_mul_int pooling reduce copy scatter sort_step
    transpose""".split()


@pytest.mark.parametrize("name", RELEASED)
def test_shipped_shaders_are_found_by_their_bare_names(name):
    assert repr(gb.Kernel(f"{name}.cs")).endswith(f"/{name}.cs>")
    gb.Kernel.from_source(f'#include "{name}.cs"')
