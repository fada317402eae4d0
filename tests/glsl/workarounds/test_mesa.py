"""Bugs of Mesa's GLSL compiler, and of llvmpipe's LLVM."""

import numpy as np
import pytest

import gles_backend as gb
from tests.glsl.workarounds.support import ES, ONE, X
from tests.kernel.test_export import require_valid
from tests.support import run_python


@pytest.mark.parametrize(
    ("block", "array", "dtype"),
    [
        ("{ float x[]; }", "x", "float32"),
        ("{ lowp float x[]; } own", "own.x", "float32"),
        ("{ mediump int x[]; }", "x", "int32"),
    ],
)
def test_the_length_of_a_narrow_array(block, array, dtype, check, each_api):
    kind, x = dtype.removesuffix("32"), np.array([0, 1, 1, 0, 0], dtype)
    gb.Kernel.from_source(
        f"""{ES}{ONE} layout(std430) buffer X {block};
        void main() {{
            {array}[0] = {kind}({array}.length()) + {array}[1];
            {array}[2] *= {kind}(2);
        }}""",
        check=check,
    ).run(x=x, global_size=1)
    assert x.tolist() == [6, 1, 2, 0, 0]


def test_arithmetic_on_a_measured_array_keeps_its_precision(open_device):
    results = []
    for last in ("1", "x.length() - 1"):
        x, source = np.float32([0, 1.001]), "void main() { x[0] = x[LAST] * x[1]; }"
        with open_device(api="gles", check=False):
            kernel = gb.Kernel.from_source(ES + ONE + X + source, defines={"LAST": last})
            kernel.run(x=x, global_size=1)
        results.append(x[0])
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("q.x = q.zw[n];", [4, 2, 3, 4]),
        ("q.x = q.wzyx.yz[uint(n)];", [2, 2, 3, 4]),
        ("q.wy[n] = 9.0;", [1, 9, 3, 4]),
        ("int k = n; q.xzw[k++] += 5.0; q.x = float(k);", [2, 2, 8, 4]),
        ("q.zw.y = q.yx[0];", [1, 2, 3, 2]),
        ("q.x = x[0].zw[n]; q.y = x[0].wz[1];", [4, 3, 3, 4]),
        ("x[0].zw[n] = 9.0; q = x[0];", [1, 2, 3, 9]),
        ("vec4 r = vec4(x[0].z); q.x = r.zw[n];", [3, 2, 3, 4]),
        ("vec4 r = vec4(x[0].z); vec2 t = r.zw; q.x = t[n];", [3, 2, 3, 4]),
        ("vec4 r = x[0]; vec2 t = r.zw; q.x = t[n];", [4, 2, 3, 4]),
        ("vec4 r = x[0]; vec2 t = r.zw; q.x = t[1];", [4, 2, 3, 4]),
        ("q.x = (x[0].zw * 1.0)[n];", [4, 2, 3, 4]),
        ("bvec2 b = lessThan(q.xw, q.yz); q.x = float(b[n]);", [0, 2, 3, 4]),
    ],
)
def test_an_index_into_a_swizzle(statement, expected, check, each_api):
    x = np.float32([[1, 2, 3, 4]])
    gb.Kernel.from_source(
        f"""{ONE} layout(std430) buffer X {{ vec4 x[]; }}; uniform int n;
        void main() {{ vec4 q = x[0]; {statement} x[0] = q; }}""",
        check=check,
    ).run(x=x, n=1, global_size=1)
    assert x.tolist() == [expected]


def test_an_index_into_a_vector_of_one_value(check, each_api):
    x, main = np.float32([1, 2]), "void main() { vec4 q = vec4(x[1]); x[0] = q.zw[n]; }"
    gb.Kernel.from_source(f"{X}uniform int n; {main}", check=check).run(x=x, n=1, global_size=1)
    assert x.tolist() == [2, 2]


def test_an_index_past_a_swizzle_is_still_found():
    source = ONE + X + "uniform int n; void main() { vec3 q = vec3(x[0], 1, 2); x[0] = q.xy[n]; }"
    with pytest.raises(gb.CheckError, match="out-of-bounds-read: q"):
        gb.Kernel.from_source(source, check=True).run(x=gb.ones(1), n=2)


@pytest.mark.glslang
def test_exports_keep_what_any_machine_may_need(tmp_path):
    main = "void main() { vec4 q = vec4(x[0]); x[0] = q.zw[x.length() & 1]; }"
    kernel = gb.Kernel.from_source(ES + ONE + X + main)
    require_valid(kernel, tmp_path)
    text = kernel.export("gles").source
    assert "highp float x[]" in text and ".zw[" not in text


def test_a_choice_between_merged_bits_and_their_source():
    """It takes a processor with AVX-512 and llvmpipe's optimizer to get these wrong."""
    code = """
        from tests.support import assert_same, sample
        x, y, z = data = sample((3, 64), "uint32")
        expected = np.where(z < y, x & 0xFFF | y & 0xFFFFF000, y)
        choices = ["z < y ? (x & 0xfffu) %s (y & ~0xfffu) : y" % sign for sign in "|^+"]
        for body in [
            *(f"y = {choice};" for choice in choices),
            "if (z < y) y = bitfieldInsert(y, x, 0, 12);",
            "if (z < y) { uint low = x & 0xfffu; y &= ~0xfffu; y |= low; }",
            "const uint M = 0xf00u | 0xffu; if (z < y) y = x % (M + 1u) | y >> 12 << 12;",
        ]:
            gb.Kernel.from_source(
                "layout(local_size_x = 64) in; layout(std430) buffer D { uint d[]; };"
                "void main() { uint i = gl_GlobalInvocationID.x;"
                f"uint x = d[i], y = d[i + 64u], z = d[i + 128u]; {body} d[i] = y; }}"
            ).run(d=(d := gb.asarray(data)), global_size=64)
            assert_same(d[0], expected)
        assert_same(gb.elementwise(choices[0], x=x, y=y, z=z), expected)
    """
    done = run_python(code, GALLIVM_PERF="")
    assert done.returncode == 0, done.stderr
