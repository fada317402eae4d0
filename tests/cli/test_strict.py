"""The playground's warnings, and what it says about precision and portability."""

import re
from pathlib import Path

import pytest

SHADER = """#version 310 es
precision mediump float;
layout(local_size_x = 8) in;
layout(std430, binding = 0) buffer X { highp float x[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    float third = x[i] / 3.0;
    x[i] = sqrt(third);
}"""


def test_strict_findings_warn_or_fail(cli):
    Path("a.cs").write_text(SHADER)
    warned = cli("run a.cs x=1,2,3,4,5,6,7,-8")
    assert warned.status == 0 and "check: no faults, 1 warning" in warned.out
    assert "warning: a.cs:8: undefined: sqrt" in warned.err and "not checked: " in warned.out
    failed = cli("run a.cs x=1,2,3,4,5,6,7,-8 --strict -o x=x.npy")
    assert failed.status == 1 and "a.cs:8: undefined" in failed.err and not Path("x.npy").exists()
    assert cli("run a.cs --strict --no-check").status == 2


def test_how_far_the_result_moves_in_16_bits(cli):
    Path("a.cs").write_text(SHADER)
    result = cli("run a.cs x=1,2,3,4,5,6,7,8 --strict --precision")
    assert result.status == 0 and "check: no findings\nnot checked: " in result.out
    moved = float(re.search(r"move the results by up to (\S+),", result.out)[1])
    assert 2**-13 < moved < 2**-10


@pytest.mark.slow
def test_a_hidden_guard_does_not_fit_the_minimum(cli):
    Path("a.cs").write_text(SHADER)
    result = cli("run a.cs x=1,2,3 --api gles --limits minimum")
    assert result.status == 0 and "fits the" not in result.out
    assert "a.cs:7: not-portable: x" in result.err
