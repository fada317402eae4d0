import threading

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same

STAGED = """layout(local_size_x = 16, local_size_y = 2) in;
    buffer B { float x[]; };
    shared vec4 staged[32];
    void main() {
        uint i = gl_LocalInvocationIndex;
        staged[i] = vec4(x[gl_WorkGroupID.x * 32u + i]);
        barrier();
        x[gl_WorkGroupID.x * 32u + i] = staged[31u - i].y;
    }"""


def test_what_a_dispatch_reports(each_api):
    kernel, x = gb.Kernel.from_source(STAGED, name="flip.cs"), gb.asarray(np.arange(96.0))
    with gb.profile() as first:
        kernel.run(x=x, global_size=(48, 2))
    assert_same(x, np.arange(96, dtype="f4").reshape(3, 32)[:, ::-1].ravel())
    with gb.profile() as second:
        kernel.run(x=x, global_size=(48, 2))
    (one,) = second.dispatches
    assert (one.shader, one.groups, one.local_size) == ("flip.cs", (3, 1, 1), (16, 2, 1))
    assert (one.shared_bytes, "staged" in one.source, one.seconds > 0) == (512, True, True)
    assert (first.plans, second.plans, second.compiles) == (1, 0, 0)
    assert first.compiles >= 1
    assert str(second).splitlines()[1].split()[0] == "flip.cs"


def test_blocks_nest_and_see_only_their_device_but_every_thread(open_device):
    x, other = gb.zeros(4), gb.zeros(4, device=open_device(limits="minimum", check=False))
    gb.negative(x)
    with gb.profile() as outer:
        gb.negative(other)
        with gb.profile(x.device) as inner:
            thread = threading.Thread(target=x.__neg__)
            thread.start()
            thread.join()
        gb.negative(x)
    (-x).numpy()
    assert (len(outer.dispatches), len(inner.dispatches)) == (2, 1)


def test_a_block_that_raises_or_closes_its_device():
    device = gb.Device()
    with pytest.raises(KeyError), gb.profile(device) as failed:
        raise KeyError
    gb.zeros(4, device=device).numpy()
    assert failed.dispatches == []
    assert "dispatches: 0" in str(failed)
    with gb.profile(device):
        device.close()
