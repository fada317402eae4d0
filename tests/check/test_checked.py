"""Checked mode finds planted faults where they are, and nothing in correct shaders."""

import dataclasses
import pickle

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.check import prepare, views
from gles_backend.kernel.kernel import definition_of
from gles_backend.tensor.layout import dense
from tests.support import assert_same, dialect, run_python, sample

READ, WRITE = "out-of-bounds-read", "out-of-bounds-write"
FLOATS = """layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) buffer B { float b[]; };"""
TENSORS = """
SHADER_PARAMS_DECLARATION { ImageAttributes src_attrs; ImageAttributes dst_attrs; int dx, dy; };
TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
void main() {
    ImageIterator src = CONVERT_TO_IMAGE_ITERATOR(src_attrs, src_shift);
    ImageIterator dst = CONVERT_TO_IMAGE_ITERATOR(dst_attrs, dst_shift);
    float near = LOAD(src_ptr,
                      IMAGE_OFFSET(src, dx, dy));
    if (near >= 0.0) STORE_CURRENT_ITEM(dst_ptr, dst, near);
}"""


def plain(declarations, body, check=True, **options):
    text = f"{declarations}\nvoid main() {{ uint i = gl_GlobalInvocationID.x;\n{body}\n}}"
    return gb.Kernel.from_source(text, check=check, **options)


def findings(kernel, **arguments):
    with pytest.raises(gb.CheckError) as caught:
        kernel.run(**arguments)
    return caught.value.findings


def kinds(kernel, **arguments):
    return [(found.kind, found.tensor) for found in findings(kernel, **arguments)]


def test_a_finding_says_everything(each_api):
    kernel = plain(FLOATS, "b[i] = a[i + 3u]; // ahead", name="ahead.cs")
    for _ in range(2):  # recorded, then replayed
        with pytest.raises(gb.CheckError) as caught:
            kernel.run(a=gb.zeros(1000), b=gb.zeros(1000))
    (found,) = caught.value.findings
    expected = (READ, "a", "ahead.cs", 4, "b[i] = a[i + 3u]; // ahead", 1000, (997, 0, 0), 3)
    assert dataclasses.astuple(found)[:8] == expected
    assert "ahead.cs:4: out-of-bounds-read: a, 3 times, first at index 1000" in str(caught.value)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.findings, str(copy)) == (gb.CheckError, [found], str(caught.value))


def test_the_first_of_very_many_invocations():
    kernel = plain(FLOATS, "b[i] = a[i < 777u ? i : ~i];")
    (found,) = findings(kernel, a=gb.zeros(300_000), b=gb.zeros(300_000))
    assert (found.invocation, found.index, found.count) == ((777, 0, 0), -778, 300_000 - 777)


def test_findings_name_the_included_file(tmp_path):
    (tmp_path / "my lib.h").write_text("\n\nfloat next(uint i) { return a[i + 1u]; }\n")
    kernel = plain(FLOATS + '\n#include "my lib.h"', "b[i] = next(i);", include_dirs=[tmp_path])
    (found,) = findings(kernel, a=gb.zeros(4), b=gb.zeros(4))
    assert (found.file, found.line) == (str(tmp_path / "my lib.h"), 3)


def test_compile_errors_keep_their_line():
    with pytest.raises(gb.CompileError) as caught:
        plain(FLOATS, "\nb[i] = a[nothing];").run(a=gb.zeros(4), b=gb.zeros(4))
    assert caught.value.line == 5


def test_who_decides(open_device):
    for on_device, on_kernel, is_checked in [(True, None, 1), (True, False, 0), (False, None, 0)]:
        with open_device(check=on_device):
            kernel = plain(FLOATS, "b[0] = a[i];", check=on_kernel)
            if is_checked:
                assert kinds(kernel, a=gb.zeros(4), b=gb.zeros(4)) == [("race", "b")]
            else:
                kernel.run(a=gb.zeros(4), b=gb.zeros(4))
            assert (
                "gb_report_words" in definition_of(kernel).driver_source(gb.default_device())
            ) == is_checked


