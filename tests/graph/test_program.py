"""What a Program takes, returns and captures, and what it refuses."""

import collections
import dataclasses
import functools
import gc
import math
import sys
import types

import numpy as np
import pytest

import gles_backend as gb
from tests.graph.programs import PROGRAMS, outcome
from tests.graph.support import SCALE, X, no_new_plan
from tests.onnx.support import parse
from tests.support import assert_close, assert_same, sample

W = sample((4, 4))


@pytest.fixture
def x():
    return gb.asarray(X)


def test_it_runs_once_and_then_without_python(x):
    total, calls = gb.zeros(4), []

    def function(x, gain):
        calls.append(1)
        total[...] += x * gain
        return total * 2 + 1

    program = gb.record(function, x, 1.0)
    assert_same(total, X)
    other = gb.asarray(2 * X)
    with no_new_plan(), gb.profile() as profile:
        y = program(other, 5.0)
    assert (len(calls), len(profile.dispatches)) == (1, 1)
    assert_same(y, 22 * X + 1)
    total[...] = 0
    assert_same(program(gain=np.float32(3), x=X), 6 * X + 1)


def test_kernels_sessions_programs_and_jitted_functions_together(x):
    session = gb.onnx.Session(parse("(float[4] x) => (y) { p = MatMul (x, w) y = Relu (p) }", w=W))
    inner, shifted = gb.jit(lambda x: x * x), gb.record(lambda x, by: x + by, x, 0.0)

    def function(x, gain, by):
        SCALE.run(x=(y := inner(x)), gain=gain)
        SCALE.run(x=gb.Arg(y), gain=gain)
        return shifted(session.run_on_device(None, {"x": y})[0], by)

    program = gb.record(function, x, 1.0, 0.0)
    session = None
    gc.collect()
    assert_close(program(x + 1, 2.0, 7.0), np.maximum(4 * (X + 1) ** 2 @ W, 0) + 7)


def test_a_dropped_program_frees_its_weights(device):
    session = gb.onnx.Session(parse("(float[4] x) => (y) { y = MatMul (x, w) }", w=W))
    program = gb.record(lambda x, own: own.run_on_device(None, {"x": x}), X, session)
    assert_close(gb.jit(program)(X, session)[0], X @ W)
    del program, session
    gc.collect()
    assert device.memory_in_use == 0


@pytest.mark.parametrize(
    "body",
    [
        lambda x, t: x * (t * 0.5),
        lambda x, t: x * t + math.sqrt(t),
        lambda x, t: x * t if t > 0 else x,
        lambda x, t: x * t * float(np.float32(2) * t),
        lambda x, t: x * t * {4.0: 1}[t],
        lambda x, t: gb.nn.layer_norm(x * t, (4,), eps=t),
        lambda x, t: (x * t, t)[0] if f"{t}" else x,
        lambda x, t: x * 1.0,
    ],
)
def test_a_number_that_did_not_go_as_it_was_is_fixed(x, body):
    program = gb.record(body, x, 4.0)
    assert_close(program(x, 4.0), body(x, 4.0).numpy())
    for call in (lambda: program(x, 9.0), lambda: program(x=x, t=9.0), lambda: program(x, 4)):
        with pytest.raises(gb.ArgumentError, match=r"t was 4\.0 when the Program was recorded"):
            call()


def test_a_number_that_is_assigned_by_a_mask_or_indices_may_change(x):
    def function(x, low, first):
        x[x < 3] = low
        x[[0]] = first

    gb.record(function, gb.zeros(4), 1.0, 1.0)(x, -5.0, 7.0)
    assert x.tolist() == [7, -5, 3, 4]


def test_integers_as_indices_shapes_and_operands():
    x = gb.asarray(np.uint8([1, 2, 3, 4]))
    program = gb.record(lambda x, n, at, rows: x.reshape(rows, -1)[at] + n, x, 1, 1, 2)
    assert program(x, 5, 1, 2).tolist() == [8, 9]
    with pytest.raises(OverflowError, match="300 does not fit uint8"):
        program(x, 300, 1, 2)
    for arguments, message in [((1.5, 1, 2), "n: int"), ((1, 0, 2), "at was"), ((1, 1, 1), "rows")]:
        with pytest.raises(gb.ArgumentError, match=message):
            program(x, *arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:3], "a"), r"takes x: \(4,\) float32, but was given \(3,\) float32"),
        ((X.astype("int32"), "a"), r"but was given \(4,\) int32"),
        ((1.0, "a"), "but was given a float"),
        ((X, "b"), "mode was 'a'"),
        (([X], "a"), r"\(x, mode\).* given \(x_0, mode\)"),
        ((X,), "missing a required argument"),
    ],
)
def test_other_arguments_raise_and_change_nothing(x, arguments, message):
    program = gb.record(lambda x, mode: total.__iadd__(x), total := gb.zeros(4), "a")
    with pytest.raises(gb.ArgumentError, match=message):
        program(*arguments)
    assert not total.numpy().any()


