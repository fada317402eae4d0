"""Valid shaders that a driver gets wrong as they are written.

NVIDIA's passes run here on any driver, which shows that they keep a shader's meaning.
"""

import itertools
import re

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.glsl import workarounds
from gles_backend.glsl.preprocess import preprocess
from gles_backend.glsl.source import Line, Source
from gles_backend.glsl.syntax.parser import parse
from gles_backend.glsl.syntax.printer import print_unit
from gles_backend.kernel.kernel import definition_of
from tests.kernel.test_export import require_valid
from tests.support import assert_close, assert_same, run_python, sample

ES = "#version 310 es\nprecision mediump float;\n"
ONE = "layout(local_size_x = 1) in;\n"
X = "layout(std430) buffer X { float x[]; };\n"


@pytest.fixture(params=[False, pytest.param("strict", marks=pytest.mark.slow)])
def check(request):
    return request.param


@pytest.fixture
def nvidia_passes(monkeypatch, each_api):
    monkeypatch.setattr(workarounds, "passes_for", lambda *_: workarounds.nvidia.PASSES)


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


SHARED = """
layout(local_size_x = 256) in;
layout(std430) buffer X { float x[]; };
struct Pair { float other, value; };
shared float part[256], scalar, grid[2][3];
shared vec4 vector;
shared Pair pair;
float first(int k) { return part[k]; }
"""
# A softmax of 256 lanes, whose maximum passes through a PLACE that is later used for the sum.
SOFTMAX = """
void main() {
    uint lane = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x;
    float v = x[i], spare[part.length() / 128];
    part[lane] = v;
    for (uint reach = 128u; reach > 0u; reach /= 2u) {
        barrier();
        if (lane < reach) part[lane] = max(part[lane], part[lane + reach]);
    }
    if (lane == 0u) PLACE = part[lane];
    barrier();
    float top = -1e30;
    READ;
    barrier();
    part[lane] = exp(v - top);
    if (lane == 0u) PLACE = part[lane];
    for (uint reach = 128u; reach > 0u; reach /= 2u) {
        barrier();
        if (lane < reach) part[lane] += part[lane + reach];
    }
    if (lane == 0u) PLACE = part[lane];
    barrier();
    x[i] = exp(v - top) / PLACE * float(spare.length() - 1);
}
"""
PLACES = {
    "element": ("part[0]", "top = PLACE"),
    "scalar": ("scalar", "top = PLACE"),
    "lane": ("vector.z", "top = PLACE"),
    "field": ("pair.value", "top = PLACE"),
    "array of arrays": ("grid[1][2]", "top = PLACE"),
    "unrolled": ("part[0]", "for (int k = 0; k < 4; k++) top = max(top, part[k])"),
    "inlined": ("part[0]", "top = first(0)"),
}


def kernel_with(main, place, check=False):
    if gb.default_device().limits.group_invocations < 256:
        pytest.skip("the groups are too large for this device")
    defines = dict(zip(("PLACE", "READ"), PLACES[place], strict=True))
    return gb.Kernel.from_source(SHARED + main, defines=defines, check=check)


@pytest.mark.parametrize("place", PLACES)
def test_a_shared_value_that_is_used_after_it_was_overwritten(place, nvidia_passes, check):
    rows, runs = (2, 1) if gb.default_device().is_software else (8192, 2 if check else 10)
    kernel, x = kernel_with(SOFTMAX, place, check), sample((rows, 256))
    powers = np.exp(x - x.max(1, keepdims=True), dtype=float)
    for _ in range(runs):
        kernel.run(x=(y := gb.asarray(x)), global_size=x.size)
        assert_close(y, powers / powers.sum(1, keepdims=True))


HANDED_ON = """
void main() {
    uint i = gl_LocalInvocationID.x;
    part[i] = x[i];
    if (i == 0u) PLACE = x[256];
    barrier();
    float top = -1e30;
    READ;
    barrier();
    x[i] = top;
    if (i == 0u) PLACE = x[257];
    barrier();
    x[i + 258u] = PLACE;
}
"""


def shared_instructions(place):
    """Such as "STS BAR LDS", with each run of one instruction named once."""
    device = gb.default_device()
    if not driver_of(device).context.vendor.startswith("NVIDIA"):
        pytest.skip("only NVIDIA's driver shows its assembly")
    kernel = kernel_with(HANDED_ON, place)
    binary = driver_of(device).call(definition_of(kernel).compile(device).program.binary)
    names = re.findall(rb"^(LDS|STS|BAR)\b", binary, re.M)
    return " ".join(name.decode() for name, _ in itertools.groupby(names))


