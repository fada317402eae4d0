import os
import time

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.memory import nvidia, pool
from tests.support import assert_same, run_python

ALREADY_SIGNALED = 0x911A
RESIDENT = """
        def resident():
            import ctypes
            gb.synchronize()
            ctypes.CDLL(None).malloc_trim(0)  # what is free but still held does not count
            return int(open("/proc/self/statm").read().split()[1]) * 4096 / 2**20
"""


def test_memory_in_use_counts_live_tensors():
    with gb.Device() as device:
        x, y = gb.zeros(1000), gb.zeros(7, "uint8")
        view = x[10:]
        assert device.memory_in_use == 4007
        del x, y
        assert device.memory_in_use == 4000
        gb.sum(view[::-1] + view)
        del view
        assert device.memory_in_use == 0


def test_buffers_are_reused_and_the_pool_is_bounded():
    with gb.Device() as device:
        staging = set(device._driver.context._buffers)
        buffer = gb.empty(1000)._storage.buffer
        assert gb.empty(1001)._storage.buffer is buffer
        for megabytes in range(100, 400, 50):
            gb.empty(megabytes << 20, "uint8")
        [gb.empty(1) for _ in range(3000)]
        assert device.memory_in_use == 0
        if nvidia.wants_imports(device._driver.context):
            time.sleep(3 * nvidia._SPARE_SECONDS)
        device.synchronize()
        buffers = device._driver.context._buffers - staging
        assert len(buffers) <= pool.IDLE_BUFFERS
        assert sum(buffer.size for buffer in buffers) <= pool.IDLE_BYTES


def test_a_reused_buffer_never_shows_old_data():
    kernel = gb.Kernel.from_source("""
        layout(std430, binding = 0) buffer B { uvec4 a[]; };
        void main() { a[0].x = a[0].y | a[0].z | a[0].w; }""")

    def soil():
        return len([gb.full(size, 255, "uint8") for size in (256, 256, 256)])

    for make in (
        lambda: gb.zeros(5, "uint8"),
        lambda: gb.zeros((2, 3), "uint8", padding=2).padded,
        lambda: gb.empty((0, 3), "uint8", padding=2).padded,
        lambda: gb.asarray(np.zeros((2, 3), "uint8"), padding=2).padded,
    ):
        soil()
        assert not make().numpy().any()
    x = gb.zeros(1, "uint32")
    soil()
    kernel.run(a=x)
    assert x.item() == 0


def growth(code):
    """Megabytes that the process gains while `work` runs again, once its caches are full."""
    result = run_python(
        f"""{RESIDENT}{code}
        work(0)
        before = resident()
        work(1)
        print(resident() - before)""",
        timeout=600,
        GLES_BACKEND_CHECK="0",
        MALLOC_ARENA_MAX="1",  # malloc_trim leaves what is free at the top of a thread's arena
    )
    assert result.returncode == 0, result.stderr
    return float(result.stdout)


def test_a_hundred_thousand_temporaries():
    code = """
        import queue, threading
        doomed = queue.Queue(100)
        def drop():
            while True:
                doomed.get()
        threading.Thread(target=drop, daemon=True).start()
        x = gb.zeros(256)
        def work(round):
            for k in range(100_000 if round else 5000):
                y = x + x
                if k % 10 == 0:
                    doomed.put(y)"""
    assert growth(code) < 5


def test_a_gpu_that_falls_behind():
    if gb.default_device().is_software:
        pytest.skip("a software renderer works inside each dispatch, so it never falls behind")
    code = """
        x = gb.zeros(16_000_000)
        def work(round):
            for _ in range(10_000 if round else 1000):
                x + x"""
    assert growth(code) < 5


@pytest.mark.parametrize("command", [lambda x: x + x, lambda x: gb.asarray(np.arange(5))])
def test_commands_wait_for_those_far_before_them(command, monkeypatch):
    with gb.Device(check=False) as device:
        gl, x = device._driver.context.gl, gb.zeros(5)
        delete, finished = gl.DeleteSync, []

        def spy(fence):
            finished.append(gl.ClientWaitSync(fence, 0, 0) == ALREADY_SIGNALED)
            delete(fence)

        monkeypatch.setattr(gl, "DeleteSync", spy)
        for _ in range(2000):
            command(x)
        device._driver.call(int)
        assert all(finished)
        assert 11 <= len(finished) <= 13  # a fence follows 128 to 143 commands, and two stay


