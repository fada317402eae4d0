"""The plugin, as a user's suite meets it in a process of its own."""

import pytest

from tests.commands import run_pytest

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
def run_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(code, **environment):
        (tmp_path / "test_mine.py").write_text(code)
        return run_pytest("-v", **environment).stdout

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


@pytest.mark.slow
def test_each_chip_or_those_that_a_test_names(run_suite):
    out = run_suite("""
import pytest
import gles_backend as gb

def test_all(gles_chip):
    device = gb.default_device()
    assert device.check and device.api == "gles"
    assert (device.limits.storage_blocks == 8) == gles_chip.startswith("mali")

@pytest.mark.parametrize("gles_chip, texels", [("raspberry-pi-4", 0)], indirect=["gles_chip"])
def test_one(gles_chip, texels):
    assert gb.default_device().limits.buffer_texels == texels
""")
    assert "test_all[mali-g610] PASSED" in out and " 7 passed in " in out


COVERED = """
import pytest
import gles_backend as gb

@pytest.mark.parametrize("value, path", [(-1, "a.cs"), (1, "./a.cs")])
def test_sign(value, path):
    gb.Kernel(path, defines={"UP": value > 0}).run(x=gb.full(1, float(value)))
"""
SHADER = """buffer B { float x[]; };
void main() {
    if (x[0] < 0.0) x[0] = 0.0;
#ifdef UP
    if (x[0] > 9.0)
        x[0] = 9.0;
#endif
}"""


@pytest.mark.slow
@pytest.mark.parametrize("workers, least, status", [(0, 75, 0), (2, 76, 1)])
def test_coverage_merges_tests_defines_and_workers(run_suite, tmp_path, workers, least, status):
    (tmp_path / "a.cs").write_text(SHADER)
    (tmp_path / "test_mine.py").write_text(COVERED)
    reports = "--shader-cov-report=lcov:out/a.info", "--shader-cov-report=html:a.html"
    done = run_pytest(
        "-p", "xdist.plugin", f"-n{workers}", *reports, f"--shader-cov-fail-under={least}"
    )
    assert done.returncode == status and "a.cs  4           75%  4         75%    6" in done.stdout
    records = (tmp_path / "out/a.info").read_text().split()
    assert {f"SF:{tmp_path / 'a.cs'}", "DA:3,1", "DA:5,1", "DA:6,0", "BRH:3", "LF:3"} <= {*records}
    assert "never true" in (tmp_path / "a.html").read_text()
    assert "give term, annotate" in run_pytest("--shader-cov-report=lcov").stderr


def test_a_failure_ends_at_the_users_line(run_suite):
    out = run_suite("""
import gles_backend as gb

@gb.jit
def step(x):
    text = "buffer B { float x[]; }; void main() { x[9] = 1.0; }"
    gb.Kernel.from_source(text, check=True).run(x=x)

def test_fault():
    step(gb.zeros(1))

def test_block():
    with gb.debug.trace(0):
        pass
""")
    assert "test_mine.py:7: CheckError" in out and "test_mine.py:13: ArgumentError" in out
    assert "gles_backend/" not in out and "contextlib" not in out


@pytest.mark.slow
@pytest.mark.parametrize("level, verdict", [("strict", " 3 failed in "), ("0", " 3 passed in ")])
def test_the_environment_can_make_the_fixtures_strict(run_suite, level, verdict):
    code = """
import pytest
import gles_backend as gb

def root():
    source = "buffer B { float x[]; }; void main() { x[0] = sqrt(x[0]); }"
    assert gb.default_device().check
    gb.Kernel.from_source(source).run(x=gb.full(1, -4.0))

def test_device(gles_device):
    root()

@pytest.mark.parametrize("gles_chip", ["mali-g610"], indirect=True)
def test_chip(gles_chip):
    root()
"""
    out = run_suite(code, GLES_BACKEND_CHECK=level)
    assert verdict in out and ("undefined: sqrt" in out) == (level == "strict")
