"""float16 is how values are stored, and must not overflow inside a norm."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.onnx.diagnostics import plans_of
from tests.onnx.support import agree, assert_near, build, operators, runtime
from tests.support import sample

ROW = {"x": np.float16([[800, *sample(31)], sample(32, seed=1)])}
WEIGHTS = {
    "last": np.int64([-1]),
    "flat": np.int64([2, 1, 32]),
    "s": sample(32, "float16", seed=2),
    "ones": np.full((32, 1), 1 / 32, "float16"),
    **{k: np.float16(n) for k, n in {"e": 1e-5, "one": 1, "two": 2, "root": -0.5, "n": 32}.items()},
}
CENTRE = "u = ReduceMean (x, last) d = Sub (x, u) "
DIVIDE = " a = Add (m, e) r = Sqrt (a) y = Div ({}, r)"
MEAN = " m = ReduceMean (p, last) a = Add (m, e) "


@pytest.mark.parametrize(
    "body",
    [
        "p = Pow (x, two) m = ReduceMean (p, last)" + DIVIDE.format("x"),
        CENTRE + "p = Mul (d, d) m = ReduceMean (p, last)" + DIVIDE.format("d"),
        "p = ReduceSumSquare (x, last) m = Div (p, n)" + DIVIDE.format("x"),
        "p = Mul (x, x) m = MatMul (p, ones)" + DIVIDE.format("x"),
        'q = Einsum <equation = "bi,bi->b"> (x, x) p = Unsqueeze (q, last) m = Div (p, n)'
        + DIVIDE.format("x"),
        "p = Mul (x, x) f = Reshape (p, flat) g = GlobalAveragePool (f) m = Flatten (g)"
        + DIVIDE.format("x"),
        CENTRE
        + "p = Mul (x, x) q = ReduceMean (p, last) v = Mul (u, u) m = Sub (q, v)"
        + DIVIDE.format("d"),
    ],
)
def test_a_norm_in_any_spelling(body):
    (y,) = gb.onnx.Session(build(body, ROW, **WEIGHTS)).run(None, ROW)
    x, wide = (
        {k: v.astype("f") if v.dtype == "e" else v for k, v in d.items()} for d in (ROW, WEIGHTS)
    )
    assert_near(y, runtime(build(body, x, **wide), x)[0].astype("float16"), 1e-3)
    assert y[0, 0] > 5.5


@pytest.mark.parametrize(
    "body",
    [
        "p = Pow (x, two)" + MEAN + "r = Sqrt (a) i = Div (one, r) k = Mul (x, i) y = Mul (s, k)",
        CENTRE + "p = Mul (d, d)" + MEAN + "i = Pow (a, root) k = Mul (i, d) y = Mul (k, s)",
    ],
)
def test_the_common_spellings_are_one_dispatch(body):
    (plan,) = plans_of(agree(body, ROW, tolerance=1e-3, **WEIGHTS))
    assert len(plan.dispatches) == 1


def test_a_lone_sum_needs_no_casts():
    body = "f = Reshape (x, flat) g = GlobalAveragePool (f) y = Flatten (g)"
    assert "Cast" not in operators(agree(body, ROW, tolerance=1e-3, **WEIGHTS))


@pytest.mark.parametrize(
    ("w", "k", "x"),
    [
        ([[1], [1e-3], [1e-3]], [1, 1e-4, 2e-5], [1e4]),
        ([[1, 1e-3]], [1e-4], [0, 1e4]),
    ],
)
def test_folding_loses_no_small_weight(w, k, x):
    weights = {"w": np.float16(w)[..., None, None], "k": np.float16(k)[:, None, None]}
    feeds = {"x": np.float16(x).reshape(1, -1, 1, 1)}
    model = build("c = Conv (x, w) y = Mul (c, k)", feeds, **weights)
    (y,) = gb.onnx.Session(model).run(None, feeds)
    np.testing.assert_allclose(y, runtime(model, feeds)[0], 2e-3)


def test_a_folded_shift_keeps_its_digits():
    feeds = {"x": np.float16([[[[1000]]]])}
    weights = {"w": np.float16([[[[1]]]]), "b": np.float16([-1000]), "k": np.float16(0.01)}
    agree("c = Conv (x, w, b) y = Add (c, k)", feeds, tolerance=1e-3, **weights)


@pytest.mark.slow
def test_a_float32_model_in_float16():
    body = """t = Gather (table, i) h = MatMul (t, w) n = LayerNormalization (h, s, s) g = Gelu (n)
        k = Transpose (g) q = MatMul (g, k) m = Add (q, mask) p = Softmax (m) v = MatMul (p, g)
        b = Mul (v, big) r = Mul (v, v) y = ReduceSum (r)"""
    feeds = {"i": np.int64([3, 90, 7]), "mask": np.float32([[0, 0, -3e38], [0] * 3, [-3e38] * 3])}
    weights = {
        "table": sample((100, 256)),
        "w": sample((256, 256), seed=1) / 9,
        "s": sample(256) * 2,
    }
    model = build(body, feeds, "b y", big=np.float32(1e6), **weights)
    before = gb.default_device().memory_in_use
    session = gb.onnx.Session(model, precision="float16")
    for ours, theirs in zip(session.run(None, feeds), runtime(model, feeds), strict=True):
        assert_near(ours, theirs, 3e-3)
    held = gb.default_device().memory_in_use - before
    assert held < 0.51 * sum(array.nbytes for array in weights.values())
    with pytest.raises(gb.ArgumentError, match="float16"):
        gb.onnx.Session(model, precision="half")
