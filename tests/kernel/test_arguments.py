import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, assert_same, dialect, sample

GAIN = """
SHADER_PARAMS_DECLARATION { Tensor3DAttributes src_attrs; float gain; };  // 36 bytes
layout(std140, binding = 1) uniform More { Tensor3DAttributes dst_attrs; float unused; };
TENSOR_DECLARATION(1, srcBuffer, float, src_ptr, src_shift, 2, readonly);
TENSOR_DECLARATION(2, dstBuffer, float, dst_ptr, dst_shift, 2, writeonly);
TENSOR_DECLARATION(3, spareBuffer, float, spare_ptr, spare_shift, 2, readonly);
float never_called() { return unused + spare_ptr[0]; }
void main() {
    Tensor3DIterator src = CONVERT_TO_TENSOR3D_ITERATOR(src_attrs, src_shift);
    Tensor3DIterator dst = CONVERT_TO_TENSOR3D_ITERATOR(dst_attrs, dst_shift);
    STORE_CURRENT_ITEM(dst_ptr, dst, gain * LOAD_CURRENT_ITEM(src_ptr, src));
}"""


@pytest.fixture(scope="module")
def gain():
    return dialect(GAIN)


def test_views_and_outer_axes(gain):
    x = sample((2, 3, 4, 5, 6))
    whole = gb.zeros((2, 3, 4, 6, 5))
    gain.run(src=gb.asarray(x)[0, :, ::-1], dst=whole.transpose(0, 1, 2, 4, 3), gain=2)
    assert_same(whole, np.stack([2 * x[0, :, ::-1].swapaxes(2, 3)] * 2))


def test_each_dispatch_sees_the_one_before(gain):
    x = gb.asarray(np.ones(3000, np.float32))
    for _ in range(100):
        gain.run(src=x, dst=x, gain=2.0)
    assert (x.numpy() == 2.0**100).all()


def test_thousands_of_uniform_values(gain):
    """More than the device keeps at once."""
    x, y = gb.asarray([1.0]), gb.empty((2200, 1))
    for k in range(2200):
        gain.run(src=x, dst=y[k], gain=k)
    assert_same(y[:, 0], np.arange(2200, dtype=np.float32))


def test_only_changed_elements_are_written_back(gain):
    x = np.array([0.1, 0.0, 0.3])
    gain.run(src=x, dst=x, gain=1.0)
    assert x.tolist() == [0.1, 0.0, 0.3]
    gain.run(src=[1, 0, 2], dst=x[::-1], gain=0.5)
    assert x.tolist() == [1.0, 0.0, 0.5]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"gain": None}, r"is missing gain\. It takes gain \(float uniform\), unused .*optional"),
        ({"gian": 1}, r"has no argument gian\. It takes .*dst \(float\[\] output\)"),
        ({"gain": [1, 2]}, r"gain is a float and takes shape \(\)"),
        ({"gain": "1"}, "cannot hold"),
        ({"src": np.zeros(3, np.float16)}, "src is float16.*only float32"),
        ({"src": np.zeros(4, np.float32)}, r"src needs \(4, 1, 1\), dst needs \(3, 1, 1\)"),
        ({"dst": [0.0] * 3}, "writable"),
        ({"dst": np.broadcast_to(np.float32(0), 3)}, "read-only"),
        ({"global_size": "gain"}, "the tensors are: src, dst"),
        ({"global_size": (1, 2, 3, 4)}, "global_size"),
        ({"step": -1}, "negative"),
    ],
)
def test_bad_arguments_change_nothing(gain, changes, cause):
    y = gb.full(3, 7.0)
    arguments = {"src": np.ones(3, np.float32), "dst": y, "gain": 1.0, **changes}
    with pytest.raises(gb.ArgumentError, match=cause):
        gain.run(**{name: value for name, value in arguments.items() if value is not None})
    assert y.numpy().tolist() == [7, 7, 7]


def test_a_broadcast_view_cannot_be_written(gain):
    with pytest.raises(gb.ArgumentError, match="broadcast"):
        gain.run(src=gb.zeros(3), dst=gb.broadcast_to(gb.zeros(1), 3), gain=1)


def test_float32_needs_a_view_for_an_integer_buffer():
    kernel = dialect("""
        layout(std430, binding = 0) buffer B { uint bits[]; };
        void main() { bits[gl_GlobalInvocationID.x] ^= 0x80000000u; }""")
    x = gb.asarray([1.0, -2.0])
    with pytest.raises(gb.ArgumentError, match="view"):
        kernel.run(bits=x)
    kernel.run(bits=x.view("uint32"))
    assert x.numpy().tolist() == [-1, 2]


