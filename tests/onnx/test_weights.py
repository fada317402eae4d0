"""On a phone or board a model holds each weight once, in the order that products read."""

import numpy as np
import pytest

import gles_backend as gb
from tests.onnx.support import assert_near, build, runtime


@pytest.mark.parametrize(
    ("body", "weight", "shapes"),
    [
        ("y = Conv(x, w)", (61, 32, 3, 3), [(1, 32, 9, 9), (1, 32, 3, 3), (2, 32, 5, 12)]),
        ("y = Conv(x, w)", (64, 200, 1, 1), [(1, 200, 8, 8), (1, 200, 3, 4), (1, 200, 1, 1)]),
        ("y = Conv<group = 2>(x, w)", (48, 16, 3, 3), [(1, 32, 9, 9), (1, 32, 6, 7)]),
        ("y = ConvTranspose<strides = [2, 2]>(x, w)", (64, 40, 2, 2), [(1, 64, 8, 8)]),
        ("y = Gemm<transB = 1>(x, w)", (62, 256), [(1, 256), (40, 256), (12, 256)]),
        ("t = Transpose(w)\ny = MatMul(x, t)", (62, 256), [(40, 256), (1, 256)]),
        ("y = MatMul(w, x)", (62, 256), [(256, 40), (256, 1)]),
    ],
    ids=["3x3", "1x1", "grouped", "transposed", "Gemm", "MatMul", "on the left"],
)
def test_held_once_for_every_shape(body, weight, shapes, open_device, rng):
    w = rng.standard_normal(weight, "float32")
    model = build(body, {"x": np.zeros(shapes[0], "float32")}, w=w)
    for length in model.graph.input[0].type.tensor_type.shape.dim:
        length.Clear()
    with open_device(limits="raspberry-pi-5", check=False) as device:
        before, session = device.memory_in_use, gb.onnx.Session(model)
        for shape in shapes:
            feeds = {"x": rng.standard_normal(shape, "float32")}
            with gb.profile() as profile:
                assert_near(session.run(None, feeds)[0], runtime(model, feeds)[0])
            assert w.nbytes <= device.memory_in_use - before < 1.1 * w.nbytes
            packs = sum("pack" in step.shader for step in profile.dispatches)
            products = sum("mobile" in step.shader for step in profile.dispatches)
            assert packs <= products, "only the input may be packed in a run"


def test_a_weight_that_other_nodes_read_too(open_device, rng):
    w, x = rng.standard_normal((40, 24), "float32"), rng.standard_normal((40, 24), "float32")
    model = build("y = Gemm<transB = 1>(x, w)\nz = Add(x, w)", {"x": x}, "y z w", w=w)
    with open_device(limits="raspberry-pi-5"):
        results = gb.onnx.Session(model).run(None, {"x": x})
    for ours, expected in zip(results, (x @ w.T, x + w, w), strict=True):
        assert_near(ours, expected)
