import numpy as np
import pytest

import gles_backend as gb
from gles_backend.glsl.includes import File, expand, find_shipped
from gles_backend.glsl.scan import scan


@pytest.mark.parametrize(
    ("code", "written"),
    [
        ("a[0] = b[0];", "a"),
        ("((a[0]).x) += b[0]; ++(a[1]);", "a"),
        ("if (n < a[0]) ++n; while (b[0]) --n;", ""),
        ("if (true) a[0]++; else (b[0])--;", "ab"),
        ("atomicAdd(a[b[0]], b[1]);", "a"),
        ("modf(a[0], (b[0]));", "b"),
        ("give(vec2(a[0], a[1]), b[0]);", "b"),
        ("give(int[2](1, a[0]), n); give((a[0]), n);", ""),
    ],
)
def test_which_buffers_are_written(code, written):
    text = f"""#version 430
        buffer A {{ int a[]; }}; buffer B {{ int b[]; }};
        void give(vec2 from, out int to) {{}}
        void main() {{ {code} }}"""
    variables = scan(expand(File("a.cs", text), find_shipped)).variables
    assert "".join(name for name, usage in variables.items() if usage.is_written) == written


def test_a_local_struct_hides_a_buffer():
    source = """buffer B { int x[]; };
        void main() { int n; { struct S { int a; } x[3]; x[2].a = 7; n = x[2].a; } x[0] = n; }"""
    x = np.zeros(1, np.int32)
    gb.Kernel.from_source(source, check=True).run(x=x)
    assert x[0] == 7
