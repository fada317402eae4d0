import contextlib
import ctypes

import numpy as np
import pytest

import gles_backend as gb
from tests.support import run_python


@pytest.mark.parametrize("size", [1, 65536, 65537, 4 << 20, (9 << 20) + 3, (105 << 20) + 5])
def test_sizes_around_the_staging_buffers(size):
    x = np.frombuffer(np.random.default_rng(0).bytes(size + 1), "uint8")
    assert np.array_equal(gb.asarray(x)[1:].numpy(), x[1:])


@pytest.mark.parametrize("read", [gb.Tensor.numpy, lambda x: x.device.synchronize()])
def test_a_gl_error_surfaces_at_the_next_read_and_stays(read):
    device = gb.Device()
    x = gb.zeros(3, device=device)
    device._driver.worker.post(device._driver.context.gl.BindBuffer, 0x1234, 0)
    for use in (read, gb.negative):
        with pytest.raises(gb.DeviceError, match="GL_INVALID_ENUM"):
            use(x)
    device.close()


def test_a_context_that_has_stopped_running_commands():
    result = run_python("""
        x = gb.zeros(3)
        x.numpy()
        x.device._driver.context.copy_buffer = lambda *arguments: None
        x.numpy()
    """)
    assert "DeviceError: the device failed (the context was lost)" in result.stderr


def test_a_context_that_is_gone():
    result = run_python("""
        from gles_backend.gl.contexts import egl
        x = gb.zeros(3)
        x.device._driver.call(egl.release_thread)
        x.numpy()
    """)
    assert result.returncode == 1
    assert "DeviceError: the device failed" in result.stderr


def test_a_read_sees_earlier_work():
    x = gb.zeros(1 << 20, "int32")
    for count in range(1, 6):
        x += 1
        assert (x.numpy() == np.int32(count)).all()


@pytest.mark.parametrize("size", [3, 1 << 15])
@pytest.mark.parametrize("read", [gb.Tensor.numpy, lambda x: x.device.synchronize()])
def test_a_gpu_that_copies_but_runs_no_shaders(read, size):
    device = gb.Device(limits="mali-g610")
    x = gb.asarray(np.ones(size, "float32"), device=device)
    for _ in range(2):
        assert ((x * 2).numpy() == 2).all() and (x.numpy() == 1).all()
    device._driver.context.gl.DispatchCompute = lambda *groups: None
    with pytest.raises(gb.DeviceError, match="did not run the shaders"):
        read(x * 2)
    device.close()


ADD_ONE = """
layout(local_size_x = 4) in;
layout(std430) buffer B { float x[]; };
void main() { x[gl_GlobalInvocationID.x] += 1.0; }
"""
WITH_COUNTER = "layout(binding = 0) uniform atomic_uint n;" + ADD_ONE.replace(
    "1.0", "float(atomicCounterIncrement(n) < 99u)"
)


@pytest.mark.parametrize("groups_run", [0, 1])
@pytest.mark.parametrize("source", [ADD_ONE, WITH_COUNTER], ids=["plain", "own counter"])
def test_one_job_that_is_lost_or_cut_short_among_good_ones(source, groups_run):
    with contextlib.closing(gb.Device(limits="raspberry-pi-4", check=False)) as device, device:
        kernel, x, gl = gb.Kernel.from_source(source), gb.zeros(8), device._driver.context.gl
        own = {"n": gb.zeros(1, "uint32")} if "atomic" in source else {}
        kernel.run(x=x, global_size=8, **own)
        assert x.tolist() == [1] * 8
        dispatch, counts = gl.DispatchCompute, iter([2, groups_run, 2])
        gl.DispatchCompute = lambda *_: dispatch(next(counts), 1, 1)
        for _ in range(3):
            kernel.run(x=x, global_size=8, **own)
        with pytest.raises(gb.DeviceError, match="did not run the shaders"):
            x.numpy()


@pytest.mark.parametrize("transfer", [lambda x: x.numpy(), lambda x: gb.asarray(np.ones(1 << 16))])
def test_other_threads_run_while_a_board_waits_in_a_copy(transfer):
    with contextlib.closing(gb.Device(limits="mali-g52")) as device, device:
        x, gl, copies = gb.asarray([1.0]), device._driver.context.gl, []
        device.synchronize()
        copy = gl.CopyBufferSubData
        gl.CopyBufferSubData = lambda *arguments: copies.append(copy(*arguments))
        transfer(x)
        device._driver.call(int)  # a small upload does not wait
        assert copies and not copy._flags_ & ctypes._FUNCFLAG_PYTHONAPI  # which keeps the GIL


def test_a_reset_that_only_its_status_shows():
    device = gb.Device()
    x, context = gb.zeros(3, device=device), device._driver.context
    if not context._reports_resets:
        pytest.skip("this driver does not report resets")
    context.gl.GetGraphicsResetStatus = lambda: 0x8254  # INNOCENT_CONTEXT_RESET
    with pytest.raises(gb.DeviceError, match="the GPU was reset"):
        x.numpy()
    device.close()
