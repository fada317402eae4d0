"""The nine classic networks that ship with onnx, with random weights for their equal ones."""

import contextlib
import math
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import gles_backend as gb
from gles_backend.onnx.diagnostics import memory_of, plans_of
from tests.onnx.support import IR_VERSION, assert_near, runtime

FOLDER = Path(onnx.__file__).parent / "backend/test/data/light"
SMALL = ["squeezenet", "shufflenet", "inception_v1"]
ALL = [*SMALL, "bvlc_alexnet", "densenet121", "inception_v2", "resnet50", "vgg19", "zfnet512"]


def draw(rng, shape, op, position):
    """Weights that keep the signal alive through many layers."""
    if op in ("Conv", "Gemm", "Reshape") and len(shape) > 1:
        fan_in = math.prod(shape[1:]) if op == "Conv" else shape[-1]
        return (rng.random(shape, np.float32) - 0.5) * math.sqrt(24 / fan_in)
    is_factor = op == "Mul" or (op, position) in [
        ("BatchNormalization", 1),
        ("BatchNormalization", 4),
    ]
    return rng.uniform(*(0.6, 1.2) if is_factor else (-0.2, 0.2), shape).astype("float32")


def randomized(name):
    """The model up to its logits, which a softmax would hide, with its feeds and weights' bytes."""
    model, rng = onnx.load(FOLDER / f"light_{name}.onnx"), np.random.default_rng(0)
    graph, model.ir_version = model.graph, IR_VERSION
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    (image,) = [info for info in graph.input if info.name not in arrays]
    shapes = {key: array.shape for key, array in arrays.items() if array.dtype.kind == "f"}
    nodes, uses = [], {}
    for node in reversed(graph.node):
        if node.op_type == "ConstantOfShape":
            shapes[node.output[0]] = tuple(arrays.pop(node.input[0]))
        elif node.op_type == "Softmax":
            graph.output[0].name = node.input[0]
        else:
            nodes.insert(0, node)
            for position, key in enumerate(node.input):
                uses[key] = (
                    uses[node.output[0]]
                    if node.op_type == "Unsqueeze"
                    else (node.op_type, position)
                )
    arrays |= {key: draw(rng, shape, *uses[key]) for key, shape in shapes.items() if key in uses}
    tensors = [numpy_helper.from_array(array, key) for key, array in arrays.items()]
    graph.CopyFrom(onnx.helper.make_graph(nodes, name, [image], graph.output, tensors))
    # As large as pixels, or an LRN with its alpha of 1e-4 would hardly change them.
    feeds = {image.name: rng.uniform(-128, 128, (1, 3, 224, 224)).astype("float32")}
    return model, feeds, sum(array.nbytes for array in arrays.values())


def check(name):
    model, feeds, weight_bytes = randomized(name)
    (expected,) = runtime(model, feeds)
    assert np.isfinite(expected).all() and expected.std() > 0.05 * np.abs(expected).max()
    with contextlib.closing(gb.Device()) as device:
        session = gb.onnx.Session(model, device)
        assert_near(session.run(None, feeds)[0], expected, 1e-3)
        held = device.memory_in_use + device._driver.pool.idle_bytes
        (plan,) = plans_of(session)
    return max(held, memory_of(plan)) / weight_bytes


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_small(name):
    check(name)


@pytest.mark.large
@pytest.mark.parametrize("name", ALL)
def test_all(name):
    memory_over_weights = check(name)
    assert name != "resnet50" or memory_over_weights <= 1.5
