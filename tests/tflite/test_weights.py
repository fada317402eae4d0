"""Quantized models, and weights in float16, int4 or a sparse form."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import gles_backend as gb
from tests.tflite.support import (
    RELU,
    RELU6,
    SAME,
    Model,
    check,
    codes,
    conv,
    depthwise,
    floats,
    invoke,
    options,
    pool,
    reference,
)

LAYERS = {  # the weights' shape, their axis of channels, and the options
    "CONV_2D": ((64, 3, 3, 8), 0, conv((2, 1), SAME, RELU6)),
    "DEPTHWISE_CONV_2D": ((1, 3, 3, 8), 3, depthwise()),
    "FULLY_CONNECTED": ((64, 72), 0, options("FullyConnected", fusedActivationFunction=RELU)),
    "TRANSPOSE_CONV": ((5, 3, 3, 8), 0, options("TransposeConv", strideH=2, strideW=2)),
}


def zero(dtype, signed):
    return signed + 128 * (dtype == "uint8")


def layer(model, x, name, dtype, per_channel):
    shape, axis, settings = LAYERS[name]
    scales = floats(shape[axis] if per_channel else 1, low=0.002, high=0.004)
    w = model.constant(codes(dtype, *shape), (scales, 120 if dtype == "uint8" else 0, axis))
    bias = model.constant(codes("int16", shape[axis]).astype("int32") // 8, (scales * 0.02, 0))
    inputs = ([2, 12, 18, 5], w, x, bias) if name == "TRANSPOSE_CONV" else (x, w, bias)
    quant = (0.05, zero(dtype, -9))
    return model.op(name, *inputs, options=settings, dtype=dtype, quant=quant, version=3)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n != "CONV_2D")) for n in LAYERS]
)
@pytest.mark.parametrize(("dtype", "per_channel"), [("uint8", 0), ("int8", 0), ("int8", 1)])
def test_quantized_layer(name, dtype, per_channel):
    model = Model()
    layer(
        model,
        model.input(codes(dtype, 2, 6, 9, 8), (0.02, zero(dtype, 5))),
        name,
        dtype,
        per_channel,
    )
    (y,) = invoke(check(model, steps=1), model.feeds)
    assert len(np.unique(y)) > 50


OTHER, OWN, SAME_CODES = "other", (0.04, -20), (0.03, 5)
OTHERS = {  # further inputs, options, and the result's scale and signed zero point
    "ADD": ([OTHER], options("Add", fusedActivationFunction=RELU), OWN),
    "SUB": ([OTHER], options("Sub"), OWN),
    "MUL": ([OTHER], options("Mul"), OWN),
    "PRELU": ([OTHER], None, OWN),
    "AVERAGE_POOL_2D": ([], pool((3, 3), (2, 2)), SAME_CODES),
    "MAX_POOL_2D": ([], pool((3, 3), (2, 2), SAME, RELU), SAME_CODES),
    "MEAN": ([[1, 2]], options("Reducer", keepDims=True), (0.005, 3)),
    "SUM": ([[3]], options("Reducer"), (0.1, 3)),
    "RELU": ([], None, (0.01, -128)),
    "RELU6": ([], None, OWN),
    "LEAKY_RELU": ([], options("LeakyRelu", alpha=0.2), OWN),
    "HARD_SWISH": ([], None, OWN),
    "LOGISTIC": ([], None, (1 / 256, -128)),
    "TANH": ([], None, (1 / 128, 0)),
    "SOFTMAX": ([], options("Softmax", beta=1.0), (1 / 256, -128)),
    "QUANTIZE": ([], None, OWN),
    "PAD": ([[[0, 0], [1, 2], [0, 1], [2, 0]]], None, SAME_CODES),
    "RESHAPE": ([[-1, 12]], None, SAME_CODES),
    "RESIZE_BILINEAR": ([[12, 18]], options("ResizeBilinear", halfPixelCenters=True), SAME_CODES),
}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("name", OTHERS)
def test_quantized_operator(name, dtype):
    model, (rest, settings, (scale, offset)) = Model(), OTHERS[name]
    quant = (SAME_CODES[0], zero(dtype, SAME_CODES[1]))
    x = model.planar(model.input(codes(dtype, 2, 6, 9, 8), quant), dtype=dtype, quant=quant)
    if rest == [OTHER]:
        rest = [model.input(codes(dtype, 1, 1, 8), (0.01, zero(dtype, -7)))]
    model.op(name, x, *rest, options=settings, dtype=dtype, quant=(scale, zero(dtype, offset)))
    check(model, steps=int(name not in ("MAX_POOL_2D", "PAD", "RESHAPE")))


@pytest.mark.parametrize(
    ("name", "rest", "settings"),
    [
        ("RESHAPE", [[-1, 12]], None),
        *(
            pytest.param(name, *OTHERS[name][:2], marks=pytest.mark.slow)
            for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "PAD", "RESIZE_BILINEAR")
        ),
        pytest.param("MAXIMUM", [OTHER], None, marks=pytest.mark.slow),
    ],
)
def test_operators_that_do_not_rescale_keep_the_codes(name, rest, settings):
    model = Model()
    x = model.planar(model.input(codes("int8", 2, 6, 9, 8), OWN), dtype="int8", quant=OWN)
    if rest == [OTHER]:
        rest = [model.constant(codes("int8", 8), (0.01, -7))]
    y = model.op(name, x, *rest, options=settings, dtype="int8", quant=SAME_CODES)
    check(model, y, steps=int(name in ("AVERAGE_POOL_2D", "RESIZE_BILINEAR")))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("QUANTIZE", "QUANTIZE to int32"),
        ("EMBEDDING_LOOKUP", "a uint8 table and a float output"),
        ("SUM", "SUM of int16"),
    ],
)
def test_dtypes_that_are_refused(name, message):
    model = Model()
    if name == "QUANTIZE":
        model.op(name, model.input(codes("int16", 4), (0.1, 0)), dtype="int32", quant=(0.01, 0))
    elif name == "SUM":
        model.op(name, model.input(codes("int16", 4)), [0], dtype="int16")
    else:
        model.op(name, model.input(np.int32([1])), model.constant(codes("uint8", 3, 4), (0.1, 0)))
    with pytest.raises(gb.onnx.UnsupportedError, match=message):
        gb.tflite.Interpreter(model_content=model.content())


@pytest.mark.slow
def test_concatenation_rescales():
    model = Model()
    parts = [model.input(codes("uint8", 3, 4, seed=n), (0.02 * n, 100 + n)) for n in (1, 2)]
    settings = options("Concatenation", axis=1)
    model.op("CONCATENATION", *parts, options=settings, dtype="uint8", quant=(0.04, 102))
    check(model, steps=1)


@pytest.mark.parametrize(
    ("dtype", "quant"),
    [("uint8", (0.02, 99)), ("int8", ([0.02, 0.03, 0.5], 0, 3)), ("int16", (0.02, 0))],
)
def test_float_ends(dtype, quant):
    model = Model()
    coded = model.op(
        "QUANTIZE", model.planar(model.input(floats(1, 4, 5, 3) * 2)), dtype=dtype, quant=quant
    )
    model.graph.tensors[coded.index].shape = [1, 4, 5, 3]
    check(model, coded, model.op("DEQUANTIZE", coded))


def test_float_inputs_are_not_quantized_to_meet_int8_weights():
    """So the reference is the model with those weights expanded."""
    w, scales, results = codes("int8", 80, 64), floats(80, low=0.002, high=0.004), []
    for make in (gb.tflite.Interpreter, reference):
        model = Model()
        weights = w * scales[:, None] if make is reference else model.constant(w, (scales, 0))
        x = model.input(floats(2, 64))
        model.op("FULLY_CONNECTED", x, weights, None, options=options("FullyConnected"))
        content = model.content()
        results += invoke(make(content) if make is reference else make(None, content), model.feeds)
    np.testing.assert_allclose(*results, atol=1e-5)


def test_int4_weights():
    model, w = Model(), (codes("int8", 3, 5) // 19).ravel()
    nibbles = np.append(w, np.int8(0)).view("uint8") & 15
    weights = model.constant(
        nibbles[::2] | nibbles[1::2] << 4, (0.1, 0), shape=(3, 5), dtype="int4"
    )
    x, settings = model.input(codes("int8", 4, 5), (0.02, 1)), options("FullyConnected")
    model.op("FULLY_CONNECTED", x, weights, None, options=settings, dtype="int8", quant=(0.03, 0))
    check(model, steps=1)


def sparse(model, dense, block=1):
    """The last axis is compressed, in blocks of rows."""
    *outer, length = dense.shape
    runs = dense.reshape(-1, block, length)
    kept = [np.flatnonzero(run.any(0)) for run in runs]
    values = np.concatenate(
        [run[:, places].T.ravel() for run, places in zip(runs, kept, strict=True)]
    )
    level, form = schema.DimensionMetadataT(format=1), schema.SparsityParametersT()
    level.arraySegmentsType, level.arrayIndicesType = 1, 3
    level.arraySegments = schema.Int32VectorT(list(itertools.accumulate(map(len, kept), initial=0)))
    level.arrayIndices = schema.Uint8VectorT(np.concatenate(kept).astype("uint8"))
    outer[-1] //= block
    form.dimMetadata = [*(schema.DimensionMetadataT(denseSize=n) for n in outer), level]
    if block > 1:
        form.blockMap = [len(outer) - 1]
        form.dimMetadata.append(schema.DimensionMetadataT(denseSize=block))
    form.traversalOrder = list(range(len(form.dimMetadata)))
    return model.constant(values, shape=dense.shape, sparsity=form)


@pytest.mark.parametrize(("dtype", "block"), [("float32", 1), ("float16", 1), ("float16", 2)])
def test_sparse_weights(dtype, block):
    model, dense = Model(), (floats(3, 4, 6) * (floats(3, 4, 6, seed=1) > 1)).astype(dtype)
    w = model.op("DENSIFY", sparse(model, dense, block), dtype=dtype)
    w = model.op("DEQUANTIZE", w) if dtype == "float16" else w
    model.op("ADD", model.input(np.zeros(6, "float32")), w, options=options("Add"))
    assert (invoke(check(model), model.feeds)[0] == dense).all()
