"""The warm path stays short, and the quick ways to transfer give what the plain ones give."""

import collections
import functools
import itertools
import operator
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.contexts import functions, spin
from gles_backend.gl.device import driver_of
from gles_backend.gl.memory import mapped
from gles_backend.tensor.transfer import download
from tests.support import assert_same, sample

GAIN = gb.Kernel.from_source("""
    uniform float gain;
    layout(binding = 0) readonly buffer A { float src[]; };
    layout(binding = 1) buffer B { float dst[]; };
    void main() { dst[gl_GlobalInvocationID.x] = src[gl_GlobalInvocationID.x] * gain + 1.0; }""")


@pytest.fixture
def plain_device():
    with gb.Device(check=False, tune=False, limits="native") as opened:
        yield opened
    opened.close()


@pytest.fixture(params=["mapped", "spinning", "without buffer storage"])
def each_way(request, monkeypatch):
    if request.param == "without buffer storage":
        never = dict.fromkeys(("gl", "gles"), (1000, {}))
        monkeypatch.setitem(functions._PROMOTED, "BufferStorage", never)
    with gb.Device() as opened:
        assert request.param != "without buffer storage" or not driver_of(opened)._ring
        driver_of(opened).worker.baton = spin.Baton() if request.param == "spinning" else None
        yield opened
    opened.close()


def count_calls(device, function):
    """The Python calls of a warm `function` on both threads, and its calls into the driver."""
    driver, counts = driver_of(device), collections.Counter()
    driver.worker.baton = None  # so that the counts are those of any machine

    def profile(frame, event, called):
        if event == "call" and "gles_backend" in frame.f_globals.get("__name__", "gles_backend"):
            counts["python"] += 1
        elif event == "c_call" and type(getattr(called, "__self__", None)).__module__ == "mgl":
            counts["gl"] += 1

    def counted(call):
        return lambda *arguments: counts.update(["gl"]) or call(*arguments)

    gl = driver.context.gl
    for name in ("UseProgram", "DispatchCompute", "GetError"):
        setattr(gl, name, counted(getattr(gl, name)))
    for _ in range(12):
        function()
    device.synchronize()
    counts.clear()
    driver.worker.post(sys.setprofile, profile)
    sys.setprofile(profile)
    try:
        for _ in range(20):
            function()
    finally:
        sys.setprofile(None)
        driver.call(sys.setprofile, None)
    return counts["python"] / 20, counts["gl"] / 20


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("a + b", (11, 3)),
        ("Kernel.run", (8, 3)),
        ("a slice and a new number", (25, 3)),
        ("item", (30, 6)),
        ("up and down", (44, 10)),
        ("jit without side effects", (22, 3)),
        ("Program", (24, 120)),
    ],
)
def test_the_warm_path_is_short(plain_device, name, most):
    a, b = gb.ones(64), gb.ones(64)

    def twenty(x):
        for _ in range(20):
            GAIN.run(src=x, dst=(x := gb.empty(64)), gain=0.5)
        return x

    program, numbers, array = gb.record(twenty, a), itertools.count(0.5), np.ones(64, "float32")
    calls = {
        "a + b": lambda: a + b,
        "Kernel.run": lambda: GAIN.run(src=a, dst=b, gain=2.0),
        "a slice and a new number": lambda: a[:32] * next(numbers),
        "item": lambda: a.sum().item(),
        "up and down": lambda: (gb.asarray(array) + 1).numpy(),
        "jit without side effects": functools.partial(gb.jit(lambda x: sum([x * b] * 9)), a),
        "Program": lambda: program(a),
    }
    python, gl = count_calls(plain_device, calls[name])
    assert 0 < python <= most[0]
    assert 2 <= gl <= most[1]


def test_an_operator_within_jit_takes_few_calls(plain_device):
    a = gb.ones(64)
    function = gb.jit(lambda x: functools.reduce(operator.mul, [a] * 100, x))
    assert 100 < count_calls(plain_device, lambda: function(a))[0] <= 100 * 4 + 40


def test_an_unrolled_plan_sees_other_buffers_and_work_in_between(plain_device):
    def function(x):
        for gain in (2.0, 3.0, 2.0, 2.0):
            GAIN.run(src=x, dst=(x := gb.empty(4)), gain=gain)
        return x

    program, held = gb.record(function, gb.zeros(4)), []
    for n in range(20):
        held.append(program(gb.full(4, float(n))))
        GAIN.run(src=held[-1], dst=(other := gb.empty(4)), gain=-1.0 - n % 2)
        assert other.tolist() == [(24 * n + 19) * (-1 - n % 2) + 1] * 4
    assert any(own.function for own in driver_of(plain_device)._dispatcher._repeated.values())


