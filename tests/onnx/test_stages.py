"""Shapes, branches and loops that depend on data."""

import numpy as np
import pytest

import gles_backend as gb
from tests.onnx.support import assert_near, build, parse, runtime
from tests.support import sample

NUMBERS = {"zero": np.float32(0), "one": np.int64(1), "first": np.int64([0])}


def follow(model, *runs):
    """One session against ONNX Runtime on each set of feeds. Returns the plans of each run."""
    session, plans = gb.onnx.Session(model), []
    for feeds in runs:
        with gb.profile() as profile:
            results = session.run(None, feeds)
        plans.append(profile.plans)
        for ours, theirs in zip(results, runtime(model, feeds), strict=True):
            assert_near(ours, theirs)
    return plans


def test_only_a_new_length_makes_a_plan():
    body = """p = Greater (x, zero) c = Cast <to = 7> (p) n = ReduceSum <keepdims = 0> (c)
        u = Unsqueeze (n, first) e = Concat <axis = 0> (u, most) h = Neg (x)
        s = Slice (h, starts, e) y = Exp (s) z = Range (one, n, one)"""
    runs = [{"x": np.float32(x)} for x in ([[1], [2], [-3]], [[-5], [7], [8]], [[-1], [-2], [-3]])]
    bounds = {"most": np.int64([2**63 - 1]), "starts": np.int64([0, 0])}
    assert follow(build(body, runs[0], "y z h", **NUMBERS, **bounds), *runs) == [2, 0, 1]


def test_a_long_vector_is_no_shape():
    feeds = {"x": np.ones(100, "int64")}
    session = gb.onnx.Session(build("s = Neg (x) y = Reshape (x, s)", feeds))
    with pytest.raises(gb.onnx.UnsupportedError, match=r"Reshape 'y' .* 100 values"):
        session.run(None, feeds)


def test_nested_branches_on_data():
    body = """m = ReduceMax <keepdims = 0> (x) c = Greater (m, zero)
        y = If (c) <
            then_branch = a () => (float[?] t) {
                l = ReduceMin <keepdims = 0> (x) d = Less (l, zero)
                t = If (d) <then_branch = b () => (float[?] p) { p = Concat <axis = 0> (x, x) },
                            else_branch = c () => (float[?] q) { q = Sqrt (x) }> },
            else_branch = d () => (float[?] e) { s = Shape (x) e = Expand (m, s) }>"""
    runs = [{"x": np.float32(x)} for x in ([1, 2], [-1, 3], [-4, -2], [5, 9])]
    assert follow(build(body, runs[0], **NUMBERS), *runs)[-1] == 0


LOOP = """(float[n, 3] x, int64 trips) => (float[?, 3] y, float[?, ?] rows) {{
    g = Abs (x)
    y, rows = Loop ({}, x) <body = b (int64 i, bool on, float[?, 3] v)
        => (bool go, float[?, 3] z, float[?] r) {{
        p = MatMul (v, w) f = Cast <to = 1> (i) q = Add (p, g) z = Add (q, f)
        m = ReduceMax <keepdims = 0> (z) go = {} r = Gather <axis = 1> (z, one) }}> }}"""


@pytest.mark.parametrize(
    ("ends", "condition"),
    [
        ('trips, ""', "Identity (on)"),
        ('"", yes', "Less (m, limit)"),
        ("trips, yes", "Less (m, limit)"),
    ],
)
def test_loops(ends, condition):
    weights = {"w": abs(sample((3, 3))) / 3, "yes": np.array(True), "limit": np.float32(500)}
    model = parse(LOOP.format(ends, condition), **weights, **NUMBERS)
    runs = [{"x": abs(sample((2, 3), seed=n)), "trips": np.array(n)} for n in (2, 20)]
    assert follow(model, *runs)[1] <= 2  # the loop's own plan serves every iteration


def test_a_loop_in_a_loop_that_grows_a_value_or_never_runs():
    model = parse(
        """(float[?] x, int64 n) => (float[?] y, int64[?] steps) {
        y, steps = Loop (n, "", x) <body = a (int64 i, bool c, float[?] v)
            => (bool d, float[?] w, int64 s) {
            d = Identity (c) s = Add (i, one)
            w = Loop (i, "", v) <body = b (int64 j, bool e, float[?] u) => (bool f, float[?] t) {
                f = Identity (e) k = Neg (x) t = Concat <axis = 0> (u, k) }> }> }""",
        **NUMBERS,
    )
    follow(model, *({"x": sample(2), "n": np.array(n)} for n in (3, 0)))


def test_an_endless_loop_and_an_unknown_operator_in_a_body():
    text = """(float x) => (float y) {{ y = Loop ("", yes, x) <body = b (int64 i, bool c, float v)
        => (bool d, float w) {{ d = Identity (c) w = {} (v) }}> }}"""
    with pytest.raises(gb.LimitError, match="Loop 'y' has not ended after 10000"):
        gb.onnx.Session(parse(text.format("Identity"), yes=np.array(True))).run(None, {"x": 1})
    with pytest.raises(gb.onnx.UnsupportedError, match=r"my\.Gadget: node 'w'"):
        gb.onnx.Session(parse(text.format("my.Gadget"), yes=np.array(True)))
