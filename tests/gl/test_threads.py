import gc
import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, run_python, sample


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("eager_switching")
def test_eight_threads_share_tensors_and_kernels():
    weights = sample((16, 16), "int16").astype(np.float32)
    with ThreadPoolExecutor(1) as loader:  # that thread has ended when the others start
        shared = loader.submit(gb.asarray, weights).result()
    kernel = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 2.0})
    counts, handed_on = gb.zeros(8, "uint8"), [None] * 8

    def serve(number):
        for step in range(40):
            x = np.full((16, 16), number + step, np.float32)
            y = gb.empty_like(x)
            kernel.run(src1=x, src2=shared, dst=y)
            handed_on[(number + step) % 8] = total = gb.max(y.T + number, axis=0)
            counts[number] += 1
            assert_same(total, (2 * x * weights + number).max(axis=1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(serve, range(8)))
    assert counts.numpy().tolist() == [40] * 8


@pytest.mark.usefixtures("eager_switching")
def test_closing_while_others_work():
    device, is_working = gb.Device(), threading.Barrier(5)
    x = gb.zeros(9, device=device)

    def work():
        (x + 1).numpy()
        is_working.wait()
        with pytest.raises(gb.DeviceError, match="closed"):
            while True:
                assert (x + 1).numpy().all()

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(work) for _ in range(4)]
        is_working.wait()
        device.close()
        for future in futures:
            future.result(timeout=60)


def test_uploads_keep_their_place_in_a_long_queue():
    """Buffers and uniforms are reused while the work that read them is still waiting."""
    kernel = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 1.0})
    is_software = gb.default_device().is_software
    ones, ballast = gb.full(256, 1.0), gb.zeros(1 if is_software else 1 << 25)

    def serve(number):
        for step in range(number, 200 if is_software else 8000, 4):
            if step % 5 == 0:
                gb.add(ballast, 1, out=ballast)
            x, y = np.full(256, step, np.float32), gb.empty(256)
            kernel.run(src1=x, src2=ones, dst=y)
            result, echo = y + step, gb.asarray(x + 0.5)
            assert_same(result, 2 * x)
            assert_same(echo, x + 0.5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(4)))


def test_ctrl_c_reaches_the_caller_while_tensors_are_made_and_dropped():
    result = run_python("""
        import itertools, random, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        sizes, x, caught = itertools.cycle(range(1, 9000)), gb.zeros(9000), 0
        for k in range(2000):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-4))
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    gb.empty(4), x[: next(sizes)]
                for _ in range(10**6):  # the signal may be on its way through another thread
                    pass
            except KeyboardInterrupt:
                caught += 1
        print(caught)
    """)
    assert (result.stdout, result.stderr) == ("2000\n", "")


def test_ctrl_c_loses_no_buffer():
    result = run_python("""
        import itertools, random, signal
        from gles_backend.gl.memory import pool
        pool.IDLE_BUFFERS = 3
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        driver, sizes = gb.default_device()._driver, [4, 4, 8, 300, 300, 600, 4, 900, 1200, 1500]
        before = len(driver.context._buffers)
        for k in range(3000):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-4))
                while True:
                    for size in random.sample(sizes, 2) * 8:
                        driver.pool.allocate(size)
            except KeyboardInterrupt:
                pass
        gb.synchronize()
        live = driver.pool.live_bytes
        gb.synchronize()
        print(live, len(driver.context._buffers) - before)
    """)
    assert (result.stdout, result.stderr) == ("0 3\n", "")


def test_numpy_swallows_no_ctrl_c_that_is_pending_when_it_meets_a_tensor():
    result = run_python("""
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x, total, large = gb.ones(3), np.zeros(3), np.ones((400, 400), "int64")
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.005)
            large @ large  # Python looks for no signal between these two statements
            total += x
            print("swallowed")
        except KeyboardInterrupt:
            print(type(total).__name__, total.tolist())
    """)
    assert result.stdout == "ndarray [0.0, 0.0, 0.0]\n", result.stderr


def poisoned():
    return gb.empty(4)


