import io
import sys

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.onnx.support import assert_near, parse, runtime
from tests.support import sample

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
    status, out, err = cli("onnx model.onnx x=in.png -o y=out.npy --check")
    assert (status, err) == (0, "")
    assert "y  float32  (1, 3, 4, 5)" in out and "check passed" in out
    x = pixels.transpose(2, 0, 1)[None] / np.float32(255)
    assert_near(np.load("out.npy"), runtime(MODEL, {"x": x})[0])


def test_profile_has_a_row_for_each_fused_node(cli, model):
    status, out, _ = cli("onnx model.onnx x=random:1x3x4x5 --profile")
    rows = [line.rpartition(")")[2].strip() for line in out.splitlines() if "%" in line]
    assert (status, rows) == (0, ["Conv 'first' + Relu", "Log 'third'", "Tanh 'y'"])


@pytest.mark.parametrize(("value", "node"), [(0, "Log 'third'"), (-3e38, "Conv 'first'")])
def test_check_names_the_first_node_even_if_later_ones_hide_it(cli, model, value, node):
    np.save("x.npy", np.full((1, 3, 4, 5), value, "float32"))
    assert cli("onnx model.onnx x=x.npy").status == 0
    status, _, err = cli("onnx model.onnx x=x.npy --check")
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
    assert "planning" in terminal.getvalue() and "running" in terminal.getvalue()


def test_wrong_calls(cli, model):
    np.save("double.npy", np.zeros((1, 3, 4, 5)))
    assert cli("onnx model.onnx").refused("takes x as tensor(float) (n, 3, h, w)")
    assert cli("onnx model.onnx x=double.npy").refused("float64", "float32")
    assert cli("onnx model.onnx x=ones:1x2x4x5").refused("(1, 2, 4, 5)")
    assert cli("onnx model.onnx x=ones:1x3x4x5 -o z=z.npy").refused("no output 'z'")
    assert cli("onnx model.onnx x=ones:1x3x4x5 -o y=no/y.npy").refused("no folder")
    assert cli("onnx double.npy").refused("double.npy is not an ONNX model")
    assert cli("onnx missing.onnx").refused("cannot read missing.onnx")