def test_uploads_go_round_the_ring_behind_queued_work(each_way):
    sizes = [mapped.RING_HALF_BYTES // n + n for n in (3, 5, 2, 900, 7)] * 4
    totals = [
        gb.asarray(np.full(size, n, "uint8"))[:: size - 1] + 1 for n, size in enumerate(sizes)
    ]
    assert [total.tolist() for total in totals] == [[n + 1] * 2 for n in range(len(sizes))]


def test_the_ring_starts_again_only_behind_all_uploads(each_way):
    """Each thread's wait says nothing of the uploads that others have queued since."""

    def serve(n):
        for step in range(40):
            held = [gb.asarray(np.full(5000, n + step + k, "i4"), device=each_way) for k in (0, 1)]
            assert [set(x.tolist()) for x in held] == [{n + step}, {n + step + 1}]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(0, 400, 100)))


def test_downloads_of_any_bytes(each_way):
    array = sample((mapped.MAILBOX_BYTES + 9,), "uint8")
    x = gb.asarray(array)
    parts = [slice(1, 2), slice(3, 9), slice(4, 8), slice(2, 2000), slice(9, None), slice(None)]
    parts += [slice(1, 16384), slice(1, 16385), slice(12, None)]
    for part in parts:
        assert_same(x[part], array[part])
    for together in (parts[:4], parts):
        for got, part in zip(download([x[part] for part in together]), together, strict=True):
            np.testing.assert_array_equal(got, array[part])


def test_data_that_equals_the_marker(each_way):
    marker = mapped._UNWRITTEN
    for words in ([marker], [marker, 1], [1, marker], [1] * 5000 + [marker]):
        assert (gb.asarray(np.uint32(words)) + 0).tolist() == words


def test_many_readers(each_way):
    results, start = {}, threading.Barrier(12)

    def read(n):
        x = gb.full(100, float(n), device=each_way)
        start.wait()
        results[n] = {(x + 1).numpy().sum().item() for _ in range(20)}

    threads = [threading.Thread(target=read, args=(n,)) for n in range(12)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: {100 * (n + 1)} for n in range(12)}


def test_reads_that_nobody_waits_for_give_their_room_back(plain_device):
    driver, x = driver_of(plain_device), gb.arange(mapped.MAILBOX_BYTES // 12, dtype="int32")
    arrays = [np.zeros(x.shape, x.dtype) for _ in range(8)]
    for array in arrays:
        driver.start_download((x._storage.buffer, 0, array))
    assert x[5].item() == 5
    assert (np.array(arrays) == np.arange(x.size)).all()
    assert not getattr(driver._reader, "_used", 0)


def test_a_long_wait_sleeps_and_lets_other_threads_run(plain_device):
    worker, released = driver_of(plain_device).worker, threading.Event()
    worker.baton = spin.Baton()
    threading.Timer(0.3, released.set).start()
    start = time.thread_time()
    assert worker.call(released.wait, 60)
    assert time.thread_time() - start < 0.05
    start = worker.call(time.thread_time)
    time.sleep(0.3)
    assert worker.call(time.thread_time) - start < 0.05


def test_spins_that_run_out_of_time_become_rare():
    baton, spins = spin.Baton(), []
    spin_once = baton._caller._spin
    baton._caller._spin = lambda: spins.append(1) or spin_once()
    for _ in range(1000):
        baton.pass_to_worker()
    assert 2 < len(spins) < 16


def test_a_spin_ends_when_the_turn_comes_back(monkeypatch):
    monkeypatch.setattr(spin, "CALLER_SECONDS", 3600)
    baton = spin.Baton()
    waiting = threading.Thread(target=baton.pass_to_worker, daemon=True)
    waiting.start()
    waiting.join(0.05)
    assert waiting.is_alive()
    baton.pass_to_caller(spins=False)
    waiting.join(60)
    assert not waiting.is_alive()


def test_an_empty_read_leaves_the_one_before_it_alone(each_way):
    x, full = gb.arange(5000, dtype="int32"), np.zeros(5000, np.int32)
    driver_of(each_way).download((x._storage.buffer, 0, full), (x._storage.buffer, 0, full[:0]))
    assert (full == np.arange(5000)).all()
