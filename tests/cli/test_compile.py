import doctest
import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save

import gles_backend as gb
from tests.support import ROOT
from tests.tflite.support import classifier

WIDE = "// row\nlayout(local_size_x = N) in;\nbuffer B { int x[]; };\nvoid main() { x[0] = 1; }"


def test_chips_are_listed(cli):
    status, out, _ = cli("chips")
    assert status == 0 and all(name in out for name in gb.chips())


def test_for_this_device(cli):
    Path("wide.cs").write_text(WIDE)
    status, out, _ = cli("compile wide.cs -D N=64")
    assert status == 0 and out.startswith("wide.cs: accepted by ")
    assert json.loads(cli("compile wide.cs -D N=64 --json").out)[0]["accepted"] is True
    assert cli("compile wide.cs -I nowhere").refused("no such folder")
    assert cli("compile wide.cs --chip mali").refused("mali-g610")
    assert cli("compile wide.cs --disassemble").refused("needs --chip")
    assert cli("compile wide.cs --chip all --limits minimum").refused("leave out --limits")


@pytest.mark.parametrize("fault", ["void main() { oops = 1; }", '#include "no.h"', "/* never ends"])
def test_errors_are_as_editors_read_them(cli, fault):
    Path("bad.cs").write_text(f"\n{fault}")
    status, out, err = cli("compile bad.cs --json")
    assert status == 2 and re.match(r"bad\.cs:2: error: (?!error)", err)
    assert [(o["accepted"], o["file"], o["line"]) for o in json.loads(out)] == [
        (False, "bad.cs", 2)
    ]


@pytest.mark.chips
def test_for_all_chips(cli):
    Path("wide.cs").write_text(WIDE)
    status, out, _ = cli("compile wide.cs -D N=64 --chip all")
    rows = [line.split()[:3] for line in out.splitlines()[1:]]
    assert status == 0 and rows == [[chip, "wide.cs", "yes"] for chip in gb.chips()]
    status, out, err = cli("compile wide.cs -D N=512 --chip mali-g52 --chip adreno-630 --json")
    mali, adreno = json.loads(out)
    assert (status, mali["accepted"], mali["line"], adreno["spills"]) == (2, False, 2, 0)
    assert err.startswith("wide.cs:2: error: ") and err.endswith("on mali-g52\n")


@pytest.mark.chips
def test_loops_are_marked_and_the_disassembly_follows(cli):
    loop = "buffer B { float x[]; }; void main() { while (x[0] < 9.0) x[0] *= x[1]; }"
    Path("loop.cs").write_text(loop)
    table, note, code = cli("compile loop.cs --chip raspberry-pi-5 --disassemble").out.split("\n\n")
    count, loops = table.splitlines()[1].split()[3:5]
    assert (count, loops) == (f"{code.count(chr(10)) - 1}*", "1") and note.startswith("* Each loop")
    assert "*" not in cli("compile first.cs --chip raspberry-pi-5").out


@pytest.mark.chips
def test_a_model(cli):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["rows", 8]) for n in "xy")
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["z"]),
        helper.make_node("Softmax", ["z"], ["y"]),
    ]
    weights = numpy_helper.from_array(np.eye(8, dtype="float32"), "w")
    save(helper.make_model(helper.make_graph(nodes, "net", [x], [y], [weights])), "net.onnx")
    status, out, _ = cli("onnx net.onnx --chip mali-g610")
    assert status == 0 and re.search(r"matmul.* yes .*\n(.*\n)*.*fused.* yes ", out)
    assert "estimate for mali-g610, not a timing" in out and "left out" not in out
    Path("net.tflite").write_bytes(classifier().content())
    assert (
        "no estimate for adreno-750, only counts" in cli("model net.tflite --chip adreno-750").out
    )
    assert cli("onnx net.onnx --chip all --profile").refused("only compiles")


@pytest.mark.chips
def test_the_manuals_examples_that_need_compilers(cli):
    page = (ROOT / "docs/chips.md").read_text() + (ROOT / "docs/guides/cost.md").read_text()
    commands = re.findall(r"^\$ gles-backend ((?:chips|compile)[^#\n]*).*\n([^`]*)", page, re.M)
    for line, shown in commands:
        assert doctest.OutputChecker().check_output(shown, cli(line).out, doctest.ELLIPSIS), line
    Path("fits.py").write_text(re.search(r"^# fits.py\n[^`]*", page, re.M)[0])
    assert commands and runpy.run_path("fits.py")


def test_glsl_is_not_written_under_the_name_of_spir_v(cli, tmp_path):
    assert cli("compile first.cs -o x.spv").refused("x.spv", "GLSL text")
    assert not list(tmp_path.iterdir())


def test_the_output_does_not_replace_an_include(cli, tmp_path):
    (tmp_path / "common.h").write_text(header := "buffer B { int x; };")
    (tmp_path / "a.cs").write_text('#include "common.h"\nvoid main() { x = 1; }')
    assert cli("compile a.cs -o common.h").refused("one of its includes")
    assert (tmp_path / "common.h").read_text() == header


UNFINISHED = """#version 310 es
layout(local_size_x = 8) in;
layout(rgba8, binding = 0) writeonly uniform image2D dst;
void main() { imageStore(dst, ivec2(gl_GlobalInvocationID.xy), vec4(1.0)); }"""


@pytest.mark.parametrize("target", ["", pytest.param("--chip mali-g610", marks=pytest.mark.chips)])
def test_a_file_that_compiles_only_with_help_gets_a_warning(cli, target):
    Path("a.comp").write_text(UNFINISHED)
    status, out, err = cli(f"compile a.comp --json {target}")
    assert status == 0 and err.startswith("warning: a.comp:3: not-portable: dst; ES has no default")
    assert [warning["line"] for warning in json.loads(out)[0]["warnings"]] == [3]
    assert cli(f"compile a.comp --strict {target}").status == 1
    assert cli(f"compile a.comp --strict -o b.comp {target}")[::2] == (0, "")
    assert cli(f"compile b.comp --strict {target}")[::2] == (0, "")


def test_the_minimum_limits_name_the_file_and_cover_the_version(cli):
    Path("wide.cs").write_text(f"#version 320 es\n{WIDE}")
    assert cli("compile wide.cs -D N=256 --limits minimum").err.startswith("wide.cs: error: ")
    status, _, err = cli("compile wide.cs -D N=64 --limits minimum --strict")
    assert status == 1 and "only #version 310 es" in err


def test_an_image_format_that_es_lacks_is_explained(cli):
    Path("a.comp").write_text(UNFINISHED.replace("rgba8", "r8"))
    assert "r8 images only with #extension GL_NV_image_formats" in cli("compile a.comp").err
