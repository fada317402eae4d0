"""What is recorded here for any phone runs on other drivers and on another processor."""

import os
import shutil
from pathlib import Path

import pytest

import gles_backend as gb
from gles_backend.chips import debian
from gles_backend.chips.table import CHIPS
from gles_backend.runtime import family
from tests.export import pipelines, support
from tests.export.test_export import check_random_program
from tests.export.test_library import check_app

chips = pytest.mark.chips


@pytest.fixture(scope="module")
def phone():
    device = gb.Device("gles", limits="minimum", check=False)
    family.choose_family(device, family.MOBILE)
    yield device
    device.close()


@pytest.fixture(scope="module")
def arm64(tmp_path_factory):
    """Khronos's headers suit any processor, but the others beside them do not."""
    folder = tmp_path_factory.mktemp("arm64")
    for name in ("EGL", "GLES2", "GLES3", "KHR"):
        shutil.copytree(f"/usr/include/{name}", folder / name)
    debian.unpack(folder, ["libgles2"], "arm64")
    gles = shutil.copy(folder / "usr/lib/aarch64-linux-gnu/libGLESv2.so.2", folder)
    return lambda chip=None: support.arm64(folder, Path(gles), chip)


@pytest.fixture(
    params=[
        pytest.param("softpipe", marks=pytest.mark.slow),
        *(pytest.param(x, marks=chips) for x in ("angle", "arm64")),
    ]
)
def target(request):
    if request.param == "arm64":
        return request.getfixturevalue("arm64")()
    if request.param == "softpipe":
        return support.SOFTPIPE
    if not (folder := os.environ.get("GLES_BACKEND_ANGLE")):
        pytest.skip("GLES_BACKEND_ANGLE has to name the folder of ANGLE's libEGL.so")
    return support.angle(folder)


@pytest.mark.parametrize("make", pipelines.PIPELINES)
def test_pipelines(make, target, phone, tmp_path):
    with phone:
        report = support.agree(*make(), tmp_path, target, 1e-5)
    assert report["device"] != phone.renderer or target.emulator


@pytest.mark.parametrize("seed", [101, 102])
def test_random_programs(seed, target, phone, tmp_path):
    with phone:
        check_random_program(seed, tmp_path, target, 1e-5)


def test_an_app(target, phone, tmp_path):
    with phone:
        check_app(tmp_path, target)


@chips
@pytest.mark.parametrize("chip", gb.chips())
def test_a_shim_links_every_shader_and_loses_the_work(chip, arm64, open_device, tmp_path):
    """A shim takes jobs and runs none, as if the kernel had ended each."""
    kernel = gb.Kernel("first.cs")

    def function(x, y):
        kernel.run(src=x, dst=y, gain=3.0)
        return (x * 2).astype("float16")

    with open_device(limits=chip):
        gb.record(function, gb.ones(64), gb.zeros(64)).export(tmp_path)
    (target := arm64(chip)).build(tmp_path)
    report = target.report(tmp_path, status=1)
    assert CHIPS[chip].is_named_by(report["device"])
    assert report["create_seconds"] and report["compiled"] == report["shaders"] >= 2
    assert report["verdict"] == "failed" and "work was lost" in report["error"]