@pytest.mark.parametrize("block", ["{}", "layout(std140, binding = 2) uniform U {{ {} }};"])
@pytest.mark.usefixtures("each_api")
def test_uniform_types(block):
    members = [
        "int i", "uint step", "bool flag", "vec3 v", "ivec2 iv", "mat3x2 m", "float taps[3]",
        "Light lights[2]", "mat2 turns[2]",
    ]  # fmt: skip
    prefix = "uniform " if block == "{}" else ""
    kernel = dialect(f"""
        struct Light {{ vec2 at; float gains[2]; }};
        {block.format("".join(f"{prefix}{member};" for member in members))}
        layout(std430, binding = 0) writeonly buffer B {{ vec4 dst[]; }};
        void main() {{
            dst[0] = vec4(i, step, flag, iv.y);
            dst[1] = vec4(m * v, taps[0], taps[2]);
            dst[2] = vec4(turns[1] * lights[1].at, lights[0].gains[1], lights[1].gains[0]);
        }}""")
    m, turns = np.arange(6).reshape(2, 3), np.arange(8).reshape(2, 2, 2)
    lights = np.array([((1, 2), (3, 4)), ((5, 6), (7, 8))], [("at", "f", 2), ("gains", "f", 2)])
    found = np.zeros((3, 4), np.float32)
    values = {"i": -3, "flag": True, "v": (1, 2, 3), "iv": [4, -5], "taps": [9, 8, 7], "dst": found}
    kernel.run({"step": 2**31}, m=m, lights=lights, turns=turns, global_size=1, **values)
    assert found.tolist() == [
        [-3, 2**31, 1, -5],
        [*m @ (1, 2, 3), 9, 7],
        [*turns[1] @ (5, 6), 4, 7],
    ]
    for step, cause in [(-1, "does not fit"), (0.5, "cannot hold")]:
        with pytest.raises(gb.ArgumentError, match=f"step is a uint.*{cause}"):
            kernel.run({"step": step}, m=m, lights=lights, turns=turns, global_size=1, **values)


def test_an_initialiser_comes_back():
    kernel = dialect("""
        uniform vec2 gain = vec2(2.0, 3.0);
        layout(std430, binding = 0) buffer B { vec2 data[]; };
        void main() { data[0] *= gain; }""")
    x = gb.full(2, 1.0)
    kernel.run(data=x, gain=(5, 7))
    kernel.run(data=x)
    assert x.numpy().tolist() == [10, 21]


@pytest.mark.usefixtures("each_api")
def test_plain_buffers_start_at_zero_and_know_their_length():
    kernel = dialect("""
        layout(std430, binding = 0) buffer Source { float values[]; } source;
        layout(std430, binding = 1) buffer Target { float result[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            result[i] = source.values[i] + float(source.values.length());
        }""")
    x, y = sample(20), gb.zeros(20)
    x.flags.writeable = False  # the shader could write it, but does not
    kernel.run(values=x[:6].reshape(2, 3), result=y[3:9])
    kernel.run(values=gb.asarray(x)[5:10], result=y[10::2])
    expected = np.zeros(20, np.float32)
    expected[3:9], expected[10::2] = x[:6] + 6, x[5:10] + 5
    assert_same(y, expected)


@pytest.mark.usefixtures("each_api")
def test_blocks_with_several_members_and_structs():
    kernel = dialect("""
        struct Particle { vec3 at; float mass; ivec2 cell; };
        layout(std430, binding = 0) buffer World { uint heavy; vec3 wind; Particle particles[]; };
        layout(std430, binding = 1) writeonly buffer Out { vec3 momenta[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            particles[i].at += wind;
            particles[i].cell.y = particles.length();
            momenta[i] = wind * particles[i].mass;
            if (particles[i].mass > 1.0) atomicAdd(heavy, 1u);
        }""")
    particles = np.zeros(5, [("mass", "f8"), ("cell", "i4", 2), ("at", "f4", 3)])
    particles["mass"], particles["at"] = [0.1, 2, 3, 0.4, 5], sample((5, 3))
    before, heavy, momenta = particles.copy(), np.array([10], np.uint32), gb.empty((5, 3))
    kernel.run(particles=particles, wind=(1, 2, 3), heavy=heavy, momenta=momenta)
    assert heavy[0] == 13
    assert_same(particles["at"], before["at"] + np.float32([1, 2, 3]))
    assert_same(particles["mass"], before["mass"])
    assert particles["cell"].tolist() == [[0, 5]] * 5
    assert_close(momenta, np.outer(before["mass"], [1, 2, 3]))
    with pytest.raises(gb.ArgumentError, match="structured array"):
        kernel.run(particles=np.zeros(5), wind=(1, 2, 3), heavy=0, momenta=momenta)


def test_a_fixed_array_needs_all_its_elements():
    kernel = dialect(
        "layout(std430, binding = 0) buffer B { int a[8]; }; void main() { a[7] = 1; }"
    )
    with pytest.raises(gb.ArgumentError, match="only 7 elements"):
        kernel.run(a=gb.zeros(7, "int32"), global_size=1)


