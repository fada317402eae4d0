"""Models that cannot run, and files that are damaged."""

import contextlib
import time
import tracemalloc

import numpy as np
import pytest
from onnx.parser import parse_model

import gles_backend as gb
from tests.tflite.support import (
    TANH,
    Model,
    check,
    classifier,
    codes,
    conv,
    floats,
    invoke,
    options,
)
from tests.tflite.test_weights import layer, sparse


def load(content):
    return gb.tflite.Interpreter(model_content=content)


def test_all_refusals_come_at_once():
    model = Model()
    x, counts = model.input(floats(1, 4, 4, 2)), model.input(np.int32([4, 8]))
    y = model.op("RELU", model.op("L2_POOL_2D", x))
    y = model.op("CONV_2D", model.op("L2_POOL_2D", y), floats(2, 1, 1, 2), None, options=conv())
    outputs = [
        model.op("Mystery", y),
        model.op("ADD", x, x, options=options("Add", fusedActivationFunction=TANH)),
        model.op(
            "FULLY_CONNECTED", x, floats(2, 2), options=options("FullyConnected", weightsFormat=1)
        ),
        model.op("CAST", x, dtype="complex64"),
        model.op("RESHAPE", x, counts),
        model.op("MEAN", counts, [0], dtype="int32"),
    ]
    model.graph.inputs.append(model.tensor((1,), "string", name="words").index)
    with pytest.raises(gb.tflite.UnsupportedError) as caught:
        load(model.content(*outputs))
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "ADD with fused_activation_function=4: node 't8'",
        "CAST with the dtype complex64: node 't11'",
        "FULLY_CONNECTED with weights_format=1: node 't10'",
        "L2_POOL_2D: nodes 't2', 't4'",
        "RESHAPE whose shape is not a constant: node 't12'",
        "ReduceMean of int32 (in MEAN): node 't14'",
        "custom operator 'Mystery': node 't7'",
        "the dtype string: node 'words'",
    ]


def test_what_gives_only_a_shape_or_no_output_is_refused_too():
    model = Model()
    x = model.input(floats(3))
    model.op("CALL_ONCE", outputs=0)
    model.op("SHAPE", model.op("UNIQUE", x), dtype="int32")
    with pytest.raises(gb.tflite.UnsupportedError, match=r"CALL_ONCE: .*\n  UNIQUE: node 't1'$"):
        load(model.content())


def test_an_operator_code_in_either_field():
    for field in ("builtinCode", "deprecatedBuiltinCode"):
        model = Model()
        model.op("MUL", model.input(floats(3)), floats(3, seed=1), options=options("Mul"))
        setattr(model.root.operatorCodes[0], field, 0)
        check(model)
    model.root.operatorCodes[0].builtinCode = 9999
    with pytest.raises(gb.tflite.UnsupportedError, match="builtin operator 9999"):
        load(model.content())


def test_the_other_format_is_named():
    other = parse_model(
        '<ir_version: 9, opset_import: ["": 22]> g (float x) => (float y) {y = Neg(x)}'
    )
    with pytest.raises(gb.ArgumentError, match=r"an ONNX model.*gb\.onnx\.Session"):
        load(other.SerializeToString())
    with pytest.raises(gb.ArgumentError, match=r"a TFLite model.*gb\.tflite\.Interpreter"):
        gb.onnx.Session(classifier().content())


def test_a_cut_file():
    content = classifier().content()
    for length in range(0, len(content) - 8, 13):
        with pytest.raises(gb.ArgumentError, match=r"cut short or damaged|not a TFLite model"):
            load(content[:length])


def test_small_files_cannot_ask_for_much():
    model = Model()
    w = sparse(model, floats(2, 2))
    model.op("DENSIFY", w)
    model.graph.tensors[w.index].shape = [2, 2**28]
    with pytest.raises(gb.ArgumentError, match="is sparse, with over 256 elements for each byte"):
        load(model.content())
    model = Model()
    model.op("FILL", [2**20, 2**20], np.float32(1))
    with pytest.raises(gb.LimitError, match="FILL"):
        load(model.content())


def assorted():
    model = Model()
    x = model.op("QUANTIZE", model.input(floats(2, 6, 9, 8)), dtype="int8", quant=(0.02, 5))
    y = model.op("DEQUANTIZE", layer(model, x, "DEPTHWISE_CONV_2D", "int8", True))
    y = model.op("MUL", y, model.op("DENSIFY", sparse(model, codes("int8", 1, 8) / np.float32(9))))
    y = model.op("PAD", y, [[0, 0], [1, 1], [1, 0], [0, 0]])
    y = model.op("RESIZE_NEAREST_NEIGHBOR", y, [4, 5])
    y = model.op(
        "Convolution2DTransposeBias",
        y,
        floats(1, 2, 2, 8),
        floats(1),
        options=np.int32([1, 2, 2]).tobytes(),
    )
    y = model.op("STRIDED_SLICE", y, [0, 1], [2, 5], [1, 2], options=options("StridedSlice"))
    model.op("RESHAPE", y, [4, -1])
    return model


def damaged(content, seed):
    rng, data = np.random.default_rng(seed), bytearray(content)
    for at in rng.integers(8, len(data) - 4, rng.integers(1, 4)):
        if rng.random() < 0.5:
            data[at] ^= 1 << rng.integers(8)
        else:
            word = rng.choice([0, 1, 2, 5, -1, 2**16, 2**31 - 1, -(2**31)])
            data[at & ~3 : (at & ~3) + 4] = np.int32(word).tobytes()
    return bytes(data)


@pytest.mark.parametrize("make", [classifier, assorted])
@pytest.mark.parametrize(
    ("seeds", "runs"),
    [(range(40), False), pytest.param(range(40, 240), True, marks=pytest.mark.slow)],
)
def test_seeded_damage(make, seeds, runs):
    """It loads and runs, or raises one of the library's errors."""
    model, refused = make(), 0
    load(content := model.content())
    for seed in seeds:
        start, interpreter = time.process_time(), None
        tracemalloc.start()
        try:
            with contextlib.suppress(gb.Error):
                interpreter = load(damaged(content, seed))
            assert tracemalloc.get_traced_memory()[1] < 64 << 20, seed
        finally:
            tracemalloc.stop()
        assert time.process_time() - start < 5, seed
        refused += not interpreter
        if (
            runs
            and interpreter
            and all(
                port["shape"].prod(dtype=float) < 1e5 for port in interpreter.get_output_details()
            )
        ):
            with contextlib.suppress(gb.Error):
                invoke(interpreter, model.feeds)
    assert 0 < refused < len(seeds)
