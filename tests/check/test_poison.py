"""On a checked device, reads of a `gb.empty` tensor that nothing has written."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.check.poison import POISON
from tests.check.cases import assert_cases, outcome
from tests.support import assert_same

TOP = """layout(std430) buffer X { float x[]; }; layout(std430) buffer Y { float y[]; };"""
START = "uint i = gl_GlobalInvocationID.x;"


@pytest.fixture(autouse=True)
def checked(open_device):
    with open_device(check=True):
        yield


def kernel_of(body, top=TOP, **options):
    return gb.Kernel.from_source(f"{top} void main() {{ {START} {body} }}", **options)


def unwritten(kernel, **arguments):
    found = outcome(kernel, **arguments)
    assert {finding.kind for finding in found} <= {"uninitialized"}
    return [(finding.tensor, finding.index, finding.count) for finding in found]


def test_any_write_counts_and_only_for_what_it_wrote():
    kernel, x = kernel_of("y[i] = x[i];"), gb.empty(8)
    assert unwritten(kernel, x=x, y=gb.empty(8)) == [("x", 0, 8)]
    x[:3] = np.nan
    assert unwritten(kernel, x=x, y=gb.empty(8)) == [("x", 3, 5)]
    kernel_of("x[i + 3u] = 1.0;", check=False).run(x=x, y=x, global_size=4)
    assert unwritten(kernel, x=x, y=gb.empty(8)) == [("x", 7, 1)]
    assert not unwritten(kernel, x=x[1:7], y=gb.empty(6))


def test_copies_carry_it_along():
    kernel, x = kernel_of("y[i] = x[i];"), gb.empty(8)
    x[:4] = 1
    assert unwritten(kernel, x=x[::2], y=gb.empty(4)) == [("x", 2, 2)]
    assert unwritten(kernel, x=x.copy(), y=gb.empty(8)) == [("x", 4, 4)]


def test_forms_of_access():
    top = """struct P { float a, b; };
        layout(std430) buffer V { vec4 v[]; }; layout(std430) buffer N { uint n[]; };
        layout(std430) buffer S { P p[]; };"""
    cases = [
        ("v[0].x += 1.0;", "uninitialized v"),
        ("v[1].xy = vec2(1); v[1].z = vec2(v[1]).y;",),
        ("v[2].xy = vec2(1); vec4 whole = v[2];", "uninitialized v"),
        ("atomicAdd(n[0], 1u);", "uninitialized n"),
        ("atomicExchange(n[1], 1u); n[1]++;",),
        ("P whole = p[0];", "uninitialized p"),
        ("p[1].a = 1.0; P whole = p[1];",),
    ]
    p = gb.empty(2, [("a", "f4"), ("b", "f4")])
    arguments = {"v": gb.empty((3, 4)), "n": gb.empty(2, "uint32"), "p": p, "global_size": 1}
    assert_cases(top, "", cases, arguments)


@pytest.mark.parametrize(
    ("form", "dtype"), [("rgba32f", "float32"), ("rgba16f", "float16"), ("rgba8", "uint8")]
)
def test_images(form, dtype):
    top = f"{TOP} layout({form}) readonly uniform highp image2D src;"
    kernel = kernel_of("y[i] = imageLoad(src, ivec2(i, 0)).x;", top)
    src, y = gb.empty((1, 4, 4), dtype), gb.empty(4)
    src[:, :3] = 1
    assert unwritten(kernel, src=src, x=y, y=y, global_size=4) == [("src", 0, 1)]
    assert not unwritten(kernel, src=src, x=y, y=y, global_size=3)


def test_operators():
    x = gb.empty(64)
    x[:5] = 1
    assert gb.sum(x[:5] + 1).item() == 10
    for operator in (gb.sum, gb.negative):
        with pytest.raises(gb.CheckError, match=r"uninitialized.*gb\.empty"):
            operator(x)


def test_data_that_equals_the_marker_is_no_finding():
    words = np.full(4, POISON, "uint32")
    kernel, y = kernel_of("y[i] = x[i];", TOP.replace("float", "uint")), gb.empty(4, "uint32")
    kernel.run(x=words, y=y)
    assert_same(y, words)
    codes = gb.empty(16, "uint8")[::4]
    codes[...] = POISON & 255
    assert_same(codes + 1, np.full(4, (POISON & 255) + 1, "uint8"))


def test_padding_is_still_zero():
    padded = gb.empty((2, 3), padding=1).padded.numpy()
    assert_same(np.isnan(padded), np.pad(np.ones((2, 3), bool), 1))
    assert np.nansum(np.abs(padded)) == 0
