"""New lengths reuse a recording, and give what a fresh one and ONNX Runtime give."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.onnx.diagnostics import plans_of
from gles_backend.runtime import recordings as tapes
from gles_backend.runtime.family import MALI, NVIDIA, SOFTWARE, choose_family
from tests.onnx.support import assert_near, parse, runtime_session
from tests.support import sample

# What an exporter writes: positions and a causal mask from shapes, heads by Reshape, and a cache.
DECODER = parse(
    """(float[b, n, 16] x, float[b, 2, p, 8] past) => (float[b, n, 16] y, float[b, 2, t, 8] cache) {
    shape = Shape (x)  b = Gather (shape, zero)  n = Gather (shape, one)
    old = Shape (past)  p = Gather (old, two)  t = Add (p, n)
    places = Range (p, t, one)  rows = Gather (table, places)  h = Add (x, rows)
    w = MatMul (h, weight)  b1 = Unsqueeze (b, first)  n1 = Unsqueeze (n, first)
    split = Concat <axis = 0> (b1, n1, heads)  r = Reshape <allowzero = 1> (w, split)
    q = Transpose <perm = [0, 2, 1, 3]> (r)  cache = Concat <axis = 2> (past, q)
    k = Transpose <perm = [0, 1, 3, 2]> (cache)  s = MatMul (q, k)
    all = Range (zero, t, one)  own = Unsqueeze (places, second)  seen = LessOrEqual (all, own)
    m = Where (seen, s, low)  e = Softmax (m)  a = MatMul (e, cache)
    j = Transpose <perm = [0, 2, 1, 3]> (a)  f = Reshape <allowzero = 1> (j, shape)
    y = LayerNormalization (f, gain) }""",
    **dict(zip(("zero", "one", "two"), np.arange(3), strict=True)),
    first=[0],
    second=[1],
    heads=[2, 8],
    low=np.float32(-1e9),
    table=sample((700, 16), seed=1),
    weight=sample((16, 16), seed=2) / 32,
    gain=sample((16,), seed=3),
)
CLASSIFIER = parse(
    """(float[b, 3, 8, 8] x) => (float[b, 4] y) {
    c = Conv <pads = [1, 1, 1, 1]> (x, filters)  r = Relu (c)
    m = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)  a = GlobalAveragePool (m)
    f = Flatten (a)  y = MatMul (f, weight) }""",
    filters=sample((8, 3, 3, 3)),
    weight=sample((8, 4), seed=1),
)


def decoding(batch, new, past):
    return {"x": sample((batch, new, 16), seed=past), "past": sample((batch, 2, past, 8)) / 4}


def classifying(batch):
    return {"x": sample((batch, 3, 8, 8), seed=batch)}


def recordings(model, all_feeds):
    """How many it takes to agree with ONNX Runtime on each of these in turn."""
    ours, theirs = gb.onnx.Session(model), runtime_session(model)
    before = driver_of(gb.default_device()).plans_made
    for feeds in all_feeds:
        for actual, expected in zip(ours.run(None, feeds), theirs.run(None, feeds), strict=True):
            assert_near(actual, expected, 2e-5, str([x.shape for x in feeds.values()]))
    return driver_of(gb.default_device()).plans_made - before


@pytest.fixture
def reusing():
    if gb.default_device().check or gb.default_device().tune:
        pytest.skip("such a device plans each size by itself")


def test_a_growing_cache_is_recorded_a_few_times(reusing):
    assert recordings(DECODER, (decoding(1, 1, past) for past in range(150))) <= 4


def test_fused_nodes_leave_the_length_open(reusing):
    model = parse(
        """(float[n, 16] x, float[n, 16] angle) => (y) {
        p = MatMul (x, weight)  low, high = Split <axis = 1, num_outputs = 2> (p)  m = Neg (high)
        r = Concat <axis = 1> (m, low)  s = Mul (r, angle)  t = Add (p, s)
        a = Abs (t)  top = ReduceMax (a, last)  d = Div (t, top)
        q = MatMul (d, weight)  g = Sigmoid (q)  y = Mul (g, q) }""",
        weight=sample((16, 16)) / 16,
        last=[-1],
    )
    feeds = ({"x": sample((n, 16)), "angle": sample((n, 16), seed=1)} for n in range(33, 49))
    assert recordings(model, feeds) <= 4


@pytest.mark.parametrize(
    "node",
    [
        "MaxPool <kernel_shape = [2, 2], strides = [2, 2]>",
        "AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]>",
    ],
)
def test_pooling_leaves_the_height_open(reusing, node):
    model = parse(f"(float[1, 4, h, 8] x) => (y) {{ y = {node} (x) }}")
    assert recordings(model, ({"x": sample((1, 4, h, 8))} for h in range(20, 32))) <= 3


def test_nonzero_takes_another_shape():
    model = parse("(float[n, m] x) => (y) { r = Relu (x)  y = NonZero (r) }")
    recordings(model, ({"x": sample(shape)} for shape in [(2, 3), (4, 5), (6, 5)]))


def test_a_scan_takes_a_view_whose_offset_depends_on_the_shape():
    model = parse("(float[n, m] x) => (y) { y = CumSum <reverse = 1> (x, axis) }", axis=np.int64(0))
    recordings(model, ({"x": sample(shape)} for shape in [(2, 3), (4, 5), (6, 5)]))


def test_new_batch_sizes(reusing):
    assert recordings(CLASSIFIER, map(classifying, [1, *range(33, 65)])) <= 6


@pytest.mark.slow
def test_lengths_in_any_order_with_0_and_1_and_both_sides_of_thresholds():
    cases = [(1, 5, 3), (1, 6, 7), (1, 7, 7), (1, 4, 9), (1, 1, 0), (1, 0, 5), (1, 7, 2), (2, 6, 2)]
    cases += [(3, 7, 2), (0, 7, 2), (3, 3, 3), (1, 1, 255), (1, 1, 256), (1, 1, 600), (1, 5, 4)]
    recordings(DECODER, (decoding(*case) for case in cases))


def test_errors_are_those_of_a_first_run():
    """Each of these passes the guards that the recording has from the lengths before it."""
    session = gb.onnx.Session(DECODER)
    for past in (5, 6, 7):
        session.run(None, decoding(1, 1, past))
    with pytest.raises(IndexError, match="index 700 is out of range"):
        session.run(None, decoding(1, 1, 700))
    with pytest.raises(gb.ArgumentError, match=r"\(2, 2, 8, 8\).* differ in more than axis 2"):
        session.run(None, decoding(1, 1, 8) | {"past": sample((2, 2, 8, 8))})


def test_fed_integers_and_strided_feeds_are_sizes_too(reusing):
    session = gb.onnx.Session(
        parse("(float[n, m] x, int64[1] a, int64[1] b) => (y) { s = Slice (x, a, b) y = Neg (s) }")
    )
    array, driver = sample((90, 64)), driver_of(gb.default_device())
    x, before = gb.asarray(array), driver.plans_made
    for n in range(8, 40):
        (y,) = session.run(None, {"x": x[: 2 * n, : 4 * (n // 3)], "a": [n - 5], "b": [-2]})
        np.testing.assert_array_equal(y, -array[n - 5 : 2 * n - 2, : 4 * (n // 3)])
    assert driver.plans_made - before <= 8


@pytest.mark.parametrize(
    "body",
    [
        "t = Shape (x)  f = Cast <to = 1> (t)  r = Sqrt (f)  y = Mul (x, r)",
        "y = CumSum (x, axis)",
        "i = NonZero (x)  y = Cast <to = 1> (i)",
    ],
    ids=["scale", "scan", "count"],
)
@pytest.mark.slow
def test_nothing_is_stale(body):
    model = parse(f"(float[n] x) => (y) {{ {body} }}", axis=np.int64(0))
    recordings(model, ({"x": np.maximum(sample((n,), seed=n), 0)} for n in (9, 10, 11, 13, 14)))


def test_a_constant_made_from_lengths_is_not_packed_once_for_all(reusing):
    model = parse(
        """(float[n, 8] x) => (y) { n = Shape <end = 1> (x)  f = Cast <to = 1> (n)
        shape = Concat <axis = 0> (rows, n)  t = Expand (f, shape)  y = MatMul (t, x) }""",
        rows=[16],
    )
    with gb.Device() as device:
        choose_family(device, MALI)
        recordings(model, ({"x": sample((n, 8))} for n in (17, 18, 19, 21)))
    device.close()


def launches(session):
    """All of the latest plan but which of its temporaries share memory."""
    plan = plans_of(session)[-1]
    for step in plan.dispatches:
        ranges = [(binding, offset, size) for binding, _, offset, size in step.ranges]
        yield step.program, step.groups, step.blocks, step.loose_values, ranges
    yield [layout for _, layout in plan.results]


@pytest.mark.exhaustive
@pytest.mark.parametrize("family", [SOFTWARE, NVIDIA, MALI], ids=lambda family: family.name)
@pytest.mark.parametrize("model", [DECODER, CLASSIFIER], ids=["decoder", "classifier"])
def test_a_reused_plan_is_the_one_that_its_own_recording_makes(family, model, monkeypatch):
    lengths = [*range(2, 70), 127, 128, 129, 255, 256, 257, 300]
    if model is DECODER:
        all_feeds = [decoding(1, n, 3) for n in lengths] + [decoding(2, 1, 2 * n) for n in lengths]
    else:
        all_feeds = [classifying(n) for n in lengths]
    with gb.Device() as device:
        choose_family(device, family)
        recordings(model, all_feeds)
        reused, fresh = gb.onnx.Session(model), gb.onnx.Session(model)
        for feeds in all_feeds:
            with monkeypatch.context() as patch:
                patch.setattr(tapes, "MAX_TAPES", 0)
                patch.setattr(tapes, "MAX_MISSES", 1000)
                expected = fresh.run(None, feeds)
            reused.run(None, feeds)  # the cache takes a derived plan when it comes again
            for ours, theirs in zip(reused.run(None, feeds), expected, strict=True):
                np.testing.assert_array_equal(ours, theirs)
            assert list(launches(reused)) == list(launches(fresh))
    device.close()
