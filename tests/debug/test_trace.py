import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, dialect

WALK = """layout(std430) readonly buffer S { float src[]; };
layout(std430) writeonly buffer D { float dst[]; };
float scaled(float v, out int sign_of) {
    sign_of = v < 0.0 ? -1 : 1;
    return 2.0 * v;
}
void main() {
    uint i = gl_GlobalInvocationID.x;
    vec2 sum = vec2(0.0);
    for (int k = 0; k < 2; k++) {
        int s;
        sum[k] += scaled(src[i + uint(k)], s);
        if (s < 0) break;
    }
    dst[i] = sum.x + sum.y;
}"""


def brief(t, *kinds):
    return [(s.line, s.name, s.value) for s in t.steps if not kinds or s.kind in kinds]


@pytest.mark.parametrize("check", [False, "strict"])
@pytest.mark.parametrize("choice", [{"invocation": 300}, {"element": ("dst", 300)}], ids=str)
def test_every_step_in_order(each_api, check, choice):
    src, dst = np.arange(1001, dtype="f4"), np.zeros(1000, "f4")
    src[301] = -5
    with gb.debug.trace(**choice) as t:
        gb.Kernel.from_source(WALK, name="w.cs", check=check).run(
            src=src, dst=dst, global_size=1000
        )

    def call(v, sign):
        return [(3, "scaled", None), (3, "v", v), (4, "?:", v < 0), (4, "sign_of", sign),
                (5, "return", 2 * v), (12, "s", sign)]  # fmt: skip

    assert brief(t) == [
        (8, "i", 300), (9, "sum", (0, 0)), (10, "k", 0), (10, "for", True),
        (12, "src[300]", 300), *call(300, 1), (12, "sum[0]", 600), (13, "if", False),
        (10, "k", 1), (10, "for", True),
        (12, "src[301]", -5), *call(-5, -1), (12, "sum[1]", -10), (13, "if", True),
        (13, "break", None), (15, "dst[300]", 590),
    ]  # fmt: skip
    assert t.invocation == (300, 0, 0) and t.steps[0].file == "w.cs" and not t.dropped
    assert_same(dst, 2 * (src[:-1] + src[1:] * (src[:-1] >= 0)))
    assert "dst[i] = sum.x + sum.y;\n" in str(t) and "^ store dst[300] = 590.0" in str(t)


def test_a_pixel_of_a_padded_plane_in_the_dialect(rng):
    src = rng.integers(0, 256, (3, 9, 14), "u1")
    kernel, plain, dst = gb.Kernel("edges.cs"), np.zeros_like(src), np.zeros_like(src)
    kernel.run(src=src, dst=plain)
    with gb.debug.trace(element=("dst", (2, 5, -1))) as t:
        kernel.run(src=src, dst=dst)
    (store,) = (step for step in t.steps if step.kind == "store")
    assert t.invocation == (3, 5, 0) and store.element == ("dst", (2, 5, 12))
    assert store.value >> 8 & 255 == dst[2, 5, 13] and (dst == plain).all()
    loads = {step.element[1] for step in t.steps if step.kind == "load"}
    assert loads == {(2, y, x) for y in (4, 5, 6) for x in (8, 12)}
    assert {step.file.rpartition("/")[2] for step in t.steps} == {"edges.cs"}


def test_a_vector_store_macro_and_an_include(tmp_path):
    (tmp_path / "own.h").write_text("\nvec2 pair(float v) { return vec2(v, -v); }")
    kernel = dialect(
        """#include "own.h"
        SHADER_PARAMS_DECLARATION { VectorAttributes dst_attrs; };
        TENSOR_DECLARATION(1, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
        void main() {
            VectorIterator dst = CONVERT_TO_VECTOR_ITERATOR(dst_attrs, dst_shift);
            vec2 v = pair(float(gl_GlobalInvocationID.x));
            VSTORE2_CURRENT_ITEM(dst_ptr, dst, v);
        }""",
        include_dirs=[tmp_path],
    )
    with gb.debug.trace(element=("dst", 7)) as t:
        kernel.run(dst=gb.zeros(12), step=2)
    assert [(s.element, s.value) for s in t.steps if s.kind == "store"] == [
        (("dst", (6,)), 3), (("dst", (7,)), -3),
    ]  # fmt: skip
    assert t.steps[0].value == {"current_offset_in_bytes": 24, "stride_x": 4, "element_shift": 2}
    assert (t.steps[3].file, t.steps[3].line) == (str(tmp_path / "own.h"), 2)


def test_images_in_place_and_samplers(each_api):
    kernel = gb.Kernel.from_source("""layout(r32f) uniform image2D image; uniform sampler2D table;
        void put(ivec2 at, float v) { imageStore(image, at, vec4(v)); }
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID.xy); at.x = 4 - at.x;
            put(at, imageLoad(image, at).x + textureLod(table, vec2(0.25, 0.5), 0.0).x);
        }""")
    image = gb.asarray(np.arange(15, dtype="f4").reshape(3, 5))
    with gb.debug.trace(element=("image", (2, 1))) as t:
        kernel.run(image=image, table=np.float16([[100, 200]]), global_size="image")
    assert t.invocation == (3, 2, 0) and image.numpy().ravel().tolist() == [*range(100, 115)]
    assert [own[1:] for own in brief(t, "load", "store")] == [
        ("image(1, 2)", (11, 0, 0, 1)),
        ("table(0.25, 0.5)", (100, 0, 0, 1)),
        ("image(1, 2)", (111,) * 4),
    ]


