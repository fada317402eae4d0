"""The chips' real compilers."""

import dataclasses
import json
import os
import signal
import sys
from types import SimpleNamespace

import pytest

import gles_backend as gb
from gles_backend.chips import compiling
from gles_backend.chips.process import Compiler
from gles_backend.chips.table import CHIPS
from gles_backend.chips.toolchain import find_toolchain
from tests.support import run_python

pytestmark = pytest.mark.chips

HUNGRY = """
layout(local_size_x = 64) in;
layout(std430, binding = 0) buffer B { float x[]; };
uniform int turns;
#define LOAD(i, sum) float sum = x[at + i];
#define SCALE(i, sum) sum *= step;
#define STORE(i, sum) x[at + i] = sum;
void main() {
    int at = int(gl_GlobalInvocationID.x);
    EACH(LOAD)
    for (int turn = 0; turn < turns; turn++) { float step = x[at - turn]; EACH(SCALE) }
    EACH(STORE)
}
"""


def hungry(count):
    """A kernel that needs so many values in each turn of a loop."""
    each = " ".join(f"X({n}, sum{n})" for n in range(count))
    return gb.Kernel.from_source(f"#define EACH(X) {each}\n{HUNGRY}")


@pytest.mark.parametrize("chip", CHIPS.values(), ids=list(CHIPS))
def test_the_table_is_what_the_driver_reports(chip):
    with Compiler(find_toolchain(), chip) as compiler:
        driver = compiler.driver
    assert driver["renderer"] == chip.renderer
    assert driver["version"].startswith(f"OpenGL ES {chip.glsl_version / 100} ")
    assert driver["limits"] == json.loads(json.dumps(dataclasses.asdict(chip.limits)))
    assert set(driver["extensions"]) == chip.extensions


@pytest.mark.parametrize("chip", gb.chips())
def test_more_values_than_registers(chip):
    light, heavy = compiling.compile_each(chip, [hungry(8), hungry(80)])
    assert (light.spills, light.occupancy) == (0, 1) and 8 < light.instructions < 400
    assert heavy.occupancy < 1 and heavy.instructions > light.instructions
    assert heavy.spills > 0 or (chip.startswith("adreno") and heavy.registers >= 80)


@pytest.mark.parametrize("gpu_id", ["42", "a867"])
def test_a_shim_that_presents_another_chip_is_refused(gpu_id):
    chip = CHIPS["raspberry-pi-5" if gpu_id == "42" else "mali-g52"]
    with pytest.raises(gb.DeviceError, match=f"and not the .* of {chip.name}"):
        Compiler(find_toolchain(), dataclasses.replace(chip, gpu_id=gpu_id))


@pytest.mark.parametrize(
    ("chip", "multiply"),
    [
        ("raspberry-pi-5", "fmul"),
        ("mali-g52", "FMA.f32"),
        ("mali-g610", "FMA.f32"),
        ("adreno-750", "mul.f"),
    ],
)
def test_loops_and_the_disassembly(chip, multiply):
    source = "buffer B { float x[]; }; void main() { x[0] = x[1] * x[2]; }"
    straight = gb.Kernel.from_source(source, local_size=1)
    reports = list(compiling.compile_each(chip, [hungry(8), straight], disassemble=True))
    looped = 2 if chip.startswith("adreno") else 8  # which repeats an instruction four times
    assert [(r.loops, r.disassembly.count(multiply)) for r in reports] == [(1, looped), (0, 1)]
    assert not any(word in reports[0].disassembly for word in ("MESA", "block0", "impl"))
    assert "1 loop counted once" in str(reports[0])


def test_an_error_is_at_the_users_line(tmp_path):
    (tmp_path / "size.h").write_text("// too many for Mali\nlayout(local_size_x = 512) in;\n")
    (tmp_path / "big.cs").write_text('#include "helpers_cs.h"\n#include "size.h"\nvoid main() {}')
    kernel = gb.Kernel(tmp_path / "big.cs")
    assert gb.compile_for("adreno-630", kernel).spills == 0
    for _ in ("compiled", "cached"):
        with pytest.raises(gb.CompileError, match="256") as caught:
            gb.compile_for("mali-g52", kernel)
        assert (caught.value.file, caught.value.line) == (str(tmp_path / "size.h"), 2)


