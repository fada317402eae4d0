"""Vulkan's spelling, uniform initialisers, and extensions that a driver lacks."""

import pickle

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, assert_same

SAMPLE = """#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Sums over each group.
#define CONSTANT(id, type, name, value) layout(constant_id = id) const type name = value
layout(local_size_x_id = 0, local_size_y = 1) in;
layout(constant_id = 0) const uint GROUP = 4;
layout(constant_id = 1) const bool NEGATE = true;
CONSTANT(FIRST_FREE, float, SCALE, 1.0);
layout(set = 0, binding = 7) readonly buffer A { float a[]; };
layout(set = 1, binding = 7) writeonly buffer B { vec2 b[]; };
layout(set = 1, binding = 0) uniform Scene { float bias; } scene;
layout(push_constant, std430) uniform Push { layout(offset = 4) float taps[2]; } push;
shared float tile[GROUP];
const float SIGNS[] = {1, -1};
void main() {
    uint i = gl_GlobalInvocationID.x;
    tile[gl_LocalInvocationID.x] = a[i];
    barrier();
    float sum = 0;
    [[unroll]] for (uint k = 0; k < GROUP; ++k) sum += tile[k];
    b[i] = vec2(SIGNS[int(NEGATE)] * SCALE * sum * push.taps[1] + scene.bias, gl_WorkGroupSize.x);
}"""


