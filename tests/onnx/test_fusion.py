"""Each fusion has to happen where it may, keep out where it may not, and change no result."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.onnx.diagnostics import outputs_of, plans_of
from gles_backend.runtime.family import family_of
from tests.onnx.support import agree, operators
from tests.support import sample

IMAGE = {"x": sample((2, 4, 5, 4))}
WEIGHTS = {
    "w": sample((4, 4, 1, 1), seed=1),
    **{name: sample(4, seed=ord(name)) for name in "bsom"},
    "v": sample(4, seed=2) ** 2,
    "per_channel": sample((4, 1, 1), seed=3),
    "wider": sample((3, 1, 1, 1, 4), seed=4),
    "matrix": sample((4, 4), seed=5),
    **{name: np.float32(n) for name, n in {"half": 0.5, "one": 1, "two": 2, "six": 6}.items()},
    "root": np.float32(2**0.5),
    "last": np.int64([-1]),
    "first": np.int64([1]),
}
CONV = "c = Conv (x, w, b) "
NORM = "n = BatchNormalization (c, s, o, m, v) "
LAYER_NORM = """u = ReduceMean (x, {}) d = Sub (x, u) p = Pow (d, two) q = ReduceMean (p, last)
    e = Add (q, half) r = Sqrt (e) n = Div (d, r) k = Mul (s, n) y = Add (k, {})"""
SOFTMAX = """ t = ReduceMax (a, {0}) d = Sub (a, t) e = Exp (d) u = ReduceSum (e, {0})
    p = Div (e, u) """
GELU = "d = Div (h, root) e = Erf (d) p = Add (e, one) q = Mul (h, p) y = Mul (q, {})"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (CONV + NORM + "a = Add (x, n) y = Relu (a)", "Conv"),
        (CONV + NORM + "k = Mul (per_channel, n) a = Add (k, half) y = Clip (a, one, six)", "Conv"),
        (CONV + "d = Conv (x, w) a = Sum (c, d) y = Sigmoid (a)", "Conv Conv"),
        (CONV + "y = Mul (c, s)", "Conv Mul"),  # along the width, which is as long as the channels
        (CONV + "y = Add (c, s)", "Conv"),
        (CONV + "a = Add (c, wider) y = Relu (a)", "Conv"),
        (CONV + "y = Add (c, c)", "Conv Add"),
        (CONV + "r = Relu (c) y = Add (r, x)", "Conv Add"),
        (CONV + NORM + "y = Sub (n, c)", "Conv BatchNormalization Sub"),
        (CONV + "y = Clip (c, one)", "Conv Clip"),
        ("c = Neg (x) " + NORM + "y = Mul (n, per_channel)", "Neg BatchNormalization"),
        ("p = MatMul (x, matrix) a = Add (b, p) r = Add (a, x) y = Tanh (r)", "MatMul"),
        ("p = MatMul (x, matrix) a = Add (p, wider) y = Relu (a)", "MatMul"),
        ("h = MatMul (x, matrix) " + GELU.format("half"), "MatMul"),
        ("h = Neg (x) " + GELU.format("two"), "Neg Div Erf Add Mul Mul"),
        ("a = Neg (x)" + SOFTMAX.format("first") + "y = Neg (p)", "Neg Softmax Neg"),
    ],
)
def test_fusion(body, left):
    assert operators(agree(body, IMAGE, **WEIGHTS)) == left.split()


@pytest.mark.parametrize(
    "body",
    [
        "g = Sigmoid (x) y = Mul (g, x)",
        "a = Add (x, s) y = Relu (a)",
        "p = MatMul (x, matrix) g = Sigmoid (p) k = Mul (g, p) y = Mul (k, x)",
        "t = Transpose (x) d = Sub (t, half) q = Mul (d, d) y = ReduceMax (q, last)",
        "a = Add (x, s) p = Softmax (a) y = Mul (p, x)",
        "a = Add (x, s)" + SOFTMAX.format("last") + "y = Mul (p, x)",
        "a = Add (x, s)" + SOFTMAX.format("first") + "y = Mul (p, x)",
        "a = Add (x, x) n = LayerNormalization (a, s) y = Relu (n)",
        "n = InstanceNormalization (x, s, o) y = Relu (n)",
        LAYER_NORM.format("last", "b"),
    ],
)
def test_the_fuser_takes_the_rest(body):
    (plan,) = plans_of(agree(body, IMAGE, **WEIGHTS))
    is_roomy = (
        family_of(gb.default_device()).registers > 64
        and gb.default_device().limits.storage_blocks > 4
    )
    if is_roomy or "MatMul" not in body:
        assert [step.dispatches for step in outputs_of(plan).steps] == [range(1)]
        assert outputs_of(plan).steps[0].node.op == body.split("y = ")[1].split()[0]


@pytest.mark.parametrize(("axis", "bias"), [("last", "wider"), ("first", "b")])
def test_what_only_looks_like_a_layer_norm(axis, bias):
    agree(LAYER_NORM.format(axis, bias), IMAGE, **WEIGHTS)


def test_an_output_is_not_fused_away():
    session = agree(CONV + "y = Relu (c)", IMAGE, "c y", **WEIGHTS)
    assert operators(session) == ["Conv", "Relu"]


def test_what_the_host_computes_is_not_fused():
    body = """n = Shape (x) f = Cast <to = 1> (n) a = Add (f, half) c = Clip (a, one, two)
        g = Sigmoid (c) y = Mul (g, c)"""
    assert operators(agree(body, IMAGE, **WEIGHTS))[2:] == ["Add", "Clip", "Sigmoid", "Mul"]


def test_a_line_takes_a_residual():
    feeds = {"x": sample((2, 4, 4))}
    body = "c = Conv (x, w) a = Add (c, x) y = Relu (a)"
    assert operators(agree(body, feeds, w=sample((4, 4, 1)))) == ["Conv"]


@pytest.mark.parametrize(("factor", "x"), [(300, 0.01), (2e-4, 3e4)])
def test_float16_weights_that_folding_would_overflow_or_underflow_stay_apart(factor, x):
    weights = {"w": np.float16([[[[factor]]]]), "k": np.float16(factor)}
    feeds = {"x": np.float16([[[[x, -2 * x]]]])}
    session = agree("c = Conv (x, w) y = Mul (c, k)", feeds, tolerance=2e-3, **weights)
    assert operators(session) == ["Conv", "Mul"]


@pytest.mark.parametrize(
    ("pads", "body", "left"),
    [
        (
            [0, 0, 1, 0, 0, 0, 2, 1],
            "p = Pad (x, pads) y = Conv <pads = [1, 0, 0, 2]> (p, w)",
            "Conv",
        ),
        ([0, 0, 1, 0, 0, 0, 2, 1], "p = Pad (x, pads, half) y = Conv (p, w)", "Pad Conv"),
        ([0, 0, 1, 0, 0, 0, -2, 1], "p = Pad (x, pads) y = Conv (p, w)", "Pad Conv"),
        ([1, 0, 1, 0, 0, 0, 2, 1], "p = Pad (x, pads) y = Conv (p, w)", "Pad Conv"),
        ([0, 0, 0, 0, 0, 2, 0, 0], "p = Pad (x, pads) c = Conv (x, six) y = Add (p, c)", "Conv"),
        (
            [0, 2, 0, 0, 0, 0, 0, 0],
            "p = Pad (x, pads) c = Conv (x, six) y = Add (p, c)",
            "Pad Conv",
        ),
        ([0, 0, 0, 0, 0, 2, 0, 0], "p = Pad (x, pads) c = Conv (x, one) y = Add (p, c)", "Conv"),
    ],
)
def test_padding(pads, body, left):
    filters = {"w": WEIGHTS["w"], "six": sample((6, 4, 1, 1)), "one": sample((1, 4, 1, 1))}
    session = agree(body, IMAGE, pads=np.int64(pads), half=WEIGHTS["half"], **filters)
    assert operators(session) == left.split()
