"""A jitted function gives what the plain one gives, and its plans are made once."""

import collections
import contextlib
import dataclasses
import gc
import math
import runpy
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.errors import TraceError
from gles_backend.gl.device import driver_of
from gles_backend.graph import trace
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


@contextlib.contextmanager
def no_new_plan():
    driver = driver_of(gb.default_device())
    before = driver.plans_made
    yield
    assert driver.plans_made == before


def test_one_plan_serves_all_numbers_and_offsets():
    function = gb.jit(lambda x, dt, n: (x * (dt * 0.5) + (n + 1) / math.sqrt(dt), dt + n))
    array = np.arange(6 * 128, dtype="float32").reshape(6, 128)
    frames = gb.asarray(array)
    function(frames[0], 1.0, 1)
    with no_new_plan():
        results = {(n, dt): function(frames[n], dt, n) for n, dt in enumerate([4.0, 16.0, 0.25], 2)}
    for (n, dt), (y, total) in results.items():
        assert_same(y, array[n] * np.float32(dt * 0.5) + np.float32((n + 1) / dt**0.5))
        assert total == dt + n


@pytest.mark.parametrize(
    "body",
    [
        lambda x, t: gb.full(4, t) * x,
        lambda x, t: x[1:3].__setitem__(..., t / 2) or x * 1.0,
        lambda x, t: gb.clip(x, t, 2 * t),
        lambda x, t: gb.where(x.astype("int32") < int(t), x, t),
        lambda x, t: SCALE.run(x=gb.Arg(y := x + t), gain=t) or y,
    ],
)
def test_changing_numbers_make_no_new_plan(body):
    function, numbers = gb.jit(body), [1.0, 2.5, 3.0, -0.0]
    function(gb.asarray(X), 7.0)
    with no_new_plan():
        results = [function(gb.asarray(X), t) for t in numbers]
    for t, result in zip(numbers, results, strict=True):
        assert_same(result, body(gb.asarray(X), t).numpy())


def test_a_vector_uniform_may_change_too(x):
    shift = gb.Kernel.from_source("""
        uniform vec2 by;
        buffer B { float x[]; };
        void main() { x[gl_GlobalInvocationID.x] += by.x * by.y; }""")
    function = gb.jit(lambda x, by: shift.run(x=x, by=by))
    function(x, (1, 1))
    with no_new_plan():
        function(x, (2, 5))
    assert_same(x, X + 11)


def test_numbers_that_were_equal_may_differ_later(x):
    function = gb.jit(lambda x, a, b: (x * a).sum() - (x * b).sum() * 2)
    assert [function(x, a, b).item() for a, b in [(1.0, 1.0), (3.0, 1.0), (2.0, 2.0)]] == [
        -10,
        10,
        -20,
    ]


def test_a_number_that_does_not_suit_raises_at_its_operator():
    @gb.jit
    def function(x, n):
        try:
            x + n  # which nothing uses
        except OverflowError:
            return x
        return x * 2

    small = gb.asarray(np.uint8([1, 2]))
    assert [function(small, n).tolist() for n in (3, 300, 4)] == [[2, 4], [1, 2], [2, 4]]


def test_state_that_is_swapped():
    s = types.SimpleNamespace(a=gb.zeros(2), b=gb.zeros(2))

    @gb.jit
    def step():
        s.b[...] = s.a + 1
        s.a, s.b = s.b, s.a

    for _ in range(10):
        step()
    assert s.a.tolist() == [10, 10]


def test_state_that_is_replaced_and_counted(x):
    s = types.SimpleNamespace(t=0, total=gb.zeros(4))

    @gb.jit
    def step(g):
        s.t += 1
        s.total = s.total + g
        return g / (1 - 0.9**s.t)

    assert_close(
        np.float32([step(x)[0].item() for _ in range(3)]), np.float32([10, 5.2632, 3.69]), atol=1e-3
    )
    assert_same(s.total, 3 * X)


def test_any_python_state_is_seen(x):
    class Slotted:
        __slots__ = ("gain",)

    class Defaulted:
        gain = 1.0

    slotted, defaulted, ordered = Slotted(), Defaulted(), collections.OrderedDict(gain=1.0)
    slotted.gain, large, weights = 1.0, np.ones(1 << 19), [gb.ones(1) for _ in range(300)]
    function = gb.jit(
        lambda x: x * slotted.gain * defaulted.gain * ordered["gain"] * large[-1] * weights[-1]
    )
    assert_same(function(x), X)
    slotted.gain = defaulted.gain = ordered["gain"] = large[-1] = 2.0
    weights[-1] = gb.full(1, 2.0)
    assert_same(function(x), 32 * X)
    noisy = gb.jit(lambda x: x + np.random.rand())
    assert noisy(x).tolist() != noisy(x).tolist()


