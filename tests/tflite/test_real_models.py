"""MediaPipe's 14 models, on a portrait."""

import runpy
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

import gles_backend as gb
from tests.export.support import PLAIN
from tests.support import ROOT
from tests.tflite.support import invoke, reference
from tools import mediapipe_peer

pytestmark = pytest.mark.models

EXAMPLE = str(ROOT / "examples/find_faces.py")
BUILTIN = """face_detection_full_range_sparse face_detection_short_range face_landmark
    hand_landmark_full hand_landmark_lite hand_recrop iris_landmark palm_detection_full
    palm_detection_lite pose_detection pose_landmark_full""".split()
CUSTOM = ["face_landmark_with_attention", "selfie_segmentation", "selfie_segmentation_landscape"]


@pytest.fixture(scope="module")
def models():
    mediapipe_peer.install()
    assert sorted(mediapipe_peer.models()) == sorted(BUILTIN + CUSTOM)
    return mediapipe_peer.models()


@pytest.mark.parametrize("name", BUILTIN + CUSTOM)
def test_model(models, name):
    """Only MediaPipe has its custom operators. The head is tilted, so that they have to turn it."""
    ours = gb.tflite.Interpreter(models[name])
    (port,), portrait = ours.get_input_details(), runpy.run_path(EXAMPLE)["read"]()
    head = portrait.rotate(15).crop((110, 70, 400, 360))
    pixels = np.asarray(ImageOps.fit(head, tuple(port["shape"][2:0:-1])))
    feeds = {port["index"]: pixels[None] / np.float32(255)}
    results = invoke(ours, feeds)
    if name in CUSTOM:
        peer = mediapipe_peer.Peer(models[name], "xnnpack", pixels, len(results))
        peer.run()
        results = [y.ravel() for y in results]
        expected = others = peer.results()
    else:
        content = models[name].read_bytes()
        expected, others = (
            invoke(reference(content, k), feeds) for k in ("BUILTIN_REF", "BUILTIN")
        )
    for y, wanted, other in zip(results, expected, others, strict=True):
        # The pose mask amplifies rounding: LiteRT's own kernels differ by 2e-4 of its range.
        allowed = max(1e-4 * abs(wanted).max(), abs(other - wanted).max())
        np.testing.assert_allclose(y, wanted, 0, allowed, strict=True)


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
