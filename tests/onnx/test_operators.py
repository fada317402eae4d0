"""What ONNX's node tests leave out: old opsets, hard values, and the larger forms."""

import math

import numpy as np
import pytest
from onnx import defs

import gles_backend as gb
from gles_backend.onnx.definitions import DEFINITIONS
from gles_backend.onnx.operators import OPERATORS
from tests.onnx.support import agree, attributes, build
from tests.support import ROOT, assert_close, assert_same, run_python, sample

X = {"x": sample((2, 3, 4, 5))}


def run(body, opset=None, **feeds):
    model = build(body, feeds, opset=opset or defs.onnx_opset_version())
    return gb.onnx.Session(model).run(None, feeds)[0]


def test_every_attribute_of_every_opset_is_known():
    refused = {"activation_alpha", "activation_beta", "clip"}  # of the recurrent layers
    schemas = [schema for schema in defs.get_all_schemas_with_history() if not schema.domain]
    for op, operator in OPERATORS.items():
        versions = [schema for schema in schemas if schema.name == op]
        oldest = max((s.since_version for s in versions if s.since_version <= 9), default=0)
        for schema in versions:
            if schema.since_version >= oldest and op != "If":
                assert set(schema.attributes) - refused <= {
                    *operator.parameters,
                    *operator.choices,
                    *operator.ignores,
                }, schema


def test_the_manual_lists_every_operator():
    words = set((ROOT / "docs/onnx.md").read_text().replace(",", " ").split())
    named = {op.removeprefix("com.microsoft.") for op in (*OPERATORS, *DEFINITIONS)}
    assert {op for op in named if " " not in op} <= words  # the others are internal


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (9, "y = Softmax (x)"),
        (11, "y = LogSoftmax <axis = -2> (x)"),
        (11, "y = Hardmax <axis = 2> (x)"),
        (9, "y = Slice <starts = [1, -3], ends = [9, -1], axes = [1, 3]> (x)"),
        (9, "y = Clip <min = -1.0> (x)"),
        (9, "y = Pad <pads = [0, 1, 0, 2, 1, 0, -1, 0], value = 1.5> (x)"),
        (9, "y, z = TopK <k = 2, axis = 2> (x)"),
        (9, "y = Upsample (x, grow)"),
        (10, 'y = Resize <mode = "linear"> (x, grow)'),
        (10, "y = Resize (x, shrink)"),
        (10, "y = Resize (x, mixed)"),
        (11, "z, y = Split <axis = 2, split = [1, 3]> (x)"),
        (11, "u = Unsqueeze <axes = [-1, 0]> (x) y = Squeeze <axes = [0]> (u)"),
        (9, "y = Unsqueeze <axes = [3, 0]> (x)"),
        (11, "y = ReduceSum <axes = [1, 3], keepdims = 0> (x)"),
        (13, "y = Slice (x, low, lower, last, last)"),
        (13, 'y = Resize <nearest_mode = "floor"> (x, "", shrink)'),
    ],
)
def test_older_opsets(opset, body):
    scales = {"grow": np.float32([1, 1, 2, 1.6]), "shrink": np.float32([1, 1, 0.75, 0.6])}
    scales["mixed"] = np.float32([1, 1, 2.5, 0.6])
    ends = {"low": np.int64([-9]), "lower": np.int64([-(2**62)]), "last": np.int64([-1])}
    agree(body, X, opset=opset, **scales, **ends)
    agree(body, {}, opset=opset, **X, **scales, **ends)  # which the host may fold


def test_group_normalization_of_opset_18_has_a_scale_for_each_group():
    body, feeds = "y = GroupNormalization <num_groups = 2> (x, s, b)", {"x": sample((2, 4, 3))}
    agree(body, feeds, opset=18, s=sample(2, seed=1), b=sample(2, seed=2))


@pytest.mark.parametrize(
    ("opset", "body", "words"),
    [
        (9, "y, p, q, r, t = BatchNormalization (x, s, s, s, s)", "in training mode"),
        (15, "y, p, q = BatchNormalization <training_mode = 1> (x, s, s, s, s)", "in training"),
        (19, 'y = AveragePool <kernel_shape = [1], strides = [3], auto_pad = "SAME_UPPER"> (x)',
         "negative padding"),
        (11, 'y = ConvTranspose <strides = [3], auto_pad = "SAME_UPPER"> (x, w)',
         "negative padding"),
    ],
)  # fmt: skip
def test_what_would_differ_from_other_runtimes_is_refused(opset, body, words):
    feeds = {"x": sample((1, 1, 6))}
    model = build(body, feeds, opset=opset, s=np.float32([1]), w=sample((1, 1, 1)))
    with pytest.raises(gb.onnx.UnsupportedError, match=words):
        gb.onnx.Session(model).run(None, feeds)


