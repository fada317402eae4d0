"""What the host computes has to equal what a shader would."""

import numpy as np
import pytest

import gles_backend as gb
from tests.onnx.support import agree, build, operators
from tests.support import assert_same, sample

CODES = {"x": sample((2, 5), "int8")}
REALS = {"x": np.float32([[-1e10, 1.25, 0.75, 1e10, np.inf], [-np.inf, 3, -7, 40, 0]])}
WHOLE = {"s": np.float32(0.5), "z": np.int8(3)}
ROWS = {"s": np.float32([0.5, 3]), "z": np.int8([3, -9])}
BLOCKS = {"s": np.float32([[0.5, 3], [2, 1]]), "z": np.int8([[3, -9], [0, 1]])}


@pytest.mark.parametrize(("op", "data"), [("QuantizeLinear", REALS), ("DequantizeLinear", CODES)])
@pytest.mark.parametrize(
    ("opset", "options", "parameters"),
    [(10, "", WHOLE), (13, "<axis = -2>", ROWS), (21, "<block_size = 3>", BLOCKS)],
)
def test_quantized_weights(op, data, opset, options, parameters):
    session = agree(f"y = {op} {options} (x, s, z)", {}, opset=opset, **data, **parameters)
    assert not operators(session)


@pytest.mark.parametrize(
    ("body", "x"),
    [
        ("y = ReduceSumSquare (x)", np.int32([3, -4])),
        ("y = Gelu (x)", np.float16([-3, -3.5])),
        ('"", y = Split <num_outputs = 2> (x)', np.float32([1, 2])),
        ("y = Cast <to = 2> (x)", np.float32([1.9, -1.9, 300, np.nan, np.inf])),
        ("y = Cast <to = 7> (x)", np.float32([-1.9, 2**63, -1e30, np.nan, np.inf])),
    ],
)
def test_a_constant_has_the_dtype_and_the_digits_of_a_result(body, x):
    (expected,) = gb.onnx.Session(build(body, {"x": x})).run(None, {"x": x})
    session = gb.onnx.Session(build(body, {}, x=x))
    assert not operators(session)
    assert_same(session.run(None, {})[0], expected)


@pytest.mark.parametrize("bounds", [(0, 1, 0.01), (-0.3, 5.1, 0.1)])
def test_a_range_of_floats_has_one_length_whether_fed_or_constant(bounds):
    given = dict(zip("abc", map(np.array, np.float32(bounds)), strict=True))
    agree("y = Range (a, b, c)", given)
    agree("y = Range (a, b, c)", {}, **given)


def test_an_empty_list_of_integers_is_int64():
    model = build("y = Constant <value_ints: ints = []> ()", {})
    assert_same(gb.onnx.Session(model).run(None, {})[0], np.int64([]))


def test_a_shader_computes_what_the_reference_cannot():
    agree("y = Pow (a, b)", {}, a=np.int32([2, -1]), b=np.int32([-1, -3]))


def test_a_wrong_constant_is_still_reported():
    with pytest.raises(IndexError, match="Gather 'y'"):
        gb.onnx.Session(build("y = Gather (x, i)", {}, x=sample(2), i=np.int64([2]))).run(None, {})


def test_an_unknown_opset_is_not_folded():
    """This Add would broadcast along the first axis."""
    body = "y = Add <broadcast = 1, axis = 0> (a, b)"
    with pytest.raises(gb.onnx.UnsupportedError, match="Add as of opset 6"):
        gb.onnx.Session(build(body, {}, opset=6, a=sample((2, 2)), b=sample(2)))
