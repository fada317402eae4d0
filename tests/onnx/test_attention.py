"""Attention as one shader, or in blocks, gives what its nodes would give."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.onnx.diagnostics import plans_of
from gles_backend.ops.matmul import attention
from gles_backend.runtime.family import MALI
from tests.onnx.support import agree, assert_near, build, runtime
from tests.support import sample

FEEDS = {
    "x": sample((2, 3, 40, 4)),
    "k": sample((2, 1, 4, 40), seed=1),
    "mask": sample((2, 1, 1, 40), seed=2),
    "causal": np.tri(40, dtype=bool),
}
BODY = """s = MatMul (x, k) d = Div (s, two) m = Add (d, mask) c = Where (causal, m, low)
    p = Softmax <axis = {}> (c) n = IsNaN (p) w = Where (n, two, p) v = MatMul (w, x)
    y = Add (v, residual)"""
NUMBERS = {"two": np.float32(2), "low": np.float32(-1e9), "residual": sample((40, 4), seed=3)}
SCORE_BYTES = 2 * 3 * 40 * 40 * 4


def temporaries(session):
    (plan,) = plans_of(session)
    return max(plan.allocations)


def shaders(session):
    (plan,) = plans_of(session)
    names = (step.name.rpartition("/")[2].removesuffix(".cs") for step in plan.dispatches)
    return [name.replace("attention_tiled", "attention") for name in names]  # a desktop GPU's


@pytest.mark.parametrize("most", [640, pytest.param(3200, marks=pytest.mark.slow)])
def test_what_the_shader_cannot_do_runs_in_blocks(most, monkeypatch):
    monkeypatch.setattr(attention, "MOST_SCORES", most)
    session = agree(BODY.format(3), FEEDS, **NUMBERS)
    assert temporaries(session) <= SCORE_BYTES / 3
    assert shaders(session).count("fused") > 1


@pytest.mark.parametrize(("axis", "outputs"), [(2, "y"), (-1, "y p")])
def test_they_are_where_a_row_needs_others_or_they_are_asked_for(axis, outputs, monkeypatch):
    monkeypatch.setattr(attention, "MOST_SCORES", 640)
    assert temporaries(agree(BODY.format(axis), FEEDS, outputs, **NUMBERS)) == SCORE_BYTES


def test_an_exported_chain_is_one_shader():
    """The second sequence is masked out whole, and the model asks for zeros there."""
    feeds = FEEDS | {"mask": FEEDS["mask"] - np.float32([0, np.inf]).reshape(2, 1, 1, 1)}
    body = BODY.format(3).replace("Where (n, two", "Where (n, zero")
    numbers = NUMBERS | {"zero": np.float32(0), "low": np.float32(-np.inf)}
    session = agree(body, feeds, **numbers)
    assert shaders(session)[-2:] == ["attention", "elementwise"]
    assert temporaries(session) < SCORE_BYTES / 3


def test_scales_of_the_queries_and_keys_move_into_the_shader():
    body = """q = Mul (x, third) c = Div (k, two) s = MatMul (q, c) p = Softmax (s)
        y = MatMul (p, x)"""
    numbers = {"third": np.float32(1 / 3), "two": np.float32(2)}
    assert shaders(agree(body, FEEDS, **numbers))[0] == "attention"
    assert "elementwise" in shaders(agree(body, FEEDS, "y q", **numbers))


@pytest.mark.slow
def test_only_the_middle_sizes_are_left_to_the_products(monkeypatch):
    body, feeds = "s = MatMul (x, k) p = Softmax (s) y = MatMul (p, x)", FEEDS
    monkeypatch.setattr(attention, "_LAUNCH_BOUND", 0)
    monkeypatch.setattr(attention, "family_of", lambda device: MALI)
    assert "fused" in shaders(agree(body, feeds))
    monkeypatch.setattr(attention, "MOST_SCORES", 640)
    assert shaders(agree(body, feeds))[0] == "attention"


def heads(count, length, seed, dtype="float32"):
    return (sample((2, count, length, 8), seed=seed) / 2).astype(dtype)


@pytest.mark.parametrize(
    ("queries", "dtype", "is_fused"),
    [
        (1, "float32", True),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [(9, "float16", True), (9, "float32", False)]
        ),
    ],
)
def test_the_operator_with_grouped_heads_and_a_past(queries, dtype, is_fused, monkeypatch):
    if not is_fused:
        monkeypatch.setattr(attention, "pays", lambda job: False)
        monkeypatch.setattr(attention, "MOST_SCORES", 200)
    sizes = {"q": (6, queries), "k": (2, queries), "v": (2, queries), "a": (2, 30), "b": (2, 30)}
    feeds = {name: heads(*size, at, dtype) for at, (name, size) in enumerate(sizes.items())}
    body = 'y, c, d = Attention <is_causal = 1, softcap = 3.0> (q, k, v, "", a, b)'
    session = gb.onnx.Session(build(body, feeds, "y c d", 23))
    wide = {name: array.astype("float32") for name, array in feeds.items()}
    expected = runtime(build(body, wide, "y c d", 23), wide)
    for ours, theirs in zip(session.run(None, feeds), expected, strict=True):
        assert_near(ours, theirs.astype(dtype), 2e-3 if dtype == "float16" else 1e-5)
    assert ("attention" in shaders(session)) == is_fused


@pytest.mark.slow
def test_the_operator_with_a_mask_gives_zeros_for_a_row_that_sees_nothing():
    mask = np.tri(5, 7, -1, dtype=bool)
    feeds = {"q": heads(2, 5, 0), "k": heads(2, 7, 1), "v": heads(2, 7, 2)}
    session = gb.onnx.Session(build("y = Attention (q, k, v, m)", feeds, opset=23, m=mask))
    (y,) = session.run(None, feeds)
    weights = np.exp(feeds["q"] @ feeds["k"].swapaxes(2, 3) / 8**0.5) * mask
    expected = weights / np.maximum(weights.sum(3, keepdims=True), 1e-30) @ feeds["v"]
    assert_near(y, expected.astype("float32"))
    assert "attention" in shaders(session) and not y[:, :, 0].any()