def program():
    return gb.record(lambda x: x + gb.ones(4), gb.zeros(4))


def uploaded_texture():
    look = gb.Kernel.from_source("""uniform sampler2D t; buffer B { float x[]; };
        void main() { x[0] = texelFetch(t, ivec2(0), 0).x; }""")
    look.run(t=(texture := gb.Texture(np.float16([[1]]))), x=gb.zeros(1), global_size=1)
    return texture


@pytest.mark.parametrize("make", [poisoned, uploaded_texture, program])
def test_no_python_code_runs_when_data_is_dropped(make, open_device):
    """Python would swallow a Ctrl-C that arrived in it."""
    with open_device(check=make is poisoned):
        value, called = make(), []
    gc.collect()
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code))
    del value
    sys.setprofile(None)
    assert called == []


def test_ctrl_c_leaves_the_device_usable():
    result = run_python("""
        import random, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = gb.asarray(np.arange(20000))
        def work(n):
            return gb.sum(x[:n] + x[:n]).item()
        random.seed(0)
        for k in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 3e-3))
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    work(random.choice([20000, 4 * random.randrange(4000, 5000)]))
            except KeyboardInterrupt:
                pass
        print(work(20000))
    """)
    assert result.stdout.split() == [str(20000 * 19999)], result.stderr


def test_a_finalizer_on_the_devices_own_thread_does_not_hang():
    x = gb.zeros(3)
    with pytest.raises(gb.Error, match="finalizer"):
        x.device._driver.call(x.numpy)
    assert not x.numpy().any()


def test_devices_open_while_others_compile():
    result = run_python("""
        from concurrent.futures import ThreadPoolExecutor
        def work(k):
            with gb.Device(["gl", "gles"][k % 2]) as device:
                assert gb.elementwise(f"a + {k}.0", a=gb.ones(3))[0].item() == k + 1
            context = device._driver.context
            device.close()
            can_set = "GL_KHR_parallel_shader_compile" in context.extensions
            return can_set, "MaxShaderCompilerThreadsKHR" in vars(context.gl)
        with ThreadPoolExecutor(4) as pool:
            can_set, has_set = zip(*pool.map(work, range(8)))
        print(sum(has_set), int(any(can_set)))
    """)
    assert result.returncode == 0, result.stderr
    contexts_that_set_the_threads, wanted = result.stdout.split()
    assert contexts_that_set_the_threads == wanted


def test_a_signal_handler_may_close_the_device_at_any_moment():
    """The profiler's hook stands in for the handler, after each call of a C function in turn."""
    code = """
        import itertools, sys
        for moment in itertools.count():
            device = gb.Device()
            x, calls, closed = gb.asarray([1.0], device=device), itertools.count(), []
            gb.asarray([2.0], device=device).numpy()

            def handler(frame, event, _):
                is_transfer = frame.f_code.co_filename.endswith(("mapped.py", "worker.py"))
                if event == "c_return" and is_transfer and next(calls) == moment:
                    closed.append(device.close())

            sys.setprofile(handler)
            try:
                assert gb.asarray([3.0], device=device).item() == 3
            except gb.DeviceError as error:
                assert "closed" in str(error)
            sys.setprofile(None)
            device.close()
            if not closed:
                break
        print(moment)
    """
    result = run_python(code, timeout=60)
    assert int(result.stdout or 0) >= 4, result.stderr


@pytest.mark.parametrize("moment", range(4))
def test_a_signal_handler_may_upload_during_an_upload(device, moment):
    calls, made = itertools.count(), []

    def handler(frame, event, _):
        is_ring = frame.f_code.co_filename.endswith("mapped.py")
        if event == "c_return" and is_ring and next(calls) == moment:
            made.append(gb.asarray(np.float32([1, 2])))

    gb.asarray(np.float32([0, 0])), gb.asarray(np.float32([0, 0]))  # which fills the pool
    device.synchronize()
    sys.setprofile(handler)
    try:
        x = gb.asarray(np.float32([3, 4]))
    finally:
        sys.setprofile(None)
    assert x.tolist() == [3, 4] and all(y.tolist() == [1, 2] for y in made)
