"""Each builtin operator beside LiteRT's reference kernels."""

from dataclasses import dataclass

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.tflite.operators import OPERATORS
from tests.tflite.support import (
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Model,
    check,
    conv,
    depthwise,
    floats,
    options,
    pool,
)
from tests.tflite.test_stablehlo import WITHOUT_KERNELS

# The cases of the switch in `tflite::gpu::NewOperationParser`, as compiled into MediaPipe 0.10.21.
GPU_DELEGATE = """ABS ADD ADD_N AVERAGE_POOL_2D BATCH_MATMUL CAST CONCATENATION CONV_2D COS CUMSUM
    DENSIFY DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE DIV ELU EQUAL EXP FLOOR FLOOR_DIV FLOOR_MOD
    FULLY_CONNECTED GATHER GELU GREATER GREATER_EQUAL HARD_SWISH LEAKY_RELU LESS LESS_EQUAL LOG
    LOGICAL_AND LOGISTIC LSTM MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL ONE_HOT
    PACK PAD PADV2 POW PRELU QUANTIZE REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RELU_N1_TO_1
    RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SELECT SELECT_V2 SIGN SIN SLICE SOFTMAX
    SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH TILE
    TRANSPOSE TRANSPOSE_CONV UNPACK""".split()
# And the further cases of that switch in the GPU accelerator of ai-edge-litert 2.4.1.
GPU_DELEGATE += """ARG_MAX ATAN2 BITCAST BITWISE_XOR CEIL DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP
    LOGICAL_NOT LOGICAL_OR REDUCE_ALL REDUCE_ANY REVERSE_V2 RIGHT_SHIFT ROUND
    STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CBRT STABLEHLO_CLAMP STABLEHLO_COMPOSITE
    STABLEHLO_REMAINDER STABLEHLO_SHIFT_LEFT TOPK_V2""".split()


@dataclass
class Fed:
    array: np.ndarray


X, Y = Fed(floats(2, 6, 10, 4, low=-7, high=7)), Fed(floats(2, 6, 10, 4, seed=1))
POSITIVE, WHOLE = Fed(abs(Y.array) + 0.1), Fed(X.array.round())
INTS, FLAGS = Fed(X.array.astype("int32")), Fed(X.array > 0)
CUBE, DIVISORS = Fed(floats(2, 3, 5)), np.int32([3, -3, 2, -5])
PADS, ONE = [[0, 1], [2, 0], [1, 3], [0, 2]], np.float32(1)
CASES = []


def case(name, *inputs, **settings):
    marks = [] if name in ("CONV_2D", "STRIDED_SLICE", "PRELU", "TRANSPOSE") else pytest.mark.slow
    number = sum(other.values[0] == name for other in CASES)
    CASES.append(pytest.param(name, inputs, settings, id=f"{name}-{number}", marks=marks))


for name in """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1
    RELU_N1_TO_1 SIGN SIN SQUARE TANH""".split():
    case(name, X)
for name in ("LOG", "RSQRT", "SQRT"):
    case(name, POSITIVE)
for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD"):
    case(name, X, np.float32([1.5, -0.75, 2, -3]))
for name in ("ADD", "SUB", "MUL", "DIV"):
    case(name, X, POSITIVE, options=options(name.title(), fusedActivationFunction=RELU6))
    case(name, floats(10, 1), POSITIVE, options=options(name.title()))
    case(name, INTS, DIVISORS, options=options(name.title()), dtype="int32")
for name in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"):
    case(name, WHOLE, ONE, dtype="bool")
for name in ("FLOOR_DIV", "FLOOR_MOD"):
    case(name, INTS, DIVISORS, dtype="int32")
for name in ("LOGICAL_AND", "LOGICAL_OR"):
    case(name, FLAGS, Y.array > 0, dtype="bool")
