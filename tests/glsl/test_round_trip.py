"""A shader gives the same results as written, as printed from its tree, and with all checks."""

import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.glsl.includes import File, expand, find_shipped
from gles_backend.glsl.reading import read
from gles_backend.glsl.syntax import nodes as n
from gles_backend.glsl.syntax.printer import print_unit
from gles_backend.glsl.syntax.types import UNKNOWN
from tests.glsl.random_shaders import random_shader
from tests.support import assert_same, sample


def printed(text):
    unit = read(gb.default_device(), expand(File("random.cs", text), find_shipped))
    assert not unit.unparsed
    assert all(x.type != UNKNOWN for x in n.walk(unit) if isinstance(x, n.Expression))
    return print_unit(unit).text


def result_of(text, check):
    b = sample(64, "uint32")
    gb.Kernel.from_source(text, check=check).run(b=b)
    return b


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=pytest.mark.slow if seed < 4 else pytest.mark.exhaustive)
        for seed in range(30)
    ],
)
def test_a_random_shader(seed, request):
    text, folder = random_shader(seed), request.config.getoption("save_shaders")
    if folder and not driver_of(gb.default_device()).chip:  # for Khronos's compiler to judge too
        (folder / f"random-{seed}.comp").write_text(text.partition("\n")[2])
    again, expected = printed(text), result_of(text, False)
    assert printed(again) == again
    assert_same(result_of(again, False), expected)
    assert_same(result_of(text, "strict"), expected)