@pytest.mark.slow
def test_the_environment_checks_operators_and_unchecked_ones_load_no_checker():
    script = """
        import sys
        x = gb.asarray([1.0, 2.0])
        print((x + x).numpy().tolist(), "pcpp" in sys.modules)
    """
    assert run_python(script, GLES_BACKEND_CHECK="1").stdout == "[2.0, 4.0] True\n"
    assert run_python(script, GLES_BACKEND_CHECK="0").stdout == "[2.0, 4.0] False\n"


def test_driver_source_follows_replays():
    kernel, device = plain(FLOATS, "b[i] = a[i];", check=False), gb.default_device()
    assert "b[i] = a[i];" in definition_of(kernel).driver_source(device)
    x = gb.zeros(1)
    for size, width in [((1, 1, 1), 128), ((1, 1280, 1), 1), ((1, 1, 1), 128)]:
        kernel.run(a=x, b=x, global_size=size)
        assert f"#define LOCAL_SIZE_X {width}\n" in definition_of(kernel).driver_source(device)


def test_dialect_views_and_padding():
    kernel, whole = dialect(TENSORS, check=True), gb.zeros((8, 16))
    view, dst = whole[2:6, 4:9], gb.empty((4, 5))
    kernel.run(src=view, dst=dst, dx=0, dy=0)
    for dx, dy, count, first, index in [
        (1, 0, 4, (4, 0, 0), 5),
        (-1, 0, 4, (0, 0, 0), -1),
        (0, 1, 5, (0, 3, 0), 64),
    ]:
        (found,) = findings(kernel, src=view, dst=dst, dx=dx, dy=dy)
        assert (found.kind, found.tensor, found.line) == (READ, "src", 11)
        assert (found.count, found.invocation, found.index) == (count, first, index)
    assert "[4, 0] in the shape (4, 5)" in str(found)
    padded = gb.zeros((4, 5), padding=1)
    kernel.run(src=padded, dst=dst, dx=1, dy=-1)
    assert kinds(kernel, src=padded, dst=dst, dx=2, dy=0) == [(READ, "src")]


def test_counts_add_up_over_slices():
    src, dst = gb.zeros((3, 4, 5)), gb.empty((3, 4, 5))
    (found,) = findings(dialect(TENSORS, check=True), src=src, dst=dst, dx=0, dy=-1)
    assert (found.kind, found.count) == (READ, 15)


def test_two_names_for_one_tensor_race():
    kernel, x = dialect(TENSORS, check=True), gb.zeros((4, 5), padding=1)
    kernel.run(src=x, dst=x, dx=0, dy=0)
    assert {found.kind for found in findings(kernel, src=x, dst=x, dx=1, dy=0)} == {"race"}
    flat = gb.zeros((40, 5))
    kernel.run(src=flat[:20], dst=flat[20:], dx=0, dy=0)
    found = findings(kernel, src=flat[15:35], dst=flat[:20], dx=0, dy=0)
    assert {f.kind for f in found} == {"race"} and sum(f.count for f in found) == 25


def test_unwritten():
    kernel, src = dialect(TENSORS, check=True), np.ones((4, 5), "float32")
    src[2, 3] = src[3, 1] = -1
    (found,) = findings(kernel, src=src, dst=gb.empty((4, 5)), dx=0, dy=0)
    assert (found.kind, found.tensor, found.line, found.invocation) == ("unwritten", "dst", 7, None)
    assert (found.index, found.count) == (13, 2)
    kernel.run(src=src, dst=gb.empty((4, 5)), dx=0, dy=0, global_size=(5, 4))


def test_unwritten_lanes_fields_and_whole_outputs():
    declarations = """struct P { vec3 at; float mass; };
        layout(std430, binding = 0) writeonly buffer V { vec4 v[]; };
        layout(std430, binding = 1) writeonly buffer S { P p[]; };
        layout(std430, binding = 2) writeonly buffer N { float never[]; };"""
    kernel = plain(declarations, "v[i].xyw = vec3(1); p[i].at = vec3(2);")
    p = np.zeros(3, [("at", "f4", 3), ("mass", "f4")])
    found = findings(kernel, v=gb.zeros(10), p=p, never=gb.zeros(3))
    assert [(f.kind, f.tensor, f.count) for f in found] == [
        ("unwritten", "v", 2),
        ("unwritten", "p", 3),
        ("unwritten", "never", 3),
    ]


