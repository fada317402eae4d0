"""The StableHLO operators that LiteRT's GPU accelerator takes."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import gles_backend as gb
from tests.tflite.support import Model, check, floats, invoke, options, reference

X = floats(2, 3, 1, 4, low=-9, high=9)

# LiteRT's interpreter has no kernels for these. Each has its inputs, options and NumPy's result.
WITHOUT_KERNELS = {
    "STABLEHLO_CBRT": ([X.round()], None, np.cbrt(X.round())),
    "STABLEHLO_CLAMP": ([np.float32([-1]), X, abs(X) / 2], None, X.clip(-1, abs(X) / 2)),
    "STABLEHLO_REMAINDER": ([X, X[::-1] / 3], None, np.fmod(X, X[::-1] / 3)),
    "STABLEHLO_BROADCAST_IN_DIM": (
        [X],
        options("StablehloBroadcastInDim", broadcastDimensions=[3, 0, 1, 4]),
        np.broadcast_to(X.transpose(1, 2, 0, 3)[:, :, None], (3, 5, 6, 2, 4)),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WITHOUT_KERNELS)
def test_beside_numpy(name):
    (inputs, settings, expected), model = WITHOUT_KERNELS[name], Model()
    y = model.op(name, *map(model.input, inputs), options=settings)
    model.graph.tensors[y.index].shape = list(expected.shape)
    with pytest.raises((RuntimeError, ValueError), match=name):
        reference(model.content())
    (result,) = invoke(gb.tflite.Interpreter(model_content=model.content()), model.feeds)
    np.testing.assert_allclose(result, expected, 1e-6, strict=True)


def call(model, subgraph, *inputs, outputs=1):
    settings = schema.StableHLOCompositeOptionsT()
    settings.name, settings.decompositionSubgraphIndex = "any.name", subgraph
    settings.compositeAttributes = [0]
    return model.op("STABLEHLO_COMPOSITE", *inputs, options=settings, outputs=outputs)


def parameters(model, count):
    """Begin a subgraph with so many inputs."""
    model.new_subgraph()
    made = [model.tensor(X.shape) for _ in range(count)]
    model.graph.inputs = [x.index for x in made]
    return made


def test_composites_are_called_twice_and_nest():
    model = Model()
    x = model.input(X)
    first, second = call(model, 1, x, model.planar(model.op("COS", x)), outputs=2)
    call(model, 1, second, first, outputs=2)
    a, b = parameters(model, 2)
    difference = model.op("SUB", a, b, options=options("Sub"))
    model.graph.outputs = [difference.index, call(model, 2, b).index]
    model.op("MUL", *parameters(model, 1), floats(4), options=options("Mul"))
    check(model)


@pytest.mark.parametrize(("called", "message"), [(0, "nest over 16 deep"), (7, "subgraph 7 of 1")])
def test_a_composite_that_calls_itself_or_nothing(called, message):
    model = Model()
    call(model, called, model.input(X))
    with pytest.raises(gb.ArgumentError, match=message):
        gb.tflite.Interpreter(model_content=model.content())


def test_composites_cannot_grow_without_bound():
    model = Model()
    x = model.input(X)
    for level in range(1, 15):
        for _ in range(8):
            x = call(model, level, x)
        (x,) = parameters(model, 1)
    model.op("NEG", x)
    with pytest.raises(gb.ArgumentError, match="over 64 times as large"):
        gb.tflite.Interpreter(model_content=model.content())
