"""Exports against Python, on the driver that both run on."""

import re
import shutil
import subprocess
import warnings

import numpy as np
import pytest

import gles_backend as gb
from tests.export import pipelines
from tests.export.support import HERE, PLAIN, agree
from tests.graph import test_random_programs as random_programs
from tests.support import ROOT, run_python, sample

slow = pytest.mark.slow


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@slow
@pytest.mark.parametrize("make", pipelines.PIPELINES)
def test_it_gives_what_python_gives(make, tmp_path):
    # Weights that are constants may be packed, and their products then add in another order.
    agree(*make(), tmp_path, tolerance=1e-5 * (make is pipelines.operators))


def check_random_program(seed, folder, target=HERE, tolerance=0.0):
    steps, names = random_programs.program(seed, 6 + seed % 12), ["a", "b", "c", "real", "whole"]

    def function(a, b, c, real, whole):
        return steps(a, b, c, real, whole)

    def arguments(call):
        *tensors, real, whole = random_programs.arguments(seed, call)
        tensors[2] = tensors[2].copy()  # ports may not overlap
        varies = call and {*listed()}.issuperset(["real", "whole"])
        return dict(
            zip(names, [*tensors, real if varies else 1.5, whole if varies else 2], strict=True)
        )

    def listed():
        header, code = ((folder / f"program.{x}").read_text() for x in "hc")
        return re.findall(r"PORT_(\w+) =", header) * (", GB_SAME," not in code)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is fixed at")
        agree(function, arguments, folder, target, tolerance)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=slow if n < 6 else pytest.mark.exhaustive) for n in range(100)]
)
def test_random_programs(seed, tmp_path):
    check_random_program(seed, tmp_path)


@slow
def test_numbers_in_each_encoding(tmp_path):
    """The first two are equal in the example, which must not tie them together."""

    def function(x, half, small, a, b, tiny, huge, level):
        same = x * a + x * b, half * tiny, half + huge, gb.full_like(half, tiny), small < level
        return *same, gb.full_like(small, a), gb.full(3, b, "bool"), gb.full(3, a, "float16")

    def arguments(seed):
        numbers = [(2.0, 2.0, 0.1, 1.0, 5), (-3.7, 0.0, 3 * 2.0**-25, 65520.0, -128)][seed]
        tensors = {"x": sample(9), "half": sample(9, "float16") * 1000, "small": sample(9, "int8")}
        return tensors | dict(zip(["a", "b", "tiny", "huge", "level"], numbers, strict=True))

    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        agree(function, arguments, tmp_path)
    for number, reason in [("level=128", "<= 127"), ("level=1.5", "whole"), ("a=nan", ">= -128")]:
        assert reason in HERE.report(tmp_path, "--input", number, status=2)["error"]


@slow
def test_a_number_that_chose_a_shader_is_fixed(tmp_path):
    program = gb.record(lambda x, level: x < level, gb.zeros(4, "int8"), 2.5)
    with pytest.warns(UserWarning, match="level is fixed at 2.5"):
        program.export(tmp_path)
    PLAIN.build(tmp_path)
    assert PLAIN.report(tmp_path, "--input", "level=2.5")["verdict"] == "unchecked"
    assert "takes only 2.5" in PLAIN.report(tmp_path, "--input", "level=-1", status=2)["error"]


@slow
def test_the_same_program_gives_the_same_bytes(tmp_path):
    """In another process too, whose buffers have held other things."""
    for run in range(2):
        done = run_python(
            f"""
            from tests.export.pipelines import PIPELINES
            with gb.Device("gles", limits="mali-g610"):
                [gb.full(size, {run + 1}.5) for size in range(64, 4096, 64) for _ in range(3)]
                for make in PIPELINES:
                    function, arguments = make()
                    gb.record(function, **arguments(0)).export("{tmp_path}/{run}/" + make.__name__)
            """,
            PYTHONHASHSEED=str(run),
        )
        assert done.returncode == 0, done.stderr
    for make in pipelines.PIPELINES:
        first, second = (contents(tmp_path / run / make.__name__) for run in "01")
        assert [name for name in first if first[name] != second[name]] == []
        assert not any(str(ROOT).encode() in data for data in first.values())


def test_exporting_changes_no_state_and_takes_the_present_one(tmp_path):
    total = gb.zeros(3)
    program = gb.record(lambda x: total.__iadd__(x).copy(), gb.ones(3))
    program.export(tmp_path / "a")
    program.export(tmp_path / "b")
    assert total.tolist() == [1, 1, 1] and contents(tmp_path / "a") == contents(tmp_path / "b")
    total[...] = 41
    program.export(tmp_path / "a")
    assert np.float32([42] * 3).tobytes() in contents(tmp_path / "a")["program.example"]


