import os
import subprocess
import sys
import warnings

import pytest

import gles_backend as gb
from gles_backend.cli import info
from gles_backend.cli.main import main
from tests.support import ROOT, run_python


def test_help_lists_the_commands(cli):
    for line in ["", "--help"]:
        status, out, _ = cli(line)
        assert status == 0 and "info" in out and "demo" in out
    assert cli("--version").out == f"gles-backend {gb.__version__}\n"


@pytest.mark.parametrize("line", ["paint", "--paint", "info paint", "demo --api paint"])
def test_wrong_calls(cli, line):
    assert cli(line).refused("--help")


def test_info(cli):
    status, out, _ = cli("info")
    device = gb.default_device()
    assert status == 0
    assert device.renderer in out and device.version in out and "(128, 128, 64)" in out
    assert f"default: device {device.index}, {device.api}" in out


@pytest.mark.parametrize(
    ("error", "status", "text"),
    [
        (KeyboardInterrupt, 130, ""),
        (OSError("full"), 2, "error: full"),
        (MemoryError, 2, "memory"),
        (KeyError, 2, "internal error"),
    ],
)
def test_no_traceback(monkeypatch, capsys, error, status, text):
    def fail():
        raise error

    monkeypatch.setattr(info, "devices", fail)
    assert main(["info"]) == status
    assert text in capsys.readouterr().err


def test_warnings_and_odd_names_are_plain_lines(cli, monkeypatch):
    def speak():
        warnings.warn("careful", stacklevel=1)
        print("\udcff.cs")
        return []

    monkeypatch.setattr(info, "devices", speak)
    status, out, err = cli("info")
    assert (status, err) == (0, "warning: careful\n") and r"\udcff.cs" in out


def test_module_without_a_driver():
    done = subprocess.run(
        [sys.executable, "-m", "gles_backend", "info"],
        env={**os.environ, "__EGL_VENDOR_LIBRARY_FILENAMES": "/nowhere.json"},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "libegl1" in done.stderr and "Traceback" not in done.stderr


def test_closed_pipe_and_light_imports():
    done = run_python("""
        import os, sys
        from gles_backend.cli.main import main
        reader, writer = os.pipe()
        os.close(reader)
        os.dup2(writer, 1)
        status = main(["info"])
        assert not {"PIL", "matplotlib", "watchfiles", "onnx", "pcpp"} & set(sys.modules)
        sys.exit(status)
    """)
    assert (done.returncode, done.stderr) == (141, "")