case("ADD", X, floats(3, 1, 1, 1, 4), options=options("Add"))
case("LOGICAL_NOT", FLAGS, dtype="bool")
case("ROUND", Fed(WHOLE.array / 2))
case("POW", POSITIVE, Y)
case("PRELU", X, floats(1, 1, 4))
case("ADD_N", X, Y, X)
case("LEAKY_RELU", X, options=options("LeakyRelu", alpha=0.3))
case("SELECT", FLAGS, X, Y)
case("SELECT", np.array([True, False]), X, Y)
case("SELECT", np.array([True]), Fed(np.array(ONE)), -ONE)
case("SELECT_V2", Fed(FLAGS.array[0, 0]), X, ONE)
case("DEQUANTIZE", Fed(X.array.astype("float16")))
for dtype in ("int32", "int64", "bool"):
    case("CAST", Fed(WHOLE.array * 0.7), dtype=dtype)
case("CAST", INTS)
case("ATAN2", WHOLE, Fed(Y.array.round()))
for dtype in ("int32", "int8", "uint8", "int16", "uint32"):
    wide = Fed((X.array * 3e8).astype("int64").astype(dtype))
    case("BITWISE_XOR", wide, DIVISORS.astype(dtype), dtype=dtype)
    case("RIGHT_SHIFT", wide, np.array([0, 3, 40, -2]).astype(dtype), dtype=dtype)
case("STABLEHLO_SHIFT_LEFT", INTS, abs(INTS.array) * 3, dtype="int32")
case("BITCAST", X, dtype="int32")
case("BITCAST", X, dtype="uint8")
case("BITCAST", Fed(INTS.array.astype("int8")), dtype="uint32")
for size, start in [
    ((1, 2, 10, 4), [1, 3, 0, 0]),
    ((2, 3, 4, 1), [5, -1, 9, 2]),
    (Y.array.shape, [1] * 4),
]:
    case("DYNAMIC_UPDATE_SLICE", X, Fed(floats(*size, seed=2)), Fed(np.int32(start)))

for flag in (False, True):
    case("GELU", X, options=options("Gelu", approximate=flag))
    case("CUMSUM", Y, 2 + flag, options=options("Cumsum", exclusive=flag, reverse=flag))
    case("SOFTMAX", X, options=options("Softmax", beta=0.5 if flag else 1.0))
    case("MIRROR_PAD", X, PADS, options=options("MirrorPad", mode=int(flag)))
    for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        case(name, Y, [-1] if flag else [1, 0, 1], options=options("Reducer", keepDims=flag))
    layer = options("FullyConnected", keepNumDims=flag, fusedActivationFunction=RELU)
    case(
        "FULLY_CONNECTED",
        Y,
        floats(7, 4 if flag else 40),
        None if flag else floats(7),
        options=layer,
    )
    case(
        "BATCH_MATMUL",
        CUBE,
        floats(*(4, 3) if flag else (5, 4)),
        options=options("BatchMatMul", adjX=flag, adjY=flag),
    )
case("BATCH_MATMUL", Y, X, options=options("BatchMatMul", adjY=True))
case("L2_NORMALIZATION", Fed(Y.array * (X.array[..., :1] > 0)), options=options("L2Norm"))
for name in ("REDUCE_ANY", "REDUCE_ALL"):
    case(name, FLAGS, [3], options=options("Reducer"), dtype="bool")
case("ARG_MAX", WHOLE, 3, options=options("ArgMax", outputType=2), dtype="int32")
case("ARG_MIN", WHOLE, 1, options=options("ArgMin", outputType=4), dtype="int64")

case("CONV_2D", Y, floats(5, 3, 2, 4), floats(5), options=conv((2, 3), SAME, RELU_N1_TO_1))
case("CONV_2D", Y, floats(6, 2, 3, 2), floats(6), options=conv((1, 1), VALID, 0, (3, 2)))
case("CONV_2D", Y, Fed(floats(5, 1, 1, 4)), Fed(floats(5)), options=conv((4, 4)))
case("DEPTHWISE_CONV_2D", Y, floats(1, 3, 3, 4), floats(4), options=depthwise((2, 2), SAME, RELU))
case(
    "DEPTHWISE_CONV_2D",
    Y,
    floats(1, 2, 3, 8),
    floats(8),
    options=depthwise(dilation=(2, 1), multiplier=2),
)
for padding, size, taps in [(SAME, [12, 30], 4), (SAME, [11, 28], 1), (VALID, [14, 31], 3)]:
    layer = options(
        "TransposeConv", padding=padding, strideH=2, strideW=3, fusedActivationFunction=padding
    )
    case(
        "TRANSPOSE_CONV",
        [2, *size, 3],
        floats(3, taps, taps, 4),
        Y,
        floats(3),
        options=layer,
        version=3,
    )