def test_a_long_integer_exponent_keeps_its_parity():
    agree("y = Pow (a, b)", {"a": np.float32([-1, -1, -2]), "b": np.int64([2**24 + 1, 2**24, -3])})


def test_one_hot_takes_no_unsigned_index_for_a_negative_one():
    feeds = {"i": np.uint32([2**32 - 1, 1]), "n": np.int64(2), "v": np.int32([0, 1])}
    assert run("y = OneHot (i, n, v)", **feeds).tolist() == [[0, 0], [0, 1]]


_EDGES = [0, 1e-20, 1e-4, 0.3, 0.5, 0.785, 0.99999, 1, 1.00001, math.pi, 89, 1e4, 1e9, 3e38]
_FUNCTIONS = {
    "Sin": np.sin, "Cos": np.cos, "Tan": np.tan, "Asin": np.arcsin, "Acos": np.arccos,
    "Atan": np.arctan, "Sinh": np.sinh, "Cosh": np.cosh, "Asinh": np.arcsinh, "Acosh": np.arccosh,
    "Atanh": np.arctanh, "Erf": np.vectorize(math.erf), "Floor": np.floor, "Round": np.rint,
}  # fmt: skip


@pytest.mark.parametrize("op", _FUNCTIONS)
def test_functions_over_all_floats(op, rng):
    sizes = [*_EDGES, np.inf, np.nan, *10 ** rng.uniform(-6, 38, 2000), *rng.uniform(0, 3, 2000)]
    x = np.float32([sizes, np.negative(sizes)])
    with np.errstate(all="ignore"):
        assert_close(run(f"y = {op} (x)", x=x), _FUNCTIONS[op](x.astype(float)))


def test_division_is_correctly_rounded(rng):
    a, b = (rng.uniform(-2, 2, (2, 20000)) * 10 ** rng.uniform(-15, 15, (2, 20000))).astype("f")
    a[:5000], b[:5000] = np.arange(5000) * 7, 7
    a[-4:], b[-4:] = [0, 1, np.inf, 3e38], [0, -0.0, 2, 0.1]
    with np.errstate(all="ignore"):
        assert_same(run("y = Div (a, b)", a=a, b=b), a / b)


@pytest.mark.slow
@pytest.mark.parametrize(("equation", "inputs"), [("i,i,i->i", "a, a, b"), ("i,j->j", "a, b")])
def test_einsum_of_float16_overflows_only_in_its_result(equation, inputs):
    feeds = {"a": np.float16([6e4, 6e4]), "b": np.float16([1e-5, -2e-6])}
    agree(f'y = Einsum <equation = "{equation}"> ({inputs})', feeds, tolerance=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "gates", "more"),
    [("RNN", 1, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {})],
)
def test_recurrent_layers(op, gates, more):
    feeds = {"x": sample((5, 3, 4)), "n": np.int32([5, 2, 3]), "h": sample((2, 3, 6), seed=1)}
    shapes = {"w": (2, gates * 6, 4), "r": (2, gates * 6, 6), "b": (2, gates * 12), "p": (2, 18)}
    weights = {name: sample(shape, seed=ord(name)) / 8 for name, shape in shapes.items()}
    outputs, rest = ("y z c", ", h, p") if op == "LSTM" else ("y z", "")
    given = attributes(hidden_size=6, direction="bidirectional", **more)
    body = f"{outputs.replace(' ', ', ')} = {op} {given} (x, w, r, b, n, h{rest})"
    session = agree(body, feeds, outputs, **weights)
    for wrong in (-1, 6):
        with pytest.raises(gb.ArgumentError, match="length is not from 0 to 5"):
            session.run(None, {**feeds, "n": np.int32([5, wrong, 3])})


