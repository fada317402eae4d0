import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gles_backend as gb
from gles_backend.cli.playground import plot
from tests.support import assert_same

FIRST = (gb.include_dir() / "examples" / "first.cs").read_text()
RAMP = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
DOUBLE = "run first.cs src=arange:2x3x4 gain=2"


def shader(body, name="a.cs"):
    Path(name).write_text(f"#define I gl_GlobalInvocationID.x\n{body}")


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_photograph_times_mask(cli, rng, mode):
    Image.fromarray(rng.integers(0, 256, (9, 13, 3), np.uint8)).save("photo.jpg")
    Image.fromarray(rng.integers(0, 256, (9, 13, 3), np.uint8)).convert(mode).save("mask.png")
    line = "run pixelwise_mul_float.cs src1=photo.jpg src2=mask.png -D SCALE=0.5 -o dst=out.png"
    assert cli(line).status == 0
    photo, mask, out = (
        np.asarray(Image.open(name).convert("RGB"), float)
        for name in ("photo.jpg", "mask.png", "out.png")
    )
    assert np.abs(out - photo * mask / 255 * 0.5).max() <= 0.5001


def test_summary(cli):
    status, out, _ = cli("run first.cs -o out.npy src=1,nan,-3,inf gain=2")
    assert status == 0
    assert "dst: (4,) float32, -6 to 2, 1 NaN, 1 infinite\n  [0]    2  nan   -6  inf\n" in out
    assert re.search(r"time: [\d.]+ [um]?s", out)
    assert_same(np.load("out.npy"), np.float32([2, np.nan, -6, np.inf]))
    assert "[0, 2, 0]  16  18  20  22\n" in cli(DOUBLE).out
    assert "empty" in cli("run first.cs src=zeros:0x3 gain=1").out
    assert "23 values of dst were clipped to 0..1" in cli(f"{DOUBLE} -o out.png").out


def test_shader_as_people_save_it(cli):
    os.mkdir("my shaders")
    text = f'// größe, 大小\n// #include "gone.h"\n{FIRST}'
    Path("my shaders/a b.cs").write_text(text, "utf-8-sig", newline="\r\n")
    assert cli("run 'my shaders/a b.cs' src=arange:2x3x4 gain=2 -o 'a b.npy'").status == 0
    assert_same(np.load("a b.npy"), RAMP * 2)


def test_samples_for_a_plain_shader(cli):
    shader("""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer A { vec4 a[]; };
        layout(binding = 1) buffer B { float b[]; };
        uniform uint itemCount; uniform mat2 turn; uniform float unused;
        void main() { if (I < itemCount) b[I] = (turn * a[I].xy).y; }""")
    Path("ref.py").write_text("def reference(a): return a[:, 1]")
    status, out, _ = cli("run a.cs --expect ref.py")
    assert status == 0 and "b matches" in out
    assert re.search(r"a +vec4\[\] input +\(1024, 4\) float32 +random", out)
    assert re.search(r"itemCount +uint uniform +1024 +a sample", out)
    assert re.search(r"unused .* optional", out)


def test_samples_fill_whole_groups_and_outvote_a_table(cli):
    shader("""
        layout(local_size_x = 100) in;
        readonly buffer A { uint data[]; }; buffer B { uint bins[4]; };
        void main() { atomicAdd(bins[data[I] % 4u], 1u); }""")
    assert cli("run a.cs -o bins.npy").status == 0 and np.load("bins.npy").sum() == 1000
    assert cli("run a.cs data=arange:200").refused("--global-size")


def test_in_place_runs_once(cli):
    shader("buffer A { int x[]; }; void main() { x[I] += 1; }")
    assert "random" in cli("run a.cs").out
    assert cli("run a.cs x=5,-7 -o x.npy --bench").status == 0
    assert_same(np.load("x.npy"), np.int32([6, -6]))