@dataclasses.dataclass
class Settings:
    gain: object


class Plain:
    def __init__(self, gain):
        self.gain = gain


@pytest.mark.parametrize("kind", [Settings, Plain, types.SimpleNamespace])
@pytest.mark.parametrize("make", [float, lambda n: gb.full(1, n), lambda n: np.full(4, n)])
def test_an_object_whose_attributes_have_changed_is_refused(x, kind, make):
    settings = kind(gain=make(2))
    program = gb.record(lambda x, settings: x * settings.gain, x, settings)
    assert_same(program(x, settings), 2 * X)
    if kind is not Plain:
        assert_same(program(x, kind(gain=settings.gain)), 2 * X)
    settings.gain = make(3)
    for given in (settings, kind(gain=make(3))):
        with pytest.raises(gb.ArgumentError, match=r"settings (holds other objects|was)"):
            program(x, given)


def test_a_container_that_is_not_taken_apart_may_not_change(x):
    feeds = collections.defaultdict(int, x=x)
    feeds["all"] = feeds
    program = gb.record(lambda feeds: feeds["x"] * 2, feeds)
    assert_same(program(feeds), 2 * X)
    feeds["x"] = x + 1
    with pytest.raises(gb.ArgumentError, match="feeds holds other objects"):
        program(feeds)


@pytest.mark.parametrize(("first", "then"), [(math.nan, -math.nan), ({0.0: 1}, {-0.0: 1})])
def test_signs_that_a_comparison_misses(x, first, then):
    def function(x, sign):
        return x * math.copysign(1, min(sign) if isinstance(sign, dict) else sign)

    with pytest.raises(gb.ArgumentError, match="recorded"):
        gb.record(function, x, first)(x, then)


def test_any_parameter_name_and_a_function_without_names(x):
    assert_same(gb.record(lambda self: self * 2, self=x)(self=x), 2 * X)
    with pytest.raises(gb.ArgumentError, match="call it in a lambda"):
        gb.record(functools.partial(max, key=len), [x])


def test_structures(x):
    Pair = collections.namedtuple("Pair", "a b")

    def function(pair, *, named):
        return {"sum": [pair.a + named["b"][0], "text"], "pair": Pair(pair.b[1:], None)}

    program = gb.record(function, Pair(x, x), named={"b": [X]})
    result = program(Pair(x * 2, other := x * 3), named={"b": [x]})
    assert_same(result["sum"][0], 3 * X)
    assert (result["sum"][1], result["pair"].b) == ("text", None)
    result["pair"].a[...] = 0
    assert other.tolist() == [3, 0, 0, 0]


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[:4, :4].T,
        lambda a: a[70:74, ::-16],
        lambda a: a[64].reshape(4, 4, 4)[0],
        lambda a: a[64, 1:17].reshape(4, 4),
    ],
)
def test_arguments_may_have_any_strides_and_offsets(view):
    def body(a):
        a[1:] += a.reshape(-1)[:4]
        return a.T * 2

    array = sample((80, 64))
    tensor = gb.asarray(array)
    for example in (gb.zeros((4, 4)), view(gb.zeros((80, 64)))):
        assert_same(gb.record(body, example)(view(tensor)), body(view(array)))
        assert_same(tensor, array)


def test_an_argument_may_be_captured_too_or_given_twice():
    def function(a, b, total):
        doubled = a * 2
        total[...] += 1
        b += 1
        return doubled + a

    total, array = gb.asarray(X), X.copy()
    program = gb.record(lambda a, b: function(a, b, total), total, gb.zeros(4))
    function(array, np.zeros(4, "float32"), array)
    assert_same(program(total, total), function(array, array, array))
    assert_same(program(gb.ones(4), total), function(np.ones(4, "float32"), array, array))
    assert_same(total, array)
    with pytest.raises(gb.ArgumentError, match="a overlaps another tensor"):
        program(total[::-1], gb.zeros(4))


def test_padding_and_structs():
    padded = gb.asarray(X.reshape(2, 2), padding=1)
    program = gb.record(lambda x: x.padded.sum(), padded)
    padded.padded[0] = 1
    assert program(padded).item() == 14
    with pytest.raises(gb.ArgumentError, match="padding"):
        program(X.reshape(2, 2))
    bodies = np.array([(1, 2), (3, 4), (5, 6), (7, 8)], [("at", "f4"), ("speed", "f4")])
    step = gb.record(lambda b: b["at"].__iadd__(b["speed"]) is None or b, gb.asarray(bodies[:2]))
    tensor = gb.asarray(bodies)
    assert step(tensor[::2])["at"].tolist() == [3, 11]
    assert tensor["at"].tolist() == [3, 3, 11, 7]


