"""An offset is a number, and not a reason for another plan."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.tensor.binding import BINDING_ALIGNMENT
from tests.support import assert_same, sample

DOUBLE = "buffer B { float x[]; }; void main() { x[gl_GlobalInvocationID.x] *= 2.0; }"


def plans_for_alignments(itemsize):
    return max(16, driver_of(gb.default_device()).context.limits.storage_alignment) // itemsize


def test_frames_share_one_plan():
    a = sample((140, 3, 8, 8))
    frames, kernel = gb.asarray(a), gb.Kernel.from_source(DOUBLE)
    with gb.profile() as profile:
        for i in reversed(range(140)):
            kernel.run(x=frames[i : i + 1])
            assert_same(gb.max(frames[i : i + 1], 1), 2 * a[i : i + 1].max(1))
    assert profile.plans <= 2


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_a_moving_crop_has_a_plan_for_each_alignment(dtype):
    a = sample((64, 64), dtype)
    image, strip = gb.asarray(a), gb.zeros((50, 8, 8), dtype)
    with gb.profile() as profile:
        for i in range(50):
            gb.maximum(image[i : i + 8, i : i + 8], image[-4:, :16].reshape(8, 8), out=strip[i])
    expected = [np.maximum(a[i : i + 8, i : i + 8], a[-4:, :16].reshape(8, 8)) for i in range(50)]
    assert_same(strip, np.stack(expected))
    near_start = BINDING_ALIGNMENT // strip.strides[0]  # these keep their offsets
    assert profile.plans <= near_start + 1 + plans_for_alignments(a.itemsize)


@settings(max_examples=60)
@given(st.lists(st.integers(0, 75), min_size=3, max_size=3), st.integers(1, 3))
def test_views_of_one_storage_at_any_distance(starts, number):
    a = sample(400, "int32")
    x = gb.asarray(a)
    for array, module in [(a, np), (x, gb)]:
        first, second, out = (array[4 * start : 4 * start + 40] for start in starts)
        module.subtract(first, second, out=out)
        out += number
    assert_same(x, a)


def test_offsets_that_come_once_push_no_plan_out():
    x, plans = gb.zeros((600, 64)), driver_of(gb.default_device()).plans
    before = set(plans)
    for row in x:
        row += 1
    assert len(set(plans) - before) <= 3
    assert gb.min(x).item() == gb.max(x).item() == 1