def test_structs_and_matrices(cli):
    shader("""
        struct Body { vec2 at; float mass; }; struct Push { mat2 turn; bool on; };
        layout(std430) buffer A { Body bodies[]; }; uniform Push push;
        void main() { if (push.on) bodies[I].at = push.turn * bodies[I].at * bodies[I].mass; }""")
    np.save("b.npy", np.array([([1, 0], 2), ([0, 1], 3)], [("at", ">f4", 2), ("mass", "f8")]))
    line = "run a.cs bodies=b.npy push.turn=1,2,3,4 push.on=true -o bodies.at=at.npy"
    assert cli(line).status == 0
    assert_same(np.load("at.npy"), np.float32([[2, 6], [6, 12]]))
    assert cli("run a.cs").status == 0
    assert cli("run a.cs bodies=zeros:4").refused("bodies.at=VALUE")


@pytest.mark.parametrize(
    ("form", "prefix", "read", "channels"),
    [("rgba8", "", "sampler2D", 4), ("r32f", "", "image2D", 1), ("rgba8ui", "u", "image2D", 4)],
)
def test_images(cli, rng, form, prefix, read, channels):
    is_sampler, layout = read == "sampler2D", f"layout({form})"
    shader(f"""
        {"" if is_sampler else f"{layout} readonly"} uniform highp {prefix}{read} a;
        {layout} writeonly uniform highp {prefix}image2D b;
        void main() {{
            ivec2 at = ivec2(gl_GlobalInvocationID.xy), to = ivec2(4 - at.x, at.y);
            imageStore(b, to, {"texelFetch(a, at, 0)" if is_sampler else "imageLoad(a, at)"});
        }}""")
    pixels = rng.integers(0, 256, (3, 5, channels), np.uint8).squeeze()
    Image.fromarray(pixels).save("a.png")
    Image.fromarray(pixels[:, ::-1]).save("mirrored.png")
    assert cli("run a.cs a=a.png -o b.png --expect mirrored.png").status == 0
    assert_same(Image.open("b.png"), pixels[:, ::-1])


def test_a_shader_that_only_draws(cli):
    shader("""
        layout(rgba8) writeonly uniform highp image2D canvas; uniform vec2 resolution;
        void main() {
            vec2 at = vec2(gl_GlobalInvocationID.xy);
            imageStore(canvas, ivec2(at), vec4(at / (resolution - 1.0), 0, 1));
        }""")
    assert cli("run a.cs --global-size 6,4 -o a.png").status == 0
    picture = np.asarray(Image.open("a.png"))
    assert picture.shape == (4, 6, 4) and picture[1, 1].tolist() == [51, 85, 0, 255]


def test_launch_options(cli):
    line = f"{DOUBLE} -o out.npy"
    assert cli(f"{line} --padding src=1 --origin src=-1,0 --global-size dst").status == 0
    assert_same(np.load("out.npy"), np.pad(RAMP, [(0, 0), (0, 0), (1, 0)])[..., :4] * 2)
    assert cli(f"{line} dst=zeros:2x3x2 --step src=2").status == 0
    assert_same(np.load("out.npy"), RAMP[..., ::2] * 2)
    assert cli(f"{line} --step 1,1,2 --local-size 2,2 --no-check").status == 0
    assert_same(np.load("out.npy"), RAMP * np.float32([2, 0])[:, None, None])


def test_findings_give_status_1_and_no_file(cli):
    status, _, err = cli("run buggy_blur.cs src=random:2x3x4 -o out.npy")
    assert status == 1 and "out-of-bounds-read" in err and not os.listdir()
    assert "check: off" in cli("run buggy_blur.cs src=random:2x3x4 --no-check").out


def test_printf_speaks_once(cli):
    shader('readonly buffer A { int x[]; }; void main() { printf("saw %d", x[I]); }')
    assert re.findall(r"saw \d", cli("run a.cs x=4,5").out) == ["saw 4", "saw 5"]