@slow
def test_weights_are_stored_packed_and_temporaries_share_memory(tmp_path, open_device):
    with open_device(limits="mali-g610"):
        weights = [gb.asarray(sample((96, 96, 3, 3), seed=seed) / 70) for seed in range(6)]

        def function(x, depth=6):
            for weight in weights[:depth]:
                x = gb.nn.conv2d(x, weight, padding=1)
            return x

        def arguments(seed):
            return {"x": sample((1, 96, 16, 16), seed=seed)}

        shallow = agree(lambda x: function(x, 3), arguments, tmp_path / "a", PLAIN, 1e-4)
        deep = agree(lambda x: function(x), arguments, tmp_path / "b", PLAIN, 1e-4)
    size, layer, data = 96 * 96 * 9 * 4, 96 * 16 * 16 * 4, (tmp_path / "b/program.bin").read_bytes()
    assert 6 * size < len(data) < 7 * size and weights[1].numpy().tobytes()[:64] not in data
    # Three more layers add their weights, and not one temporary.
    assert deep["device_bytes"] - shallow["device_bytes"] < 3 * size + layer


def test_independent_dispatches_have_no_barrier_between_them(tmp_path):
    gb.record(lambda a, b: (a + 1, b + 1), gb.ones(3), gb.ones(500)).export(tmp_path)
    commands = (tmp_path / "program.c").read_text().partition("gb_run_commands[] = {")[2]
    found = re.findall(r"GB_(DISPATCH|BARRIER)", commands.partition("}")[0])
    assert found == ["DISPATCH", "DISPATCH", "BARRIER"]


@slow
def test_a_checked_device_exports_no_checks(tmp_path, open_device):
    with open_device(api="gles", check=True):
        agree(*pipelines.textures(), tmp_path, PLAIN)
    assert b"gb_report_words" not in (tmp_path / "program.bin").read_bytes()


@slow
def test_a_users_shader_has_a_branch_for_each_driver_with_bugs(tmp_path):
    """The driver of the export need not be the one that it was recorded on."""
    kernel = gb.Kernel.from_source("""
        layout(local_size_x = 1) in;
        layout(std430) buffer B { int seen[]; };
        uniform int count;
        int bump(inout int k) { return ++k; }
        int pair(int a, int b) { return 10 * a + b; }
        void main() {
            int k = seen[0];
            uint noise = 1u;
            for (int n = 0; n < count; ++n) noise = (noise ^ noise >> 7) * 69069u + 1u;
            seen[0] = pair(k, bump(k)) + int(count < 0);
            seen[1] = int(noise);
        }""")

    def arguments(seed):
        return {"seen": np.int32([3 + seed, 0]), "count": 5 + seed}

    agree(
        lambda seen, count: kernel.run(seen=seen, count=count, global_size=1), arguments, tmp_path
    )
    assert np.fromfile(tmp_path / "seen.out", "int32")[0] == 45
    assert re.search(
        rb"GB_FOR_NVIDIA.*count < 0[^;]*gl_NumWorkGroups",
        (tmp_path / "program.bin").read_bytes(),
        re.S,
    )
    try:
        kernel.run(seen=(seen := np.int32([3, 0])), count=100_000, global_size=1)
    except gb.LimitError:
        assert "cut short" in HERE.report(tmp_path, "--input", "count=100000", status=1)["error"]
    else:
        (tmp_path / "seen").write_bytes(np.int32([3, 0]).tobytes())
        HERE.report(tmp_path, *"--input count=100000 --input seen=seen --output seen=long".split())
        assert (tmp_path / "long").read_bytes() == seen.tobytes()


@slow
def test_float16_is_exact_on_a_driver_that_rounds_it_wrongly(tmp_path):
    """A macro on top of each shader makes this driver such a one."""
    kernel = gb.Kernel.from_source("""
        #include "helpers_cs.h"
        buffer X { vec4 x[]; };
        buffer Y { uvec2 y[]; };
        void main() { y[gl_GlobalInvocationID.x] = pack4_half(x[gl_GlobalInvocationID.x]); }""")

    def function(x):
        kernel.run(x=x, y=(y := gb.empty(64, "float16")), global_size=16)
        return y, (x * 2).astype("float16")

    gb.record(function, sample(64)).export(tmp_path)
    (tmp_path / "wrong.c").write_text(r"""#include <GLES3/gl31.h>
        void __real_glShaderSource(GLuint, GLsizei, const char *const *, const GLint *);
        void __wrap_glShaderSource(GLuint to, GLsizei n, const char **parts, const GLint *sizes)
        {
            const char *macro = "#define packHalf2x16(v) (packHalf2x16(v) & 0xfffefffeu)\n";
            const char *all[] = {parts[0], macro, parts[1]};
            const GLint lengths[] = {sizes[0], -1, sizes[1]};
            __real_glShaderSource(to, n + 1, all, lengths);
        }""")
    PLAIN.build(tmp_path, flags=["-Wl,--wrap=glShaderSource"])
    assert PLAIN.report(tmp_path, "--tolerance", "0")["verdict"] == "agrees"


