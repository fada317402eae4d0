"""ResNet-18 and MobileNetV2 with random weights, at full size, against ONNX Runtime.

Under a chip's limits, these supply the shaders that tools/check_chips.py judges.
"""

import numpy as np
import pytest

import gles_backend as gb
from tests.onnx.support import assert_near, attributes, build, runtime

pytestmark = pytest.mark.chips


class Network:
    """Collects nodes in ONNX's text form. Each method takes and returns the name of a value."""

    def __init__(self):
        self.nodes, self.channels = [], {"x": 3}
        self.weights = {"zero": np.zeros(()), "six": np.full((), 6.0)}
        self.rng = np.random.default_rng(0)

    def node(self, op, x, *others, channels=None):
        name = f"v{len(self.nodes)}"
        self.nodes.append(f"{name} = {op}({', '.join([x, *others])})")
        self.channels[name] = channels or self.channels[x]
        return name

    def weight(self, *shape):
        name = f"w{len(self.weights)}"
        terms = np.prod(shape[1:]) if shape[1:] else 100
        self.weights[name] = self.rng.standard_normal(shape) / np.sqrt(terms)
        return name

    def conv(self, x, channels, size=1, stride=1, group=1):
        op = "Conv" + attributes(strides=[stride] * 2, pads=[size // 2] * 4, group=group)
        filters = self.weight(channels, self.channels[x] // group, size, size)
        return self.node(op, x, filters, self.weight(channels), channels=channels)

    def relu6(self, x):
        return self.node("Clip", x, "zero", "six")

    def model(self, last, images):
        pooled = self.node("Flatten", self.node("GlobalAveragePool", last))
        dense = self.weight(1000, self.channels[last]), self.weight(1000)
        scores = self.node("Gemm<transB = 1>", pooled, *dense)
        weights = {name: array.astype(images.dtype) for name, array in self.weights.items()}
        return build("\n".join(self.nodes), {"x": images}, scores, **weights)


def resnet18(net):
    pool = "MaxPool" + attributes(kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net.node(pool, net.node("Relu", net.conv("x", 64, 7, 2)))
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = channels // net.channels[x]
        y = net.conv(net.node("Relu", net.conv(x, channels, 3, stride)), channels, 3)
        shortcut = net.conv(x, channels, 1, stride) if stride > 1 else x
        x = net.node("Relu", net.node("Add", y, shortcut))
    return x


def mobilenet_v2(net):
    x = net.relu6(net.conv("x", 32, 3, 2))
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for channels, blocks, stride in stages:
        for block in range(blocks):
            y = x if channels == 16 else net.relu6(net.conv(x, 6 * net.channels[x]))
            wide = net.channels[y]
            y = net.conv(net.relu6(net.conv(y, wide, 3, 1 if block else stride, wide)), channels)
            x = net.node("Add", x, y) if block else y
    return net.relu6(net.conv(x, 1280))


def make(architecture, images):
    net = Network()
    return net.model(architecture(net), images)


@pytest.mark.parametrize(
    ("dtype", "precision", "tolerance"),
    [("float32", "float32", 1e-4), ("float16", "float32", 1e-2), ("float16", "float16", 1e-2)],
)
@pytest.mark.parametrize("architecture", [resnet18, mobilenet_v2])
def test_scores(architecture, dtype, precision, tolerance, rng):
    images = rng.standard_normal((1, 3, 224, 224), "float32")
    (expected,) = runtime(make(architecture, images), {"x": images})
    feeds = {"x": images.astype(dtype)}
    (scores,) = gb.onnx.Session(make(architecture, feeds["x"]), precision=precision).run(
        None, feeds
    )
    assert scores.dtype == dtype
    assert_near(scores.astype("float32"), expected, tolerance)