def test_too_many_buffers_and_too_much_shared_memory():
    blocks = "".join(f"buffer B{n} {{ float x{n}[]; }};\n" for n in range(9))
    total = " + ".join(f"x{n}[0]" for n in range(1, 9))
    nine = gb.Kernel.from_source(f"{blocks}void main() {{ x0[0] = {total}; }}")
    assert gb.compile_for("raspberry-pi-4", nine).instructions > 8
    source = "shared float s[9000]; buffer B { float x[]; }; void main() { x[0] = s[int(x[1])]; }"
    for kernel in (nine, gb.Kernel.from_source(source, local_size=1)):
        with pytest.raises(gb.CompileError):
            gb.compile_for("mali-g610", kernel)


def test_a_dispatch_of_either_api(each_api):
    with gb.profile() as profile:
        gb.Kernel("first.cs").run(src=gb.zeros(4), dst=gb.zeros(4), gain=2.0)
    report = gb.compile_for("mali-g610", profile.dispatches[-1])
    assert report.statistics["fma"] > 0 and f"{report.instructions} inst" in report.log


def test_the_cache(cache, monkeypatch):
    first = gb.compile_for("mali-g52", hungry(8))
    [entry] = cache.glob("reports/*")
    with monkeypatch.context() as patch:
        patch.delattr(compiling, "Compiler")
        assert gb.compile_for("mali-g52", hungry(8)) == first
    for damage in ("", '{"accepted": tr', "[1]", '{"accepted": true, "log": 3, "messages": []}'):
        entry.write_text(damage)
        assert gb.compile_for("mali-g52", hungry(8)) == first
    assert gb.compile_for("mali-g610", hungry(8)).log != first.log


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (signal.SIGSEGV, "crashed on this shader (Segmentation"),
        (signal.SIGSTOP, "no answer within"),
    ],
)
def test_a_compiler_that_crashes_or_hangs_costs_one_shader(fault, cause, cache, monkeypatch):
    real = Compiler.compile

    def compile_or_fail(self, source):
        if "sum11" in source:
            self._seconds = 2
            os.kill(self._process.pid, fault)
        return real(self, source)

    monkeypatch.setattr(Compiler, "compile", compile_or_fail)
    failed, fine = compiling.compile_each("mali-g52", [hungry(12), hungry(8)])
    assert isinstance(failed, gb.DeviceError) and cause in str(failed) and fine.spills == 0
    assert len(list(cache.glob("reports/*"))) == 1


def test_the_variables_of_this_machines_driver_do_not_apply(monkeypatch):
    monkeypatch.setenv("LIBGL_ALWAYS_SOFTWARE", "1")
    monkeypatch.setenv("GLES_BACKEND_EGL", "/nowhere")
    shader = SimpleNamespace(source="#version 310 es\nlayout(local_size_x = 1) in; void main() {}")
    assert gb.compile_for("raspberry-pi-4", shader).instructions > 0


@pytest.mark.parametrize("platform", ["device", "surfaceless", "gbm"])
@pytest.mark.parametrize("chip", ["raspberry-pi-4", "mali-g610", "adreno-630"])
def test_work_that_never_ran_raises(chip, platform):
    """The shim takes every job, and runs none."""
    toolchain = find_toolchain()
    if toolchain.python != (sys.executable,):
        pytest.skip("the packaged Python has no NumPy; set GLES_BACKEND_MESA")
    script = """
        for finish in (gb.Tensor.numpy, lambda x: gb.synchronize()):
            with gb.Device("gles", limits="native") as device:
                try:
                    print("gave", finish(gb.asarray([1.0, 2.0]) * 2))
                except gb.DeviceError:
                    print(device.renderer)
    """
    environment = toolchain.environment(CHIPS[chip]) | {"GLES_BACKEND_PLATFORM": platform}
    result = run_python(script, **environment)
    assert result.stdout.splitlines() == [CHIPS[chip].renderer] * 2, result.stderr
