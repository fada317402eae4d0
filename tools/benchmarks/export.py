"""Exported models beside `run_on_device` on the same ES device, with their data on the device.

The runner times itself, before and after Python's turn. These rows need a C compiler.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import mediapipe_peer
import numpy as np

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.onnx.diagnostics import memory_of
from gles_backend.runtime.replay import Plan
from gles_backend.tensor.binding import BINDING_ALIGNMENT
from gles_backend.tensor.layout import round_up

from .harness import OURS, Rows, Timing, Work, cuda, measure, optional, sample
from .models import as_onnx, random_network

_PEER = f"{OURS} in Python"
_NETWORKS = {"MobileNetV2": "mobilenet_v2", "ResNet-18": "resnet18", "ResNet-50": "resnet50"}
_TFLITE = "face_detection_short_range", "hand_landmark_lite"
_BUILD = "cc -std=c99 -O2 main.c program.c -lEGL -lGLESv2 -lm -o run"

Opened = tuple[Any, str, Any]  # a session or an interpreter, its input's name, and a value for that


def _onnx(name: str) -> Opened:
    images = sample((1, 3, 224, 224))
    return gb.onnx.Session(as_onnx(random_network(name), images)), "images", images


def _tflite(path: Path) -> Opened:
    interpreter = gb.tflite.Interpreter(path)
    (port,) = interpreter.get_input_details()
    return interpreter, port["name"], sample(tuple(port["shape"]))


def _memory(plan: Plan) -> int:
    """With its uniform blocks, as the runner counts. Staging buffers are left out of both."""
    blocks = {contents for step in plan.dispatches for _, contents in step.blocks}
    return memory_of(plan) + sum(round_up(len(own), BINDING_ALIGNMENT) for own in blocks)


def _row(open_model: Callable[[], Opened]) -> Work:
    device = gb.Device("gles", gb.default_device().index)
    with contextlib.closing(device), device, tempfile.TemporaryDirectory() as folder:
        model, name, example = open_model()
        x = gb.asarray(example)

        def call(x: gb.Tensor = x) -> Any:
            return model.run_on_device(None, {name: x})

        expected = call()[0].numpy()
        plans = (own for _, own in driver_of(device).plans.items() if isinstance(own, Plan))
        peak = max(map(_memory, plans)) + x.nbytes
        gb.record(call, x).export(folder)
        subprocess.run(_BUILD.split(), cwd=folder, check=True)

        def report() -> Any:
            command = ["./run", "--json", "--seconds", "0.5", "--output", "output0=y"]
            variables = os.environ | {"GLES_BACKEND_DEVICE": str(device.index)}
            return json.loads(subprocess.check_output(command, cwd=folder, env=variables))

        before, python, after = report(), measure(Work(call, expected, {}))[OURS], report()
        found = np.fromfile(Path(folder, "y"), expected.dtype).reshape(expected.shape)
    print(
        f"peak device memory {after['device_bytes'] / 1e6:.2f} MB, and {peak / 1e6:.2f} in Python"
    )
    if after["device_bytes"] > peak:
        raise AssertionError("an export may take no more device memory than Python")
    seconds = np.mean([own["run_on_device_seconds"] for own in (before, after)])
    timing = Timing(float(seconds), max(own["run_on_device_spread"] for own in (before, after)))
    return Work(
        lambda: found,
        expected,
        {},
        {_PEER: 1.0},
        rtol=0,
        atol=1e-4 * float(np.abs(expected).max()),
        timings={OURS: timing, _PEER: python},
    )


def rows() -> Rows:
    if not (shutil.which("cc") and optional("onnx")):
        return {}
    files = mediapipe_peer.models() if optional("tflite") else {}
    models = {name: partial(_tflite, files[name]) for name in _TFLITE if name in files}
    if cuda() and optional("torchvision.models"):
        models |= {title: partial(_onnx, name) for title, name in _NETWORKS.items()}
    return {f"export, {title}": partial(_row, model) for title, model in models.items()}
