import dataclasses
import gc
import pickle
import threading

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, run_python


def test_both_apis_are_real(each_api):
    assert each_api.version.startswith("OpenGL ES 3.") == (each_api.api == "gles")
    info = gb.devices()[each_api.index]
    assert each_api.api in info.apis
    assert (info.renderer, info.is_software) == (each_api.renderer, each_api.is_software)


def test_native_limits_are_the_drivers(open_device):
    native, minimum = (open_device(limits=name).limits for name in ("native", "minimum"))
    assert (minimum.group_invocations, minimum.storage_blocks) == (128, 4)
    assert native != minimum
    for name, value in dataclasses.asdict(native).items():
        is_enough = np.less_equal if "alignment" in name else np.greater_equal
        assert is_enough(value, getattr(minimum, name)).all(), name


def test_environment(monkeypatch):
    index = str(gb.default_device().index)
    for name, value in {"API": "gles", "LIMITS": "minimum", "CHECK": "1", "DEVICE": index}.items():
        monkeypatch.setenv(f"GLES_BACKEND_{name}", value)
    device = gb.Device()
    assert (device.api, device.limits.storage_blocks, device.check) == ("gles", 4, True)
    device = gb.Device("auto", limits="native", check=False)
    assert device.api == gb.devices()[device.index].apis[0]
    assert device.limits.storage_blocks > 4 and not device.check
    for name in ("API", "LIMITS", "CHECK", "DEVICE"):
        with monkeypatch.context() as inner, pytest.raises(gb.ArgumentError, match=f"_{name} is"):
            inner.setenv(f"GLES_BACKEND_{name}", "x")
            gb.Device()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"api": "gels"}, "'auto', 'gl', 'gles'"),
        ({"limits": "min"}, "'native', 'minimum'"),
        ({"index": 99}, r"no device 99; choose from 0 \("),
        ({"check": "no"}, "True or False"),
        ({"index": -1}, "no device -1"),
        ({"index": "0"}, "give an index"),
    ],
)
def test_bad_options_list_the_choices(options, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        gb.Device(**options)


def test_no_driver():
    result = run_python("gb.zeros(1)", __EGL_VENDOR_LIBRARY_FILENAMES="/nonexistent")
    assert "DeviceError" in result.stderr and "libegl1 libgl1-mesa-dri" in result.stderr
    result = run_python("gb.gl.contexts.egl.LIBRARY = 'libNoEGL.so.1'; gb.devices()")
    assert "DeviceError" in result.stderr and "libegl1 libgl1-mesa-dri" in result.stderr


def test_a_dead_display_and_no_development_links():
    result = run_python(
        """
        import sys, threading
        assert threading.active_count() == 1, "the import opened a device"
        print((gb.asarray([2]) * 3).item(), "pcpp" in sys.modules)
        print(any("libGL.so" in line for line in open("/proc/self/maps")))
        """,
        DISPLAY=":99",
        GLES_BACKEND_CHECK="0",
    )
    assert result.stdout.split() == ["6", "False", "False"], result.stderr


def test_with_sets_this_threads_default(open_device):
    outer, device, seen = gb.default_device(), open_device(api="gles"), []
    with device:
        assert gb.add(1, 2).device is device
        with outer:
            assert gb.default_device() is outer
        thread = threading.Thread(target=lambda: seen.append(gb.default_device()))
        thread.start()
        thread.join()
    assert gb.default_device() is outer and seen == [outer]
    assert gb.zeros(1, device=device).item() == 0


def test_devices_keep_their_data_apart():
    first, second = gb.Device(), gb.Device()
    a, b = gb.full(5, 1.0, device=first), gb.full(5, 2.0, device=second)
    assert ((a + a)[0].item(), (b + b)[0].item()) == (2, 4)
    kernel = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 1.0})
    for mixed in (
        lambda: a + b,
        lambda: gb.negative(a, out=b),
        lambda: gb.concatenate([a, b]),
        lambda: gb.reshape(a, 5, out=b),
        lambda: kernel.run(src1=a, src2=gb.Arg(b), dst=a),
    ):
        with pytest.raises(gb.ArgumentError, match="two devices"):
            mixed()
    for x in (a, b):
        kernel.run(src1=x, src2=x, dst=x)
    moved = gb.asarray(a, device=second)
    first.close()
    assert_same(moved + b, np.full(5, 5, np.float32))


def test_use_after_close():
    device = gb.Device()
    x = gb.zeros(3, device=device)
    x + x
    device.close()
    device.close()
    for use in (
        x.numpy, x[:0].numpy, device.synchronize, device.__enter__, lambda: x + x, lambda: x * x,
        lambda: gb.asarray([1], device=device), lambda: gb.empty(1, device=device),
        lambda: device.memory_in_use,
    ):  # fmt: skip
        with pytest.raises(gb.DeviceError, match="closed"):
            use()


def test_a_dropped_device_ends_its_thread():
    gc.collect()
    before = threading.active_count()
    x = gb.zeros(3, device=gb.Device())
    gc.collect()
    assert (x + 1).numpy().tolist() == [1, 1, 1]
    del x
    gc.collect()
    assert threading.active_count() == before


def test_a_device_does_not_pickle():
    with pytest.raises(gb.ArgumentError, match="each process"):
        pickle.dumps(gb.default_device())


def test_beside_the_users_own_context():
    result = run_python("""
        import moderngl
        own = moderngl.create_context(standalone=True, backend="egl", libgl="libEGL.so.1")
        own.gc_mode = "auto"
        buffer = own.buffer(b"mine")
        for api in ("gl", "gles"):
            with gb.Device(api) as device:
                x = gb.asarray(np.uint8([1, 2, 3, 4]))
                own.buffer(b"gone")
                assert (x + x).numpy().tolist() == [2, 4, 6, 8]
            gb.devices()
            device.close()
            assert moderngl.get_context() is own
        print(buffer.read().decode(), own.error)
    """)
    assert result.stdout.split() == ["mine", "GL_NO_ERROR"], result.stderr


def test_the_default_reopens_after_close_and_exit_is_clean():
    result = run_python("""
        gb.default_device().close()
        x = gb.zeros(1 << 16)
        cycle = [x]
        cycle.append(cycle)
        for _ in range(50):
            x = x + 1
    """)
    assert (result.returncode, result.stderr) == (0, "")
