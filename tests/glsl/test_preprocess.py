"""The driver gets the preprocessor's tokens for an instrumented shader, so they must be exact."""

import pytest

from gles_backend.glsl.includes import File, expand, find_shipped
from gles_backend.glsl.preprocess import preprocess


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x=5.96e-8-1e+3+.5E-2f*1.;", "x = 5.96e-8 - 1e+3 + .5E-2f * 1. ;"),
        ("#define f 1\n#define e 2\n1.f 2.e-3 0x1e-1 0xFu 010", "1.f 2.e-3 0x1e - 1 0xFu 010"),
        ("#define N -1.0\na-N+ +b", "a - - 1.0 + + b"),
        ("#define T(x) x\nT(float)y=v2.x^^a<<=b++ + ++c", "float y = v2 . x ^^ a <<= b ++ + ++ c"),
        ("#define J(a, b) a##b\nJ(vec, 4) J(1, u) J(1.5, f) J(x, y)", "vec4 1u 1.5f xy"),
    ],
)  # fmt: skip
def test_tokens(text, expected):
    source = expand(File("a.cs", f"#version 430\n{text}\n"), find_shipped)
    assert [token.text for token in preprocess(source).tokens] == expected.split()