def test_expect_shows_the_worst(cli):
    reference = RAMP * 2
    np.save("ref.npy", reference)
    assert cli(f"{DOUBLE} --expect dst=ref.npy").status == 0
    reference[1, 0, 2] += 0.01
    reference[1, 2, 1] += 3
    np.save("ref.npy", reference)
    status, out, _ = cli(f"{DOUBLE} --expect dst=ref.npy")
    assert status == 1 and "in 2 of 24" in out and "dst[1:2, 0:3, 1:3]" in out
    assert re.search(r"\[1, 2, 1\] +42 +45 +3\n +\[1, 0, 2\]", out)
    assert cli(f"{DOUBLE} --expect ref.npy --atol 3").status == 0
    assert cli(f"{DOUBLE} --expect ref.npy --rtol 0.01").status == 1


@pytest.mark.parametrize(
    ("src", "expected", "status"),
    [("nan", "nan", 0), ("inf", "inf", 0), ("nan", "1", 1), ("1", "nan", 1), ("1", "inf", 1)],
)
def test_expect_beyond_finite(cli, src, expected, status):
    assert cli(f"run first.cs src={src},0 gain=1 --expect {expected},0").status == status


def test_expect_a_picture(cli):
    line = "run first.cs src=random:3x4x5"
    assert cli(f"{line} gain=1.5 -o ref.png").status == 0
    assert cli(f"{line} gain=1.5 --expect ref.png").status == 0
    assert cli(f"{line} gain=1.52 --expect ref.png").status == 1


@pytest.mark.parametrize(
    ("code", "status", "text"),
    [
        ("def reference(gain, src): return src * gain", 0, "matches"),
        ("def reference(**given): return {'dst': given['src'] * given['N']}", 0, "matches"),
        ("def reference(src): src *= 3; return src", 1, "DIFFERS"),
        ("def reference(x): pass", 2, "takes x"),
        ("def reference(): pass", 2, "not numbers"),
        ("def reference(): return {}", 2, "nothing"),
        ("def reference(src): return src.T", 2, "(4, 3, 2)"),
        ("def reference():\n    1 / 0", 2, "ref.py:2: ZeroDivisionError"),
        ("def reference(:", 2, "SyntaxError"),
        ("raise SystemExit(0)", 2, "SystemExit"),
        ("", 2, "no function"),
    ],
)
def test_expect_a_function(cli, code, status, text):
    Path("ref.py").write_text(code)
    outcome = cli(f"{DOUBLE} -D N=2 --expect ref.py")
    assert outcome.status == status and text in outcome.out + outcome.err


def test_plot_keeps_one_wrong_element_in_sight(cli, monkeypatch):
    figures, draw = [], plot.draw
    monkeypatch.setattr(plot, "draw", lambda *given: figures.append(draw(*given)) or figures[0])
    reference = np.ones((5, 3000), np.float32)
    reference[2, 1501] = 1.5
    np.save("ref.npy", reference)
    assert cli("run first.cs src=ones:5x3000 gain=1 --expect ref.npy --plot").status == 1
    images = {axes.get_title().split("\n")[0]: axes.images for axes in figures[0].axes}
    assert list(images) == ["input src", "", "output dst", "expected dst", "dst - expected"]
    shown = images["dst - expected"][0].get_array()
    assert np.argwhere((shown != shown[0, 0]).any(-1)).tolist() == [[2, 500]]
    assert Image.open("plot.png").width > 1000


@pytest.mark.slow
@pytest.mark.parametrize("src", ["5", "1,nan", "arange:99999", "random:2x3x3", "ones:5x7x2x9"])
def test_plot_of_any_shape(cli, src):
    assert cli(f"run first.cs src={src} gain=inf --plot p.svg").status == 0