def test_arguments_and_results_are_the_callers_own(x):
    @dataclasses.dataclass(frozen=True)
    class Factor:
        value: float

    big = gb.asarray(np.int32([2**30]))
    scaled = gb.jit(lambda x, c: x * c.value)
    assert [scaled(big, Factor(n)).item() for n in (4, 4.0)] == [0, 2**32]
    assert_same(gb.jit(lambda x, t: x * (t - 1.7e9))(x, np.array([1.7e9 + 1])), X)
    log, array = [], X.copy()
    assert gb.jit(lambda x, log, array: log.append(x * 2) or array)(x, log, array) is array
    assert_same(log[0], 2 * X)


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


def test_weights_are_not_packed_once(open_device):
    with open_device(limits="mali-g610"):
        weight, x = gb.asarray(np.eye(16, dtype="float32")), np.ones((16, 16), "float32")
        function = gb.jit(lambda x: weight @ x)
        assert_same(function(x), x)
        weight[...] = 2 * np.eye(16, dtype="float32")
        assert_same(function(x), 2 * x)


@pytest.mark.parametrize(
    "read",
    [float, np.asarray, np.exp, gb.Tensor.tolist, lambda x: 1 if x else 0, lambda x: x[x > 0]],
)
def test_reading_a_value_runs_the_work_so_far(x, read):
    def body(y):
        y += 1
        doubled = y * 2
        return doubled + read(y[:1]) + read(doubled[1:2])

    assert_same(gb.jit(body)(x), body(gb.asarray(X)).numpy())


def test_reading_an_untouched_tensor_cuts_no_fusion(x):
    other = gb.ones(1)
    with gb.profile() as profile:
        y = gb.jit(lambda x: x * 2 + other.item())(x)
    assert (y.tolist(), len(profile.dispatches)) == ([3, 5, 7, 9], 1)


def test_the_profiler_and_synchronize_see_the_work_so_far(x):
    @gb.jit
    def function(x):
        x += 1
        with gb.profile() as profile:
            y = x * 2 + 1
        return y, len(profile.dispatches)

    assert function(x)[1] == 1


def test_an_error_leaves_what_came_before_it(x):
    array, kept = X.copy(), []

    @gb.jit
    def function(x, array, places):
        x += 1
        array += 1
        kept.append(x * 2)
        x[places] = 0
        x += 1

    with pytest.raises(IndexError, match="index 4 is out of range for a table of 4"):
        function(x, array, gb.asarray([1, 4]))
    assert x.tolist() == array.tolist() == [2, 3, 4, 5]
    assert_same(kept[0], 2 * X + 2)


def test_the_function_can_catch_a_bad_index(x):
    @gb.jit
    def function(x, places):
        doubled = x * 2
        try:
            return doubled[places + 1]
        except IndexError:
            return doubled

    assert [function(x, gb.asarray([n])).tolist() for n in (0, 3)] == [[4], [2, 4, 6, 8]]


def test_the_function_can_catch_a_finding(x):
    source = "buffer B { float x[]; }; void main() { x[gl_GlobalInvocationID.x + 1u] = 1.0; }"
    kernel = gb.Kernel.from_source(source, check=True)

    @gb.jit
    def function(x):
        with pytest.raises(gb.CheckError, match="out-of-bounds-write"):
            kernel.run(x=(y := x * 2.0 + 1.0))
        return y

    assert [function(x).tolist() for _ in "12"] == [[3, 1, 1, 1]] * 2


@pytest.mark.parametrize("error", [KeyboardInterrupt, gb.OutOfMemoryError])
def test_a_flush_that_fails(x, monkeypatch, error):
    """After Ctrl-C the work is still done, when something needs it. Lost work is never read."""

    def fail(*_):
        raise error

    kept = []
    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(trace, "_find", fail)
        gb.jit(lambda x: kept.append(x.__iadd__(1) * 1.25))(x)
    if error is KeyboardInterrupt:
        assert_same(kept[0] + x, 2.25 * (X + 1))
    else:
        with pytest.raises(TraceError, match="has no values"):
            kept[0].numpy()
    assert not trace.open_traces


def test_random_numbers_move_on():
    generator, twin = gb.random.default_rng(1), gb.random.default_rng(1)
    function = gb.jit(lambda: generator.random(4) - generator.random(4))
    for _ in range(2):
        assert_same(function(), (twin.random(4) - twin.random(4)).numpy())
    dropped, ones = gb.jit(gb.nn.dropout), gb.ones(64)
    assert dropped(ones).tolist() != dropped(ones).tolist()


def test_kernels_sessions_programs_and_other_jitted_functions(x):
    inner = gb.jit(lambda x, shift: x + shift)
    session = gb.onnx.Session(parse("(float[4] x) => (y) { y = Neg (x) }"))
    halve = gb.record(lambda x: x * 0.5, x)

    @gb.jit
    def function(x, gain):
        y = inner(x, gain + 1)
        before = y * 1.0
        SCALE.run(x=y, gain=gain * 2)
        return halve(session.run_on_device(None, {"x": y + before})[0] * 2)

    assert_same(function(x, 1.0), (X + 2) * -3)
    with no_new_plan():
        y = function(x, 2.0)
    assert_same(y, (X + 3) * -5)


