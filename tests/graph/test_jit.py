"""What a jitted function takes, returns and captures, and when it is traced."""

import collections
import gc
import math
import runpy
import threading
import weakref

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.errors import TraceError
from tests.onnx.support import parse
from tests.support import ROOT, assert_close, assert_same

X = np.float32([1, 2, 3, 4])
SCALE = gb.Kernel.from_source("""
    uniform float gain;
    buffer B { float x[]; };
    void main() { x[gl_GlobalInvocationID.x] *= gain; }""")


@pytest.fixture
def x():
    return gb.asarray(X)


def counted(function):
    """The jitted function, and a list that grows with each trace."""
    traces = []

    def traced(*arguments, **keywords):
        traces.append(1)
        return function(*arguments, **keywords)

    return gb.jit(traced), traces


def test_one_trace_serves_all_numbers_and_offsets():
    function, traces = counted(lambda x, dt, n: (x * (dt * 0.5) + (n + 1) / dt**0.5, dt + n))
    frames = gb.asarray(np.arange(4 * 128, dtype="float32").reshape(4, 128))
    for n, dt in enumerate([4.0, 16.0, 4.0], 1):
        y, total = function(frames[n], dt, n)
        assert_same(y, frames.numpy()[n] * np.float32(dt * 0.5) + np.float32((n + 1) / dt**0.5))
        assert (type(total), total) == (float, dt + n)
    assert len(traces) == 1
    function(frames[0, :64], 4.0, 1)
    assert len(traces) == 2