def test_an_empty_tensor_does_not_leave_an_old_binding():
    kernel = dialect(
        """
        layout(std430, binding = 0) writeonly buffer B { int a[]; };
        void main() { a[0] = 1; }""",
        check=False,
    )
    old = gb.zeros(1, "int32")
    kernel.run(a=old)
    old[0] = 5
    kernel.run(a=old[:0])
    with pytest.raises(gb.ArgumentError, match="empty"):
        kernel.run(a=old[:0], global_size=1)
    assert old.item() == 5


def test_uniform_blocks_on_one_binding():
    kernel = gb.Kernel.from_source("""
        layout(std140, binding = 0) uniform A { float a; };
        layout(std140, binding = 0) uniform B { float b; };
        buffer X { float x[]; };
        void main() { x[0] = a * 100.0 + b; }""")
    with pytest.raises(gb.ArgumentError, match="shares binding 0 with another uniform block"):
        kernel.run(x=gb.zeros(1), a=1.0, b=2.0)


def test_a_switch_is_true_or_false():
    for call in (
        lambda value: gb.Kernel("first.cs", check=value),
        lambda value: gb.Device(check=value),
        lambda value: gb.normalization_layer([1.0], is_scaled=value),
    ):
        for value in ("no", np.array([1, 0])):
            with pytest.raises(gb.ArgumentError, match="True or False"):
                call(value)


def test_names_and_folders_have_to_be_paths():
    for options in [{"name": 5}, {"name": "a\0"}, {"include_dirs": None}, {"include_dirs": [3]}]:
        with pytest.raises(gb.ArgumentError, match="give a string or a path"):
            gb.Kernel.from_source("void main() {}", **options)


def test_include_dirs_from_an_iterator_serve_every_include(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.h").write_text("buffer B { int x; };")
    (tmp_path / "sub/b.h").write_text("void main() { x = 7; }")
    source, x = '#include "a.h"\n#include "b.h"', gb.zeros((), "int32")
    gb.Kernel.from_source(source, include_dirs=tmp_path.iterdir()).run(x=x, global_size=1)
    assert x.item() == 7


def test_a_field_may_be_called_main():
    source = """buffer B { int x; }; struct S { int main; };
        void main() { x = S(6).main
            + 1; }"""
    gb.Kernel.from_source(source).run(x=(x := gb.zeros((), "int32")), global_size=1)
    assert x.item() == 7


@pytest.mark.parametrize(
    "changes, advice",
    [
        ({"bins": np.zeros(4)}, "takes integers; give it the dtype uint32"),
        ({"src": "photo.png"}, "'photo.png' is no array"),
        ({"check": True}, r"Write Kernel\(\.\.\., check="),
        ({"groups": 4}, r"Write run\(global_size=gb.Groups"),
    ],
)
def test_ordinary_mistakes_get_advice(changes, advice):
    count = gb.Kernel.from_source("""buffer A { uint src[]; }; buffer B { uint bins[]; };
        void main() { atomicAdd(bins[src[gl_GlobalInvocationID.x]], 1u); }""")
    with pytest.raises(gb.ArgumentError, match=advice):
        count.run(**{"src": [0, 1, 2, 3], "bins": np.zeros(4, "uint32"), **changes})


@pytest.mark.parametrize(
    ("declaration", "used", "make"),
    [
        ("uniform float w[2];", "w[0]", lambda n: [7] * n),
        ("uniform float w[2][2];", "w[1][1]", lambda n: np.full((n, 2), 7)),
        ("struct S { float a; }; uniform U { S w[2]; };", "w[1].a", lambda n: [{"a": 7}] * n),
        (
            "struct S { float a[2][2]; }; buffer W { S w[]; };",
            "w[0].a[1][1]",
            lambda n: np.full(1, 7, [("a", "float32", (n, 2))]),
        ),
    ],
)
def test_items_beyond_the_declared_length_are_refused(declaration, used, make):
    main = f"buffer O {{ float o[]; }}; void main() {{ o[0] = {used}; }}"
    kernel, o = gb.Kernel.from_source(declaration + main), gb.zeros(1)
    kernel.run(w=make(2), o=o)
    assert o.tolist() == [7]
    with pytest.raises(gb.ArgumentError, match="was given 3 items"):
        kernel.run(w=make(3), o=o)


def test_an_empty_member_is_refused_only_if_the_shader_takes_its_length():
    text = "buffer B { int n; float x[]; }; void main() { n = COUNT > 0 ? int(x[0]) : -1; }"
    n, x = gb.zeros((), "int32"), gb.zeros(0)
    gb.Kernel.from_source(text, defines={"COUNT": "n"}).run(n=n, x=x, global_size=1)
    assert n.item() == -1
    with pytest.raises(gb.ArgumentError, match="x is empty"):
        gb.Kernel.from_source(text, defines={"COUNT": "x.length()"}).run(n=n, x=x, global_size=1)
