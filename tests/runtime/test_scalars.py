"""Python numbers change from call to call without a new recording."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.runtime import plan
from tests.support import assert_same

SOURCE = """
    layout(std140, binding = 0) uniform Block { uint before; float gain; int after; };
    uniform int shift;
    uniform bool is_on;
    layout(std430, binding = 1) buffer Data { float x[]; };
    void main() {
        uint i = gl_GlobalInvocationID.x;
        x[i] = is_on ? x[i] * gain + float(shift + after + int(before)) : -1.0;
    }"""


@pytest.fixture
def recordings(monkeypatch):
    made, record = [], plan.record
    monkeypatch.setattr(plan, "record", lambda *arguments: made.append(1) or record(*arguments))
    return made


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_operators(dtype, recordings):
    x = np.arange(7).astype(dtype)
    tensor, values = gb.asarray(x), [0.1, 2.5, 0.0, -0.0, 1e30, np.nan, 0.1, -3.0]
    results = [(value * tensor, gb.clip(tensor, value, 4.0), tensor > value) for value in values]
    assert len(recordings) <= 3
    with np.errstate(all="ignore"):
        for value, (product, clipped, greater) in zip(values, results, strict=True):
            assert_same(product, value * x)
            assert_same(clipped, np.clip(x, value, 4.0))
            assert_same(greater, x > value)


def test_each_number_keeps_its_place(recordings):
    x = gb.asarray(np.float32([1, 2]))
    results = [gb.elementwise("a * x - b", a=n, x=x, b=n * n) for n in range(4)]
    assert [r.numpy().tolist() for r in results] == [[0, 0], [0, 1], [-2, 0], [-6, -3]]
    assert len(recordings) <= 1


def test_a_later_number_is_checked_too():
    x = gb.asarray(np.uint8([1, 2]))
    x += 1
    with pytest.raises(OverflowError):
        x += 256
    x += 2
    assert x.numpy().tolist() == [4, 5]


def test_numbers_that_decide_something():
    x = np.int8([-100, 2, 100])
    tensor = gb.asarray(x)
    for value in (1, 200, -200, 3):
        assert_same(tensor < value, x < value)
        assert_same(tensor < value + 0.5, x < value + 0.5)
    assert_same(tensor**2, x**2)
    with pytest.raises(gb.ArgumentError, match="negative power"):
        tensor**-1


@pytest.mark.parametrize("check", [False, True])
def test_a_kernels_uniforms(check, recordings):
    kernel = gb.Kernel.from_source(SOURCE, check=check)
    x, expected = gb.asarray(np.float32([1, 2, 3])), np.float32([1, 2, 3])
    for n in range(5):
        kernel.run(x=x, before=n, gain=n + 0.5, after=-3 * n, shift=10 - n, is_on=n != 1)
        expected = expected * (n + 0.5) + (10 - 3 * n) if n != 1 else np.full(3, -1, "float32")
    assert len(recordings) == 1
    with pytest.raises(gb.ArgumentError, match="before is a uint"):
        kernel.run(x=x, before=-1, gain=1.0, after=0, shift=0, is_on=True)
    assert_same(x, expected)


def test_more_values_than_the_devices_uniforms_hold():
    total = gb.zeros(3, "uint32")
    for n in range(3000):
        total += n * n
    assert total.numpy().tolist() == [sum(n * n for n in range(3000)) % 2**32] * 3


def test_only_numbers_that_come_again_are_cached():
    x = gb.zeros(11)
    plans = driver_of(x.device).plans
    plans.clear()
    for n in range(50):
        x *= n + 0.5
    assert len(plans) == 2  # the first plan, and its form
    x *= 49.5
    assert len(plans) == 3
