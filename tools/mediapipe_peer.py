#!/usr/bin/env python3
"""Install MediaPipe, for its models and for the LiteRT inside it, which has the GL delegate.

That release needs protobuf 4, and onnx a later one. So it gets a folder in the virtual environment,
and runs in a process of its own.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
import tempfile
import types
import weakref
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

FOLDER = Path(sys.prefix) / "mediapipe-0.10.21"
_PACKAGES = ("mediapipe==0.10.21", "protobuf>=4.25.3,<5", "absl-py", "attrs")
_DELEGATES = {
    "xnnpack": "xnnpack { }",
    "gl": "gpu { }",
    "advanced gl": "gpu { use_advanced_gpu_api: true api: OPENGL }",  # it takes sparse weights
}
_GRAPH = """
input_stream: "image"
node {{ calculator: "TfLiteCustomOpResolverCalculator" output_side_packet: "OP_RESOLVER:ops"
  options {{ [mediapipe.TfLiteCustomOpResolverCalculatorOptions.ext] {{ use_gpu: {is_gl} }} }} }}
node {{ calculator: "TensorConverterCalculator" input_stream: "IMAGE:image"
  output_stream: "TENSORS:in"
  options {{ [mediapipe.TensorConverterCalculatorOptions.ext] {{ zero_center: false }} }} }}
node {{ calculator: "InferenceCalculator" input_side_packet: "OP_RESOLVER:ops"
  input_stream: "TENSORS:in" output_stream: "TENSORS:out"
  options {{ [mediapipe.InferenceCalculatorOptions.ext] {{
    model_path: "{name}" delegate {{ {delegate} }} }} }} }}
node {{ calculator: "SplitTensorVectorCalculator" input_stream: "out" {parts}
  options {{ [mediapipe.SplitVectorCalculatorOptions.ext] {{ {ranges} }} }} }}
"""
_OUTPUT = """
node {{ calculator: "TensorsToFloatsCalculator"
  input_stream: "TENSORS:part{0}" output_stream: "FLOATS:floats{0}" }}
"""


def install() -> None:
    if not FOLDER.is_dir():
        with tempfile.TemporaryDirectory(dir=sys.prefix) as work:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            subprocess.run([*pip, "--target", f"{work}/new", *_PACKAGES], check=True)
            with contextlib.suppress(OSError):  # another process was first
                os.rename(f"{work}/new", FOLDER)


def models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("mediapipe/modules/*/*.tflite"))}


class PeerError(Exception):
    """MediaPipe cannot run the model with that delegate."""


class Peer:
    """A model with one of `_DELEGATES`. Its input is a uint8 image over 255.

    `variables` are added to its process's environment.
    """

    def __init__(
        self, model: Path, delegate: str, image: NDArray[Any], outputs: int, **variables: str
    ) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115, it lives as long as the process
        self._process = subprocess.Popen(
            [sys.executable, "-c", "import mediapipe_peer; mediapipe_peer.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=model.parent,
            env={
                "EGL_PLATFORM": "surfaceless",
                **os.environ,
                **variables,
                "PYTHONPATH": os.pathsep.join([str(FOLDER), str(Path(__file__).resolve().parent)]),
            },
        )
        self.close = weakref.finalize(self, _close, self._process, self._log)
        self._ask((model.name, delegate, image, outputs))

    def run(self) -> None:
        """From the image in that process's memory to floats there."""
        self._ask("run")

    def results(self) -> list[NDArray[Any]]:
        """Of the last run, each flattened."""
        return list(self._ask("results"))

    def _ask(self, request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            self._process.wait()
            self._log.seek(0)
            raise PeerError(self._log.read().decode(errors="replace")[-1000:]) from None


def _close(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    process.communicate()  # it ends with its input
    log.close()


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # MediaPipe prints
    sys.modules["cv2"] = types.ModuleType("cv2")  # it imports this, and needs none of it here
    mp = importlib.import_module("mediapipe")
    name, delegate, image, count = pickle.load(sys.stdin.buffer)
    config = _GRAPH.format(
        name=name,
        delegate=_DELEGATES[delegate],
        is_gl=str(delegate != "xnnpack").lower(),
        parts=" ".join(f'output_stream: "part{at}"' for at in range(count)),
        ranges=" ".join(f"ranges {{ begin: {at} end: {at + 1} }}" for at in range(count)),
    )
    graph = mp.CalculatorGraph(graph_config=config + "".join(map(_OUTPUT.format, range(count))))
    packets: dict[str, Any] = {}
    for at in range(count):
        graph.observe_output_stream(f"floats{at}", packets.__setitem__)
    graph.start_run()
    request, frames = "start", 0
    while request:
        reply = []
        if request == "run":
            frame = mp.packet_creator.create_image_frame(image, image_format=mp.ImageFormat.SRGB)
            graph.add_packet_to_input_stream("image", frame.at(frames := frames + 1))
            graph.wait_until_idle()
        elif request == "results":
            lists = (mp.packet_getter.get_float_list(packets[f"floats{n}"]) for n in range(count))
            reply = [np.array(floats, np.float32) for floats in lists]
        pickle.dump(reply, replies)
        replies.flush()
        request = pickle.load(sys.stdin.buffer) if sys.stdin.buffer.peek(1) else ""  # type: ignore[union-attr]
    graph.close()


if __name__ == "__main__":
    install()
    print(*models().values(), sep="\n")
