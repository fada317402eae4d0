"""Parsing the statistics of each chip's compiler into one common report."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .listing import read_disassembly
from .table import Chip

# Mesa's line for shader-db, as in "compute shader: 90 inst, 0.25 fma, 3:28 spills:fills".
_STATISTICS = re.compile(r"\bshader: (\d+ inst, .*)")
# Mali's pipelines. Bifrost has the first three, and Valhall the rest.
_UNITS = {
    "arith": "arithmetic",
    "ldst": "load/store",
    "texture": "texture",
    "fma": "arithmetic",
    "cvt": "conversion",
    "sfu": "special functions",
    "ls": "load/store",
    "t": "texture",
}
# A core of either Adreno holds 16 waves of up to 128 invocations, and 96 vec4s for each of 64.
_ADRENO_INVOCATIONS, _ADRENO_VEC4S = 16 * 128, 96


@dataclass(frozen=True)
class Report:
    """Static counts over the whole shader: the body of each of its `loops` counts once.

    `registers` are 32 bits wide, for one invocation. `spills` and `fills` count the stores and
    loads of values that found no register. `occupancy` is the share of a core's threads that can
    be resident. `bound` names the unit with the most cycles. What the compiler does not tell is
    None. `statistics` holds every figure under the compiler's own name, and `log` its text.
    `disassembly` is empty unless it was asked for.
    """

    chip: str
    instructions: int
    registers: int | None
    occupancy: float
    spills: int
    fills: int
    bound: str | None
    statistics: dict[str, float]
    log: str
    loops: int = 0
    disassembly: str = ""

    def __str__(self) -> str:
        parts = [
            f"{self.instructions} instructions",
            *([f"{self.loops} loop{'s' * (self.loops > 1)} counted once"] if self.loops else []),
            *([] if self.registers is None else [f"{self.registers} registers"]),
            f"{self.occupancy:.0%} occupancy",
            f"{self.spills} spills",
            *([f"bound by {self.bound}"] if self.bound else []),
        ]
        return f"{self.chip}: {', '.join(parts)}"


def read_report(chip: Chip, log: str, group: int, printed: str = "") -> Report | None:
    """The report in the log of an accepted shader, if the compiler got as far as machine code.

    `group` is the number of invocations in a work group, and `printed` the driver's output.
    """
    lines = _STATISTICS.findall(log)
    if not lines:
        return None
    told: dict[str, float] = {}
    for item in lines[-1].split(", "):
        values, _, names = item.partition(" ")
        for name, value in zip(names.split(":"), values.split(":"), strict=True):
            told[name] = float(value) if "." in value else int(value)
    registers, bound, spilled = None, None, ("spills", "fills")
    if chip.driver == "v3d":
        registers, occupancy = int(told["max-temps"]), told["threads"] / 4
    elif chip.driver == "panfrost":
        occupancy = told["threads"] / 2
        bound = _UNITS[max((unit for unit in _UNITS if unit in told), key=told.__getitem__)]
    else:
        # Adreno counts registers in vec4s, and spills as accesses to private memory.
        registers = int(4 * told["full"] + 2 * told["half"])
        occupancy = told["waves"] * _adreno_wave_size(told, group) / _ADRENO_INVOCATIONS
        spilled = ("stp", "ldp")
    spills, fills = (int(told[name]) for name in spilled)
    count, loops = int(told["inst"]), int(told["loops"])
    code = read_disassembly(chip, printed, count)
    return Report(
        chip.name, count, registers, occupancy, spills, fills, bound, told, log, loops, code
    )


def _adreno_wave_size(told: dict[str, float], group: int) -> int:
    """Mesa doubles the wave size for a group of more than 64, if the registers allow it."""
    vec4s = told["full"] + (told["half"] + 1) // 2
    return 128 if group > 64 and 2 * vec4s <= _ADRENO_VEC4S else 64
