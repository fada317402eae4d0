"""The runner, and the commands that lead to it and from it."""

import json
import re
import shutil

import numpy as np
import onnx
import pytest
from onnx.parser import parse_model

import gles_backend as gb
from tests.commands import run_command
from tests.export import pipelines
from tests.export.support import HERE, PLAIN, SOFTPIPE
from tests.onnx.support import runtime
from tests.support import sample
from tests.tflite.support import invoke, reference
from tests.tflite.test_operators import lstm

slow = pytest.mark.slow
SCRIPT = """
import gles_backend as gb
def scale(x, gain, steps=2):
    return x * gain, (x > 0.5).sum()
def reads(x):
    return x[x > 0]
def fails(x):
    return {}["missing"]
def forgets(x):
    x + 1
total = gb.zeros((3, 2))
def accumulate(frame):
    total[...] += frame
    return total
def picks(x, at):
    return x[at]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runner")
    (folder / "script.py").write_text(SCRIPT)
    words = f"export {folder}/script.py:scale x=random:3x4 gain=2.5 -o {folder}/out"
    status, printed = run_command("gles-backend", *words.split())
    assert status == 0 and "any OpenGL ES 3.1" in printed, printed
    HERE.build(folder / "out")
    return folder / "out"


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "out")


def test_text_json_and_profile(folder):
    done = HERE.run(folder, "--seconds", "0.01")
    assert done.returncode == 0 and not done.stderr
    for text in ["device: ", "verdict: agrees", "first result: ", "on the device", " x  fused.cs"]:
        assert text in done.stdout
    report = HERE.report(folder, "--seconds", "0.01")
    times = [report[key] for key in report if key.endswith("seconds")]
    assert len(times) == 4 and min(times) > 0 and report["dispatches"]
    (folder / "times.json").write_text(json.dumps(report), "utf-16")  # as PowerShell saves it
    status, printed = run_command("gles-backend", "profile", str(folder / "times.json"))
    assert status == 0 and report["device"] in printed and "GB/s" in printed
    status, printed = run_command("gles-backend", "profile", str(folder / "main.c"))
    assert status == 2 and "is not what `run --json` prints" in printed


@pytest.mark.parametrize(("place", "change"), [(-9, 0.05), (-9, np.nan), (-9, np.inf), (-1, 1)])
def test_a_wrong_result_fails(folder, place, change):
    """The example ends with twelve floats and an integer, which the last case changes."""
    words = np.fromfile(folder / "program.example", "float32")
    if place == -1:
        words.view("int64")[-1] += 1
    else:
        words[place] += change
    words.tofile(folder / "program.example")
    report = HERE.report(folder, status=1)
    assert report["verdict"] == "differs" and sum(own["wrong"] for own in report["outputs"]) == 1


def test_other_data_and_wrong_calls(folder):
    x = sample((3, 4))
    x.tofile(folder / "x")
    np.float32(-3).tofile(folder / "gain")
    HERE.report(folder, *"--input x=x --input gain=gain --output output0=y".split())
    assert (folder / "y").read_bytes() == (x * -3).tobytes()
    for words, message in [
        ("--input x=gain", "x takes 48 bytes of float32, but gain has fewer"),
        ("--input x=main.c", "has more"),
        ("--input x=missing", "cannot read missing"),
        ("--input output0=x", "--help lists them"),
        ("--input x=x --input x=x", "twice"),
        ("--seconds -1", "takes a number"),
        ("--input", "lacks its value"),
        ("--data nowhere", "cannot read nowhere/program.bin"),
        ("--output output0=first --output output1=nowhere/y", "cannot write nowhere/y"),
        ("--output output0=first --output output1=.", "it is a folder"),
        ("--output output0=first --output output1=first", "for two outputs"),
        ("--output output0=y.npy", "raw bytes"),
        ("--input gain=2,5", "2,5, which is no number"),
    ]:
        done = HERE.run(folder, *words.split())
        assert done.returncode == 2 and message in done.stderr, done.stderr
    assert not (folder / "first").exists()
    assert "x: input, float32 3x4, 48 bytes" in HERE.run(folder, "--help").stdout
    (folder / "program.bin").write_bytes((folder / "program.bin").read_bytes()[:-8])
    assert "cut short" in HERE.report(folder, status=1)["error"]


@slow
def test_a_second_start_compiles_nothing(folder):
    def compiled(target=HERE):
        report = target.report(folder, "--binaries", "kept", MESA_SHADER_CACHE_DISABLE="false")
        assert report["verdict"] == "agrees"
        return report["compiled"] / report["shaders"]

    assert [compiled(), compiled()] == [1, 0]
    whole = (folder / "kept").read_bytes()
    for stale in [b"", whole[:-1], whole[:99] + bytes([whole[99] ^ 1]) + whole[100:]]:
        (folder / "kept").write_bytes(stale)
        assert [compiled(), compiled()] == [1, 0]
    if "llvmpipe" in gb.default_device().renderer:
        assert compiled(SOFTPIPE) == 1


@slow
def test_all_that_is_lacking_is_named(tmp_path, open_device):
    kernel = gb.Kernel.from_source("""
        layout(local_size_x = 256) in;
        uniform sampler2D curve;
        layout(std430) buffer B { float y[]; };
        shared float tile[5000];
        void main() {
            tile[19u * gl_LocalInvocationIndex] = textureLod(curve, vec2(0.4), 0.0).x;
            barrier();
            y[gl_LocalInvocationIndex] = tile[19u * (255u - gl_LocalInvocationIndex)];
        }""")
    with open_device(api="gles", limits="native"):
        gb.record(
            lambda x, y: kernel.run(curve=x, y=y, global_size=256), gb.ones((2, 2)), gb.ones(256)
        ).export(tmp_path)
    (tmp_path / "least.c").write_text("""#include <GLES3/gl31.h>
        const GLubyte *__real_glGetString(GLenum);
        const GLubyte *__wrap_glGetString(GLenum name)
        {
            const GLubyte *alike = (const GLubyte *)"GL_OES_texture_float_linear_x";
            return name == GL_EXTENSIONS ? alike : __real_glGetString(name);
        }
        void __wrap_glGetInteger64v(GLenum name, GLint64 *value) { *value = name ? 128 : 0; }""")
    PLAIN.build(tmp_path, flags=["-Wl,--wrap=glGetString,--wrap=glGetInteger64v"])
    error = PLAIN.report(tmp_path, status=1)["error"]
    for need in [
        "GL_OES_texture_float_linear",
        "INVOCATIONS of 256, having 128",
        "MEMORY_SIZE of 20000",
    ]:
        assert need in error


@slow
def test_an_onnx_model_for_any_phone(tmp_path):
    proto, x = pipelines.model(), sample((1, 3, 12, 12))
    onnx.save(proto, tmp_path / "net.onnx")
    assert (
        run_command("gles-backend", "export", f"{tmp_path}/net.onnx", "-o", str(tmp_path))[0] == 0
    )
    code = (tmp_path / "program.c").read_text()
    assert "gb_limits[] = {\n    {NULL" in code and "gb_extensions[] = {\n    NULL" in code
    PLAIN.build(tmp_path)
    x.tofile(tmp_path / "x")
    assert PLAIN.report(tmp_path)["verdict"] == "agrees"
    PLAIN.report(tmp_path, "--input", "x=x", "--output", "output0=y")
    np.testing.assert_allclose(
        np.fromfile(tmp_path / "y", "f4"), runtime(proto, {"x": x})[0][0], 1e-4
    )


@slow
def test_a_recurrent_tflite_model(tmp_path):
    """A Program carries its state on, and an export starts from zeros."""
    model = lstm()
    content, x = model.content(), model.feeds[0]
    theirs, ours = reference(content), gb.tflite.Interpreter(model_content=content)
    expected = [invoke(theirs, model.feeds)[0] for _ in range(3)]
    program = gb.record(lambda x: ours.run_on_device(None, {"t0": x})[0], x)
    np.testing.assert_allclose([program(x).numpy(), program(x).numpy()], expected[1:], 0, 1e-5)
    ours.reset_all_variables()
    np.testing.assert_allclose(program(x).numpy(), expected[0], 0, 1e-5)

    (tmp_path / "lstm.tflite").write_bytes(content)
    words = f"export {tmp_path}/lstm.tflite --chip mali-g52 --name lstm -o {tmp_path}"
    assert run_command("gles-backend", *words.split())[0] == 0
    PLAIN.build(tmp_path)
    x.tofile(tmp_path / "x")
    PLAIN.report(tmp_path, "--input", "t0=x", "--output", "output0=y")
    np.testing.assert_allclose(np.fromfile(tmp_path / "y", "f4"), expected[0].ravel(), 0, 1e-5)


def test_the_example_leaves_no_trace_in_the_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "a.nv12").write_bytes(bytes(range(6)))
    words = "export script.py:accumulate frame=a.nv12:2x2 -o ."
    assert run_command("gles-backend", *words.split())[0] == 0
    PLAIN.build(tmp_path)
    PLAIN.report(tmp_path, "--input", "frame=a.nv12", "--output", "output0=y")
    assert np.fromfile("y", "float32").tolist() == list(range(6))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("script.py:reads x=1,2", "script.py:6 reads a tensor's values"),
        ("script.py:fails x=1,2", "script.py:8: KeyError: 'missing'"),
        ("script.py:forgets x=1,2", "returns no tensor and writes none"),
        ("script.py:picks x=1.0,2 at=0,2", "^error: .*index 2 is out of range"),
        ("script.py:scale x=1,2", "missing a required argument: 'gain'"),
        ("script.py:other", "has no function other"),
        ("script.py", "as in script.py:main"),
        ("blur.comp", "is a shader"),
        ("absent.py:main", "there is no file absent.py"),
        ("count.onnx", "NonZero.* has a result whose shape depends on values"),
        ("shape.onnx x=1,2 to=2,1", "Reshape.* makes a shape or branch depend"),
    ],
)
def test_refusals(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    for name, graph in [
        ("count", "(float[2] x) => (int64[1, n] y) {y = NonZero(x)}"),
        ("shape", "(float[2] x, int64[2] to) => (float[a, b] y) {y = Reshape(x, to)}"),
    ]:
        onnx.save(parse_model(f'<opset_import: ["": 17]> g {graph}'), f"{name}.onnx")
    status, printed = run_command("gles-backend", "export", *words.split(), "-o", "out")
    assert status == 2 and re.search(message, printed), printed
    assert not (tmp_path / "out").exists()
