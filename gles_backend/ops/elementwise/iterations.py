"""How often the loops inside a formula can iterate.

Mesa 22's llvmpipe silently ends all loops of an invocation after 65,535 iterations in total, so
whoever gives an invocation several results has to count theirs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...gl.device import Device
from ...glsl.probes import caps_loops

LOOP_BUDGET = 60_000  # what formulas may use; the rest is for the shader's own loops

# For each type of argument: the functions of ops/math.h, complex.h and int64.h that have a loop,
# and the most iterations of one call.
_DIVISIONS, _POWERS = "leftover|remainder|floor_divide", "power|whole_power"
_LOOPING = {
    "float": (_DIVISIONS, 33),
    **dict.fromkeys(("int", "uint", "Complex"), (_POWERS, 33)),
    **dict.fromkeys(
        ("Int64", "Uint64"), (f"{_DIVISIONS}|{_POWERS}|quotient|round_to_multiple", 65)
    ),
}
_WITH_TAILS = "long_remainder|long_fmod|long_floor_divide", 66  # two divisions of floats


def most_iterations(expression: str, types: Iterable[str]) -> int:
    """An upper bound for one evaluation, if all calls take arguments of these GLSL types."""
    looping = {_LOOPING[name] for name in types if name in _LOOPING}
    looping.add(_WITH_TAILS)
    return sum(len(re.findall(rf"gb_({names})\(", expression)) * each for names, each in looping)


def passes_loop_cap(device: Device, iterations: int) -> bool:
    return iterations > LOOP_BUDGET and caps_loops(device)
