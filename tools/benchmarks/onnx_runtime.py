"""Small ONNX graphs, and whole models beside ONNX Runtime."""

from __future__ import annotations

import math
import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb
from gles_backend.runtime.family import NVIDIA, choose_family

from .harness import OURS, Call, Rows, Work, optional, sample

_GPU_VARIANT = f"{OURS}, GPU shaders"
_MOST_HOST_MEMORY = 1.5  # times the file


class Graph:
    """A model of one input, "x"."""

    def __init__(self) -> None:
        self._onnx = optional("onnx")
        self._nodes: list[Any] = []
        self._weights: list[Any] = []

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._weight(value) for value in inputs]
        output = f"y{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def _weight(self, array: NDArray[Any]) -> str:
        self._weights.append(self._onnx.numpy_helper.from_array(array, f"w{len(self._weights)}"))
        return str(self._weights[-1].name)

    def serialized(self, x: NDArray[Any], output: str) -> bytes:
        helper = self._onnx.helper
        ends = [
            [helper.make_tensor_value_info(*end)] for end in [("x", 1, x.shape), (output, 1, None)]
        ]
        graph = helper.make_graph(self._nodes, "bench", *ends, self._weights)
        opsets = [helper.make_opsetid("", 13), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())

    def in_onnx_runtime(self, x: NDArray[Any], output: str) -> Call:
        runtime = optional("onnxruntime")
        options = runtime.SessionOptions()
        # Its idle threads would otherwise spin on the cores while the others are timed.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = runtime.InferenceSession(self.serialized(x, output), options)
        return partial(session.run, None, {"x": x})


def resnet18(graph: Graph) -> str:
    """With random weights, and its batch norms already folded into the convolutions."""
    seeds = iter(range(100))

    def weights(*shape: int) -> NDArray[Any]:
        scaled: NDArray[Any] = sample(shape, seed=next(seeds)) * math.sqrt(3 / math.prod(shape[1:]))
        return scaled

    def conv(x: str, channels: int, filters: int, side: int, stride: int) -> str:
        arrays = weights(filters, channels, side, side), weights(filters) / 10
        return graph.add("Conv", x, *arrays, strides=[stride] * 2, pads=[side // 2] * 4)

    x = graph.add("Relu", conv("x", 3, 64, 7, 2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = filters // channels
        y = conv(graph.add("Relu", conv(x, channels, filters, 3, stride)), filters, filters, 3, 1)
        shortcut = x if stride == 1 else conv(x, channels, filters, 1, stride)
        x, channels = graph.add("Relu", graph.add("Add", y, shortcut)), filters
    x = graph.add("Flatten", graph.add("GlobalAveragePool", x))
    return graph.add("Gemm", x, weights(1000, 512), weights(1000), transB=1)


def _classify() -> Work:
    graph, x = Graph(), sample((1, 3, 224, 224))
    output = resnet18(graph)
    model, peer = graph.serialized(x, output), graph.in_onnx_runtime(x, output)
    disguised = gb.Device()
    choose_family(disguised, NVIDIA)
    ours, other = (gb.onnx.Session(model, device) for device in (None, disguised))
    (expected,) = peer()
    return Work(
        lambda: ours.run(None, {"x": x})[0],
        expected,
        {"ONNX Runtime": peer, _GPU_VARIANT: partial(other.run, None, {"x": x})},
        {_GPU_VARIANT: 3},
        rtol=0,
        atol=1e-4 * float(np.abs(expected).max()),
    )


_PEAK = """
import re, sys, numpy as np, gles_backend as gb
kilobytes = lambda name: int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
gb.onnx, (gb.zeros((1, 1024)) @ gb.zeros((1024, 1024))).numpy()
before = kilobytes("VmRSS")
gb.onnx.Session(sys.argv[1]).run(None, {"x": np.zeros((1, 1024), "float32")})
print(1024 * (kilobytes("VmHWM") - before))
"""


def _load() -> Work:
    """From a file to the first result. A new process measures what that adds to its memory."""
    graph, x, output = Graph(), sample((1, 1024)), "x"
    for seed in range(115):
        output = graph.add("MatMul", output, sample((1024, 1024), seed=seed) * math.sqrt(3 / 1024))
    file = tempfile.NamedTemporaryFile(suffix=".onnx")  # noqa: SIM115, it lives as long as the row
    size = file.write(graph.serialized(x, output))
    file.flush()
    peak = int(subprocess.check_output([sys.executable, "-c", _PEAK, file.name]))
    print(f"loading {size / 2**20:.0f} MiB: a peak of {peak / size:.2f}x that in host memory")
    if peak > _MOST_HOST_MEMORY * size:
        raise AssertionError(f"the peak may be at most {_MOST_HOST_MEMORY}x the file")

    def first_result(session: Any) -> Any:
        return session(file.name).run(None, {"x": x})[0]

    peer = partial(first_result, optional("onnxruntime").InferenceSession)
    return Work(partial(first_result, gb.onnx.Session), peer(), {"ONNX Runtime": peer}, atol=1e-4)


def rows() -> Rows:
    if not (optional("onnx") and optional("onnxruntime")):
        return {}
    classify = {"ResNet-18, batch 1": _classify} if gb.default_device().is_software else {}
    return {**classify, "loading a 460 MiB model": _load}