def test_a_texture_of_an_array_may_change(x):
    look_up = gb.Kernel.from_source("""
        uniform highp sampler2D table;
        buffer B { float x[]; };
        void main() { x[gl_GlobalInvocationID.x] += texelFetch(table, ivec2(1, 0), 0).x; }""")
    table = np.float32([[0, 10]])
    texture = gb.Texture(table, filter="nearest")

    @gb.jit
    def function(x):
        for _ in range(2):
            look_up.run(x=x, table=texture, global_size=4)
            table[...] *= 10

    function(x)
    assert_same(x, X + 110)


def test_two_devices(x, device):
    other = gb.Device()
    there = gb.asarray(X, device=other)
    a, b = gb.jit(lambda: (gb.asarray(X) * 2, (there + 1).to_device(device) * 2))()
    assert (a.tolist(), b.tolist()) == ([2, 4, 6, 8], [4, 6, 8, 10])
    other.close()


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


@pytest.mark.parametrize("wrap", [lambda function: function, gb.jit])
def test_another_thread_may_use_the_tensors_meanwhile(x, wrap):
    @gb.jit
    def function(x):
        x += 1
        tripled = pool.submit(wrap(lambda: x * 3)).result()
        before = x * 1.0
        pool.submit(wrap(lambda: x.__imul__(10))).result()
        return before, tripled, pool.submit(gb.Tensor.tolist, x + before).result()

    with ThreadPoolExecutor(1) as pool:
        before, tripled, total = function(x)
    assert (before.tolist(), tripled.tolist(), total) == (
        [2, 3, 4, 5],
        [6, 9, 12, 15],
        [22, 33, 44, 55],
    )


def test_a_captured_array_is_held_for_no_plan(device):
    table = np.ones(1 << 18, "float32")
    function = gb.jit(lambda x: x + gb.asarray(table)[:1])
    for batch in range(1, 12):
        function(gb.zeros(batch))
    assert device.memory_in_use == 0


def test_objects_are_freed(x):
    class Layer:
        def __init__(self):
            self.gain, self.act = gb.asarray(X), self.helper

        def helper(self, x):
            return x * self.gain

        @gb.jit
        def __call__(self, x):
            return self.act(x)

    layer = Layer()
    assert_same(layer(x), X * X)
    gone = weakref.ref(layer.gain), weakref.ref(layer)
    del layer
    gc.collect()
    assert [own() for own in gone] == [None, None]


def test_a_long_function_runs_in_parts(device, monkeypatch):
    monkeypatch.setattr(trace, "MAX_CALLS", 8)
    monkeypatch.setattr(trace, "MAX_NEW_BYTES", 1 << 13)
    frame, peaks = np.ones(1024, "float32"), []

    @gb.jit
    def function(total):
        for _ in range(50):
            total = total + 1
        for _ in range(50):
            total = total + frame
            peaks.append(device.memory_in_use)
        return total

    with gb.profile() as profile:
        assert_same(function(gb.zeros(1024)), 100 * frame)
    assert len(profile.dispatches) > 50 // 8 + 50 // 3
    assert max(peaks) <= 6 * frame.nbytes


def test_results_of_calls_that_run_at_once_do_not_pile_up(device, monkeypatch):
    monkeypatch.setattr(trace, "MAX_NEW_BYTES", 1 << 13)
    ones, peaks = gb.ones(1024), []
    double = gb.record(lambda x: x * 2, ones)

    @gb.jit
    def function(total):
        for _ in range(50):
            total += double(ones)
            peaks.append(device.memory_in_use)
        return total

    assert function(gb.zeros(1024)).tolist() == [100] * 1024
    assert max(peaks) <= 6 * ones.nbytes


def test_the_cache_stays_flat_over_many_numbers(device):
    function, x, sizes = gb.jit(lambda x, t: x * t + 1.0), gb.zeros(4), set()
    for t in range(1000):
        function(x, t + 0.5)
        sizes |= {(len(plans := driver_of(device).plans), plans.nbytes)} if t > 1 else set()
    assert len(sizes) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "part"),
    [("heat", "step"), ("camera", "develop"), ("kmeans", "kmeans"), ("align_points", "align")],
)
def test_examples(name, part):
    main = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]
    expected = main(np)
    main.__globals__[part] = gb.jit(main.__globals__[part])
    assert_close(main(gb).numpy().astype("float32"), expected, atol=1 if name == "camera" else 1e-3)


def test_a_sum_of_integers_has_64_bits():
    total = gb.jit(lambda x: (x + 1).sum())(gb.asarray(np.int32([2**31 - 2, 0])))
    assert total.item() == 2**31
