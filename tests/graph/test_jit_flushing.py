"""When a jitted function's work runs early: reads, errors, other devices and other threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.errors import TraceError
from gles_backend.graph import trace
from tests.graph.support import X
from tests.support import assert_same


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