@pytest.mark.parametrize(
    ("defines", "options", "group", "factor"),
    [
        ({}, {}, 4, -1),
        ({"GROUP": 2, "NEGATE": False, "SCALE": 3}, {"check": True}, 2, 3),
        ({"SCALE": "0.25 * 2.0"}, {"local_size": 8}, 8, -0.5),
    ],
)
def test_sets_push_constants_and_specialization(each_api, defines, options, group, factor):
    kernel = gb.Kernel.from_source(SAMPLE, defines={"FIRST_FREE": 2, **defines}, **options)
    a, b = np.arange(8.0), gb.empty((8, 2))
    pickle.loads(pickle.dumps(kernel)).run(a=a, b=b, bias=0.5, taps=(0, 2))
    sums = a.reshape(-1, group).sum(1).repeat(group)
    assert_same(b, np.float32(np.stack([2 * factor * sums + 0.5, np.full(8, group)], 1)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"defines": {"GROUP": 2.5}}, "GROUP is 2.5, which that uint cannot hold"),
        ({"defines": {"GROUP": "oops("}}, "give that constant one number"),
        ({"defines": {"GROUP": -1}}, "GROUP is -1"),
        ({"defines": {"GROUP": 2}, "local_size": 4}, r"fixes its own at \(2, 1, 1\)"),
    ],
)
def test_bad_specializations(options, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        gb.Kernel.from_source(SAMPLE.replace("FIRST_FREE", "2"), **options).dtype("a")


def test_errors_keep_their_lines():
    text = SAMPLE.replace("FIRST_FREE", "2").replace("float sum = 0", "float sum = oops")
    with pytest.raises(gb.CompileError, match="float sum = oops") as caught:
        gb.Kernel.from_source(text, name="a.comp").dtype("a")
    assert (caught.value.file, caught.value.line) == ("a.comp", 20)


@pytest.mark.parametrize(
    ("default", "local_size", "size"),
    [("", None, 128), ("", 16, 16), ("local_size_x = 32,", None, 32)],
)
def test_a_local_size_with_only_an_id(default, local_size, size):
    kernel = gb.Kernel.from_source(
        f"""#version 450
        layout({default} local_size_x_id = 233) in;
        layout(local_size_y_id = 234) in;
        layout(set = 0, binding = 0) uniform texture2D photo;
        layout(set = 0, binding = 1) uniform sampler nearest;
        layout(binding = 2) buffer B {{ float x[]; }};
        void main() {{
            x[gl_GlobalInvocationID.x] = texture(sampler2D(photo, nearest), vec2(0)).x;
        }}""",
        local_size=local_size,
    )
    with gb.profile() as profile:
        kernel.run(photo=np.float16([[3]]), x=(x := gb.empty(5)), global_size="x")
    assert profile.dispatches[-1].local_size == (size, 1, 1)
    assert x.numpy().tolist() == [3] * 5


@pytest.mark.parametrize("version", ["", "#version 430"])
def test_initialisers_of_uniforms(each_api, version):
    kernel = gb.Kernel.from_source(f"""{version}
        struct Light {{ vec2 at; bool on; }};
        const float HALF = 0.5;
        uniform float gain = sqrt(HALF), taps[] = float[](1.0, 2.0, 3.0);
        uniform mat2 turn = mat2(1.0, 2.0, 3.0, 4.0);
        uniform Light lights[2] = Light[](Light(vec2(5.0), false), Light(vec2(6.0, 7.0), true));
        layout(std430) buffer B {{ vec4 x[]; }};
        void main() {{
            x[0] = vec4(gain, taps[1], turn[0].y, lights[1].on ? lights[1].at.y : 0.0);
        }}""")
    x = gb.empty(4)
    for given, gain in [({}, 0.5**0.5), ({"gain": 9.0}, 9), ({}, 0.5**0.5)]:
        kernel.run(x=x, **given)
        assert_close(x, [gain, 2, 2, 7])


@pytest.mark.parametrize("behaviour", ["require", "enable"])
def test_an_extension_that_no_driver_has(each_api, behaviour):
    kernel = gb.Kernel.from_source(f"""#version 450
        #extension GL_EXT_no_such_thing : {behaviour}
        void main() {{ no_such_function(); }}""")
    with pytest.raises(gb.CompileError, match="GL_EXT_no_such_thing") as caught:
        kernel.run(global_size=1)
    assert caught.value.line == (2 if behaviour == "require" else 3)
    assert "api" not in str(caught.value) and "#version" not in str(caught.value)


def test_an_extension_that_only_the_desktop_has(open_device):
    kernel = gb.Kernel.from_source(
        "#version 430\n#extension GL_ARB_gpu_shader_fp64 : require\nvoid main() {}"
    )
    with open_device(api="gles"), pytest.raises(gb.CompileError, match=r'(?s)fp64.*api="gl"'):
        kernel.run(global_size=1)


def test_an_export_needs_no_implicit_conversions(open_device):
    kernel = gb.Kernel.from_source("""#version 430
        layout(local_size_x = 1) in;
        struct S { float f; uint u; };
        uniform sampler2D t;
        buffer B { uint n; vec4 x[]; };
        float twice(float v) { return v > 9 ? 0 : 2 * v; }
        uint one() { return 1; }
        void main() {
            int k = int(gl_GlobalInvocationID.x) + 3;
            S s = S(k, 2);
            float list[2] = float[](1, k), third = k / 2 + 1 / 2.0;
            vec2 v = ivec2(k, 1);
            v *= 2;
            switch (s.u) { case 2: atomicAdd(n, k); }
            x[0] = vec4(twice(k), pow(2, k), clamp(s.f, 0, 1), textureLod(t, ivec2(0), 0).x);
            x[1].xyz = vec3(third + list[1], mix(v, ivec2(0), bvec2(false, true)));
            x[1].w = min(s.u, k) << one();
            x[2] = vec4(lessThan(v, ivec2(5)), bitfieldInsert(s.u, 1, 2, 1), uintBitsToFloat(0));
        }""")
    source = kernel.export().source
    assert source.startswith("#version 310 es") and "#extension" not in source
    with open_device(api="gles"):
        n, x = np.zeros((), int), gb.empty((3, 4))
        gb.Kernel.from_source(source).run(t=np.float16([[7]]), n=n, x=x, global_size=1)
        assert n == 3
        assert_close(x, [[6, 8, 1, 7], [4.5, 6, 0, 4], [0, 1, 6, 0]])


def test_googles_includes(each_api, tmp_path):
    (tmp_path / "common.glsl").write_text("layout(constant_id = 0) const float A = 1.0;")
    (tmp_path / "a.comp").write_text("""#version 450
        #extension GL_GOOGLE_include_directive : require
        #include "common.glsl"
        buffer B { float x[]; };
        void main() { x[0] = A; }""")
    gb.Kernel(tmp_path / "a.comp", defines={"A": 2}).run(x=(x := gb.zeros(1)))
    assert x.item() == 2


def doubled(head, body="", **options):
    kernel = gb.Kernel.from_source(
        f"{head}\nlayout(local_size_x = 1) in;\nvoid main() {{ {body} x[0] *= 2.0; }}", **options
    )
    kernel.run(x=(x := gb.asarray([3.0])))
    return x.item()


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("#[compute]\r\n#version 450\r\nbuffer B { float x[]; };", ""),
        ("buffer restrict B { float x[]; };", ""),
        ("buffer layout(std430); buffer layout(binding = 1) B { float x[]; };", ""),
        ("buffer B { float x[]; }; float;", "float; int[2]; float, a; for (int; false;) {}"),
    ],
)
def test_rare_spellings(each_api, head, body):
    assert doubled(head, body, check=True) == 6


EXPLICIT = """#version 450
    #extension GL_EXT_shader_16bit_storage : require
    #extension GL_EXT_shader_explicit_arithmetic_types_int32 : require
    #extension GL_EXT_shader_explicit_arithmetic_types_int8 : enable
    struct Quantized { float16_t scale; uint8_t codes[16]; };
    const int8_t TABLE[1] = {int8_t(1)};
    float first(Quantized q) { return float(q.scale) * float(TABLE[0]); }
    uint32_t next(i32vec2 v) { return uint32_t(v.y) + 1u; }
    buffer B { float32_t x[]; };"""


def test_extensions_for_types_that_are_not_used(each_api):
    assert doubled(EXPLICIT, "x[0] += float(next(i32vec2(1)));") == 10


def test_a_narrow_type_that_is_used_names_its_extension(open_device):
    with open_device(limits="raspberry-pi-4"), pytest.raises(gb.CompileError, match="16bit_stor"):
        doubled(EXPLICIT, "x[0] = float(float16_t(x[0]));")