def test_room_for_the_last_step_is_allowed():
    kernel = dialect(
        """SHADER_PARAMS_DECLARATION { ImageAttributes dst_attrs; };
        TENSOR_DECLARATION(1, dstBuffer, uint, dst_ptr, dst_shift, 2, writeonly);
        void main() {
            ImageIterator dst = CONVERT_TO_IMAGE_ITERATOR(dst_attrs, dst_shift);
            VSTORE4_PACK8_CURRENT_ITEM_HALF(dst_ptr, dst, (vec4[2](vec4(1), vec4(1))));
        }""",
        check=True,
    )
    dst = gb.zeros((3, 27), "float16")
    kernel.run(dst=dst, step=8)
    assert_same(dst, np.ones((3, 27), "float16"))
    assert {found.kind for found in findings(kernel, dst=dst, step=4)} == {WRITE, "race"}


FORMS = """struct Inner { uint k[2]; }; struct P { vec2 at; Inner inner[2]; mat2 m; };
layout(std430, binding = 0) buffer U { uint u[]; };
layout(std430, binding = 1) buffer V { vec4 v[]; } named;
layout(std430, binding = 2) buffer S { uint total; P p[]; };
uniform uint ahead;
void give(out uint x) { x = 7u; } void bump(uint by, inout float x) { x += float(by); }
uint take(uint x) { return x; } float twice(float u) { return 2.0 * u; }"""
STATEMENTS = [
    ("u[j] = i;", WRITE, "u"),
    ("u[j] <<= 2;", WRITE, "u"),
    ("u[j]++;", WRITE, "u"),
    ("--(u[j]);", WRITE, "u"),
    ("give(u[j]);", WRITE, "u"),
    ("s += take(u[j]);", READ, "u"),
    ("s += uaddCarry(i, ~0u, u[j]);", WRITE, "u"),
    ("s += atomicAdd(u[j], 1u);", READ, "u"),
    ("if (u[j] > 1u) ++s;", READ, "u"),
    ("u[i] = i; s += uint(named.v[u[i] + ahead].x);", READ, "v"),
    ("uint k = j; u[k++] += 5u; s += k;", WRITE, "u"),
    ("named.v[j].zx = vec2(s, 1);", WRITE, "v"),
    ("(named.v[j]).y *= twice(3.0);", WRITE, "v"),
    ("named.v[j][i & 3u] += 1.0;", WRITE, "v"),
    ("bump(s, named.v[j].w);", WRITE, "v"),
    ("p[j].inner[1].k[i & 1u] = s;", WRITE, "p"),
    ("p[i].inner[ahead / 8u * 2u].k[0] += 1u;", WRITE, "p"),
    ("P whole = p[j]; s += whole.inner[1].k[1];", READ, "p"),
    ("p[j].m[1].x = p[i].at.y;", WRITE, "p"),
    ("{ uint t = 1u, u[2] = uint[2](s, t); s += u[j & 1u]; } s += u[j];", READ, "u"),
    ("for (uint u = 0u; u < 2u; ++u) if (u > 0u) s += u; else s += 2u; s += u[j];", READ, "u"),
    ("u[j] = s + uint(u.length());", WRITE, "u"),
]


def forms(check):
    body = "\n".join(statement for statement, _, _ in STATEMENTS)
    return plain(FORMS, f"uint j = i + ahead, s = i;\n{body}\natomicAdd(total, s);", check)


def form_arguments():
    inner = {"k": np.arange(16, dtype="uint32").reshape(8, 2)}
    p = np.zeros(8, [("at", "f4", 2), ("inner", [("k", "u4", 2)], 2), ("m", "f4", (2, 2))])
    p["at"], p["inner"]["k"][:, 1] = sample((8, 2)), inner["k"]
    return {"u": np.ones(8, "u4"), "v": np.ones((8, 4), "f4"), "p": p, "total": np.zeros((), "u4")}


def test_every_form_of_access(each_api):
    checked, unchecked = form_arguments(), form_arguments()
    kernel = forms(True)
    kernel.run(checked, ahead=0, global_size=8)
    forms(False).run(unchecked, ahead=0, global_size=8)
    assert checked["total"] > 0
    for name, array in unchecked.items():
        assert checked[name].tobytes() == array.tobytes(), name
    found = findings(kernel, **checked, ahead=8, global_size=8)
    assert [(f.source, f.kind, f.tensor) for f in found] == STATEMENTS
    assert {f.count for f in found} == {8}


