"""A long loop either finishes or raises, on every driver."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.glsl.probes import caps_loops
from gles_backend.kernel.kernel import definition_of
from tests.support import assert_same

SOURCE = """
layout(std430, binding = 0) buffer T { uint turns[]; };
layout(std430, binding = 1) buffer N { uint noise[]; };
void main() {
    uint i = gl_GlobalInvocationID.x, wanted = turns[i], made = 0u, x = i;
    LOOP
    turns[i] = made;
    noise[i] = x;
    if (made > 0u) return;
    noise[i] = 0u;
}
"""
STEP = "x = (x ^ x >> 7) * 69069u + 1u; ++made;"
LOOPS = {
    "while": f"while (made < wanted) {{ {STEP} }}",
    "nested": f"for (uint a = 0u; a < wanted; a += 100u) "
    f"for (uint b = a; b < min(a + 100u, wanted); ++b) {{ {STEP} }}",
    "barrier": f"do {{ {STEP} }} while (made < wanted); barrier();",
}


@pytest.mark.parametrize(
    ("loop", "check"), [("while", False), ("while", True), ("nested", False), ("barrier", False)]
)
def test_long_loops(each_api, loop, check):
    kernel = gb.Kernel.from_source(
        SOURCE,
        defines={"LOOP": LOOPS[loop]},
        local_size=20 if loop == "barrier" else None,
        check=check,
    )
    for most in (60_000, 70_000, 60_000):
        wanted = np.full(20, 3, "uint32")
        wanted[13] = most
        turns, noise = gb.asarray(wanted), gb.zeros(20, "uint32")
        if most > 65_535 and caps_loops(each_api):
            with pytest.raises(gb.LimitError, match="cut short"):
                kernel.run(turns=turns, noise=noise)
            assert turns.numpy()[13] < most
        else:
            kernel.run(turns=turns, noise=noise)
            assert_same(turns, wanted)


@pytest.mark.parametrize("loop", ["", LOOPS["while"]])
def test_only_loops_on_a_capped_driver_pay(loop):
    kernel = gb.Kernel.from_source(SOURCE, defines={"LOOP": loop or ";"}, check=False)
    kernel.run(turns=gb.zeros(4, "uint32"), noise=gb.zeros(4, "uint32"))
    device = gb.default_device()
    assert ("gb_report_words" in definition_of(kernel).driver_source(device)) == (
        bool(loop) and caps_loops(device)
    )
