"""The C interface, as an app uses it."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gles_backend as gb
from tests.export import pipelines
from tests.export.support import HERE, SANITIZERS, WARNINGS, Target

WRAPPED = "calloc malloc free glGenBuffers glGenTextures glBufferData glDispatchCompute".split()
FRAME = (3 * np.arange(64, dtype="uint8") + 1).reshape(4, 4, 4)
MIRROR = """#version 310 es
#extension GL_OES_EGL_image_external_essl3 : require
layout(local_size_x = 4, local_size_y = 4) in;
uniform samplerExternalOES camera;
layout(rgba8, binding = 0) writeonly uniform highp image2D picture;
vec4 mirrored(samplerExternalOES from, vec2 at) { return texture(from, vec2(1.0 - at.x, at.y)); }
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    imageStore(picture, at, mirrored(camera, (vec2(at) + 0.5) / 4.0).bgra);
}"""


def check_app(folder, target, flags=("-std=c99",)):
    mirror, state = gb.Kernel.from_source(MIRROR), gb.zeros(4)

    def function(frame, x, position, gain):
        picture = gb.empty((4, 4, 4), "uint8")
        mirror.run(camera=gb.Texture(frame, filter="nearest"), picture=picture)
        x += 1
        state[...] += x[position] * gain
        return picture, state

    program = gb.record(function, FRAME, gb.zeros(4), np.int32([0]), 2.0)
    state[...] = [10, 20, 30, 40]
    program.export(folder, "app")
    flags = *flags, *(f"-Wl,--wrap={name}" for name in WRAPPED)
    target.build(folder, Path(__file__).with_name("app.c"), folder / "app.c", flags=flags)
    done = target.run(folder)
    assert done.returncode == 0, done.stdout + done.stderr

    # How much the state has grown, and the first of x. A refused run writes x, and not the state.
    expected = {
        "first": (4, 2), "second": (2.5, 3), "refused": (None, 4), "twice": (-6, 6),
        "other": (20, 7), "shared": (22, 8), "external": (24, 9), "counted": (26, 10),
        "returned": (42, 11),
    }  # fmt: skip
    shown = {label: np.float32(rest) for label, *rest in map(str.split, done.stdout.splitlines())}
    assert list(shown) == list(expected)
    for label, (growth, first) in expected.items():
        has_results = growth is not None
        assert shown[label][:8:2].tolist() == [
            n + growth if has_results else 0 for n in (10, 20, 30, 40)
        ], label
        assert shown[label][1:8:2].tolist() == list(range(first, first + 4)), label
        assert (shown[label][8:] == has_results * FRAME[:, ::-1, [2, 1, 0, 3]].ravel()).all(), label


def test_an_app_in_c(tmp_path):
    check_app(tmp_path, HERE)


@pytest.mark.slow
def test_an_app_in_cpp(tmp_path):
    check_app(tmp_path, Target(("c++", *SANITIZERS)), ("-x", "c++", "-std=c++11"))


@pytest.mark.slow
def test_it_is_small_and_has_no_globals(tmp_path):
    function, arguments = pipelines.textures()
    gb.record(function, **arguments(0)).export(tmp_path)

    def output(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    output("cc", "-std=c99", "-O2", *WARNINGS, "-c", "program.c", "main.c")
    sizes = {
        name: int(n)
        for name, n in re.findall(r"^(\.\S+) +(\d+)", output("size", "-A", "program.o"), re.M)
    }
    assert 5_000 < sum(sizes.values()) < 50_000
    assert not any(
        size for name, size in sizes.items() if re.match(r"\.(bss|data)(?!\.rel\.ro)", name)
    )
    names = output("nm", "--extern-only", "--defined-only", "program.o").split()[2::3]
    assert names and all(name.startswith("program_") for name in names)
