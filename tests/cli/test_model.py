import io
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.onnx.support import assert_near, parse, runtime
from tests.support import sample
from tests.tflite.support import classifier, invoke, reference

MODEL = parse(
    """(float[n, 3, h, w] x) => (float[n, 3, h, w] y) {
        [first] c = Conv (x, k)  [second] r = Relu (c)  [third] s = Log (r)  y = Tanh (s) }""",
    k=np.abs(sample((3, 3, 1, 1))),
)


@pytest.fixture
def model(cli):
    onnx.save(MODEL, "model.onnx")


def test_runs_an_image_and_saves_the_output(cli, model):
    pixels = sample((4, 5, 3), "uint8") | 1
    Image.fromarray(pixels).save("in.png")
    status, out, err = cli("onnx model.onnx x=in.png -o y=out.npy --find-nan")
    assert (status, err) == (0, "")
    assert "y  float32  (1, 3, 4, 5)" in out and "check passed" in out
    x = pixels.transpose(2, 0, 1)[None] / np.float32(255)
    assert_near(np.load("out.npy"), runtime(MODEL, {"x": x})[0])


def save_identity(shape, element="float"):
    onnx.save(
        parse(f"({element}{shape} x) => ({element}{shape} y) {{ y = Identity (x) }}"), "m.onnx"
    )


@pytest.mark.parametrize("shape", ["[n, 3, 6, 8]", "[n, 6, 8, 3]"])
def test_a_photograph_is_fitted_and_normalized(cli, shape):
    pixels = np.random.default_rng(0).integers(100, 150, (12, 24, 3), "uint8")
    pixels[0, 0] = 0, 255, 0  # outside the crop
    Image.fromarray(pixels).save("in.png")
    save_identity(shape)
    assert cli("onnx m.onnx in.png").refused("in.png is 24x12", "takes 8x6; --fit")
    assert cli("onnx m.onnx in.png --fit --mean 0.1,0.2,0.3 --std 0.5 -o y.npy").status == 0
    (y,) = np.load("y.npy")
    y = y if shape.endswith("3]") else y.transpose(1, 2, 0)
    expected = Image.fromarray(pixels).resize((8, 6), box=(4, 0, 20, 12))
    np.testing.assert_allclose((y * 0.5 + [0.1, 0.2, 0.3]) * 255, expected, atol=1.1)


def test_a_grey_image_fills_three_channels(cli):
    pixels = sample((6, 8), "uint8")
    Image.fromarray(pixels).save("in.png")
    save_identity("[1, 3, h, w]", "uint8")
    assert cli("onnx m.onnx in.png -o y.npy").status == 0
    np.testing.assert_array_equal(np.load("y.npy"), [[pixels] * 3])
    assert cli("onnx m.onnx in.png --fit").refused("fixes the height and width")
    assert cli("onnx m.onnx in.png --std 2").refused("the model takes uint8")


def test_wrong_image_options(cli, model):
    Image.new("RGB", (5, 4)).save("in.png")
    assert cli("onnx model.onnx in.png --mean 1,2").refused("--mean is 1,2", "or 3")
    assert cli("onnx model.onnx in.png --std 1,0,1").refused("divided by 0")
    assert cli("onnx model.onnx ones:1x3x4x5 --mean 1").refused("no input is one")


def test_a_row_of_scores_shows_the_best_classes(cli):
    save_identity("[1, 10]")
    assert "largest at 5, 7, 4, 8, 2\n" in cli("onnx m.onnx 3,1,4,1,5,9,2,6,5,-3").out


def test_profile_has_a_row_for_each_fused_node(cli, model):
    status, out, _ = cli("onnx model.onnx x=random:1x3x4x5 --profile")
    rows = [line.rpartition(")")[2].strip() for line in out.splitlines() if "%" in line]
    assert (status, rows) == (0, ["Conv 'first' + Relu + Log 'third' + Tanh 'y'"])


@pytest.mark.parametrize(("value", "node"), [(0, "Log 'third'"), (-3e38, "Conv 'first'")])
def test_check_names_the_first_node_even_if_later_ones_hide_it(cli, model, value, node):
    np.save("x.npy", np.full((1, 3, 4, 5), value, "float32"))
    assert cli("onnx model.onnx x=x.npy").status == 0
    status, _, err = cli("onnx model.onnx x=x.npy --find-nan")
    assert status == 1 and f"{node}: its output has a NaN or an infinity" in err


@pytest.mark.slow
def test_a_device_in_checked_mode_runs_node_by_node_too(cli, model, monkeypatch):
    plain = cli("onnx model.onnx x=random:1x3x1x2")
    monkeypatch.setenv("GLES_BACKEND_CHECK", "1")
    assert cli("onnx model.onnx x=random:1x3x1x2") == plain


def test_a_terminal_gets_a_progress_bar(cli, model, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert cli("onnx model.onnx x=random:1x3x4x5").status == 0
    assert all(stage in terminal.getvalue() for stage in ("planning", "compiling", "running"))


def test_wrong_calls(cli, model):
    np.save("whole.npy", np.zeros((1, 3, 4, 5), "int64"))
    assert cli("onnx model.onnx -o y.npy").refused("takes x as tensor(float) (n, 3, h, w)")
    assert cli("onnx model.onnx x=whole.npy").refused("int64", "float32")
    assert cli("onnx model.onnx x=ones:1x2x4x5").refused("(1, 2, 4, 5)")
    assert cli("onnx model.onnx x=ones:1x3x4x5 -o z=z.npy").refused("no output 'z'")
    assert cli("onnx model.onnx x=ones:1x3x4x5 -o y=no/y.npy").refused("no folder")
    assert cli("onnx whole.npy").refused("whole.npy is not an ONNX model")
    assert cli("onnx missing.onnx").refused("cannot read missing.onnx")


def test_paths_with_an_equals_sign_and_numpys_default_dtypes(cli, tmp_path):
    (tmp_path / "rate=2").mkdir()
    for element, given in [("float", np.array([0.1, 2])), ("int32", np.array([-1, 2]))]:
        save_identity("[2]", element)
        for path in ["rate=2/in.npy", "a=b.npy", f"{tmp_path}/a=b.npy"]:
            np.save(path, given)
            for name in ["", "x="]:
                assert cli(f"onnx m.onnx {name}{path} -o rate=2/out.npy").status == 0
                assert (
                    np.load("rate=2/out.npy").tolist()
                    == given.astype(f"{given.dtype.kind}4").tolist()
                )
    np.save("big.npy", np.array([1, 2**40]))
    assert cli("onnx m.onnx big.npy").refused("does not fit int32")


def test_one_command_takes_both_formats_by_their_contents(cli, model):
    content, pixels = classifier().content(), sample((24, 32, 3), "uint8")
    Image.fromarray(pixels).save("in.png")
    Path("lite.bin").write_bytes(content)
    status, out, err = cli("model lite.bin in.png -o out.npy --profile --find-nan")
    assert (status, err) == (0, "") and "in FULLY_CONNECTED" in out
    assert_near(
        np.load("out.npy"), *invoke(reference(content), {0: pixels[None] / np.float32(255)})
    )
    Path("model.onnx").rename("misnamed.tflite")
    assert cli("model misnamed.tflite in.png")[0] == 0
    Path("cut.tflite").write_bytes(content[:500])
    status, _, err = cli("model cut.tflite in.png")
    assert status == 2 and "cut.tflite is cut short or damaged" in err
