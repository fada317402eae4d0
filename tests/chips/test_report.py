"""Lines as Mesa 25.0's compilers write them."""

import pytest

from gles_backend.chips.report import read_report
from gles_backend.chips.table import CHIPS

LOGS = {
    "raspberry-pi-4": "MESA_SHADER_COMPUTE shader: 116 inst, 2 threads, 0 loops, 15 uniforms, "
    "64 max-temps, 59:99 spills:fills, 1 sfu-stalls, 117 inst-and-stalls, 11 nops",
    "mali-g52": "MESA_SHADER_COMPUTE shader: 91 inst, 69 tuples, 15 clauses, 8.000000 cycles, "
    "2.583333 arith, 0.000000 texture, 0.000000 vary, 8.000000 ldst, 67 quadwords, 2 threads, "
    "0 preloads, 0 loops, 0:0 spills:fills",
    "mali-g610": "MESA_SHADER_COMPUTE shader: 98 inst, 3.250000 cycles, 0.015625 fma, 1.046875 cvt"
    ", 3.250000 sfu, 0.000000 v, 0.000000 t, 2.000000 ls, 56 quadwords, 1 threads, 0 loops, "
    "3:28 spills:fills",
    "adreno-630": "CL shader: 143 inst, 77 nops, 66 non-nops, 1 half, 6 full, 12 constlen, 4 stp, "
    "5 ldp, 0 sstall, 0 (ss), 87 systall, 1 (sy), 12 waves, 0 loops, 89 preamble inst",
}


@pytest.mark.parametrize(
    ("chip", "figures"),
    [
        ("raspberry-pi-4", (116, 64, 0.5, 59, 99, None)),
        ("mali-g52", (91, None, 1, 0, 0, "load/store")),
        ("mali-g610", (98, None, 0.5, 3, 28, "special functions")),
        ("adreno-630", (143, 26, 0.75, 4, 5, None)),
    ],
)
def test_figures(chip, figures):
    r = read_report(CHIPS[chip], f"0:3(1): warning: unused\n{LOGS[chip]}", 128)
    assert (r.instructions, r.registers, r.occupancy, r.spills, r.fills, r.bound) == figures
    assert r.statistics["inst"] == r.instructions and str(r).startswith(f"{chip}: {figures[0]} ")


def test_a_log_without_figures():
    assert read_report(CHIPS["mali-g52"], "0:3(1): warning: unused", 64) is None


@pytest.mark.parametrize(
    ("group", "full", "waves", "resident"),
    [
        (64, 4, 16, 1024),
        (128, 4, 16, 2048),
        (64, 16, 12, 768),
        (128, 16, 6, 768),
        (128, 49, 2, 128),
    ],
)
def test_adreno_counts_resident_invocations(group, full, waves, resident):
    log = f"CL shader: 143 inst, 0 half, {full} full, 0 stp, 0 ldp, {waves} waves, 0 loops"
    assert read_report(CHIPS["adreno-630"], log, group).occupancy == resident / 2048


@pytest.mark.parametrize(
    ("renderer", "chip"),
    [
        *((chip.renderer, chip.name) for chip in CHIPS.values()),
        ("V3D 7.1.10.2", "raspberry-pi-5"),
        ("Mali-G610 MC4 (Panfrost)", "mali-g610"),
        ("Adreno (TM) 750", "adreno-750"),
        ("Mali-G520", None),
        ("FD740", None),
        ("llvmpipe (LLVM 15.0.6, 256 bits)", None),
    ],
)
def test_a_renderer_names_one_chip(renderer, chip):
    assert [c.name for c in CHIPS.values() if c.is_named_by(renderer)] == ([chip] if chip else [])


def test_the_pis_disassembly_is_of_the_strategy_that_was_kept():
    printed = "".join(
        f"MESA_SHADER_COMPUTE prog 0/1 QPU:\n{''.join([line] * count)}\n"
        for line, count in [("0x01 kept\n", 116), ("0x02 tried\n", 120)]
    )
    report = read_report(CHIPS["raspberry-pi-4"], LOGS["raspberry-pi-4"], 64, printed)
    assert report.disassembly.splitlines() == ["0x01 kept"] * 116