for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
    case(name, X, options=pool((3, 4), (2, 3), SAME, RELU6))
    case(name, X, options=pool((2, 3), (3, 2), VALID))
    case(name, X, options=pool((1, 1), (6, 5)))
for corners, centres in [(False, False), (True, False), (False, True)]:
    places = {"alignCorners": corners, "halfPixelCenters": centres}
    for size in ([11, 4], [1, 25]):
        case("RESIZE_BILINEAR", Y, size, options=options("ResizeBilinear", **places))
    # Among these are sizes at which float32 misses a whole place.
    for size in ([11, 4], [1, 25], [74, 82], [47, 94], [83, 163]):
        case("RESIZE_NEAREST_NEIGHBOR", X, size, options=options("ResizeNearestNeighbor", **places))

case("SHAPE", X, options=options("Shape", outType=2), dtype="int32")
case("RESHAPE", X, [3, -1, 5])
case("RESHAPE", X, options=options("Reshape", newShape=[2, 6, 10, 4]))
case("SQUEEZE", Fed(floats(1, 3, 1, 2)), options=options("Squeeze", squeezeDims=[-2]))
case("SQUEEZE", Fed(floats(1, 3, 1, 2)), options=options("Squeeze"))
case("EXPAND_DIMS", X, -2)
for order in ([0, 2, 3, 1], [0, 3, 1, 2], [3, 1, 0, 2]):
    case("TRANSPOSE", X, order)
case("BROADCAST_TO", Fed(floats(3, 1)), [2, 3, 4], version=2)
case("FILL", [2, 3], Fed(np.array(ONE)))
case("TILE", X, [1, 2, 1, 3])
for axis in (1, -1):
    case("CONCATENATION", X, Y.array, Y, options=options("Concatenation", axis=axis))
    case("PACK", X, Y, options=options("Pack", valuesCount=2, axis=axis))
    case("SPLIT", axis, X, options=options("Split", numSplits=2), outputs=2)
    case("SPLIT_V", X, [1, -1, 2], axis, options=options("SplitV", numSplits=3), outputs=3)
    case("ONE_HOT", INTS, 5, 3 * ONE, -ONE, options=options("OneHot", axis=axis))
    case("GATHER", X, Fed(np.int32([[3, 0], [1, 1]])), options=options("Gather", axis=axis))
    case("GATHER", X, [[3, 0, 2], [1, 1, 0]], options=options("Gather", axis=axis, batchDims=1))
case("UNPACK", X, options=options("Unpack", num=4, axis=3), outputs=4)
case("SLICE", X, [1, 2, 0, 1], [1, -1, 7, 2])
case("REVERSE_V2", X, [2])
case("PAD", X, PADS)
case("PADV2", X, PADS, np.float32([2.5]))
case("DEPTH_TO_SPACE", Fed(floats(2, 3, 5, 12)), options=options("DepthToSpace", blockSize=2))
case("SPACE_TO_DEPTH", X, options=options("SpaceToDepth", blockSize=2))
case("EMBEDDING_LOOKUP", Fed(np.int32([4, 0, 4])), floats(5, 3))
case("GATHER_ND", X, Fed(np.int32([[1, 5], [0, 2]])))
case("TOPK_V2", CUBE, 2, dtype=["float32", "int32"])
for begin, end, strides, masks in [
    ([0, -1, 8, 1], [9, -99, 1, 3], [1, -2, -3, 1], {}),
    (
        [1, 3, -2, 1],
        [0, 0, 0, 0],
        [1, 1, 1, -1],
        {"beginMask": 8, "endMask": 11, "shrinkAxisMask": 4},
    ),
    ([1, 0, 0, 1], [2, 0, 0, 3], [1, 1, 1, 1], {"ellipsisMask": 2, "newAxisMask": 4}),
    ([0, 2, 3, 1], [1, 3, 4, 2], [1, 1, 2, 1], {"offset": True}),
    ([0, 2, 10, 3], [1, -2, -3, -3], [1, -1, -1, -1], {"offset": True}),
    ([1, 4], [2, 2], [1, 1], {}),
]:
    case("STRIDED_SLICE", X, begin, end, strides, options=options("StridedSlice", **masks))


