"""MediaPipe's models beside LiteRT's GL delegate on the same driver, from and to host arrays.

`tools/mediapipe_peer.py` installs both. LiteRT's time includes MediaPipe's graph around it, and one
message each way to its process. The rows for starting count from a new process to its first result.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import mediapipe_peer
import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .harness import OURS, Call, Rows, Timing, Work, optional, sample

_PEER = "LiteRT GL"
_START = """
import sys, numpy as np, gles_backend as gb
model = gb.tflite.Interpreter(sys.argv[1])
results = model.run(None, {model.get_input_details()[0]["name"]: np.load("image.npy")})
print(flush=True)
np.save("result.npy", results[0].ravel())
"""


class _Model:
    def __init__(self, path: Path) -> None:
        self.path, self.ours = path, gb.tflite.Interpreter(path)
        (port,) = self.ours.get_input_details()
        self._pixels = sample(tuple(port["shape"][1:]), "uint8")
        self.image = self._pixels[None] / np.float32(255)
        self.feeds = {port["name"]: self.image}

    def _started(self, delegate: str, **variables: str) -> mediapipe_peer.Peer:
        outputs = len(self.ours.get_output_details())
        peer = mediapipe_peer.Peer(self.path, delegate, self._pixels, outputs, **variables)
        peer.run()
        return peer

    def start_peer(self, **variables: str) -> tuple[mediapipe_peer.Peer, Timing] | None:
        """The first delegate that runs the model, and its time to the first result."""
        for delegate in ("gl", "advanced gl"):
            try:
                start = time.perf_counter()
                return self._started(delegate, **variables), Timing(time.perf_counter() - start, 0)
            except mediapipe_peer.PeerError as error:
                reason = str(error).splitlines()[-1]
                print(f"LiteRT's {delegate} cannot run {self.path.name}: {reason}")
        return None

    def start_ours(self, folder: str) -> tuple[NDArray[Any], Timing]:
        np.save(Path(folder, "image.npy"), self.image)
        variables = {**os.environ, **_caches_in(folder), "PYTHONPATH": os.pathsep.join(sys.path)}
        command, start = [sys.executable, "-c", _START, str(self.path)], time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE) as child:
            assert child.stdout and child.stdout.readline(), "the process gave no result"
            seconds = time.perf_counter() - start
        return np.load(Path(folder, "result.npy")), Timing(seconds, 0)

    def work(self, ours: Call, least: float, **more: Any) -> Work:
        expected = self._started("xnnpack").results()[0]
        most_error = 1e-4 * max(float(np.abs(expected).max()), 1)
        return Work(ours, expected, {}, {_PEER: least}, rtol=0, atol=most_error, **more)


def _caches_in(folder: str) -> dict[str, str]:
    names = ("XDG_CACHE_HOME", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")
    return dict.fromkeys(names, folder)


def _run(path: Path) -> Work:
    model = _Model(path)
    work = model.work(lambda: model.ours.run(None, model.feeds)[0].ravel(), 1.3)
    return replace(work, peers={_PEER: found[0].run}) if (found := model.start_peer()) else work


def _first_process(path: Path) -> Work:
    model = _Model(path)
    with tempfile.TemporaryDirectory() as folder:
        result, timing = model.start_ours(folder)
        timings = {OURS: timing}
        if found := model.start_peer(**_caches_in(folder)):
            found[0].close()
            timings[_PEER] = found[1]
    return model.work(lambda: result, 1.0, timings=timings)


def _second_process(path: Path) -> Work:
    model = _Model(path)
    with tempfile.TemporaryDirectory() as folder:
        model.start_ours(folder)
        result, timing = model.start_ours(folder)
    most_seconds = 1.0 if gb.default_device().is_software else None
    return model.work(lambda: result, 1.0, seconds=timing.median, most_seconds=most_seconds)


def rows() -> Rows:
    models = mediapipe_peer.models() if optional("tflite") and optional("onnx") else {}
    kinds = {
        "": _run,
        " with no shader cache": _first_process,
        " in a second process": _second_process,
    }
    return {
        f"TFLite{kind}, {name}": partial(make, path)
        for kind, make in kinds.items()
        for name, path in models.items()
    }