RACES = """layout(std430, binding = 0) buffer U { uint u[]; };
layout(std430, binding = 1) buffer V { uvec4 v[]; };
layout(std430, binding = 2) buffer S { uint total; uint many[20]; };
uniform int pick;
void give(out uint x) { x = 1u; }"""
RACING = [
    ("u[i / 2u] = i;", "u"),
    ("u[i] = u[(i + 1u) % 256u];", "u"),
    ("s = u[0]; if (i == 255u) u[0] = s;", "u"),
    ("s = u[0]; if (i == 0u) u[0] = s;", "u"),
    ("total += 1u;", "total"),
    ("s = i > 1u ? total++ : s;", "total"),
    ("give(total);", "total"),
    ("if (i == 9u) total = i > 3u ? 0u : 1u, s = 2u; else atomicAdd(total, 1u);", "total"),
    ("if (i == 0u) v[0].xy = uvec2(1); if (i == 1u) v[0].yz = uvec2(2);", "v"),
    (
        "if (i == 0u) { uint copy[20] = many; s = copy[u[0] % 20u]; } if (i == 1u) many[19] = 1u;",
        "many",
    ),
    ("s = u[i / 2u]; u[i / 2u] = s;", "u"),
    ("s = i; u[s] = 1u; s /= 2u; u[s] = 1u;", "u"),
    ("s = i > 999u ? u[0]++ : 0u; u[0] = s;", "u"),
    ("u[i] += u[i];", None),
    ("v[i / 4u][i % 4u] = u[0];", None),
    ("if (i == 0u) v[0].xz = uvec2(1); if (i == 1u) v[0].w = v[0].wy[1];", None),
    ("atomicAdd(total, 1u); atomicMax(u[0], i); s = u[0];", None),
    ("if (i == 0u) total = 1u; if (i > 0u && i <= 20u) many[i - 1u] = 1u;", None),
]


def test_races(each_api):
    cases = "\n".join(f"if (pick == {n}) {{ {text} }}" for n, (text, _) in enumerate(RACING))
    kernel = plain(RACES, f"uint s = 0u;\n{cases}")
    tensors = {name: np.zeros(n, "u4") for name, n in [("u", 256), ("v", 256), ("many", 20)]}
    for pick, (text, racing) in enumerate(RACING):
        arguments = {**tensors, "total": 0, "pick": pick, "global_size": 256}
        if racing:
            (found,) = findings(kernel, **arguments)
            assert (found.kind, found.tensor) == ("race", racing) and text in found.source
        else:
            kernel.run(**arguments)


def test_repeats_of_an_access_share_one_check_of_races():
    def checks_in(count):
        body = "\n".join(f"b[i] += a[i + {k}u];" for k in range(count))
        kernel = plain(FLOATS, body)
        kernel.run(a=gb.full(4 + count, 1.0), b=(b := gb.zeros(4)), global_size=4)
        assert_same(b, np.full(4, count, "float32"))
        return definition_of(kernel).driver_source(gb.default_device()).count("gb_touch_buffer(")

    assert checks_in(6) == checks_in(1)


def test_a_barrier_allows_sharing_within_a_group_only():
    body = (
        "b[i] = a[i]; memoryBarrierBuffer(); barrier(); float x = b[i ^ mask]; barrier(); b[i] = x;"
    )
    kernel = plain(
        FLOATS.replace("buffer B", "coherent buffer B") + "uniform uint mask;", body, local_size=8
    )
    a, b = np.arange(32, dtype="float32"), gb.zeros(32)
    kernel.run(a=a, b=b, mask=7)
    assert_same(b, a[np.arange(32) ^ 7])
    assert kinds(kernel, a=a, b=b, mask=8) == [("race", "b")]


def test_the_checker_has_a_buffer_beyond_the_minimum(minimum_device):
    blocks = "".join(
        f"layout(binding = {n}, std430) buffer B{n} {{ int x{n}[]; }};" for n in range(4)
    )
    kernel = plain(blocks, "x0[i] = x1[i] + x2[i] + x3[i + 1u];")
    assert kinds(kernel, **{f"x{n}": gb.zeros(4, "int32") for n in range(4)}) == [(READ, "x3")]