def test_a_bidirectional_lstm_with_llvmpipes_optimizer_on():
    """Both directions' last steps fuse into a shader that LLVM 15 once miscompiled for AVX-512."""
    code = """
        from tests.onnx.support import agree
        from tests.support import sample
        body = '"", h, c = LSTM <hidden_size = 3, direction = "bidirectional"> (x, w, r)'
        feeds = {"x": sample((3, 1, 2)), "w": sample((2, 12, 2)) / 4, "r": sample((2, 12, 3)) / 4}
        agree(body, feeds, "h c")
    """
    done = run_python(code, GALLIVM_PERF="")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("dtype", "largest"), [("float32", 1), ("int64", 0)])
def test_top_k_of_long_rows_with_ties(dtype, largest, rng):
    x = rng.integers(-99, 99, (3, 777, 2)).astype(dtype)
    agree(f"y, i = TopK <axis = 1, largest = {largest}> (x, k)", {"x": x}, "y i", k=np.int64([500]))


def test_many_updates_of_few_places(rng):
    feeds = {"x": sample((3, 4), "int32") // 9, "i": rng.integers(-4, 4, (3, 5000))}
    feeds["u"] = rng.integers(-99, 99, (3, 5000), "int32")
    agree('y = ScatterElements <axis = 1, reduction = "add"> (x, i, u)', feeds)


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "<exclusive = 1, reverse = 1>"])
def test_running_sums(options, rng):
    x = rng.integers(-99, 99, (2, 37, 3))
    agree(f"y = CumSum {options} (x, axis)", {"x": x}, axis=np.int64(1))


@pytest.mark.parametrize(
    "body",
    [
        "y = Gather <axis = 1> (x, i)",
        "y = GatherElements <axis = 1> (x, i)",
        "y = GatherND (x, i)",
        "y = ScatterElements <axis = 1> (x, i, x)",
    ],
)
def test_an_index_out_of_range_fails_only_that_run(body):
    feeds = {"x": sample((2, 2)), "i": np.int64([[0, 1], [-1, -2]])}
    session = agree(body, feeds)
    before = session.run(None, feeds)[0]
    for wrong in (2, -3):
        with pytest.raises(IndexError, match=r"'y'.* out of range .* length 2"):
            session.run(None, {**feeds, "i": np.int64([[0, wrong], [0, 1]])})
    assert_same(session.run(None, feeds)[0], before)


@pytest.mark.parametrize(
    "body",
    [
        "y = Mul (x, x)",
        "y = ReduceProd (x)",
        "f = Cast <to = 1> (x) g = Mul (f, f) y = Cast <to = 7> (g)",
    ],
)
def test_int64_has_64_bits(body):
    agree(body, {"x": np.int64([-46341, 2**20])})


@pytest.mark.parametrize(
    "body",
    [
        "y = Div (x, k)",
        "y = Mod (x, k)",
        "y = Pow (k, i)",
        "f = Cast <to = 1> (i) y = Pow (k, f)",
        "y = Max (x, k)",
        "y = CumSum (x, zero)",
        "v, p = TopK (x, two) y = Add (v, p)",
        "p = ArgMax (x) y = Mul (p, x)",
        'y = ScatterElements <reduction = "add"> (x, i, k)',
        'y = ScatterElements <reduction = "min"> (x, i, k)',
        "y = ScatterElements (x, order, k)",
        'u = Cast <to = 13> (x) v = Cast <to = 13> (i) y = BitShift <direction = "LEFT"> (u, v)',
    ],
)
def test_operators_of_int64(body):
    feeds = {"x": np.int64([2**40 + 5, -(2**50), 7]), "k": np.int64([-3, 2**20, -(2**26)])}
    constants = {"zero": np.int64(0), "two": np.int64([2]), "order": np.int64([2, 0, 1])}
    agree(body, feeds | {"i": np.int64([2, 2, 0])}, **constants)


def test_doubles_are_narrowed_only_on_request():
    feeds = {"x": np.array([0.5, 3.25]), "n": np.array(3)}
    body = """y = Loop (n, , x) <body = g (int64 i, bool go, double[2] a) => (bool c, double[2] b)
        { c = Identity (go) b = Mul (a, w) }> z = Add (y, w)"""
    model = build(body, feeds, "z", w=np.array([0.1, 2.0]))
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    with pytest.raises(gb.onnx.UnsupportedError, match=r"(?s)float64.*narrow_doubles"):
        gb.onnx.Session(model)
    (z,) = gb.onnx.Session(model, narrow_doubles=True).run(None, feeds)
    np.testing.assert_allclose(z, [0.1005, 28.0], 1e-6, strict=True)