def test_structs_matrices_and_one_lane():
    kernel = gb.Kernel.from_source("""struct Body { vec3 at; float mass; };
        layout(std430) buffer World { uint count; Body bodies[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            mat3x2 m = mat3x2(1, 2, 3, 4, 5, 6);
            Body own = bodies[i / 2u];
            if (i % 2u == 0u) bodies[i / 2u].at.xz = m[2]; else bodies[i / 2u].at.y = 9.0;
        }""")
    for lane, invocation in enumerate([2, 3, 2]):
        bodies = {"at": np.zeros((2, 3), "f4"), "mass": np.float32([1, 2])}
        with gb.debug.trace(element=("bodies.at", (1, lane))) as t:
            kernel.run(count=0, bodies=bodies, global_size=4)
        assert t.invocation == (invocation, 0, 0) and bodies["at"].tolist() == [[5, 9, 6]] * 2
    assert t.steps[1].value == ((1, 2), (3, 4), (5, 6)) and t.steps[2].value["mass"] == 2


@pytest.mark.parametrize("check", [False, True])
def test_shared_memory_at_barriers_and_who_wrote_it(each_api, check):
    text = """layout(local_size_x = 4) in; layout(std430) buffer X { uint x[]; };
        struct Sum { uint total; }; shared uint tile[5]; shared Sum sum;
        void main() {
            uint lane = gl_LocalInvocationID.x;
            tile[lane] = x[gl_GlobalInvocationID.x];
            if (lane == 0u) sum.total = 100u;
            barrier();
            uint next = tile[(lane + 1u) % 4u];
            atomicAdd(sum.total, next);
            barrier();
            tile[lane] = 1u;
            x[gl_GlobalInvocationID.x] = sum.total + tile[lane];
        }"""
    x = np.arange(12, dtype="u4")
    with gb.debug.trace(invocation=6) as t:
        gb.Kernel.from_source(text, check=check).run(x=x)
    first, second = (step.value for step in t.steps if step.kind == "barrier")
    assert first["tile"].tolist() == [4, 5, 6, 7, None] and first["sum.total"] == 100
    assert second["sum.total"] == 122 and x.tolist() == [107] * 4 + [123] * 4 + [139] * 4
    writers = [sorted((w.invocation[0], w.line) for w in s.writers) for s in t.steps if s.writers]
    assert writers == [[(7, 5)], [(4, 9), (5, 9), (6, 9), (7, 9)], [(6, 11)]]
    assert "tile[3] = 7  (written by (7, 0, 0) on line 5)" in str(t)
    assert "barrier; tile = [4 5 6 7 -]; sum.total = 100" in str(t)


def test_a_shared_read_that_races_or_finds_nothing():
    text = """layout(local_size_x = 2) in; buffer X { uint x[]; }; shared uint s[3];
        void main() { uint i = gl_LocalInvocationID.x; s[i] = i; x[i] = s[1u - i] + s[2]; }"""
    with gb.debug.trace(invocation=0) as t:
        gb.Kernel.from_source(text, check=False).run(x=gb.zeros(2, "uint32"))
    racing, unwritten = (step.remark for step in t.steps if step.kind == "load")
    assert "(1, 0, 0) on line 2 may write it" in racing and unwritten == "nothing has written it"


def test_a_long_trace_keeps_its_start_and_end():
    text = """buffer X { int x[]; };
        void main() { int k = 0; mat3 m; while (k < 1000) m = mat3(k++); x[0] = int(m[1][1]); }"""
    with gb.debug.trace(invocation=0, limit=21) as t:
        gb.Kernel.from_source(text).run(x=gb.zeros(1, "int32"))
    assert brief(t)[:3] == [(2, "k", 0), (2, "while", True), (2, "k", 1)]
    assert [s.name for s in t.steps[-3:]] == ["m", "while", "x[0]"] and t.steps[-1].value == 999
    assert len(t.steps) + t.dropped == 3003 and f"{t.dropped} steps were dropped" in str(t)


def test_results_keep_every_bit(each_api, rng):
    kernel = gb.Kernel.from_source("""layout(std430) buffer X { float x[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            float a = x[i] * 0.3, b = a * 7.0, c = b * x[i];
            mediump float low = c + 0.1;
            x[i] = c + a + low * low;
        }""")
    plain, traced = rng.random(700, "f4"), np.empty(700, "f4")
    traced[:] = plain
    kernel.run(x=plain)
    with gb.debug.trace(element=("x", 5)):
        kernel.run(x=traced)
    assert_same(traced, plain)