def test_no_buffer_left_for_the_checker(open_device):
    with open_device(limits="native") as device:
        names = [f"x{n}" for n in range(device.limits.storage_blocks)]
        blocks = "".join(
            f"layout(binding = {x[1:]}, std430) buffer B{x} {{ int {x}[]; }};" for x in names
        )
        kernel = plain(blocks, f"x0[i] = {' + '.join(f'{x}[i]' for x in names)};")
        with pytest.raises(gb.LimitError, match="storage_blocks"):
            kernel.run(dict.fromkeys(names, gb.zeros(4, "int32")))


def test_a_shadow_that_does_not_fit_is_announced(monkeypatch):
    monkeypatch.setattr(prepare, "MAX_TENSOR_BYTES", 1 << 14)
    kernel = plain(FLOATS.replace("buffer B", "writeonly buffer B"), "b[max(i, 1u)] = a[i];")
    with pytest.warns(UserWarning, match="only the first"):
        found = findings(kernel, a=gb.zeros(10_000), b=gb.zeros(10_000))
    assert [(f.kind, f.count) for f in found] == [("unwritten", 1), ("race", 1)]


def test_a_launch_in_several_dispatches():
    device = gb.Device(limits="minimum")
    device.limits = dataclasses.replace(device.limits, group_count=(2, 2, 2))
    with device:
        kernel = plain(FLOATS, "b[i % 999u] = a[i + 1u];")
        found = findings(kernel, a=gb.zeros(1000), b=gb.zeros(1000))
    device.close()
    assert {(f.kind, f.invocation) for f in found} == {(READ, (999, 0, 0)), ("race", (999, 0, 0))}


def test_gaps_describe_any_view(rng):
    whole = dense((5, 6, 7), np.dtype("uint16"))
    offsets = 2 * np.arange(whole.size).reshape(whole.shape)
    for _ in range(200):
        key = tuple(slice(rng.integers(3), None, rng.choice([1, 1, 2, 3, -1])) for _ in range(3))
        view = offsets[key].transpose(rng.permutation(3))
        strides = [stride // 4 for stride in view.strides]
        run, axes = views._gaps(whole.view(view.shape, strides, int(view[0, 0, 0])))
        covered = view.min() + np.arange(0, run, 2)
        for length, stride in axes:
            covered = np.add.outer(covered, stride * np.arange(length))
        assert sorted(covered.flat) == sorted(view.flat)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_operators_give_no_finding(open_device, dtype):
    array = sample((6, 37), dtype)
    with open_device(check=True):
        x = gb.asarray(array)
        x[1:, 3:-1:2] = x[:-1, 4::2]
        array[1:, 3:-1:2] = array[:-1, 4::2].copy()
        flat = x.reshape(-1)
        flat[5:50] += flat[5:50]
        array.reshape(-1)[5:50] *= 2
        assert_same(gb.max(x[:, 1:], axis=1), array[:, 1:].max(axis=1))
        assert_same(x, array)


@pytest.mark.parametrize(
    ("declared", "index", "given"),
    [
        ("uniform int n;", "n", lambda at: at),
        ("uniform ivec2 n[3];", "n[2].y", lambda at: [[0, 0], [0, 0], [0, at]]),
        ("uniform mat2x3 n;", "int(n[1][2])", lambda at: [[0, 0], [0, 0], [0, at]]),
        ("struct S { int at; }; uniform S n[2];", "n[1].at", lambda at: [{"at": 0}, {"at": at}]),
    ],
    ids=["number", "array", "matrix", "structs"],
)
def test_an_index_that_the_driver_optimizes_out(declared, index, given):
    main = f"void main() {{ vec4 q = vec4(x[0]); x[1] = q[{index}]; }}"
    kernel = gb.Kernel.from_source(f"buffer X {{ float x[]; }}; {declared} {main}", check=True)
    kernel.run(x=(x := np.float32([3, 0])), n=given(3), global_size=1)
    assert x.tolist() == [3, 3]
    with pytest.raises(gb.CheckError, match="out-of-bounds-read: q, once at index 4"):
        kernel.run(x=x, n=given(4), global_size=1)
