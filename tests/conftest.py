"""Tests run on the default device, which the GLES_BACKEND_* variables choose."""

import contextlib
import hashlib
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.glsl import shader
from gles_backend.runtime.family import family_named, family_of

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--save-shaders", type=Path, help="keep each built-in variant in this folder")


@pytest.fixture(scope="session", autouse=True)
def save_shaders(request):
    """Writes them without their #version, for tools/validate_shaders.py and check_chips.py.

    Under a chip's limits, the variants that a test picks for other hardware are left out.
    """
    wanted = os.environ.get("GLES_BACKEND_LIMITS")
    folder, compile_source, seen = (
        request.config.getoption("save_shaders"),
        shader.compile_source,
        set(),
    )

    def compile_and_save(device, source, *rest):
        program, path = compile_source(device, source, *rest), Path(source.name)
        body = source.text.partition("\n")[2]
        is_built_in = path.is_relative_to(gb.include_dir()) and path.parent.name != "examples"
        if wanted in gb.chips():
            chip = driver_of(device).chip
            is_built_in &= bool(chip and chip.name == wanted and device.api == "gles")
            is_built_in &= family_of(device) == family_named(wanted) and not device.check
        if is_built_in and (digest := hashlib.sha1(body.encode()).hexdigest()) not in seen:
            seen.add(digest)
            (folder / f"{path.stem}-{digest[:12]}.comp").write_text(body)
        return program

    with pytest.MonkeyPatch.context() as patch:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            patch.setattr(shader, "compile_source", compile_and_save)
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def open_device():
    """Opens each kind of device once."""
    opened = {}

    def get(**options):
        key = tuple(sorted(options.items()))
        if key not in opened:
            opened[key] = gb.Device(**options)
        return opened[key]

    yield get
    for device in opened.values():
        device.close()


@pytest.fixture(params=["gl", "gles"], ids=["desktop", "embedded"])
def each_api(request, open_device):
    """Runs the test once with each API as the default device."""
    with open_device(api=request.param) as device:
        yield device


@pytest.fixture
def device():
    """A new default device, whose plans and memory are this test's alone."""
    with contextlib.closing(gb.Device()) as opened, opened:
        yield opened


@pytest.fixture
def minimum_device(open_device):
    with open_device(limits="minimum") as device:
        yield device