@slow
def test_every_kind_of_texture(tmp_path, open_device):
    kernel = gb.Kernel.from_source("""#version 320 es
        layout(local_size_x = 1) in;
        struct Pair { highp sampler2D low, high; };
        uniform Pair pair;
        uniform highp sampler2DArray layers[2];
        uniform highp samplerCube cube;
        uniform highp samplerCubeShadow shadows;
        uniform highp sampler2DArrayShadow depths;
        uniform highp samplerBuffer line;
        layout(r32i) uniform highp iimage3D cells;
        layout(rgba8) writeonly uniform highp image2D wide;
        layout(std430) buffer B { float seen[]; };
        void main() {
            seen[0] = texelFetch(pair.low, ivec2(1), 0).x - texelFetch(pair.high, ivec2(0), 0).x;
            seen[1] = texelFetch(layers[0], ivec3(1), 0).x + texelFetch(layers[1], ivec3(0), 0).x;
            seen[2] = textureLod(cube, vec3(0.3, -1.0, 0.3), 0.0).x + texelFetch(line, 5).x;
            for (int n = 0; n < 8; ++n) {
                seen[3] += texture(shadows, vec4(0.4, 0.4, -1.0, float(n) / 8.0));
                seen[4] += texture(depths, vec4(0.2, 0.7, 3.0, float(n) / 8.0));
            }
            imageStore(cells, ivec3(1), imageLoad(cells, ivec3(0, 1, 1)) + 1);
            imageStore(wide, ivec2(1), vec4(0.3));
        }""")

    def function(x, cells, wide):
        seen, faces = gb.zeros(5), gb.Texture(x / 8 + 0.5, filter="nearest")
        given = {"pair": {"low": x[0], "high": x[1]}, "layers": [x, x * 2], "line": x.reshape(-1)}
        given |= {"cube": faces, "shadows": faces, "depths": faces, "cells": cells, "wide": wide}
        kernel.run(given, seen=seen, global_size=1)
        return seen

    def arguments(seed):
        cells = gb.asarray(sample((2, 2, 2), "int32", seed))
        return {"x": sample((6, 2, 2), seed=seed), "cells": cells, "wide": gb.ones((2, 2, 4)) / 7}

    with open_device(api="gles", limits="native"):
        agree(function, arguments, tmp_path)


@slow
def test_checks_on_the_device_are_errors(tmp_path):
    mark, table = (
        gb.Kernel.from_source(
            "layout(local_size_x = 1) in; buffer B { uint x[]; }; void main() { x[0] = 1u; }"
        ),
        gb.ones(5),
    )

    def function(index, groups):
        mark.run(x=(marks := gb.zeros(4, "uint32")), global_size=gb.Groups(groups))
        return table[index], marks

    gb.record(function, np.int64([0, 4]), np.uint32([1, 1, 1])).export(tmp_path)
    PLAIN.build(tmp_path)
    for name, value, message in [
        ("index", np.int64([1, -6]), "index -6 is out of range for a table of 5 entries"),
        ("index", np.int64([2**32, 0]), "is out of range for a table of 5 entries"),
        ("groups", np.uint32([1, 2**31, 1]), "2147483648 groups in y is above the limit"),
    ]:
        value.tofile(tmp_path / "bad")
        assert message in PLAIN.report(tmp_path, "--input", f"{name}=bad", status=1)["error"]


@slow
def test_names_stay_text(tmp_path):
    names = [
        '"*/ #error ??/\n\\',
        "%s%n",
        "größe",
        "gr\xf6\xdfe=",
        "COUNT",
        "/* GENERATED */ program_t",
    ]
    kernel = gb.Kernel.from_source(
        "buffer B { float x[]; }; void main() { x[gl_GlobalInvocationID.x] += 1.0; }", name=names[0]
    )

    def function(v):
        kernel.run(x=v[names[0]])
        return sum(v.values())

    gb.record(function, {name: gb.ones(2) for name in names}).export(tmp_path, "Odd_1")
    HERE.build(tmp_path)
    (tmp_path / "x").write_bytes(np.float32([10, 20]).tobytes())
    words = [word for name in names for word in ("--input", f"v_{name}=x")]
    report = HERE.report(tmp_path, *words, "--output", "output0=y", "--seconds", "0.001")
    assert np.fromfile(tmp_path / "y", "float32").tolist() == [61, 121]
    assert names[0].rpartition("/")[2] in [own["shader"] for own in report["dispatches"]]


