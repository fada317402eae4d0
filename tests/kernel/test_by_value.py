"""Tensors of 64-bit integers for a shader's 32-bit ones."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same

SOURCE = """
layout(local_size_x = 4) in;
layout(std430, binding = 0) readonly buffer X { int x[]; };
layout(std430, binding = 1) writeonly buffer Y { uint y[]; };
layout(std430, binding = 2) buffer Total { int total; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (x[i] != 0) y[i] = uint(x[i]);
    atomicAdd(total, x[i]);
}"""


@pytest.fixture(scope="module")
def kernel():
    return gb.Kernel.from_source(SOURCE)


@pytest.mark.parametrize("wrap", [lambda function: function, gb.jit])
def test_both_ways(kernel, wrap):
    x, total = gb.asarray([5, -1, 0, 0, 7])[::-1], gb.asarray(-20)
    y = gb.asarray([2**32 + 7, 1, -3, 2**40, 9])
    wrap(lambda: kernel.run(x=x, y=y, total=total, global_size=5))()
    assert_same(y, np.int64([7, 1, -3, 2**32 - 1, 5]))
    assert_same(total, np.int64(-9))


@pytest.mark.parametrize("count", [3, 9000])
def test_a_value_that_does_not_fit_changes_nothing(kernel, count):
    y, total = gb.zeros(count + 1, "uint32"), gb.asarray(0)
    with pytest.raises(OverflowError, match=r"x is .* 2147483648 does not fit int32"):
        kernel.run(x=gb.asarray([1] * count + [2**31]), y=y, total=total)
    assert not y.any()
    assert not total


def test_an_image_and_the_counts_of_a_dispatch():
    kernel = gb.Kernel.from_source("""
        layout(local_size_x = 1) in;
        layout(binding = 0, r32i) readonly uniform highp iimage2D src;
        layout(binding = 1, r32ui) writeonly uniform highp uimage2D dst;
        void main() {
            ivec2 p = ivec2(gl_GlobalInvocationID.xy);
            imageStore(dst, p, uvec4(-imageLoad(src, p)));
        }""")
    dst = gb.full((2, 2), -5)
    kernel.run(
        src=-gb.arange(4).reshape(2, 2), dst=dst, global_size=gb.Groups(gb.asarray([2, 1, 1]))
    )
    assert dst.tolist() == [[0, 1], [-5, -5]]


def test_complex_numbers_need_a_view(kernel):
    with pytest.raises(gb.ArgumentError, match=r"view\('float32'\)"):
        kernel.run(x=gb.asarray([1j]), y=gb.zeros(1, "uint32"), total=0)