@pytest.mark.parametrize(
    ("body", "numbers", "count"),
    [
        (lambda x, t: x * math.sqrt(t), [4.0, 9.0, 4.0], 2),
        (lambda x, t: x * t if t > 0 else x * 7.0, [1.0, 2.0, -1.0, -2.0, 3.0], 2),
        (lambda x, t: x * max(t, 1.0), [2.0, 3.0, 0.5, 0.25], 2),
        (lambda x, t: x * float(np.exp(t)), [0.0, 1.0], 2),
        (lambda x, t: x * (2.0 if isinstance(t, float) else 3.0), [1.0, 2.0, 1], 2),
        (lambda x, t: x * (2.0 if t is True else 3.0), [True, False, True], 2),
        (lambda x, t: x * math.copysign(1, t), [0.0, -0.0], 2),
        (lambda x, t: x * sum([t] * int(t)), [2.0, 2.5, 3.0], 2),
        (lambda x, t: x * float(np.result_type(t).itemsize + t), [1.0, 2.0], 4),
        (lambda x, n: x[n], [0, 1, 0], 2),
        (lambda x, n: x.reshape(n // 2, -1), [4, 5, 8], 2),
        (lambda x, n: gb.flip(x.reshape(2, 2), n), [0, 1], 2),
    ],
)
def test_a_trace_that_depends_on_a_number_is_never_stale(x, body, numbers, count):
    function, traces = counted(body)
    for number in numbers:
        assert_same(function(x, number), body(x, number).numpy())
    assert len(traces) == count


def test_a_number_that_does_not_suit_raises_as_it_does_eagerly(x):
    function = gb.jit(lambda x, n: x + 300 // n)
    small = gb.asarray(np.uint8([1, 2, 3, 4]))
    assert function(small, 3).tolist() == [101, 102, 103, 104]
    with pytest.raises(OverflowError, match="300 does not fit uint8"):
        function(small, 1)
    with pytest.raises(ZeroDivisionError):
        function(small, 0)


@pytest.mark.parametrize(
    ("compute", "failing"),
    [(lambda n: 6 // n, 0), (lambda n: 1 << n, -1), (round, float("nan")), (abs, 300)],
)
def test_a_caught_error_does_not_decide_for_other_numbers(compute, failing):
    @gb.jit
    def function(x, n):
        try:
            return x + compute(n)
        except (ArithmeticError, ValueError):
            return x

    fine = type(failing)(2)
    for n, added in [(failing, 0), (fine, compute(fine))]:
        assert function(gb.asarray(np.uint8([1, 2])), n).tolist() == [1 + added, 2 + added]


def test_structures_and_keywords(x):
    Pair = collections.namedtuple("Pair", "a b")

    @gb.jit
    def function(pair, *, named, mode="a", part=slice(None)):
        return {"sum": [pair.a + named["b"][0], mode], "pair": Pair(pair.b[part], None)}

    for array, mode, part in [(X, "a", slice(1, None)), (X * 2, "b", slice(2, None))]:
        result = function(Pair(x, x), named={"b": [array]}, mode=mode, part=part)
        assert_same(result["sum"][0], X + array)
        assert_same(result["pair"].a, X[part])
        assert (result["sum"][1], result["pair"].b) == (mode, None)


def test_arrays_are_written_back():
    function = gb.jit(lambda a, b: a[:2].__iadd__(b[:2]))
    array = np.array([1, 2, 0.1, 1e-60])
    function(array, X)
    assert array.tolist() == [2, 4, 0.1, 1e-60]
    with pytest.raises(gb.ArgumentError, match="overlaps another"):
        function(array, array[::-1])
    assert array.tolist() == [2, 4, 0.1, 1e-60]


def test_results_alias_as_they_do_eagerly(x):
    function = gb.jit(lambda x: (x, x[1:], x * 2.0, x * 2.0, gb.asarray(X)))
    same, view, first, second, made = function(x)
    assert same is x
    for tensor in (view, first, made):
        tensor[...] = 9
    assert (x.tolist(), second.tolist()) == ([1, 9, 9, 9], [2, 4, 6, 8])
    assert_same(function(x)[4], X)


def test_arguments_may_overlap():
    def body(a, b):
        a += 1
        return b * 2

    function = gb.jit(body)
    for first, second in [(slice(4), slice(4, 8)), (slice(4), slice(4)), (slice(4), slice(1, 5))]:
        array = np.arange(8, dtype="float32")
        tensor = gb.asarray(array)
        assert_same(function(tensor[first], tensor[second]), body(array[first], array[second]))
        assert_same(tensor, array)


@pytest.mark.parametrize("is_first", [True, False])
def test_an_argument_may_be_captured_too(is_first):
    total, array = gb.asarray(X), X.copy()

    @gb.jit
    def function(x):
        doubled = x * 2
        total[...] += 1
        return doubled + x

    for is_captured in [is_first, not is_first] * 2:
        expected = 3 * array + 1 if is_captured else 30 * X
        assert_same(function(total if is_captured else gb.asarray(10 * X)), expected)
        array += 1
    assert_same(total, array)


def test_captured_weights_are_not_packed_once(open_device):
    with open_device(limits="mali-g610"):
        weight, x = gb.asarray(np.eye(16, dtype="float32")), np.ones((16, 16), "float32")
        function = gb.jit(lambda x: weight @ x)
        assert_same(function(x), x)
        weight[...] = 2 * np.eye(16, dtype="float32")
        assert_same(function(x), 2 * x)


def test_what_is_captured_may_change(x):
    rate, table, options = 2.0, X.copy(), {"shift": [1.0]}

    def helper(x):
        return x * rate

    function, traces = counted(lambda x: helper(x) + table[::-1] + options["shift"][0])
    for change in range(5):
        rate = 3.0 if change > 1 else rate
        table[0] += change == 3
        options["shift"][0] += change == 4
        assert_same(function(x), X * rate + table[::-1] + options["shift"][0])
    assert len(traces) == 4


def test_methods(x):
    class Layer:
        def __init__(self, gain):
            self.gain, self.unused = gb.asarray(X * gain), 0

        def scaled(self, x):
            return x * self.gain

        @gb.jit
        def __call__(self, x):
            return self.scaled(x)

    first, second = Layer(1), Layer(2)
    assert (first(x).tolist(), second(x).tolist()) == ([1, 4, 9, 16], [2, 8, 18, 32])
    first.unused += 1
    with gb.profile() as profile:
        first(x)
    assert profile.plans == 0
    first.gain = gb.asarray(-X)
    assert_same(first(x), -X * X)
    gain = weakref.ref(second.gain)
    del second
    gc.collect()
    assert gain() is None


def test_an_upload_starts_afresh_in_each_call(x):
    function = gb.jit(lambda x: gb.asarray(X).__iadd__(x) * 1.0)
    assert [function(x).tolist() for _ in "12"] == [[2, 4, 6, 8]] * 2


def test_random_numbers_move_on():
    generator, twin = gb.random.default_rng(1), gb.random.default_rng(1)
    function = gb.jit(lambda: generator.random(4) - generator.random(4))
    for _ in range(2):
        assert_same(function(), (twin.random(4) - twin.random(4)).numpy())
    seeded = gb.jit(lambda: gb.random.default_rng(1).random(4))
    unseeded = gb.jit(lambda: gb.random.default_rng().random(4))
    assert seeded().tolist() == seeded().tolist()
    assert unseeded().tolist() != unseeded().tolist()
    shared, draws = gb.jit(lambda: gb.random.rand(4)), []
    for _ in range(2):
        gb.random.seed(3)
        draws += shared().tolist(), shared().tolist()
    assert draws[0] == draws[2] != draws[1] == draws[3]


def test_kernels_and_other_jitted_functions(x):
    inner = gb.jit(lambda x, shift: x + shift)

    def body(x, gain):
        y = inner(x, gain + 1)
        before = y * 1.0
        SCALE.run(x=y, gain=gain * 2)
        return y + before

    function, traces = counted(body)
    for gain in (1.0, 2.0):
        assert_same(function(x, gain), (X + gain + 1) * (2 * gain + 1))
    assert len(traces) == 1


def test_a_bad_index_raises_before_later_writes(x):
    @gb.jit
    def function(x, places):
        x += 1
        x[places] = 0
        x += 1

    function(x, np.int32([0, -1]))
    assert x.tolist() == [1, 4, 5, 1]
    with pytest.raises(IndexError, match="out of range for a table of 4"):
        function(x, np.int32([1, 4]))
    assert x.tolist() == [2, 5, 6, 2]


def test_an_overflow_still_warns():
    total = gb.jit(lambda x: (x + 1).sum())(np.int32([2**31 - 2, 0]))
    with pytest.warns(RuntimeWarning, match="overflowed"):
        assert total.item() == -(2**31)


@pytest.mark.parametrize(
    "read",
    [float, np.asarray, np.exp, gb.Tensor.tolist, lambda x: 1 if x else 0, lambda x: x[x > 0]],
)
def test_values_cannot_be_read(x, read):
    for function in (lambda y: read(y[:1] * 2), lambda y: read(x[:1])):
        with pytest.raises(TraceError, match="runs once, before anything is computed"):
            gb.jit(function)(x)


def test_a_tensor_that_escapes_raises(x):
    escaped, state = [], {"total": x}
    gb.jit(lambda x: escaped.extend([x, x * 2]))(x)
    for tensor in escaped:
        for use in (gb.Tensor.numpy, gb.negative, gb.jit(gb.negative), gb.jit(lambda _: -tensor)):  # noqa: B023
            with pytest.raises(TraceError, match="belongs to the trace"):
                use(tensor)
    accumulate = gb.jit(lambda x: state.update(total=state["total"] + x))
    accumulate(x)
    with pytest.raises(TraceError, match="belongs to the trace"):
        accumulate(x)


@pytest.mark.parametrize(
    ("body", "argument", "message"),
    [
        (lambda x, d: d.update(a=x), {}, "changed a list or dict"),
        (lambda x, d: X, None, "returned a ndarray"),
        (lambda x, d: x, bytearray(1), "cannot take a bytearray"),
        (lambda x, d: x + x[:3], 1.0, "do not broadcast"),
    ],
)
def test_a_call_that_raises_changes_nothing(x, body, argument, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.jit(lambda x, given: body(x.__iadd__(1), given))(x, argument)
    assert_same(x + 0.0, X)


def test_checked_mode_reports_each_call(x):
    source = "buffer B { float x[]; }; void main() { x[gl_GlobalInvocationID.x + 1u] = 1.0; }"
    kernel = gb.Kernel.from_source(source, check=True)
    function = gb.jit(lambda x: kernel.run(x=x * 2.0 + 1.0))
    for _ in range(2):
        with pytest.raises(gb.CheckError, match="out-of-bounds-write"):
            function(x)


def test_a_session_cannot_run_inside(x):
    session = gb.onnx.Session(parse("(float[4] x) => (y) { y = Neg (x) }"))
    session.run(None, {"x": x})
    with pytest.raises(TraceError, match="cannot run inside"):
        gb.jit(lambda: session.run(None, {"x": x}))()


def test_threads(x):
    function, results = gb.jit(lambda x, gain: x * gain + 1.0), {}

    def work(gain):
        results[gain] = [(function(x, gain) * 1.0).tolist() for _ in range(20)]

    threads = [threading.Thread(target=work, args=(float(n),)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: [(X * n + 1).tolist()] * 20 for n in range(4)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "part"), [("heat", "step"), ("camera", "develop"), ("kmeans", "kmeans")]
)
def test_examples(name, part):
    main = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]
    expected = main(np)
    main.__globals__[part] = gb.jit(main.__globals__[part])
    assert_close(main(gb).numpy().astype("float32"), expected, atol=1 if name == "camera" else 1e-3)


def test_dropout_draws_anew():
    function = gb.jit(lambda x: gb.nn.dropout(x))
    ones = gb.ones(64)
    assert function(ones).tolist() != function(ones).tolist()


def test_an_assigned_number_needs_no_new_trace(x):
    function, traces = counted(lambda x, value: x[1:3].__setitem__(..., value / 2))
    for value in (3.0, 5.0):
        function(x, value)
        assert x.tolist() == [1, value / 2, value / 2, 4]
    assert len(traces) == 1


def test_a_texture_of_an_array_serves_both_ways(x):
    look_up = gb.Kernel.from_source("""
        uniform highp sampler2D table;
        buffer B { float x[]; };
        void main() { x[gl_GlobalInvocationID.x] += texelFetch(table, ivec2(1, 0), 0).x; }""")
    table = np.float32([[0, 10]])
    texture = gb.Texture(table, filter="nearest")

    def add(x):
        look_up.run(x=x, table=texture, global_size=4)

    jitted = gb.jit(add)
    for function in (jitted, add, jitted):
        function(x)
        table *= 10
    assert_same(x, X + 1110)
