"""One tensor, or overlapping views of it, for several arguments."""

import numpy as np
import pytest

import gles_backend as gb

TWO_VIEWS = """
    coherent buffer A { TYPE a[]; };
    coherent buffer B { vec4 b[]; };
    void main() {
        b[1].y = 2.0;
        a[0] = AS_TYPE(5.0);
        memoryBarrierBuffer();
        b[0].y = b[0].x + float(a.length() * b.length());
    }"""


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(
    ("kind", "cast", "dtype"),
    [("float", "float", "float32"), ("uint", "floatBitsToUint", "uint32")],
)
def test_buffers_that_alias_share_their_padded_copy(start, kind, cast, dtype):
    x = gb.zeros(7)[start : start + 6]
    kernel = gb.Kernel.from_source(TWO_VIEWS, defines={"TYPE": kind, "AS_TYPE": cast})
    kernel.run(a=x.view(dtype), b=x, global_size=1)
    assert x.tolist() == [5, 17, 0, 0, 0, 2]


PLAIN = "buffer A { int a[]; }; buffer B { int b[]; };"
IMAGE = "layout(r32i) uniform iimage2D"
STORE = "imageStore({}, ivec2(0), ivec4(1));"


@pytest.mark.parametrize(
    ("declarations", "body", "dtype", "second"),
    [
        (PLAIN, "a[1] = 1; b[1] = 2;", "int32", np.s_[:, 1:]),
        ("buffer A { int a[]; }; buffer B { uint b[]; };", "a[0] = 1; b[1] = 2u;", "int64", ...),
        ("buffer A { int a[4]; int b[4]; };", "a[0] = 1; b[1] = 2;", "int32", ...),
        ("buffer A { int a[]; }; buffer B { int n; int b[]; };", "a[0] = b[1] = 2;", "int32", ...),
        (f"{IMAGE} a, b;", STORE.format("a") + STORE.format("b"), "int32", ...),
        (f"{IMAGE} a; buffer B {{ int b[]; }};", STORE.format("a") + "b[1] = 2;", "int32", ...),
    ],
)
def test_outputs_whose_writes_would_be_lost_are_refused(declarations, body, dtype, second):
    x = gb.zeros((1, 4), dtype)
    kernel = gb.Kernel.from_source(f"{declarations} void main() {{ {body} }}")
    with pytest.raises(gb.ArgumentError, match="the outputs a and b overlap"):
        kernel.run(a=x, b=x[second], global_size=1)
    assert not x.numpy().any()


def test_outputs_may_interleave_and_a_plan_does_not_hide_an_overlap():
    kernel = gb.Kernel.from_source(PLAIN + "void main() { a[1] = 1; b[0] = 2; }")
    x = gb.zeros(8, "int32")
    kernel.run(a=x[0:4:2], b=x[1:5:2], global_size=1)
    kernel.run(a=x[0:4:2], b=x[4:8:2], global_size=1)
    assert x.tolist() == [0, 2, 1, 0, 2, 0, 0, 0]
    with pytest.raises(gb.ArgumentError, match="overlap"):
        kernel.run(a=x[0:4:2], b=x[2:6:2], global_size=1)
