"""Models and their images as people have them, and what `model` writes and compares."""

import gzip
import io
import os
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.cli.test_model import save_identity
from tests.onnx.support import parse, runtime
from tests.support import sample
from tests.tflite.support import Model, classifier

LEVELS = np.arange(256, dtype="uint8").reshape(16, 16)


def save_quantized(dtype, scale, zero):
    """Its outputs are the real values of the input's codes, and those codes."""
    model = Model()
    x = model.input(np.zeros((1, 16, 16, 1), dtype), (scale, zero))
    real, same = model.op("DEQUANTIZE", x), model.planar(x, dtype=dtype, quant=(scale, zero))
    Path("m.tflite").write_bytes(model.content(real, same))
    Image.fromarray(LEVELS).save("in.png")


def test_an_image_spans_all_codes_of_int8(cli):
    save_quantized("int8", 1 / 255, -128)
    assert cli("model m.tflite in.png -o t1=real.npy -o t2=same.png").status == 0
    np.testing.assert_allclose(np.load("real.npy").squeeze(), LEVELS / 255, 1e-6)
    np.testing.assert_array_equal(Image.open("same.png"), LEVELS)


@pytest.mark.parametrize(("dtype", "zero"), [("int8", -20), ("uint8", 108)])
def test_a_normalized_image_is_quantized(cli, dtype, zero):
    save_quantized(dtype, 0.02, zero)
    assert cli("model m.tflite in.png --mean 0.4 --std 0.2 -o t1=real.npy").status == 0
    expected = np.minimum((LEVELS / 255 - 0.4) / 0.2, 147 * 0.02)
    np.testing.assert_allclose(np.load("real.npy").squeeze(), expected, 0, 0.0101)


def test_ports_are_listed_with_their_codes(cli):
    save_quantized("int8", 0.02, -20)
    status, out, _ = cli("model m.tflite")
    assert status == 0 and [" ".join(line.split()) for line in out.splitlines()[:3]] == [
        "t0 input tensor(int8) (1, 16, 16, 1) scale 0.02, zero point -20",
        "t1 output tensor(float) (1, 16, 16, 1)",
        "t2 output tensor(int8) (1, 16, 16, 1) scale 0.02, zero point -20",
    ]
    status, out, _ = cli("export m.tflite in.png --mean 0.5 -o out")
    assert status == 0 and "the app has to do the same" in out
    for text in out, Path("out/program.h").read_text():
        assert "t0 input int8 (1, 16, 16, 1) scale 0.02, zero point -20" in " ".join(text.split())
        assert "t2; scale 0.02, zero point -20" in text
    assert cli("export m.tflite --mean 0.5 -o out").refused("no input is one")


def test_channels_are_converted_only_where_nothing_is_lost(cli):
    Image.fromarray(LEVELS).convert("P").save("palette.png")
    Image.fromarray(LEVELS).convert("P").save("clear.png", transparency=3)
    Image.new("RGB", (2, 1), (1, 2, 3)).save("colour.png")
    save_identity("[1, 1, h, w]", "uint8")
    assert cli("model m.onnx palette.png -o y.npy").status == 0
    np.testing.assert_array_equal(np.load("y.npy"), [[LEVELS]])
    assert cli("model m.onnx colour.png").refused("colour.png is in colour")
    save_identity("[1, 3, h, w]", "uint8")
    assert cli("model m.onnx clear.png").refused("clear.png has transparent pixels")
    save_identity("[1, h, w, 4]", "uint8")
    assert cli("model m.onnx colour.png -o y.npy").status == 0
    assert np.load("y.npy").tolist() == [[[[1, 2, 3, 255]] * 2]]


def test_a_mean_in_levels_is_refused(cli):
    Image.fromarray(LEVELS).save("in.png")
    save_identity("[1, 3, h, w]")
    assert cli("model m.onnx in.png --mean 127.5 --std 127.5").refused("divide", "by 255")


def test_all_outputs_are_written_or_none(cli):
    graph = "(float[2, 2] x) => (float[2, 2] y, float z) {y = Neg(x) z = ReduceSum<keepdims=0>(x)}"
    onnx.save(parse(graph), "m.onnx")
    Path("y.npy").write_text("old")
    os.symlink("y.npy", "link.npy")
    for words, message in [
        ("-o y=y.npy -o z=z.png", "cannot write z.png: the shape ()"),
        ("-o y=y.npy -o z=link.npy", "one file is named twice"),
        ("-o y=y.npy -o z=z.raw", "try .png or .npy"),
        ("-o y.npy", "outputs are: y, z"),
    ]:
        assert cli(f"model m.onnx ones:2x2 {words}").refused(message)
        assert sorted(os.listdir()) == ["link.npy", "m.onnx", "y.npy"]
        assert Path("y.npy").read_text() == "old"
    assert cli("model m.onnx ones:2x2 -o y=y.npy -o z=z.npy").status == 0
    assert (np.load("y.npy").sum(), np.load("z.npy")) == (-4, 4)


def test_float16_is_compared_with_a_reference(cli):
    proto = parse("(float[1, 64] x) => (float[1, 8] y) {y = MatMul(x, w)}", w=sample((64, 8)))
    onnx.save(proto, "m.onnx")
    np.save("x.npy", x := sample((1, 64)))
    np.save("y.npy", runtime(proto, {"x": x})[0])
    line = "model m.onnx x.npy --expect y.npy"
    assert "y matches y.npy" in cli(f"{line} --atol 1e-4").out
    status, out, _ = cli(f"{line} --atol 1e-4 --precision float16")
    assert status == 1 and "y DIFFERS from y.npy" in out
    assert cli(f"{line} --atol 0.1 --precision float16").status == 0
    assert cli(f"{line} --atol -1").refused("0 or more")
    assert cli("model m.onnx x.npy --expect x.npy").refused("x.npy has shape (1, 64)")
    assert "MatMul" in cli("model m.onnx --profile").out


@pytest.mark.parametrize("name", ["m.onnx", "m.tflite"])
def test_a_file_that_is_no_model_is_named_for_what_it_is(cli, name):
    content, archive = classifier().content(), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as bundle:
        bundle.writestr("detector.tflite", content)
    for data, kind in [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\n\n<!DOCTYPE html>\n<html>", "web page"),
        (archive.getvalue(), "zip archive"),
        (b"\0\0" + archive.getvalue(), "zip archive"),
        (gzip.compress(content), "gzip"),
    ]:
        Path(name).write_bytes(data)
        assert cli(f"model {name}").refused(f"{name} is not a", kind)
