"""Barriers come only between dispatches that depend on each other."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from tests.support import assert_same

COPY = gb.Kernel.from_source("""
    layout(binding = 0) buffer A { float src[]; };
    layout(binding = 1) buffer B { float dst[]; };
    void main() { dst[gl_GlobalInvocationID.x] = src[gl_GlobalInvocationID.x]; }""")


@pytest.mark.parametrize(
    ("copies", "barriers"),
    [
        ([(0, 1), (0, 2), (0, 3)], [False, False, True]),
        ([(0, 1), (1, 2), (0, 3)], [True, False, True]),  # a read after a write
        ([(0, 1), (2, 3), (2, 0)], [False, True, True]),  # a write after a read, two steps back
        ([(0, 1), (2, 1)], [True, True]),
    ],
)
@pytest.mark.parametrize("is_one_buffer", [False, True])
def test_only_hazards_get_one(device, monkeypatch, copies, barriers, is_one_buffer):
    if device.check:
        pytest.skip("the host waits for each checked launch")
    array = np.arange(4 * 64, dtype="float32").reshape(4, 64)
    rows = list(gb.asarray(array)) if is_one_buffer else [*map(gb.asarray, array)]
    dispatcher, issued = driver_of(device)._dispatcher, []

    def function():
        for src, dst in copies:
            COPY.run(src=rows[src], dst=rows[dst])
            array[dst] = array[src]

    seen, driver, barrier = [], driver_of(device), dispatcher._barrier
    monkeypatch.setattr(dispatcher, "_barrier", lambda *bits: issued.append(barrier(*bits)))
    driver.observe(observer := lambda dispatch, _: seen.append(dispatch.barrier), True)
    gb.jit(function)()
    driver.observe(observer, False)
    assert (seen, len(issued)) == (barriers, sum(barriers))
    assert_same(gb.stack(rows), array)
