"""The playground on textures, groups, counters and arrays, and over several steps."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

SHIFT = """uniform sampler2D old; layout(r32f) writeonly uniform image2D next;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID);
    vec2 left = (vec2(at) + vec2(-0.5, 0.5)) / vec2(textureSize(old, 0));
    imageStore(next, at, texture(old, left));
}"""


def shader(text):
    Path("a.cs").write_text(text)


def frames(path):
    with Image.open(path) as film:
        return [np.asarray(frame.convert("L")) for frame in ImageSequence.Iterator(film)]


def test_outputs_are_fed_back_and_filmed(cli):
    shader(SHIFT)
    np.save("old.npy", np.eye(4, dtype="float32"))
    line = "run a.cs old=old.npy --texture old=repeat,nearest --repeat 3 --feed old=next"
    assert "a.gif (3 frames)" in cli(f"{line} -o a.npy -o a.gif").out
    assert (np.load("a.npy")[..., 0] == np.roll(np.eye(4), 3, 1)).all()
    for step, frame in enumerate(frames("a.gif"), 1):
        assert (frame[::32, ::32] == 255 * np.roll(np.eye(4), step, 1)).all()


@pytest.mark.slow
def test_structs_are_stepped_saved_and_drawn_as_points(cli):
    shader("""struct P { vec2 at; int ticks[2]; }; layout(std430) buffer B { P p[]; };
        uniform float time;
        void main() { uint i = gl_GlobalInvocationID.x; p[i].at.y = time; p[i].ticks[1]++; }""")
    line = "run a.cs p.at=zeros:1x2 p.ticks=zeros:1x2 time=0.5 --clock time --repeat 3"
    assert cli(f"{line} -o p=p.npy -o p.at=p.gif").status == 0
    assert [frame.any(1).argmax() for frame in frames("p.gif")] == [318, 159, 0]
    assert cli("run a.cs p=p.npy time=7 -o p=q.npy").status == 0
    found = [
        np.load(name)[field].tolist() for name in ("p.npy", "q.npy") for field in ("at", "ticks")
    ]
    assert found == [[[0, 1]], [[0, 3]], [[0, 7]], [[0, 4]]]


def test_a_finding_names_its_step(cli):
    shader("uniform int t; buffer B { float x[]; }; void main() { x[t] = 1.0; }")
    status, out, _ = cli("run a.cs x=zeros:2 --global-size 1 --clock t --repeat 5")
    assert status == 1 and "in step 3 of 5" in out


@pytest.mark.slow
@pytest.mark.parametrize("groups", ["2,1", "counts"])
def test_groups_counters_and_constants(cli, groups):
    shader("""#version 450
        layout(local_size_x_id = 0) in;
        layout(constant_id = 0) const uint GROUP = 1;
        layout(binding = 0) uniform atomic_uint calls;
        layout(std430) readonly buffer B { uint counts[3]; };
        void main() { atomicCounterIncrement(calls); }""")
    line = f"run a.cs counts=2,1,1 -D GROUP=8 --groups {groups} --repeat 2 --expect 32"
    assert cli(line).status == 0


@pytest.mark.slow
def test_arrays_and_given_mipmaps(cli):
    shader("""uniform sampler2D s[2];
        layout(std430) readonly buffer A { float x[]; } a[2];
        layout(std430) writeonly buffer B { float sum; };
        void main() {
            sum = texelFetch(s[0], ivec2(0), 0).x + texelFetch(s[1], ivec2(0), 1).x + a[1].x[1];
        }""")
    line = "run a.cs s[0]=ones:2x2 s[1]=zeros:2x2 --mipmap s[1]=ones:1x1 x=arange:2x2"
    assert cli(f"{line} --global-size 1 --expect 5").status == 0


@pytest.mark.slow
def test_samples_for_every_kind_of_texture(cli):
    shader("""uniform samplerCube sky; uniform sampler2DShadow depth; uniform sampler3D table;
        layout(rgba8) writeonly uniform image2DArray dst;
        void main() {
            vec3 p = vec3(gl_GlobalInvocationID) / 32.0;
            vec4 colour = texture(sky, p + 1.0) * texture(depth, p) * texture(table, p);
            imageStore(dst, ivec3(gl_GlobalInvocationID), colour);
        }""")
    assert cli("run a.cs dst=zeros:3x8x8x4 -o slices.gif").status == 0
    assert len(frames("slices.gif")) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--texture old=cubic", "choose from"),
        ("--texture next=repeat", "next is no sampler; those are: old"),
        ("--feed next=old", "old is no output"),
        ("--feed old=next next=zeros:2x2", "cannot put next"),
        ("--repeat 0", "--repeat is 0"),
        ("--clock old", "no uniform of one number"),
        ("--groups 1 --global-size 1", "not both"),
        ("--groups 1", "local_size"),
    ],
)
def test_wrong_options(cli, options, cause):
    shader(SHIFT)
    assert cli(f"run a.cs old=zeros:4x4 {options}").refused(cause)


def test_compile_exports(cli):
    shader(SHIFT)
    assert "wrote a.comp and a.comp.json" in cli("compile a.cs -o a.comp").out
    assert Path("a.comp").read_text().startswith("#version 310 es\n")
    assert json.loads(Path("a.comp.json").read_text())["images"][0]["format"] == "r32f"
    assert cli("compile a.cs -o a.cs").refused("the shader itself")
    shader("void main() {\noops; }")
    assert cli("compile a.cs -o b.comp").err.startswith("a.cs:2: error: ")
    assert not Path("b.comp").exists()


def test_a_missing_extension_gets_no_hint(cli):
    shader("#version 450\n#extension GL_EXT_nothing : require\nvoid main() { NOTHING; }")
    status, _, err = cli("run a.cs --api gles --global-size 1")
    assert status == 2 and "GL_EXT_nothing" in err and "hint" not in err and "--api" not in err
