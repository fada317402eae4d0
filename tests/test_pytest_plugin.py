"""The plugin, as a user's suite meets it in a process of its own."""

import configparser
import os
import re
import subprocess
import sys

import pytest

from tests.support import ROOT

USES_IT = """
import pytest

def test_device(gles_device, request):
    import gles_backend as gb
    assert request.node.name == f"test_device[{gles_device.api}]"
    assert gb.zeros(1).device is gles_device
    source = "buffer B { float x[]; }; void main() { x[gl_GlobalInvocationID.x + 1u] = 1.0; }"
    with pytest.raises(gb.CheckError):
        gb.Kernel.from_source(source).run(x=gb.zeros(4))
"""


@pytest.fixture
def run_suite(tmp_path):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    plugin = setup["options.entry_points"]["pytest11"].split()[-1]

    def run(code, **environment):
        (tmp_path / "test_mine.py").write_text(code)
        paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
        environment |= {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-v", "-p", plugin, "-p", "no:cacheprovider"],
            env=os.environ | environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        ).stdout

    return run


def test_each_api_is_checked_and_nothing_loads_before(run_suite):
    first = """
import sys

def test_plain():
    assert not {"numpy", "moderngl", "gles_backend"} & set(sys.modules)
"""
    out = run_suite(first + USES_IT)
    assert "test_device[gl] PASSED" in out and "test_device[gles] PASSED" in out
    assert " 3 passed in " in out


def test_no_driver_fails(run_suite):
    out = run_suite(USES_IT, __EGL_VENDOR_LIBRARY_FILENAMES="/nowhere.json")
    assert " 2 errors in " in out and "libegl1" in out


def test_the_manual(run_suite):
    page = (ROOT / "docs" / "testing.md").read_text()
    assert " 3 passed in " in run_suite("".join(re.findall(r"```python\n(.*?)```", page, re.S)))