@pytest.mark.parametrize("place", PLACES)
def test_nvidia_reads_shared_memory_between_the_right_barriers(place, each_api):
    assert shared_instructions(place) == "STS BAR LDS BAR STS BAR LDS"


@pytest.mark.parametrize(
    ("body", "is_pinned"),
    [
        ("s = 1; barrier(); k = s; barrier();", False),
        ("put(s); wait(); k = s;", False),
        ("barrier(); k = s; barrier(); s = 1;", True),
        ("for (k = 0; k < 4; k++) { s = k; wait(); }", True),
        ("k = s; wait(); put(s);", True),
        ("k = s; memoryBarrierShared(); add();", True),
    ],
)
def test_only_what_is_written_after_a_barrier_is_pinned(body, is_pinned):
    text = f"""shared int s; void wait(); void put(out int to) {{ to = 1; }}
        void add() {{ atomicAdd(s, 1); }} void main() {{ int k; {body} }}
        void wait() {{ barrier(); }}"""
    assert (
        "shared int s[1];" in after_pass(workarounds.nvidia.pin_shared_reads, text)
    ) == is_pinned


@pytest.mark.parametrize(
    ("column", "columns"),
    [
        ("4 - at.x", [4, 3, 2, 1, 0]),
        ("at.x + 2", [2, 3, 4, 5, 6]),
        ("8 - 2 * at.x", [8, 6, 4, 2, 0]),
    ],
)
def test_a_fetch_from_a_computed_coordinate(column, columns, nvidia_passes, check):
    picture, fetched = sample((3, max(columns) + 1, 4), "uint8"), np.zeros((3, 5, 4), "uint8")
    gb.Kernel.from_source(
        f"""uniform highp sampler2D picture;
        layout(rgba8) writeonly uniform highp image2D fetched;
        void main() {{
            ivec2 at = ivec2(gl_GlobalInvocationID.xy), from = ivec2({column}, at.y);
            imageStore(fetched, at, texelFetch(picture, from, 0));
        }}""",
        check=check,
    ).run(picture=picture, fetched=fetched)
    assert_same(fetched, picture[:, columns])


@pytest.mark.parametrize(
    "least",
    [
        "min(min(int(v.x != 0), int(v.y != 0)), min(int(v.z != 0), int(v.w != 0)))",
        "min(min(min(int(v.x != 0), int(v.y != 0)), int(v.z != 0)), int(v.w != 0))",
        "min(min(w.x, w.y), min(w.z, w.w))",
    ],
)
def test_the_minimum_of_converted_bools(least, nvidia_passes, check):
    x = np.int32(np.arange(16)[:, None] & [1, 2, 4, 8])
    gb.Kernel.from_source(
        f"""layout(std430) buffer X {{ ivec4 x[]; }};
        void main() {{
            ivec4 v = x[gl_GlobalInvocationID.x], w = ivec4(notEqual(v, ivec4(0)));
            x[gl_GlobalInvocationID.x].x = {least};
        }}""",
        check=check,
    ).run(x=x, global_size=16)
    assert x[:, 0].tolist() == [0] * 15 + [1]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("ivec3(next(), next(), next())", [1, 2, 3]),
        ("three(k++, k++, k++)", [1, 2, 3]),
        ("three(k, k = 7, k)", [1, 7, 7]),
        ("three(count, later(), count)", [0, 1, 1]),
        ("three(k, bump(k), k)", [1, 2, 2]),
        ("three(x[0].x, atomicAdd(x[0].x, 4), x[0].x)", [0, 0, 4]),
        ("ivec3(max(next(), 2 * next()), ivec2(next(), next()))", [4, 3, 4]),
    ],
)
@pytest.mark.parametrize("passes", ["each_api", "nvidia_passes"])
def test_arguments_are_evaluated_from_left_to_right(
    value, expected, passes, check, request, each_api
):
    request.getfixturevalue(passes)
    x = np.zeros((1, 4), "int32")
    gb.Kernel.from_source(
        f"""{ONE} layout(std430) buffer X {{ ivec4 x[]; }};
        int count = 0;
        int next();
        int later() {{ return next(); }}
        int next() {{ return ++count; }}
        int bump(inout int k) {{ return ++k; }}
        ivec3 three(int a, int b, int c) {{ return ivec3(a, b, c); }}
        void main() {{ int k = 1 + x[0].w; ivec3 found = {value}; x[0].xyz = found; }}""",
        check=check,
    ).run(x=x, global_size=1)
    assert x[0, :3].tolist() == expected