@pytest.mark.parametrize(("name", "inputs", "settings"), CASES)
def test_operator(name, inputs, settings):
    """An image comes once as the model's input, and once from a layer, in the other order."""
    model, outputs = Model(), []
    given = [model.input(x.array) if isinstance(x, Fed) else x for x in inputs]
    is_image = [isinstance(x, Fed) and (x.array.ndim, x.array.dtype) == (4, "f4") for x in inputs]
    planar = [model.planar(x) if flag else x for x, flag in zip(given, is_image, strict=True)]
    for operands in [given, planar][: 1 + any(is_image)]:
        made = model.op(name, *operands, **settings)
        outputs += made if isinstance(made, list) else [made]
    check(model, *outputs)


def test_every_operator_has_a_case():
    builtins = {name for name in OPERATORS if not name.startswith("custom")}
    elsewhere = {"DENSIFY", "LSTM", "QUANTIZE"}  # below, and in test_weights.py
    elsewhere |= {"STABLEHLO_COMPOSITE", *WITHOUT_KERNELS}
    assert {case.values[0] for case in CASES} | elsewhere == builtins >= set(GPU_DELEGATE)


def test_shape_arithmetic_is_done_at_load():
    model = Model()
    x = model.input(CUBE.array)
    shape = model.op("SHAPE", x, options=options("Shape", outType=2), dtype="int32")
    one = options("StridedSlice", shrinkAxisMask=1)
    first = model.op("STRIDED_SLICE", shape, [0], [1], [1], options=one, dtype="int32")
    half = model.op("FLOOR_DIV", first, 2, dtype="int32")
    packing = options("Pack", valuesCount=2)
    model.op("RESHAPE", x, model.op("PACK", half, -1, options=packing, dtype="int32"))
    check(model)


def lstm(peepholes=False, coupled=False, projection=False, normalized=False, clip=0.0):
    model, cells, size = Model(), 6, 3 if projection else 6

    def four(*shape, seed):
        return [None if coupled and not at else floats(*shape, seed=seed + at) for at in range(4)]

    x = model.input(floats(2, 5))
    inputs = [x, *four(cells, 5, seed=0), *four(cells, size, seed=4)]
    inputs += [*(four(cells, seed=8)[:3] if peepholes else [None] * 3), *four(cells, seed=12)]
    inputs += [floats(size, cells), floats(size)] if projection else [None, None]
    inputs += [model.tensor((2, length), isVariable=True) for length in (size, cells)]
    inputs += four(cells, seed=16) if normalized else []
    settings = options("LSTM", fusedActivationFunction=TANH, cellClip=clip, projClip=clip)
    model.op("LSTM", *inputs, options=settings)
    return model


@pytest.mark.slow
@pytest.mark.parametrize(
    "form", ["", "peepholes clip", "coupled projection", "peepholes projection normalized clip"]
)
def test_lstm_keeps_its_state(form):
    model = lstm(**dict.fromkeys(form.split(), 0.8))
    interpreter, feeds = check(model, runs=3), {"t0": model.feeds[0]}
    interpreter.reset_all_variables()
    first, second = (interpreter.run(None, feeds)[0] for _ in range(2))
    interpreter.reset_all_variables()
    assert (interpreter.run(None, feeds)[0] == first).all() and (first != second).any()


def test_lstm_state_is_not_broadcast_to_another_batch():
    interpreter = gb.tflite.Interpreter(model_content=lstm().content())
    interpreter.resize_tensor_input(0, [1, 5])
    with pytest.raises(gb.ArgumentError, match="not for a batch of 1"):
        interpreter.allocate_tensors()


@pytest.mark.slow
@pytest.mark.parametrize("is_fed", [False, True])
def test_basic_lstm(is_fed):
    model = Model()
    x = model.input(floats(2, 5))
    output, cell = (
        model.input(floats(2, 3, seed=n)) if is_fed else model.tensor((2, 3), isVariable=True)
        for n in range(2)
    )
    settings = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    made = model.op(
        "LSTM", x, output, floats(12, 8), floats(12), cell, options=settings, outputs=4, version=2
    )
    check(model, *made[:2], runs=3)
