"""Opening a context on EGL libraries that lack what Mesa's has."""

import pytest

import gles_backend as gb
from gles_backend.gl.contexts.functions import Functions
from tests.support import run_python

DOUBLES = "print((gb.asarray([1, 2]) * 2).numpy().tolist(), len(gb.devices()))"


@pytest.mark.parametrize(
    "lacking", [["QueryDevicesEXT"], ["QueryDevicesEXT", "GetPlatformDisplayEXT"]]
)
def test_a_library_that_cannot_list_devices(lacking):
    """The first reaches the surfaceless platform, and the second the default display."""
    if "Mesa" not in gb.default_device().version:
        pytest.skip("only Mesa is sure to have these platforms")
    result = run_python(
        f"[gb.gl.contexts.egl.library().functions.pop(name) for name in {lacking}]; {DOUBLES}",
        EGL_PLATFORM="surfaceless",  # which is then Mesa's default
        GLES_BACKEND_DEVICE="0",
    )
    assert result.stdout.strip() == "[2, 4] 1", result.stderr


def test_a_driver_that_needs_a_surface_and_knows_no_resets():
    result = run_python(f"""
        functions = gb.gl.contexts.egl.library().functions
        bind, create = functions["MakeCurrent"], functions["CreateContext"]
        functions["MakeCurrent"] = lambda *given: (given[1] or not given[3]) and bind(*given)
        functions["CreateContext"] = lambda *given: 0x31BF not in given[3] and create(*given)
        {DOUBLES}
    """)
    assert result.stdout.startswith("[2, 4]"), result.stderr


@pytest.mark.parametrize("library", ["/nowhere/libEGL.so", "libc.so.6"])
def test_a_variable_that_names_no_egl(library):
    result = run_python("gb.zeros(1)", GLES_BACKEND_EGL=library)
    assert "DeviceError: GLES_BACKEND_EGL names no EGL library" in result.stderr


def test_the_platform_variable(monkeypatch):
    monkeypatch.setenv("GLES_BACKEND_PLATFORM", "wayland")
    with pytest.raises(gb.ArgumentError, match="'surfaceless', 'gbm', 'default'"):
        gb.Device()


@pytest.mark.parametrize(
    ("api", "version", "extensions", "function", "name"),
    [
        ("gles", 310, ["GL_EXT_texture_buffer"], "TexBufferRange", "glTexBufferRangeEXT"),
        ("gles", 320, ["GL_EXT_texture_buffer"], "TexBufferRange", "glTexBufferRange"),
        (
            "gles",
            310,
            ["GL_KHR_robustness"],
            "GetGraphicsResetStatus",
            "glGetGraphicsResetStatusKHR",
        ),
        ("gl", 430, ["GL_KHR_robustness"], "GetGraphicsResetStatus", "glGetGraphicsResetStatus"),
        ("gl", 430, ["GL_ARB_robustness"], "GetGraphicsResetStatus", "glGetGraphicsResetStatusARB"),
    ],
)
def test_functions_go_by_their_extensions_names(api, version, extensions, function, name):
    asked = []
    gl = Functions(asked.append)
    gl.use_extensions(api, version, extensions)
    with pytest.raises(gb.DeviceError, match=f"has no gl{function}"):
        getattr(gl, function)
    assert asked == [name]