def test_bench(cli):
    shader("""
        writeonly buffer A { uint x[]; };
        void main() { x[I] = uint(LOCAL_SIZE_X == 64); }""")
    status, out, _ = cli("run a.cs x=zeros:128 --local-size 32 --bench --limits minimum")
    rows = re.findall(r"  (\d+),1,1 +[\d.]+ \w+ +\S+ GB/s *(.*)", out)
    assert status == 0 and [size for size, _ in rows] == ["32", "8", "64", "128"]
    assert dict(rows)["64"] == "DIFFERENT RESULT" and out.count("fastest") == 1
    assert re.search("not possible.*256,1,1", out)


def test_show_source(cli):
    out = cli(f"{DOUBLE} --show-source --api gles -D MARK=7").out
    assert "#version 310 es" in out and "#define MARK 7" in out and "struct ImageIterator" in out
    shader("void main() { oops; }")
    assert "oops" in cli("run a.cs --show-source").out


def test_whether_it_fits_any_es_device(cli):
    fits = "--api gles --limits minimum"
    assert "fits the ES 3.1 minimum and compiles as ES" in cli(f"{DOUBLE} {fits}").out
    assert cli(f"{DOUBLE} {fits} --local-size 256").refused("256", "128")
    shader("#version 430\nbuffer A { float x[]; }; void main() { x[I] = 1.0; }")
    assert "but its #version is not 310 es" in cli(f"run a.cs {fits}").out


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        ("x[I] = float(GAIN);", "-D GAIN=VALUE"),
        ("\nDATA_TYPE y = 1.0; x[I] = y;", "-D DATA_TYPE=VALUE"),
        ("\n#error choose a MODE\n", "-D NAME"),
        ("x[I] = typo;", None),
    ],
)
def test_missing_define(cli, body, hint):
    shader(f"buffer A {{ float x[]; }}; void main() {{ {body} }}")
    status, _, err = cli("run a.cs")
    assert status == 2 and err.startswith("a.cs:")
    assert hint in err if hint else "hint" not in err