@pytest.mark.exhaustive
def test_ten_thousand_shapes():
    code = """
        def work(round):
            for k in range(5000, 15000) if round else range(5000):
                gb.sum(gb.zeros((k % 100 + 1, k // 100 + 1)) + 1.0)"""
    assert growth(code) < 20


@pytest.mark.slow
def test_three_hundred_devices():
    code = """
        def work(round):
            for k in range(300 if round else 20):
                with gb.Device(["gl", "gles"][k % 2]) as device:
                    assert (gb.asarray(np.ones(1 << 18)) + k)[0].item() == k + 1
                device.close()"""
    assert growth(code) < 30


def test_running_out():
    if not gb.default_device().is_software:
        pytest.skip("a limit on the process's memory does not bind a GPU's")
    result = run_python("""
        import resource
        kept = gb.full(1000, 7.0)
        (kept + 1).numpy()
        gb.empty(200 << 20, "uint8")  # goes to the pool
        used = int(open("/proc/self/statm").read().split()[0]) * 4096
        resource.setrlimit(resource.RLIMIT_AS, (used + (150 << 20),) * 2)
        fits_once_the_pool_is_released = gb.empty(300 << 20, "uint8")
        try:
            gb.empty(500 << 20, "uint8")
        except gb.OutOfMemoryError as error:
            print(isinstance(error, MemoryError), (kept + 1).numpy().sum())
    """)
    assert result.stdout.split() == ["True", "8000.0"], result.stderr


@pytest.mark.parametrize(
    "make",
    [
        lambda: gb.empty(2**30),
        lambda: gb.zeros((2**40, 2**40)),
        lambda: gb.zeros((2, 2), padding=2**20),
        lambda: gb.asarray(np.broadcast_to(np.float32(0), 2**40)),
        lambda: gb.zeros((2**16, 1)) + gb.zeros(2**16),
    ],
)
def test_too_large_a_tensor_is_refused(make):
    with pytest.raises(gb.LimitError, match=r"is \d+, but the limit for one tensor is 2147418112"):
        make()


def test_an_empty_tensor_that_numpy_could_not_hold():
    with pytest.raises(gb.LimitError, match="other than 0"):
        gb.zeros((0, 2**70))


def test_a_buffer_whose_caller_was_interrupted_returns_to_the_pool():
    with gb.Device() as device:
        driver = device._driver

        def interrupted(*command):
            driver.call(*command)
            raise KeyboardInterrupt

        driver.pool._call = interrupted
        with pytest.raises(KeyboardInterrupt):
            gb.empty(1 << 18)
        driver.pool._call = driver.call
        assert (device.memory_in_use, driver.pool.idle_bytes) == (0, 1 << 20)


def test_sizes_that_are_no_multiple_of_four():
    for size in range(1, 8):
        assert_same(gb.asarray(np.ones(size, np.uint8)) + 1, np.full(size, 2, np.uint8))


def test_large_buffers_come_and_go(monkeypatch):
    """On NVIDIA these are imported, each through a file descriptor."""
    monkeypatch.setattr(pool, "IDLE_BYTES", 0)

    def use(count):
        x = np.arange(count, dtype=np.int32)
        tensor = gb.asarray(x)
        tensor[::4099] += 1
        x[::4099] += 1
        assert np.array_equal(tensor.numpy(), x)
        return len(os.listdir("/proc/self/fd"))

    with gb.Device(check=False):
        use(1 << 22)
        before = use(1 << 22)
        assert max(use((1 << 22) + n * 1_000_003) for n in range(1, 5)) < before + 3


def test_dropped_tensors_are_freed_without_a_further_call():
    with gb.Device() as device:
        tensors = [gb.empty(8 << 20, "uint8") for _ in range(40)]
        del tensors
        device.synchronize()
        assert 0 < device._driver.pool.idle_bytes <= pool.IDLE_BYTES