def test_atomics_count_once_and_the_trace_agrees_with_the_result():
    kernel = gb.Kernel.from_source("""buffer C { uint count; }; buffer O { uint order[]; };
        void main() { order[atomicAdd(count, 1u)] = gl_GlobalInvocationID.x; }""")
    count, order = np.zeros((), "u4"), np.zeros(5000, "u4")
    with gb.debug.trace(invocation=4321) as t:
        kernel.run(count=count, order=order, global_size=5000)
    assert count == 5000 and order[t.steps[0].value] == 4321


def test_pipelines_in_programs_and_indirect_dispatches():
    text = "buffer X { float x[]; }; void main() { x[gl_GlobalInvocationID.x] %s= 3.0; }"
    add, times = (gb.Kernel.from_source(text % s, name=f"{s}.cs", local_size=2) for s in "+*")
    x, groups = gb.zeros(6), gb.asarray([3, 1, 1], "uint32")

    def work():
        add.run(x=x)
        x[...] -= 1
        times.run(x=x, global_size=gb.Groups(groups))

    if gb.default_device().check:
        pytest.skip("checked mode reads the counts back, which a Program cannot")
    program = gb.record(work)
    with gb.debug.trace(element=("x", 5)) as t, gb.debug.coverage() as c:
        program()
    assert [s.value for s in t.steps] == [6, 9, 8, 24] and x.tolist() == [24] * 6
    assert "DA:1,1" in c.lcov()
    with gb.debug.trace(5, kernel="*.cs") as t:
        gb.jit(work)()
    assert [(s.file, s.value) for s in t.steps] == [("*.cs", 26), ("*.cs", 78)]


def test_a_fault_leaves_its_trace():
    with pytest.raises(gb.CheckError), gb.debug.trace(invocation=(3, 7)) as t:
        gb.Kernel("buggy_blur.cs", check=True).run(src=gb.ones((8, 8)), dst=gb.zeros((8, 8)))
    assert [s.remark for s in t.steps if s.kind == "load"] == [
        "src[7, 3]",
        "src[6, 3]",
        "outside src",
    ]


def test_an_element_that_nothing_writes():
    with gb.debug.trace(element=("dst", 3)) as t:
        gb.Kernel.from_source(WALK).run(src=gb.ones(5), dst=gb.zeros(4), global_size=2)
    assert t.invocation is None and not t.steps and "no invocation writes dst[3]" in str(t)


@pytest.mark.parametrize(
    "choice, words",
    [
        ({}, "give either"),
        ({"invocation": (0, 0, 0, 0)}, r"give x, \(x, y\)"),
        ({"invocation": 0.5}, "whole numbers"),
        ({"element": "dst"}, "a name and an index"),
        ({"invocation": 0, "limit": 1}, "from 2"),
        ({"invocation": 4}, "past the global size"),
        ({"invocation": (0, 9)}, "cover"),
        ({"element": ("dst", 4)}, r"no dst\[4\] to trace: .* writes dst of shape \(4,\)"),
        ({"element": ("src", 0)}, "writes dst"),
    ],
)
def test_wrong_choices(choice, words):
    with pytest.raises(gb.ArgumentError, match=words), gb.debug.trace(**choice):
        gb.Kernel.from_source(WALK).run(src=gb.ones(5), dst=gb.zeros(4), global_size=4)


def test_the_tools_add_no_findings(each_api):
    text = """buffer B { float b[]; }; uniform int n;
        void fill(out float v) { v = 7.0; }
        void main() {
            vec4 v; v.xy = vec2(1);
            mat3 m; m[0].xy = m[1].xy = vec2(2);
            float a[3]; a[n] = vec2(v).y + mat2(m)[1].y;
            v.zw[n - 2] = 5.0; fill(b[n - 3]);
        }"""
    with pytest.raises(gb.CheckError) as caught, gb.debug.trace(0) as t:
        gb.Kernel.from_source(text, check=True).run(b=gb.zeros(1), n=3)
    assert [(f.kind, f.tensor) for f in caught.value.findings] == [("out-of-bounds-write", "a")]
    assert {("v.zw[1]", 5), ("b[0]", 7)} <= {(step.name, step.value) for step in t.steps}
    kernel = gb.Kernel.from_source(text.replace("a[n]", "a[0]"), check=True)
    assert not gb.debug.precision(lambda: (kernel.run(b=(b := gb.zeros(1)), n=3), b)).error


def test_a_kernel_picks_its_launches_and_a_swapped_index_is_explained():
    source = """layout(r32f) writeonly uniform image2D dst;
        void main() { imageStore(dst, ivec2(gl_GlobalInvocationID.xy), vec4(1.0)); }"""
    first, second = (gb.Kernel.from_source(source, name=name) for name in ("a", "b"))
    with gb.debug.trace(0, kernel=second) as t:
        first.run(dst=gb.zeros((2, 8)))
        second.run(dst=gb.zeros((2, 8)))
    assert [launch.kernel for launch in t.launches] == ["b"]
    with pytest.raises(gb.ArgumentError, match=r"row first, so try dst\[1, 7\]"):  # noqa: SIM117
        with gb.debug.trace(element=("dst", (7, 1))):
            first.run(dst=gb.zeros((2, 8)))
