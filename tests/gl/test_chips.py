"""A device that imitates a chip."""

import dataclasses

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.chips import CHIPS
from gles_backend.runtime.family import family_named, family_of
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
