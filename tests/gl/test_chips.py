"""A device that imitates a chip."""

import contextlib
import dataclasses
import threading

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.chips.table import CHIPS
from gles_backend.gl.contexts.functions import Functions
from gles_backend.gl.device import driver_of
from gles_backend.runtime.family import family_named, family_of
from gles_backend.runtime.launch import ASSUMED_WORK
from tests.support import assert_close, sample

ONE = "layout(std430) buffer B { float x[]; };\nvoid main() { x[0] = VALUE; }"


@pytest.mark.parametrize("chip", gb.chips())
def test_results_are_real(chip, open_device):
    with open_device(limits=chip) as device:
        a, b = sample((9, 20)), sample((20, 12), seed=1)
        assert device.api == "gles" and family_of(device) == family_named(chip)
        assert_close(gb.asarray(a) @ gb.asarray(b), a.astype(float) @ b, atol=1e-5)


def test_limits_are_the_chips_as_far_as_the_driver_allows(open_device):
    mali, native = open_device(limits="mali-g52"), open_device(api="gles", limits="native")
    found = dataclasses.asdict(mali.limits)
    assert [found[name] for name in ("group_invocations", "storage_blocks")] == [256, 8]
    assert found["storage_alignment"] == max(4, native.limits.storage_alignment)
    assert open_device(limits="raspberry-pi-4").limits.buffer_texels == 0
    with mali, pytest.raises(gb.LimitError, match="256"):
        gb.Kernel.from_source(ONE, defines={"VALUE": 1.0}, local_size=(32, 16)).run(x=gb.zeros(1))


def test_extensions_that_the_chip_lacks(open_device):
    asks = "#ifdef GL_EXT_texture_buffer\n#define VALUE 1.0\n#else\n#define VALUE 2.0\n#endif\n"
    for chip, value in [("mali-g610", 1), ("raspberry-pi-4", 2)]:
        with open_device(limits=chip):
            x = np.zeros(1, "float32")
            gb.Kernel.from_source(asks + ONE).run(x=x)
            assert x[0] == value
    needs = f"\n#extension GL_EXT_texture_buffer : require\n#define VALUE 1.0\n{ONE}"
    with open_device(limits="raspberry-pi-4"), pytest.raises(gb.CompileError) as caught:
        gb.Kernel.from_source(needs).run(x=gb.zeros(1))
    assert caught.value.line == 2 and "absent" not in str(caught.value)


def test_a_version_that_the_chip_lacks(open_device):
    source = f"#version 320 es\n#define VALUE fma(x[1], 2.0, 1.0)\n{ONE}"
    with open_device(limits="raspberry-pi-4"), pytest.raises(gb.CompileError, match="320 es"):
        gb.Kernel.from_source(source).run(x=gb.zeros(2), global_size=1)


def test_a_chip_is_es_unless_an_argument_outranks_its_variable(monkeypatch):
    with pytest.raises(gb.ArgumentError, match="mali-g52 runs OpenGL ES"):
        gb.Device("gl", limits="mali-g52")
    with pytest.raises(gb.ArgumentError, match="'minimum', 'raspberry-pi-4'"):
        gb.Device(limits="mali")
    monkeypatch.setenv("GLES_BACKEND_API", "gl")
    monkeypatch.setenv("GLES_BACKEND_LIMITS", "mali-g52")
    assert (gb.Device().api, gb.Device().limits.storage_blocks) == ("gles", 8)
    assert gb.Device("gl").api == "gl"


def test_the_malis_get_the_same_shaders():
    """CI collects them on one, and compiles them for both."""
    first, second = (CHIPS[name] for name in ("mali-g52", "mali-g610"))
    assert (first.limits, family_named(first.name)) == (second.limits, family_named(second.name))


@pytest.mark.parametrize(
    ("renderer", "api"),
    [("FD630", "gles"), ("zink (Turnip Adreno (TM) 750)", "gles"), ("AMD Radeon 780M", "gl")],
)
def test_auto_is_es_on_phones_and_boards(renderer, api, monkeypatch, open_device):
    try:
        open_device(api="gl", limits="native")
    except gb.DeviceError:
        pytest.skip("this driver has no desktop GL")
    load = Functions.__getattr__

    def renamed(gl, name):
        found = load(gl, name)
        if name == "GetString":
            gl.GetString = lambda key: renderer.encode() if key == 0x1F01 else found(key)
        return vars(gl)[name]

    monkeypatch.setattr(Functions, "__getattr__", renamed)
    with contextlib.closing(gb.Device("auto", limits="native")) as device:
        assert device.api == api


def test_work_between_flushes_stays_within_the_watchdogs_budget():
    with contextlib.closing(gb.Device(limits="adreno-630", check=False)) as device, device:
        source = "layout(local_size_x = 64) in;" + ONE
        kernel, x = gb.Kernel.from_source(source, defines={"VALUE": 1.0}), gb.zeros(1)
        invocations = int(0.4 * family_of(device).work_per_dispatch / ASSUMED_WORK)
        driver, events = driver_of(device), []
        kernel.run(x=x, global_size=invocations)
        device.synchronize()
        driver.context.gl.DispatchCompute = lambda *groups: events.append("d")
        driver.context.gl.Flush = lambda: events.append(" ")
        all_queued = threading.Event()
        driver.worker.post(all_queued.wait, 10)
        for _ in range(7):
            kernel.run(x=x, global_size=invocations)
        all_queued.set()
        device.synchronize()
        assert sorted("".join(events).split()) == ["d", "dd", "dd", "dd"]


def test_es_guarantees_four_buffers_and_images_together(open_device):
    source = (
        "".join(f"layout(std430) buffer B{n} {{ float x{n}[]; }};" for n in range(4))
        + """
        layout(r32f) writeonly uniform highp image2D dst;
        void main() { imageStore(dst, ivec2(0), vec4(x0[0] + x1[0] + x2[0] + x3[0])); }"""
    )
    buffers, dst = {f"x{n}": np.ones(1, "float32") for n in range(4)}, np.zeros((1, 1), "float32")
    with open_device(limits="minimum"), pytest.raises(gb.LimitError, match="buffers_and_images"):
        gb.Kernel.from_source(source).run(dst=dst, global_size=1, **buffers)
    with open_device(limits="mali-g52"):
        gb.Kernel.from_source(source).run(dst=dst, global_size=1, **buffers)
    assert dst[0, 0] == 4
