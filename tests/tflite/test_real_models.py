"""MediaPipe's 14 models, on a portrait."""

import runpy
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

import gles_backend as gb
from tests.export.support import PLAIN
from tests.support import ROOT
from tests.tflite.doubles import run_in_doubles, with_all_outputs
from tests.tflite.support import invoke, reference
from tools import mediapipe_peer

pytestmark = pytest.mark.models

EXAMPLE = str(ROOT / "examples/find_faces.py")
BUILTIN = """face_detection_full_range_sparse face_detection_short_range face_landmark
    hand_landmark_full hand_landmark_lite hand_recrop iris_landmark palm_detection_full
    palm_detection_lite pose_detection""".split()
POSE = "pose_landmark_full"
CUSTOM = ["face_landmark_with_attention", "selfie_segmentation", "selfie_segmentation_landscape"]


@pytest.fixture(scope="module")
def models():
    mediapipe_peer.install()
    assert sorted(mediapipe_peer.models()) == sorted([*BUILTIN, POSE, *CUSTOM])
    return mediapipe_peer.models()


def head_for(interpreter):
    """Its pixels, and the feeds. It is tilted, so that MediaPipe's operators have to turn it."""
    (port,), portrait = interpreter.get_input_details(), runpy.run_path(EXAMPLE)["read"]()
    head = portrait.rotate(15).crop((110, 70, 400, 360))
    pixels = np.asarray(ImageOps.fit(head, tuple(port["shape"][2:0:-1])))
    return pixels, {port["index"]: pixels[None] / np.float32(255)}


def errors(results, expected):
    """Each as a share of its output's largest value."""
    assert [y.shape for y in results] == [y.shape for y in expected]
    return [
        abs(y - wanted) / abs(wanted).max() for y, wanted in zip(results, expected, strict=True)
    ]


@pytest.mark.parametrize("name", BUILTIN + CUSTOM)
def test_model(models, name):
    """Only MediaPipe has its custom operators."""
    ours = gb.tflite.Interpreter(models[name])
    pixels, feeds = head_for(ours)
    results = invoke(ours, feeds)
    if name in CUSTOM:
        peer = mediapipe_peer.Peer(models[name], "xnnpack", pixels, len(results))
        peer.run()
        results, expected = [y.ravel() for y in results], peer.results()
    else:
        expected = invoke(reference(models[name].read_bytes()), feeds)
    assert all(y.dtype == np.float32 for y in results)
    assert all(error.max() <= 1e-4 for error in errors(results, expected))


def test_pose_landmarks_beside_float64(models):
    """A few pixels of the mask amplify rounding: LiteRT's own kernels are off by 1e-4 to 9e-4."""
    ours = gb.tflite.Interpreter(models[POSE])
    _, feeds = head_for(ours)
    found = errors(invoke(ours, feeds), run_in_doubles(models[POSE].read_bytes(), feeds))
    mask = found.pop(2)
    assert np.sqrt(np.mean(mask**2)) <= 1e-5 and np.quantile(mask, 0.999) <= 1e-4
    assert all(error.max() <= 5e-5 for error in found)


def test_each_pose_layer_beside_float64(models):
    """The reference takes our inputs to each layer, so no error is passed on."""
    content, outputs = with_all_outputs(models[POSE].read_bytes())
    ours = gb.tflite.Interpreter(model_content=content)
    _, feeds = head_for(ours)
    results = invoke(ours, feeds)
    expected = run_in_doubles(content, feeds | dict(zip(outputs, results, strict=True)))
    assert all(error.max() <= 2e-5 for error in errors(results, expected))


def test_the_face_detector_has_no_dispatch_for_a_transpose_or_a_pad(models):
    ours = gb.tflite.Interpreter(models["face_detection_short_range"])
    with gb.profile() as profile:
        ours.run(None, {"input": np.zeros((1, 128, 128, 3), "float32")})
    layers, heads = 21 + 16 + 3, 4
    assert len(profile.dispatches) <= layers + heads


def test_the_example_finds_each_face(tmp_path, monkeypatch, capsys):
    portrait, pair = runpy.run_path(EXAMPLE)["read"](), Image.new("RGB", (1024, 600))
    for left in (0, 512):
        pair.paste(portrait, (left, 0))
    monkeypatch.chdir(tmp_path)
    pair.save("pair.png")
    monkeypatch.setattr(sys, "argv", [EXAMPLE, "pair.png"])
    faces = runpy.run_path(EXAMPLE, run_name="__main__")["faces"]
    centres = sorted(((box[:2] + box[2:]) / 2).tolist() for box, _ in faces)
    np.testing.assert_allclose(centres, [[265, 225], [777, 225]], atol=20)
    assert "2 found" in capsys.readouterr().out and Image.open("faces.png").size == pair.size
    PLAIN.build(tmp_path / "detector")
    assert PLAIN.report(tmp_path / "detector")["verdict"] == "agrees"