@slow
@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_cmake_builds_it_alone_and_within_an_app_that_has_several(tmp_path):
    for folder, name in [("twice", "once"), ("twice", "twice"), ("thrice", "thrice")]:
        gb.record(lambda x: x * 2, gb.ones(3)).export(tmp_path / folder, name)
    (tmp_path / "app.cpp").write_text(
        '#include "once.h"\n#include "twice.h"\n#include "thrice.h"\nint main() { return '
        "twice_port_at(TWICE_PORT_x)->bytes != thrice_port_at(1)->bytes || !once_port_at(0); }"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(app CXX)\nadd_subdirectory(twice)\n"
        "add_subdirectory(thrice)\nadd_executable(run app.cpp)\n"
        "target_link_libraries(run once_library twice_library thrice_library)"
    )
    for source, build in [(tmp_path, tmp_path / "app"), (tmp_path / "twice", tmp_path / "alone")]:
        subprocess.run(["cmake", "-S", source, "-B", build], check=True)
        subprocess.run(["cmake", "--build", build], check=True)
        assert PLAIN.run(build, "--seconds", "0").returncode == 0


def test_the_header_lists_the_ports_with_the_keys_of_a_dict(tmp_path):
    def function(x, gain):
        return {"label": "text", "a */ b": x * gain, "pair": (x + 1, x > 0)}

    gb.record(function, gb.ones(3), 2.0).export(tmp_path)
    assert (
        " *   x        input   float32  (3,)\n"
        " *   gain     input   float64  number\n"
        " *   output0  output  float32  (3,)    a _/ b\n"
        " *   output1  output  float32  (3,)    pair_0\n"
        " *   output2  output  bool     (3,)    pair_1\n"
    ) in (tmp_path / "program.h").read_text()


def test_a_link_to_an_earlier_export_is_written_through(tmp_path):
    data, asset = tmp_path / "out/program.bin", tmp_path / "asset.bin"
    gb.record(lambda x: x + 1, gb.ones(2)).export(tmp_path / "out")
    data.rename(asset)
    data.symlink_to(asset)
    for folder in "out", "fresh":
        gb.record(lambda x: x * 2, gb.ones(3)).export(tmp_path / folder)
    assert data.is_symlink() and asset.read_bytes() == (tmp_path / "fresh/program.bin").read_bytes()


def test_refusals_write_nothing(tmp_path):
    program = gb.record(lambda x: x + 1, gb.ones(2))
    for name in ["", "a b", "1st", "main", "MAIN", "a__b", "gb_x", "é", "a\n", "../a", "a" * 65, 3]:
        with pytest.raises(gb.ArgumentError, match="name is"):
            program.export(tmp_path / "new", name)
    with pytest.raises(gb.ArgumentError, match="would be called output0"):
        gb.record(lambda output0: output0 + 1, gb.ones(2)).export(tmp_path / "new")
    (tmp_path / "main.c").write_text("int main;")
    for folder, message in [
        (tmp_path, "not from an export"),
        (tmp_path / "main.c", "not a folder"),
    ]:
        with pytest.raises(gb.ArgumentError, match=message):
            program.export(folder)
    assert contents(tmp_path) == {"main.c": b"int main;"}


@pytest.mark.parametrize("file", ["model.bin", "model.example"])
def test_a_users_data_file_is_not_replaced(tmp_path, file):
    program = gb.record(lambda x: x + 1, gb.ones(2))
    (tmp_path / file).write_bytes(b"weights")
    with pytest.raises(gb.ArgumentError, match="not from an export"):
        program.export(tmp_path, "model")
    assert contents(tmp_path) == {file: b"weights"}
    (tmp_path / file).unlink()
    program.export(tmp_path, "model")
    (tmp_path / file).unlink()  # an earlier export is replaced, even if a part has been moved away
    program.export(tmp_path, "model")


@pytest.mark.parametrize("name", ["div", "time", "size", "float", "int8", "math", "string"])
def test_a_name_that_c_has_is_refused(tmp_path, name):
    with pytest.raises(gb.ArgumentError, match=f"such as my_{name}"):
        gb.record(lambda x: x + 1, gb.ones(2)).export(tmp_path, name)


def test_desktop_gl_is_refused(tmp_path, open_device):
    with open_device(api="gl"), pytest.raises(gb.ArgumentError, match=r'gb\.Device\("gles"\)'):
        gb.record(lambda x: x + 1, gb.ones(2)).export(tmp_path)
