"""MediaPipe's models beside LiteRT's GL delegate on the same driver, from and to host arrays.

`tools/mediapipe_peer.py` installs both. LiteRT's time includes MediaPipe's graph around it, and one
message each way to its process.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path

import mediapipe_peer
import numpy as np

import gles_backend as gb

from .harness import Call, Rows, Work, optional, sample

_PEER = "LiteRT GL"


def _model(path: Path) -> Work:
    ours = gb.tflite.Interpreter(path)
    (port,), outputs = ours.get_input_details(), len(ours.get_output_details())
    image = sample(tuple(port["shape"][1:]), "uint8")
    feeds = {port["name"]: image[None] / np.float32(255)}

    def started(delegate: str) -> mediapipe_peer.Peer:
        peer = mediapipe_peer.Peer(path, delegate, image, outputs)
        peer.run()
        return peer

    expected, peers = started("xnnpack").results()[0], dict[str, Call]()
    for delegate in ("gl", "advanced gl"):
        try:
            peers[_PEER] = started(delegate).run
            break
        except mediapipe_peer.PeerError as error:
            print(f"LiteRT's {delegate} cannot run {path.name}: {str(error).splitlines()[-1]}")
    return Work(
        lambda: ours.run(None, feeds)[0].ravel(),
        expected,
        peers,
        {_PEER: 1.3},
        rtol=0,
        atol=1e-4 * max(float(np.abs(expected).max()), 1),
    )


def rows() -> Rows:
    models = mediapipe_peer.models() if optional("tflite") and optional("onnx") else {}
    return {f"TFLite, {name}": partial(_model, path) for name, path in models.items()}
