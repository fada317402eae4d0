"""LiteRT's interface, and what the translation costs."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.runtime.family import family_of
from tests.tflite.support import (
    RELU6,
    SAME,
    VALID,
    Model,
    check,
    classifier,
    codes,
    conv,
    depthwise,
    floats,
    invoke,
    options,
    reference,
)
from tests.tflite.test_weights import layer


@pytest.fixture
def both():
    content = classifier().content()
    return gb.tflite.Interpreter(model_content=content), reference(content)


def assert_same_details(ours, theirs):
    for own, other in zip(ours, theirs, strict=True):
        other["quantization_parameters"].pop("block_size", None)
        np.testing.assert_equal(own, other)


def test_details_are_litert_s():
    model = Model()
    x = model.input(codes("uint8", 2, 3), (0.5, 7), shapeSignature=[-1, 3])
    y = model.op("DEQUANTIZE", x)
    model.graph.tensors[y.index].shapeSignature = [-1, 3]
    ours, theirs = check(model), reference(model.content())
    assert_same_details(ours.get_input_details(), theirs.get_input_details())
    assert_same_details(ours.get_output_details(), theirs.get_output_details())


def test_resizing(both):
    feeds = {0: floats(3, 24, 32, 3)}
    for interpreter in both:
        interpreter.resize_tensor_input(0, [3, 24, 32, 3], strict=True)
        interpreter.allocate_tensors()
    ours, theirs = both
    assert_same_details(ours.get_output_details(), theirs.get_output_details())
    np.testing.assert_allclose(invoke(ours, feeds), invoke(theirs, feeds), atol=1e-5)
    with pytest.raises(gb.ArgumentError, match="the signature of 'image'"):
        ours.resize_tensor_input(0, [3, 12, 32, 3], strict=True)
    ours.resize_tensor_input(0, [1, 24, 32, 4])
    with pytest.raises(
        gb.ArgumentError, match=r"cannot take inputs of shape \(1, 24, 32, 4\): CONV"
    ):
        ours.allocate_tensors()
    np.testing.assert_allclose(invoke(ours, {}), invoke(theirs, feeds), atol=1e-5)


def test_every_way_to_run(both, tmp_path):
    (ours, theirs), x = both, floats(1, 24, 32, 3)
    (expected,), path = invoke(theirs, {0: x}), tmp_path / "model.tflite"
    path.write_bytes(classifier().content())
    (on_device,) = gb.tflite.Interpreter(path).run_on_device(["scores"], {"image": gb.asarray(x)})
    results = [
        on_device.numpy(),
        *ours.run(None, {"image": x}),
        *invoke(ours, {0: gb.asarray(x)}),
        ours.get_signature_runner()(image=x)["scores"],
    ]
    np.testing.assert_allclose(results, [expected] * 4, atol=1e-5)


@pytest.mark.slow
def test_float16(both):
    halved = gb.tflite.Interpreter(model_content=classifier().content(), precision="float16")
    (y,), (expected,) = (invoke(each, {0: floats(1, 24, 32, 3)}) for each in (halved, both[1]))
    assert y.dtype == "float32" and 1e-7 < abs(y - expected).max() < 1e-2


def test_tensors_are_copied(both):
    ours, x = both[0], floats(1, 24, 32, 3)
    ours.set_tensor(0, x)
    x[...] = ours.get_tensor(0)[...] = 0
    assert (ours.get_tensor(0) == floats(1, 24, 32, 3)).all()


def test_an_input_that_is_also_an_output_gives_its_latest_value():
    model = Model()
    x = model.input(floats(3))
    ours = check(model, x, model.op("NEG", x))
    ours.set_tensor(x.index, floats(3, seed=1))
    assert (ours.get_tensor(x.index) == floats(3, seed=1)).all()


def test_signatures_of_several_subgraphs():
    model = Model()
    for key in ("NEG", "ABS"):
        x = model.input(floats(2), shapeSignature=[-1])
        model.sign(key, {"self": x}, {"y": model.op(key, x)})
        model.new_subgraph() if key == "NEG" else None
    ours = gb.tflite.Interpreter(model_content=model.content())
    assert ours.get_signature_list() == reference(model.content()).get_signature_list()
    runner, x = ours.get_signature_runner("ABS"), floats(5)
    assert (runner(self=x)["y"] == abs(x)).all()
    assert runner.get_output_details()["y"]["shape"] == [5]
    assert (ours.get_signature_runner("NEG")(self=x)["y"] == -x).all()
    with pytest.raises(gb.ArgumentError, match="choose from 'NEG', 'ABS'"):
        ours.get_signature_runner()
    with pytest.raises(gb.ArgumentError, match=r"takes \['self'\], but got \['x'\]"):
        runner(x=x)


def test_names_may_be_empty_or_the_same():
    model = Model()
    a, b = model.input(floats(3)), model.input(floats(3, seed=1))
    y = model.op("SUB", a, b, options=options("Sub"))
    for name in ("", "same"):
        for tensor in model.graph.tensors:
            tensor.name = name
        check(model, y, a, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.invoke(), "'image' has no value"),
        (lambda it: it.set_tensor(0, np.zeros((1, 24, 32, 3))), "is float64, but the model takes"),
        (lambda it: it.set_tensor(0, floats(24, 32, 3)), r"takes \(1, 24, 32, 3\)"),
        (lambda it: it.set_tensor(1, floats(3)), "tensor 1 is not an input"),
        (lambda it: it.get_tensor(3), "tensor 3 is not kept"),
        (lambda it: it.get_tensor(it.get_output_details()[0]["index"]), "needs invoke"),
        (lambda it: it.run(None, {}), "'image' is missing"),
        (lambda it: it.run("scores", {}), "a list of output names"),
        (lambda it: type(it)(), "give either"),
        (lambda it: type(it)("no such file"), "cannot read no such file"),
    ],
)
def test_wrong_calls(both, call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call(both[0])


@pytest.fixture
def unlimited(open_device):
    """Phones also pack operands, in dispatches of their own."""
    with open_device(limits="native"):
        yield


def dispatches(interpreter, feeds):
    with gb.profile() as profile:
        invoke(interpreter, feeds)
    return len(profile.dispatches)


def test_a_quantized_layer_is_one_dispatch(unlimited):
    model = Model()
    y = model.input(codes("int8", 2, 6, 9, 8), (0.02, 5))
    y = model.op("PAD", y, [[0, 0], [1, 0], [0, 1], [0, 0]], dtype="int8", quant=(0.02, 5))
    for name in ("DEPTHWISE_CONV_2D", "DEPTHWISE_CONV_2D", "CONV_2D"):
        y = layer(model, y, name, "int8", True)
    interpreter = gb.tflite.Interpreter(model_content=model.content())
    assert dispatches(interpreter, model.feeds) <= 3 + 2  # and one at each end for the codes


def test_a_layer_is_one_dispatch_with_its_padding_residual_and_activation(unlimited):
    model = Model()
    x = model.op(
        "CONV_2D", model.input(floats(1, 8, 8, 3)), floats(8, 1, 1, 3), floats(8), options=conv()
    )
    y = model.op("PAD", x, [[0, 0], [2, 0], [1, 1], [0, 0]])
    y = model.op(
        "DEPTHWISE_CONV_2D", y, floats(1, 3, 3, 8), floats(8), options=depthwise((1, 1), VALID)
    )
    y = model.op("CONV_2D", y, floats(12, 1, 1, 8) / 8, floats(12), options=conv((1, 1), SAME))
    wider = model.op("PAD", x, [[0, 0], [0, 0], [0, 0], [0, 4]])
    y = model.op("RELU", model.op("ADD", wider, y, options=options("Add")))
    model.op("CONV_2D", y, floats(1, 1, 1, 12) / 8, floats(1), options=conv((1, 1), SAME, RELU6))
    family = family_of(gb.default_device())
    joins_depthwise_and_pointwise = family.stages_tiles and family.has_spare_registers
    assert dispatches(check(model), model.feeds) == 4 - joins_depthwise_and_pointwise
