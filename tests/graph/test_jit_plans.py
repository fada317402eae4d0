"""A jitted function's plans are made once, and hold on to no more memory than they need."""

import gc
import math
import weakref

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.graph import trace
from tests.graph.support import SCALE, X, no_new_plan
from tests.support import assert_same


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


def test_weights_are_not_packed_once(open_device):
    with open_device(limits="mali-g610"):
        weight, x = gb.asarray(np.eye(16, dtype="float32")), np.ones((16, 16), "float32")
        function = gb.jit(lambda x: weight @ x)
        assert_same(function(x), x)
        weight[...] = 2 * np.eye(16, dtype="float32")
        assert_same(function(x), 2 * x)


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