def after_pass(apply, text):
    source = Source("", tuple(map(Line, ["#version 430", *text.splitlines()])))
    apply(unit := parse(source, preprocess(source)))
    return print_unit(unit).text


CHAINED = f"""{ONE} struct Pair {{ int low, high; }};
    layout(std430) buffer X {{ int x[]; }};
    layout(std430) writeonly buffer W {{ Pair pair; int two[2]; int w[]; }};
    int put(int at) {{ return w[at] = 2 * at; }}
    void main() {{
        int k = x[0];
        x[0] = w[k++] = w[3] = 7;
        x[1] = put(k);
        if ((w[2] = k + 4) == 5) x[2] = (pair = Pair(3, 4)).high + (two = int[2](10, 20))[1];
        w[4] = 8, w[5] = 9;
    }}"""


def test_the_value_of_a_store_to_a_writeonly_buffer(nvidia_passes, check):
    x, w, two = np.zeros(3, "int32"), np.zeros(6, "int32"), np.zeros(2, "int32")
    pair = np.zeros((), [("low", "i4"), ("high", "i4")])
    gb.Kernel.from_source(CHAINED, check=check).run(x=x, w=w, two=two, pair=pair, global_size=1)
    assert (x.tolist(), w.tolist()) == ([7, 2, 24], [7, 2, 5, 7, 8, 9])
    assert (pair.item(), two.tolist()) == ((3, 4), [10, 20])


def test_only_stores_whose_value_is_used_get_a_temporary():
    text = after_pass(workarounds.nvidia.hold_stored_values, CHAINED)
    assert len(re.findall(r"\((?:w\[.*?]|pair|two) = gb_stored", text)) == 6
    assert "w[4] = 8, w[5] = 9;" in text


PASSING_IMAGES = f"""{ONE} layout(r32f) writeonly uniform highp image2D a[2];
    uniform int n;
    void put(writeonly highp image2D, int, float);
    void both(writeonly highp image2D to[2], writeonly highp image2D other) {{
        put(to[0], 0, 1.0); put(other, 0, 2.0); put(to[INDEX], 1, 3.0);
    }}
    void put(writeonly highp image2D to, int b, float v) {{
        float a = v;
        imageStore(to, ivec2(b, 0), vec4(a));
    }}
    layout(rgba16f) writeonly uniform highp image2D b;
    void main() {{ both(a, b); put(b, 1, 4.0); put(a[1], 0, 5.0); }}"""


def test_functions_that_take_images(nvidia_passes, each_api, check):
    index = "n" if each_api.api == "gl" else "1"  # ES 3.1 takes only constants
    a, b = [np.zeros((1, 2), "float32") for _ in range(2)], np.zeros((1, 2, 4), "float16")
    kernel = gb.Kernel.from_source(PASSING_IMAGES, defines={"INDEX": index}, check=check)
    kernel.run(a=a, b=b, n=1, global_size=1)
    assert [a[0].tolist(), a[1].tolist(), b[..., 0].tolist()] == [[[1, 0]], [[5, 3]], [[2, 4]]]


def test_no_image_parameter_is_left():
    source = PASSING_IMAGES.replace("INDEX", "n")
    assert after_pass(workarounds.nvidia.specialize_image_functions, source).count("image2D") == 2


def test_an_error_keeps_its_line(nvidia_passes):
    source = f"{ONE}{X}shared float s;\nvoid main() {{\ns = 1.0;\nx[0] = s + missing;\n}}"
    with pytest.raises(gb.CompileError) as caught:
        gb.Kernel.from_source(source).run(x=gb.zeros(1), global_size=1)
    assert caught.value.line == 6


def test_exports_and_profiles_leave_out_what_is_for_this_machine(nvidia_passes, each_api):
    kernel = kernel_with(SOFTMAX, "scalar")
    with gb.profile() as profile:
        kernel.run(x=gb.zeros(256), global_size=256)
    for text in (kernel.export(each_api.api).source, profile.dispatches[-1].source):
        assert "scalar" in text and "scalar[" not in text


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
