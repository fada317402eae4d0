"""What another driver may do differently."""

import numpy as np
import pytest

import gles_backend as gb
from tests.check.cases import assert_cases, outcome, picked
from tests.support import assert_same, run_python

TOP = """layout(std430) buffer B { float b[]; }; layout(std430) buffer C { int c[]; };
uniform float x; uniform int n; uniform mediump float given;
float halved(mediump float v) { return v * 0.5; }"""
ARGUMENTS = {"b": np.ones(1, "f4"), "c": np.ones(1, "i4"), "x": 2.0, "n": 3, "given": 1e5}

UNDEFINED = [
    ("c[0] = 7 / n + 7 % n + (1 << n * 10) + int(x) + int(uint(1.0 - 0.5 * x));",),
    ("c[0] = int(uint(0.25 - 0.5 * x));", "undefined uint"),
    ("b[0] = pow(x, -x) + log(x) + sqrt(x - 2.0) + asin(x - 1.0) + smoothstep(1.0, x, x);",),
    ("c[0] /= n - 3;", "undefined /"),
    ("c[0] = (ivec2(5, -n) % 2).x;", "undefined %"),
    ("c[0] >>= n + 29;", "undefined >>"),
    ("c[0] = 1 << -n;", "undefined <<"),
    ("b[0] = pow(-x, 2.0);", "undefined pow"),
    ("b[0] = pow(x - 2.0, 0.0);", "undefined pow"),
    ("b[0] = log(x - 2.0);", "undefined log"),
    ("b[0] = sqrt(vec3(1, 1, -x)).x;", "undefined sqrt"),
    ("b[0] = asin(x);", "undefined asin"),
    ("b[0] = atan(x - 2.0, 0.0);", "undefined atan"),
    ("c[0] = clamp(0, n, 2);", "undefined clamp"),
    ("b[0] = smoothstep(x, 2.0, 1.0);", "undefined smoothstep"),
    ("c[0] = int(x * 2e9);", "undefined int"),
    ("c[0] = int(uvec2(n, -x).x);", "undefined uvec2"),
    ("c[0] = bitfieldExtract(n, 30, n);", "undefined bitfieldExtract"),
    ("b[0] = tanh(x * 173.5);", "undefined tanh"),
    ("b[0] = cosh(-x * 44.5);", "undefined cosh"),
    ("b[0] = asinh(x * 1e20);", "undefined asinh"),
    ("b[0] = normalize(vec2(x * 1e20, 0)).x;", "undefined normalize"),
    ("b[0] = mod(x * 1e30, 1e-10);", "undefined mod"),
    ("b[0] = tanh(x * 40.0) + acosh(x * 1e18) + distance(vec2(x * 1e20), vec2(2e20));",),
    ("mediump float h = x * 6.0; b[0] = tanh(h);", "undefined tanh"),
    ("mediump vec2 h = vec2(x * 100.0); b[0] = length(h);", "undefined length"),
    ("b[0] = x < 0.0 ? sqrt(-x) : 0.0;",),
    ("b[0] = sqrt(-x); /* gb: allow undefined */",),
]
NANS = [
    ("float born = (x - 2.0) / (x - 2.0); b[0] = born * 2.0 + exp(born);", "nan /"),
    ("b[0] = exp(x * 50.0) - 1.0;", "nan exp"),
    ("b[0] = 3e38; b[0] *= x;", "nan *"),
    ("b[0] = normalize(vec2(x - 2.0)).x;", "nan normalize"),
    ("b[0] = (mat2(2e38) * vec2(x)).x;", "nan *"),
    ("b[0] = uintBitsToFloat(0x7f7ffffdu + uint(n)) * x;",),
]
PRECISIONS = [
    ("mediump float h = x * 50.0; b[0] = h * h + x * 1e6;",),
    ("mediump float h = x * 150.0; b[0] = h * h * 0.5;", "precision *"),
    ("mediump float h = x * 1e5; b[0] = h + 1.0;", "precision h"),
    ("b[0] = halved(x * 1e5);", "precision v"),
    ("b[0] = given;", "precision given"),
    ("lowp vec2 q = vec2(x * 0.75); q += q; b[0] = q.x;", "precision +"),
    ("mediump int k = n * 100; c[0] = k * k;", "precision *"),
    ("mediump int k = 32764 + n; c[0] = ++k;", "precision +"),
    ("mediump uint k = 65532u + uint(n); k++;", "precision +"),
    ("b[0] = unpackHalf2x16(0x5c00u + uint(n)).x * 1000.0;", "precision *"),
]


@pytest.mark.parametrize("cases", [UNDEFINED, NANS, PRECISIONS], ids=["undefined", "nan", "range"])
def test_cases(cases):
    assert_cases(TOP, "", cases, ARGUMENTS, check="strict")


def test_findings_show_their_operands_and_need_strict():
    cases = [("b[0] = pow(-x, 0.5); c[0] = -7 * n % 4; b[0] = x / (x - 2.0);",)]
    found = outcome(picked(TOP, "", cases, check="strict"), **ARGUMENTS, pick=0)
    details = sorted(finding.detail.split(" is ")[0].split(" gives ")[0] for finding in found)
    assert details == ["-21 % 4", "2.0 / 0.0", "pow(-2.0, 0.5)"]
    assert not outcome(picked(TOP, "", cases), **{**ARGUMENTS, "b": gb.zeros(1)}, pick=0)


@pytest.mark.parametrize("api", ["gl", "gles"])
def test_precisions_mean_nothing_on_the_desktop(open_device, api):
    with open_device(api=api, limits="native"):
        kernel = picked(f"#version 430\n{TOP}", "", PRECISIONS[1:2], check="strict", local_size=1)
        kernel.run({**ARGUMENTS, "b": (b := gb.zeros(1))}, pick=0)
        assert b.item() == 45000


