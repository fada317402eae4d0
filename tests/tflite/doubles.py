"""The operators of MediaPipe's pose landmark model in NumPy's float64, from LiteRT's schema."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.lib.stride_tricks import sliding_window_view

from tests.tflite.support import RELU6, SAME

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def windows(x, size, given, fill=0):
    """With the axes (image, y, x, channel, tap y, tap x)."""
    steps = given.strideH, given.strideW
    if given.padding == SAME:
        sides = zip(x.shape[1:3], size, steps, strict=True)
        totals = [0, *(max((n - 1) // step * step + taps - n, 0) for n, taps, step in sides), 0]
        x = np.pad(x, [(n // 2, n - n // 2) for n in totals], constant_values=fill)
    return sliding_window_view(x, size, (1, 2))[:, :: steps[0], :: steps[1]]


def convolution(subscripts):
    def run(given, x, w, bias):
        assert given.dilationHFactor == given.dilationWFactor == 1
        return np.einsum(subscripts, windows(x, w.shape[1:3], given), w, optimize=True) + bias

    return run


def resize(given, x, size):
    assert given.halfPixelCenters
    for axis, count in enumerate(size, 1):
        places = (np.arange(count) + 0.5) * x.shape[axis] / count - 0.5
        weights = [np.interp(places, range(len(one)), one) for one in np.eye(x.shape[axis])]
        x = np.moveaxis(np.tensordot(x, weights, (axis, 0)), -1, axis)
    return x


def max_pool(given, x):
    return windows(x, (given.filterHeight, given.filterWidth), given, -np.inf).max((4, 5))


OPERATORS = {
    "ADD": lambda _, a, b: a + b,
    "CONV_2D": convolution("nyxcvu,mvuc->nyxm"),
    "DEPTHWISE_CONV_2D": convolution("nyxcvu,mvuc->nyxc"),
    "DEQUANTIZE": lambda _, x: x.astype("float64"),
    "LOGISTIC": lambda _, x: 1 / (1 + np.exp(-x)),
    "MAX_POOL_2D": max_pool,
    "PAD": lambda _, x, counts: np.pad(x, counts),
    "RESHAPE": lambda _, x, shape: x.reshape(shape),
    "RESIZE_BILINEAR": resize,
}


def with_all_outputs(content):
    """The same model, with the result of every layer as an output."""
    model, builder = schema.ModelT.InitFromPackedBuf(content), flatbuffers.Builder()
    graph = model.subgraphs[0]
    graph.outputs = [
        step.outputs[0] for step in graph.operators if name(model, step) != "DEQUANTIZE"
    ]
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()), graph.outputs


def name(model, step):
    code = model.operatorCodes[step.opcodeIndex]
    return NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]


def run_in_doubles(content, feeds):
    """The outputs. An operator reads from `feeds` whatever is there, even another's result."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph, values = model.subgraphs[0], {}
    fed = {at: x.astype("float64") for at, x in feeds.items()}
    for at, tensor in enumerate(graph.tensors):
        if (data := model.buffers[tensor.buffer].data) is not None:
            values[at] = data.view(["float32", "float16", "int32"][tensor.type]).reshape(
                tensor.shape
            )
    for step in graph.operators:
        given, known = step.builtinOptions, values | fed
        y = OPERATORS[name(model, step)](given, *(known[at] for at in step.inputs))
        activation = getattr(given, "fusedActivationFunction", 0)
        values[step.outputs[0]] = y.clip(*{0: (-np.inf, np.inf), RELU6: (0, 6)}[activation])
    return [values[at] for at in graph.outputs]
