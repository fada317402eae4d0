"""Ctrl-C at any point leaves state that the plain function could have left."""

import gc
import itertools
import sys
import types

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.check import tools
from gles_backend.tracing import open_traces


def interruptions(function):
    """Calls it again and again, with Ctrl-C one place later each time.

    Python looks for signals when a function starts, and when one written in C has returned.
    """
    for place in itertools.count():
        passed = itertools.count()

        def profile(frame, event, _, place=place, passed=passed):
            is_ours = "gles_backend" in frame.f_globals.get("__name__", "")
            if is_ours and event in ("call", "c_return") and next(passed) == place:
                raise KeyboardInterrupt

        try:
            sys.setprofile(profile)
            function()
        except KeyboardInterrupt:
            pass
        else:
            return
        finally:
            sys.setprofile(None)
        yield


@pytest.mark.parametrize("writes", [False, True])
def test_the_work_of_jit_is_done_exactly_once(device, writes):
    if writes and device.check:
        pytest.skip("a checked plan is queued in parts")
    s = types.SimpleNamespace(total=gb.zeros(2), count=gb.zeros(2), steps=0)

    @gb.jit
    def step():
        s.total, s.steps = s.total + 1, s.steps + 1
        if writes:
            s.count += 1

    for _ in range(3):
        step()
    counted = 3
    for _ in interruptions(step):
        assert s.total.tolist() == [s.steps] * 2
        assert not writes or s.count[0].item() - counted in (0, 1)
        counted = s.count[0].item()
        assert not open_traces
    assert s.steps > 20


def test_transfers_go_on(device):
    array = np.arange(300, dtype="float32")
    for _ in interruptions(lambda: gb.asarray(array).numpy()):
        np.testing.assert_array_equal(gb.asarray(array + 1).numpy(), array + 1)


def test_no_debugging_tool_outlives_its_block(device):
    def block():
        with gb.debug.coverage():
            pass

    x = gb.ones(3)
    for _ in interruptions(block):
        gc.collect(0)
        assert not tools.active and (x + x).tolist() == [2] * 3
