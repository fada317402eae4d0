"""What ONNX Runtime's quantizer writes, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import gles_backend as gb
from tests.onnx.support import agree, assert_near, build, operators, quantize, runtime
from tests.support import assert_same, sample

# Its averages are of nine codes. That of four is often a tie, which the order of the sum decides.
NETWORK = """c = Conv <pads = [1, 1, 1, 1]> (x, w, b) r = Relu (c)
    p = MaxPool <kernel_shape = [2, 2]> (r) d = Conv <pads = [1, 1, 1, 1]> (p, w) a = Add (d, p)
    s = Sigmoid (a) l = LeakyRelu (a) m = Mul (s, l) v = AveragePool <kernel_shape = [3, 3]> (m)
    j = Concat <axis = 1> (v, v) g = GlobalAveragePool (j) f = Flatten (g)
    h = Gemm <transB = 1> (f, u, e) y = MatMul (h, o) z = Softmax (y)"""
SHAPES = {"w": (24, 24, 3, 3), "b": 24, "u": (100, 48), "e": 100, "o": (100, 48)}
WEIGHTS = {name: sample(shape, seed=at) / 30 for at, (name, shape) in enumerate(SHAPES.items())}
IMAGES = {"x": sample((2, 24, 6, 6))}
UNSIGNED = {"weight_type": quantization.QuantType.QUInt8}


@pytest.mark.parametrize(
    ("form", "options"),
    [
        pytest.param("QDQ", {"per_channel": True}, marks=pytest.mark.slow),
        pytest.param(
            "QDQ", {"weight_type": quantization.QuantType.QInt4}, marks=pytest.mark.exhaustive
        ),
        pytest.param("QOperator", {"per_channel": True}, marks=pytest.mark.exhaustive),
        pytest.param(
            "QOperator",
            {"activation_type": quantization.QuantType.QUInt8, **UNSIGNED},
            marks=pytest.mark.slow,
        ),
        pytest.param("dynamic", UNSIGNED, marks=pytest.mark.slow),
    ],
)
def test_a_network_in_each_format(form, options, tmp_path):
    model = build(NETWORK, IMAGES, "y z", **WEIGHTS)
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    path = quantize(model, form, IMAGES, tmp_path, **options)
    session = gb.onnx.Session(path)
    for ours, theirs in zip(session.run(None, IMAGES), runtime(path, IMAGES), strict=True):
        assert_near(ours, theirs, 0.02)
        assert form == "dynamic" or (ours != theirs).mean() < 0.2
    assert operators(session).count("packed weight") >= 2


def test_rounding_merges_into_the_node_before():
    body = """v = DequantizeLinear (w, s) c = Conv (x, v) q = QuantizeLinear (c, t, z)
        y = DequantizeLinear (q, t, z)"""
    numbers = {"s": np.float32(2**-6), "t": np.float32(4), "z": np.uint8(30)}
    feeds = {"x": IMAGES["x"].round()}  # so that every sum is exact
    session = agree(body, feeds, tolerance=0, w=sample((24, 24, 3, 3), "int8"), **numbers)
    assert operators(session) == ["packed weight", "Conv"]


def test_operators_fuse_into_a_product_whose_packed_weight_is_also_expanded():
    body = """v = DequantizeLinear (w, s) p = MatMul (x, v) g = Sigmoid (p) y = Mul (g, p)
        z = Softmax (v)"""
    weights = {"w": sample((64, 70), "int8"), "s": np.float32(2**-9)}
    with gb.profile() as profile:
        agree(body, {"x": sample((3, 64))}, "y z", **weights)
    assert [dispatch.shader for dispatch in profile.dispatches].count("fused.cs") == 1  # softmax


@pytest.mark.parametrize("inner", [9, 3000])
def test_integer_products_are_exact(inner, rng):
    a, b = rng.integers(200, 256, (3, inner), "uint8"), rng.integers(-128, -90, (inner, 5), "int8")
    zeros = {"p": np.uint8([1, 0, 255]), "q": np.int8([127, 0, 3, 4, 5])}
    model = build("y = MatMulInteger (a, b, p, q)", {"a": a}, b=b, **zeros)
    expected = (a - zeros["p"][:, None].astype("int32")) @ (b - zeros["q"].astype("int32"))
    assert_same(gb.onnx.Session(model).run(None, {"a": a})[0], expected)


@pytest.mark.slow
def test_integer_convolution_is_exact(rng):
    x, w = (rng.integers(200, 256, shape, "uint8") for shape in [(1, 99, 4, 4), (5, 99, 3, 3)])
    agree("y = ConvInteger <pads = [1, 1, 1, 1]> (x, w, z, z)", {"x": x}, w=w, z=np.uint8(3))


def n_bits(bits, inner, **changes):
    blocks = -(-inner // 32)
    weights = {
        "w": sample((70, blocks, 4 * bits), "uint8"),
        "s": sample((70, blocks), seed=1),
        "z": sample((70, -(-blocks * bits // 8)), "uint8", seed=2),
    }
    given = f"<K = {inner}, N = 70, bits = {bits}, block_size = 32>"
    return f"y = com.microsoft.MatMulNBits {given} (x, w, s", weights | changes


@pytest.mark.parametrize(
    ("bits", "inner", "rest"),
    [(4, 90, ", z)"), (4, 64, ")"), pytest.param(8, 96, ", z)", marks=pytest.mark.slow)],
)
def test_matmul_n_bits(bits, inner, rest):
    body, weights = n_bits(bits, inner)
    assert "packed weight" in operators(agree(body + rest, {"x": sample((2, inner))}, **weights))


def test_a_packed_table():
    body = "y = com.microsoft.GatherBlockQuantized <block_size = 32> (w, i, s)"
    weights = {"w": sample((70, 32), "uint8"), "s": sample((70, 2))}
    agree(body, {"i": np.int64([[3, -1], [69, 0]])}, **weights)


@pytest.mark.slow
@pytest.mark.parametrize(
    "node",
    [
        "DynamicQuantizeMatMul (x, w, s, z, b)",
        "MatMulIntegerToFloat (q, w, t, s, z, z, b)",
        'QAttention <num_heads = 2> (q, w, b, t, s, "", z, z)',
    ],
)
def test_optimized_dynamic_operators(node):
    feeds = {"x": sample((1, 3, 8)), "q": sample((1, 3, 8), "uint8")}
    numbers = {"s": np.float32(0.003), "t": np.float32(0.02), "z": np.uint8(120)}
    agree(f"y = com.microsoft.{node}", feeds, w=sample((8, 24), "uint8"), b=sample(24), **numbers)


def test_corrupt_parameters():
    feeds, codes = {"x": sample((2, 64))}, sample((70, 64), "int8")
    for body, weights, words in [
        ("y = QuantizeLinear (x, s)", {"s": np.float32(0)}, "holds a zero"),
        ("y = DequantizeLinear (w, s)", {"w": codes, "s": np.float32("nan")}, "NaN"),
        (
            "y = DequantizeLinear (w, s)",
            {"w": codes, "s": sample(70)},
            r"needs one value, or \(64,\)",
        ),
        (n_bits(4, 64)[0] + ")", n_bits(4, 64, s=sample(70))[1], "do not make 70 by 64"),
    ]:
        with pytest.raises(gb.ArgumentError, match=f"'y'.*{words}"):
            gb.onnx.Session(build(body, feeds, **weights))
