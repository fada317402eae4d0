"""Finding and fetching the compilers."""

import os
import signal
import subprocess
import sys
import time

import pytest

import gles_backend as gb
from tests.commands import run_command

FIRST = gb.Kernel("first.cs")


@pytest.fixture(autouse=True)
def no_compilers(cache, monkeypatch):
    monkeypatch.delenv("GLES_BACKEND_MESA", raising=False)
    (cache / "compilers").unlink(missing_ok=True)


def left_in(cache):
    return {path.name for path in cache.iterdir()} - {"compilers.lock"}


def test_wrong_calls_and_missing_compilers(tmp_path, monkeypatch):
    with pytest.raises(gb.ArgumentError, match="choose from 'raspberry-pi-4'"):
        gb.compile_for("mali", FIRST)
    with pytest.raises(gb.ArgumentError, match="give a Kernel"):
        gb.compile_for("mali-g52", "first.cs")
    with pytest.raises(gb.DeviceError, match="gles-backend chips --install"):
        gb.compile_for("mali-g52", FIRST)
    monkeypatch.setenv("GLES_BACKEND_MESA", str(tmp_path))
    with pytest.raises(gb.DeviceError, match="holds no drm-shim"):
        gb.compile_for("mali-g52", FIRST)
    (tmp_path / "libv3d_noop_drm_shim.so").touch()
    with pytest.raises(gb.DeviceError, match="gallium-drivers=panfrost"):
        gb.compile_for("mali-g52", FIRST)
    with pytest.raises(gb.DeviceError, match=r"and not the v3d driver|crashed while starting"):
        gb.compile_for("raspberry-pi-4", FIRST)
    monkeypatch.setenv("GLES_BACKEND_COMPILE_TIMEOUT", "soon")
    with pytest.raises(gb.ArgumentError, match="number of seconds"):
        gb.compile_for("raspberry-pi-4", FIRST)


def test_install_says_what_it_needs_first(cache, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, printed = run_command("gles-backend", "chips", "--install")
    assert status == 2 and printed.index("This needs apt-get") < printed.index("lacks apt-get")
    assert not left_in(cache)


@pytest.mark.chips
def test_a_mirror_that_fails(cache, monkeypatch, tmp_path):
    monkeypatch.setenv("GLES_BACKEND_DEBIAN_MIRROR", f"file:{tmp_path}/nowhere")
    status, printed = run_command("gles-backend", "chips", "--install")
    assert status == 2 and "apt-get failed" in printed and not left_in(cache)


@pytest.mark.chips
def test_an_interrupted_install_and_then_a_whole_one(cache):
    command = [sys.executable, "-m", "gles_backend", "chips", "--install"]
    for ending, left in [(signal.SIGTERM, set()), (signal.SIGKILL, {"compilers.partial"})]:
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
            while process.poll() is None and not list(cache.glob("*/new/*/apt.conf")):
                time.sleep(0.01)
            os.killpg(process.pid, ending)
        assert left_in(cache) == left
        with pytest.raises(gb.DeviceError, match="not installed"):
            gb.compile_for("mali-g610", FIRST)
    for said in ("Installed.", "installed already"):
        status, printed = run_command("gles-backend", "chips", "--install")
        assert status == 0 and said in printed and left_in(cache) == {"compilers"}
    assert gb.compile_for("mali-g610", FIRST).statistics["ls"] >= 2