@pytest.mark.slow
def test_the_environment_and_the_device_can_be_strict():
    script = """
        print(gb.default_device().check, gb.log(gb.asarray([0.0, -1.0])).numpy())
        assert abs(gb.elementwise("sin(a)", a=1e9).item() - np.sin(1e9)) < 1e-5
        gb.Kernel.from_source("buffer B { int b[]; }; void main() { b[0] /= b[0]; }").run(
            b=gb.zeros(1, "int32"))
    """
    result = run_python(script, GLES_BACKEND_CHECK="strict")
    assert result.stdout == "strict [-inf  nan]\n" and "undefined: /" in result.stderr


PORTABLE = """#version 310 es
layout(local_size_x = 8) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) writeonly buffer B { float b[]; };
layout(rgba8, binding = 0) readonly uniform highp image2D image;
uniform highp sampler2D picture;
uniform float gain;
void main() {
    int i = int(gl_GlobalInvocationID.x);
    if (i >= a.length()) return;
    b[i] = gain * a[i] + imageLoad(image, ivec2(0)).x + texture(picture, vec2(0)).x;
}"""


def portability_warnings(old, new, **changes):
    kernel = gb.Kernel.from_source(PORTABLE.replace(old, new), check="strict")
    texel = np.zeros((1, 1, 4), "u1")
    arguments = {"a": gb.zeros(12), "b": gb.zeros(12), "image": texel, "picture": texel, "gain": 1}
    found = outcome(kernel, **{**arguments, **changes}, global_size=12)
    return [(finding.kind, finding.tensor, finding.line) for finding in found]


@pytest.mark.parametrize(
    ("old", "new", "name", "line"),
    [
        ("#version", "// First.\n#version", "#version", 2),
        ("layout(local_size_x = 8) in;", "", "local size", 1),
        (", binding = 1", "", "B", 4),
        ("rgba8, ", "", "image", 5),
        ("readonly uniform", "uniform", "image", 5),
        ("highp image2D", "image2D", "image", 5),
        ("highp sampler2D", "sampler2D", "picture", 6),
        ("float gain", "float gain = 2.0", "as written", 7),
    ],
)
def test_what_the_host_mends_is_not_portable(open_device, old, new, name, line):
    with open_device(api="gles"):
        changes = {"image": np.zeros((1, 1, 4), "f4")} if "rgba8" in old else {}
        assert portability_warnings(old, new, **changes) == [("not-portable", name, line)]


@pytest.mark.slow
def test_a_complete_file_runs_in_whole_groups(each_api):
    assert portability_warnings("", "") == []
    found = portability_warnings("if (i >= a.length()) return;", "")
    assert {kind for kind, *_ in found} == {
        "not-portable", "out-of-bounds-read", "out-of-bounds-write"
    }  # fmt: skip
    assert portability_warnings("i >= a.length()", "i >= 0") == [("unwritten", "b", 4)]
    assert portability_warnings("i >= a.length()", "i >= 1") == []


@pytest.mark.slow
def test_all_of_the_minimums_hold(open_device):
    floats = {"picture": np.zeros((1, 1), "f4")}
    many = "uniform float gain; uniform vec4 more[256];\n#define gain gain * more[i].x"
    extension = "es\n#extension GL_EXT_gpu_shader5 : require\n"
    with open_device(api="gles", limits="minimum"):
        assert portability_warnings("", "", **floats) == [("not-portable", "picture", 6)]
        assert portability_warnings("310", "320") == [("not-portable", "#version", 1)]
        assert portability_warnings("es\n", extension) == [
            ("not-portable", "GL_EXT_gpu_shader5", 2)
        ]
        found = portability_warnings("uniform float gain;", many, more=np.zeros((256, 4)))
        assert found == [("not-portable", "more", 7)]
    with open_device(api="gles", limits="native"):
        assert portability_warnings("", "", **floats) == []


VULKAN = """#version {}
layout(local_size_x = 4) in;
layout(set = 0, binding = 0, std430) buffer B {{ float b[]; }};
layout(push_constant) uniform P {{ float gain; }};
void main() {{ b[gl_GlobalInvocationID.x] *= gain; }}"""


@pytest.mark.parametrize("version", ["450", "310 es"])
@pytest.mark.parametrize("api", ["gl", "gles"])
def test_vulkan_is_no_fault(open_device, api, version):
    with open_device(api=api, limits="native"):
        kernel = gb.Kernel.from_source(VULKAN.format(version), check="strict")
        kernel.run(b=(b := gb.full(4, 2.0)), gain=3)
        assert_same(b, np.full(4, 6, "float32"))


def test_an_output_that_data_addresses_may_stay_empty():
    text = """layout(std430) readonly buffer X { uint x[]; };
        layout(std430) buffer N { uint count; };
        layout(std430) writeonly buffer A { uint appended[]; };
        layout(std430) writeonly buffer S { uint scattered[]; };
        uint next() { return atomicAdd(count, 1u); }
        void main() {
            uint own = x[gl_GlobalInvocationID.x], at;
            if (own > 0u) { at = next(); appended[at] = scattered[own] = own; }
        }"""
    kernel = gb.Kernel.from_source(text, check="strict")
    tensors = {name: gb.zeros(4, "uint32") for name in ("x", "appended", "scattered")}
    kernel.run(tensors, count=0, global_size=4)
    assert [(f.kind, f.tensor) for f in outcome(kernel, **tensors, count=0)] == [
        ("unwritten", "scattered")
    ]
