"""The operators of ONNX Runtime's optimizers, against ONNX Runtime."""

import numpy as np
import pytest

import gles_backend as gb
from tests.onnx.support import agree, assert_near, build, operators, parse, runtime
from tests.support import sample

SHAPES = {"w": (8, 24), "b": 24, "s": 8, "t": 8, "m": (8, 8), "k": (2, 2, 1, 1), "table": (9, 8)}
WEIGHTS = {name: sample(shape, seed=at) / 8 for at, (name, shape) in enumerate(SHAPES.items())}
FEEDS = {
    "x": sample((2, 3, 8)),
    "image": sample((2, 2, 3, 4)),
    "rows": sample((3, 8)),
    "past": sample((2, 2, 2, 2, 4)),
    "old": sample((2, 2, 2, 4)),
    "extra": sample((1, 2, 3, 3)),
    "ids": np.int32([[1, 8, 0], [4, 4, 2]]),
    "mask": np.int32([[1, 1, 1], [1, 1, 0]]),
    "long": np.int32([[1] * 5, [0, 1, 1, 1, 1]]),
    "ends": np.int32([3, 2]),
    "spans": np.int32([3, 2, 1, 0]),
}
HEADS = "num_heads = 2"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("outputs", "node"),
    [
        ("y", 'FusedConv <activation = "Clip", activation_params = [0.0, 1.5]> (image, k)'),
        slow("y", 'FusedConv <activation = "HardSigmoid", '
             ' activation_params = [0.3, 0.4]> (image, k)'),
        slow("y", 'FusedGemm <activation = "LeakyRelu", activation_alpha = 0.3, '
             'transB = 1> (rows, m, s)'),
        ("y", "FusedMatMul <alpha = 0.5, transA = 1> (x, x)"),
        slow("y", "FusedMatMul <transBatchA = 1, transBatchB = 1, transB = 1> (x, x)"),
        slow("y", "BiasGelu (x, s)"),
        ("y", "FastGelu (x, s)"),
        slow("y", "QuickGelu <alpha = 1.702> (x)"),
        ('y, "", "", z', "SkipLayerNormalization <epsilon = 0.1> (x, x, s, t, s)"),
        slow('y, "", "", z', "SkipSimplifiedLayerNormalization <epsilon = 0.1> (x, x, s, t)"),
        slow("y, n, z", "EmbedLayerNormalization (ids, mask, table, table, table, s, t, mask)"),
        slow("y, n", 'EmbedLayerNormalization (ids, "", table, table, "", s, t, mask, ids)'),
        slow("y", f"Attention <{HEADS}> (x, w, b, ends)"),
        slow("y", f"Attention <{HEADS}, qkv_hidden_sizes = [6, 6, 12]> (x, w, b, spans)"),
        slow("y", f'Attention <{HEADS}, scale = 0.3> (x, w, b, mask, "", extra)'),
        ("y, z", f"Attention <{HEADS}, unidirectional = 1> (x, w, b, long, past)"),
        slow("y, z, v", f'MultiHeadAttention <{HEADS}> (x, x, x, b, long, "", old, old)'),
    ],
)  # fmt: skip
def test_against_onnx_runtime(outputs, node):
    names = outputs.replace('"', "").replace(",", "")
    agree(f"{outputs} = com.microsoft.{node}", FEEDS, names, tolerance=2e-5, **WEIGHTS)


def test_a_mask_for_packed_sequences_is_not_taken_for_ends_and_starts():
    feeds = {"x": FEEDS["x"], "packed": np.int32([3, 2, 0, 3, 6, 0, 3, 6])}
    body = f"y = com.microsoft.Attention <{HEADS}> (x, w, b, packed)"
    with pytest.raises(gb.ArgumentError, match=r"Attention .* do not broadcast"):
        gb.onnx.Session(build(body, feeds, **WEIGHTS)).run(None, feeds)


def test_the_parts_merge_again():
    body = 'y = com.microsoft.FusedConv <activation = "Relu"> (image, k, "", image)'
    assert operators(agree(body, FEEDS, **WEIGHTS)) == ["Conv"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (f"y = com.microsoft.Attention <{HEADS}, do_rotary = 1> (x, w, b)", "with do_rotary"),
        ("y = com.microsoft.BiasGelu <new = 1> (x, s)", "in this form .*'new'"),
        ("z, y = com.microsoft.SkipLayerNormalization (x, x, s)", "with all its outputs"),
    ],
)
def test_what_a_definition_does_not_cover_is_refused(body, words):
    with pytest.raises(gb.onnx.UnsupportedError, match=f"{words}.*: node '[yz]'"):
        gb.onnx.Session(build(body, FEEDS, **WEIGHTS))


@pytest.mark.parametrize("has_past", [False, True])
def test_causal_attention_with_other_counts_of_queries_and_keys(has_past):
    feeds = {name: sample((2, 2, 3, 4), seed=ord(name)) for name in "ab"}
    inputs = "q, k, v" + ', "", "", "", a, b' * has_past
    model = parse(f"""(float[2, m, 8] q, float[2, n, 8] k, float[2, n, 8] v,
        float[2, 2, 3, 4] a, float[2, 2, 3, 4] b) => (float[2, m, 8] y) {{
        y, c, d = com.microsoft.MultiHeadAttention <num_heads = 2, unidirectional = 1> ({inputs})
    }}""")
    session = gb.onnx.Session(model)
    for queries, keys in [(3, 3), (4, 4), (3, 5), (4, 3), (1, 3)]:
        lengths = {"q": queries, "k": keys, "v": keys}
        feeds |= {name: sample((2, n, 8), seed=ord(name)) for name, n in lengths.items()}
        assert_near(session.run(None, feeds)[0], runtime(model, feeds)[0])
