"""Asking Mesa's compilers for their machine code, and finding it among all else that they print."""

from __future__ import annotations

import re

from .table import Chip

# With these in its environment, each driver prints its code for compute shaders.
VARIABLES = {
    "v3d": {"V3D_DEBUG": "precompile,qpu"},
    "panfrost": {"BIFROST_MESA_DEBUG": "shaders"},
    "freedreno": {"IR3_SHADER_DEBUG": "cs"},
}
_V3D = re.compile(r"COMPUTE prog \S+ QPU:\n((?:0x.*\n)+)")
_END_OF_MALI_BLOCKS = re.compile(r"^\}(?: -> .*| from .*)?\n\n(?=   \S)|^(?=clause_0:)", re.M)
_ADRENO = re.compile(r"Native code for unnamed CL shader.*\n((?:MESA: info: .+\n)+)")


def read_disassembly(chip: Chip, printed: str, instructions: int) -> str:
    """The code of the shader that has so many `instructions`, or "" if it is not there."""
    if chip.driver == "v3d":
        # It prints the code of each strategy that it tries, and may keep an earlier one.
        found = [code for code in _V3D.findall(printed) if code.count("\n") == instructions]
    elif chip.driver == "panfrost":
        found = _END_OF_MALI_BLOCKS.split(printed)[1:]  # its intermediate forms come first
    else:
        found = [re.sub(r"MESA: info: (;.*\n)?", "", code) for code in _ADRENO.findall(printed)]
    return str(found[-1]).strip("\n") if found else ""
