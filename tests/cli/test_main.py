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


@pytest.mark.parametrize("command", ["run", "compile"])
def test_a_crash_of_the_compiler_names_the_shader_and_the_driver(command):
    done = run_python(f"""
        import ctypes, resource, sys
        from gles_backend.cli.main import main
        from gles_backend.gl.programs.program import LinkedProgram as Program
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        linked = Program.linked
        Program.linked = lambda self: ctypes.string_at(0) if "gain" in self.source else linked(self)
        sys.argv[1:] = ["{command}", "first.cs"]
        sys.exit(main())
    """)
    assert done.returncode == 2 and done.stderr.startswith("error: crashed with SIGSEGV")
    assert "first.cs" in done.stderr and gb.default_device().renderer in done.stderr


@pytest.mark.parametrize(
    ("send", "status"),
    [
        ("os.kill(os.getppid(), SIGINT)", 130),
        ("os.kill(os.getppid(), SIGINT); os.kill(os.getpid(), SIGINT)", 130),
        ("os.kill(os.getppid(), SIGTERM)", -15),
    ],
)
def test_signals_reach_the_command(send, status):
    done = run_python(f"""
        import os, sys, time
        from signal import SIGINT, SIGTERM, default_int_handler, signal
        from gles_backend.cli import info
        from gles_backend.cli.main import main
        def wait():
            try:
                {send}
                time.sleep(20)
            finally:
                time.sleep(0.05)
                print("tidied")
        signal(SIGINT, default_int_handler)
        info.devices, sys.argv[1:] = wait, ["info"]
        sys.exit(main())
    """)
    assert (done.returncode, "tidied" in done.stdout, done.stderr) == (status, status > 0, "")