def test_arrays_are_written_back():
    program = gb.record(lambda a, b: a[:2].__iadd__(b[:2]), X.copy(), X)
    array = np.array([1, 2, 0.1, 1e-60])
    program(array, X)
    assert array.tolist() == [2, 4, 0.1, 1e-60]
    with pytest.raises(gb.ArgumentError, match="overlaps another"):
        program(array, array[::-1])
    assert array.tolist() == [2, 4, 0.1, 1e-60]


def test_uploads_start_afresh_and_random_numbers_move_on(x):
    program = gb.record(lambda x: (gb.asarray(X).__iadd__(x) * 1.0, gb.asarray(X)), x)
    for _ in range(2):
        doubled, plain = program(x)
        assert (doubled.tolist(), plain.tolist()) == ([2, 4, 6, 8], [1, 2, 3, 4])
        plain[...] = 0
    ones = gb.ones(64)
    for draw in (lambda: gb.random.default_rng().random(4), lambda: gb.nn.dropout(ones)):
        program = gb.record(draw)
        assert program().tolist() != program().tolist()


def test_a_bad_index_raises_before_later_writes(x):
    def function(x, places):
        x += 1
        x[places] = 0
        x += gb.bincount(places, minlength=4)

    program = gb.record(function, x, np.int32([0, 3]))
    assert x.tolist() == [1, 3, 4, 1]
    array = X.copy()
    with pytest.raises(IndexError, match="index 4 is out of range for a table of 4"):
        program(array, np.int32([1, 4]))
    assert_same(array, X + 1)
    with pytest.raises(gb.ArgumentError, match="in bincount, -1 is not from 0"):
        program(x, np.int32([1, -1]))


def test_a_model_checks_its_indices_in_each_call():
    session = gb.onnx.Session(parse("(int32[1] i) => (y) { y = Gather (w, i) }", w=W))
    program = gb.record(lambda i: session.run_on_device(None, {"i": i + 1})[0], np.int32([0]))
    assert_same(program(np.int32([2])), W[3:])
    with pytest.raises(IndexError, match="out of range"):
        program(np.int32([3]))


@pytest.mark.parametrize("read", [float, np.exp, lambda x: 1 if x else 0, lambda x: x[x > 0]])
def test_reading_a_value_raises_and_names_the_line(x, read):
    def function(y):
        x[...] = 0
        return (lambda: read(y[:1]))()

    with pytest.raises(gb.ArgumentError, match=r"test_program\.py:\d+ reads a tensor's values"):
        gb.record(function, x)
    assert_same(x, X)
    line = sys._getframe().f_lineno + 2
    with pytest.raises(gb.ArgumentError, match=f":{line} reads"):
        gb.record(lambda: np.asarray(x))


def test_what_a_program_cannot_repeat(x):
    escaped = []
    gb.record(lambda x: escaped.extend([x, x * 2]), x)
    for tensor in escaped:
        for use in (gb.Tensor.numpy, gb.negative, gb.jit(gb.negative)):
            with pytest.raises(gb.ArgumentError, match="made within `record`"):
                use(tensor)
    with pytest.raises(gb.ArgumentError, match="changed a list or dict"):
        gb.record(lambda x, state: state.update(a=x), x, {})
    with pytest.raises(gb.ArgumentError, match="returned a ndarray"):
        gb.record(lambda: X)


def test_checked_kernels_report_in_each_call(x):
    source = """uniform uint by; buffer B { float x[]; };
        void main() { x[gl_GlobalInvocationID.x + by] = 1.0; }"""
    kernel = gb.Kernel.from_source(source, check=True)
    program = gb.record(lambda x, by: kernel.run(x=x * 2.0, by=by), x, 0)
    with pytest.raises(gb.CheckError, match="out-of-bounds-write"):
        program(x, 1)


@pytest.mark.parametrize("name", ["stencil_into_a_slice", "RMS_norm", "NV12", "dense_layer"])
def test_it_fuses_as_jit_does(name):
    function, arrays = PROGRAMS[name][:2]
    expected, theirs = outcome(gb.jit(function), arrays)
    actual, ours = outcome(gb.record(function, *map(gb.asarray, arrays)), arrays)
    assert [d.shader for d in ours] == [d.shader for d in theirs]
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(a, b)


def test_indices_that_it_changed_after_their_check_are_checked_again(x):
    def function(first):
        places = first + 1
        chosen = x[places]
        places += 100
        return chosen, places

    first = gb.asarray(np.int32([0, 1]))
    _, places = gb.record(function, first)(first)
    with pytest.raises(IndexError, match="101"):
        x[places]