@pytest.mark.parametrize(
    ("body", "options", "hint"),
    [
        ('#include "gone.h"', "", "-I FOLDER"),
        ("buffer A { float x[]; }; void main() { barrier(); x[I] = 1.0; }", "", "--local-size"),
        ("void main() {}", "-D LOCAL_SIZE_X=2", "--local-size"),
        ("layout(local_size_x = 4) in; void main() {}", "--local-size 2", "--local-size"),
        ("void main() {}", "", "--global-size"),
        ("void main() {}", "global_size=4", "--global-size"),
        (FIRST, "src=1,2 gain=1 dst=zeros:3", "--step"),
        (FIRST, "src=1,2 gain=1 --origin src=-1", "--padding"),
        (
            'uniform sampler2D a; void main() { printf("%f", texelFetch(a, ivec2(0), 0)); }',
            "a=zeros:2x2:int32",
            "a suffix",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_python_names_become_options(cli, body, options, hint):
    shader(body)
    status, _, err = cli(f"run a.cs {options}")
    assert status == 2 and re.search(rf"^hint: for \w+, use {hint}", err, re.M)


def test_a_limit_is_not_taken_for_an_option(cli):
    assert "hint" not in cli(f"{DOUBLE} --local-size 9999").err


@pytest.mark.slow
def test_an_input_too_large_to_bind(cli):
    line = "run first.cs src=zeros:33554436 gain=1 --limits minimum --no-check"
    assert cli(line).refused("storage_block_bytes", "smaller input")


def test_a_wrong_shift_is_named(cli):
    shader(FIRST.replace("src_shift, 2", "src_shift, 3"))
    assert cli("run a.cs src=1,2 gain=1").err == (
        "warning: src_shift is 3, but a buffer of float[] needs 2\n"
    )
    assert not cli(DOUBLE).err


def test_one_output_to_two_files(cli):
    assert cli("run first.cs src=ones:2x2 gain=1 -o a.npy -o a.png").status == 0
    assert (np.load("a.npy") == 1).all() and (np.asarray(Image.open("a.png")) == 255).all()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run", "first.cs"),
        ("run src=1", "name a shader"),
        ("run gone.cs", "No such file"),
        ("run first", "did you mean first.cs?"),
        ("run first.cs src=1", "is missing gain. It takes gain (float uniform), src"),
        ("run first.cs scr=1", "has no argument scr"),
        ("run first.cs photo.jpg", "NAME=VALUE"),
        ("run first.cs --plot src=photo.jpg", "--plot is"),
        ("run first.cs src=1:uint8 gain=1", ":float32"),
        ("run first.cs src=1 gain=1,2", "gain is a float"),
        (f"{DOUBLE} --fast", "--fast"),
        (f"{DOUBLE} dst=zeros:2x3x5", "--global-size"),
        (f"{DOUBLE} --step gain=2", "no tensor"),
        (f"{DOUBLE} --step 1.5", "whole numbers"),
        (f"{DOUBLE} --global-size 2x3", "as in 8,4,1"),
        (f"{DOUBLE} --step src=1 --step src=2", "twice for src"),
        (f"{DOUBLE} --atol nan", "0 or more"),
        (f"{DOUBLE} -D 9=1", "identifier"),
        (f"{DOUBLE} -I gone", "no such folder"),
        (f"{DOUBLE} -o src=a.npy", "outputs are: dst"),
        (f"{DOUBLE} -o a.txt", "a.txt"),
        (f"{DOUBLE} -o gone/a.npy", "no folder"),
        (f"{DOUBLE} -o a.png --plot a.png", "twice"),
        (f"{DOUBLE} -o a.npy --expect dst=zeros:4", "shape"),
        ("run first.cs src=zeros:4x3x3 gain=1 -o a.npy -o dst=a.jpg", "as JPEG"),
        ("run first.cs src=zeros:5x5x5 gain=1 -o a.png", ".npy"),
    ],
)
def test_wrong_calls(cli, line, cause):
    assert cli(line).refused(cause) and not os.listdir()


@pytest.mark.parametrize(("module", "option"), [("matplotlib", "plot"), ("watchfiles", "watch")])
def test_missing_extra(cli, monkeypatch, module, option):
    monkeypatch.setitem(sys.modules, module, None)
    assert cli(f"{DOUBLE} --{option}").refused(f"pip install {module}")


def test_paths_with_an_equals_sign(cli, tmp_path):
    (tmp_path / "rate=2").mkdir()
    np.save("a=b.npy", np.float32([1, 2]))
    line = "run first.cs src=a=b.npy gain=1 --expect a=b.npy"
    assert cli(f"{line} -o rate=2/c.npy -o ./d=e.npy -o dst=f=g.npy").status == 0
    assert [np.load(p).tolist() for p in ["rate=2/c.npy", "d=e.npy", "f=g.npy"]] == [[1, 2]] * 3
    assert cli(f"{line} -o h=i.npy").refused("put ./ before it")


@pytest.mark.parametrize("uniform", ["uvec2 N", "ivec3 N", "ivec4 shape"])
def test_a_vector_of_counts_gets_the_extents_of_the_samples(cli, uniform):
    name = uniform.split()[1]
    shader(f"""uniform {uniform}; layout(std430) buffer B {{ float a[]; }};
        void main() {{
            uvec2 at = gl_GlobalInvocationID.xy;
            a[at.y * uint({name}.x) + at.x] = float({name}.y);
        }}""")
    assert cli("run a.cs --expect 64").status == 0


def test_a_file_of_int64_takes_the_type_of_its_buffer(cli):
    shader("layout(std430) buffer B { uint a[]; }; void main() { a[0] += 1u; }")
    np.save("a.npy", np.array([2**32 - 2]))
    assert cli("run a.cs a=a.npy --expect 4294967295").status == 0
