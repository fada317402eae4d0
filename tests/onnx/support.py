"""Making small models, and running them beside ONNX Runtime."""

import functools
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import gles_backend as gb

IR_VERSION = 10


def parse(text, opset=21, **weights):
    """A model from ONNX's text form: `(float[n] x) => (float[n] y) { y = Relu(x) }`."""
    header = f'<ir_version: {IR_VERSION}, opset_import: ["": {opset}, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header} graph {text}")
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def build(body, feeds, outputs="y", opset=21, **weights):
    """A model of these nodes, whose inputs are like `feeds` and whose outputs have open types."""
    model = parse(f"() => () {{ {body} }}", opset, **weights)
    for name, array in feeds.items():
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, code, array.shape))
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs.split()))
    return model


def attributes(**given):
    shown = {
        name: f'"{v}"' if isinstance(v, str) else np.array(v).tolist() for name, v in given.items()
    }
    return f"<{', '.join(f'{name} = {value}' for name, value in shown.items())}>"


def runtime_session(model, level="DISABLE_ALL", save=""):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    options.optimized_model_filepath = save
    # Otherwise its sums of 8-bit products saturate on x86 without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    source = model if isinstance(model, str) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def runtime(model, feeds, level="DISABLE_ALL"):
    return runtime_session(model, level).run(None, feeds)


def assert_near(actual, expected, tolerance=1e-5, message=""):
    """Floats within a share of the largest finite value, and all else exactly."""
    if expected.dtype.kind != "f":
        return np.testing.assert_array_equal(actual, expected, message, strict=True)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(
        actual, expected, 0, tolerance * largest, err_msg=message, strict=True
    )


def agree(body, feeds, outputs="y", opset=21, tolerance=1e-5, **weights):
    """Compare with ONNX Runtime, and return the session."""
    model = build(body, feeds, outputs, opset, **weights)
    session = gb.onnx.Session(model)
    for ours, theirs in zip(session.run(None, feeds), runtime(model, feeds), strict=True):
        assert_near(ours, theirs, tolerance, body)
    return session


def operators(session):
    """What is left of the model after folding and fusion."""
    return [node.op for node in session._planner.graph.nodes]


def quantize(model, form, feeds, folder, **options):
    """The path of what ONNX Runtime's quantizer makes of a model, calibrated on `feeds`."""
    from onnxruntime import quantization

    source, target = str(folder / "float.onnx"), str(folder / f"{form}.onnx")
    onnx.save(model, source)
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, **options)
    else:
        reader = SimpleNamespace(get_next=functools.partial(next, iter([feeds]), None))
        quantization.quantize_static(
            source, target, reader, quantization.QuantFormat[form], **options
        )
    return target
