"""Writing small .tflite files with LiteRT's own schema classes, and running its reference."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

import gles_backend as gb

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


@dataclass(frozen=True)
class Ref:
    index: int


def options(kind, **fields):
    made = getattr(schema, f"{kind}OptionsT")()
    assert fields.keys() <= vars(made).keys()
    vars(made).update(fields)
    return made


def conv(stride=(1, 1), padding=SAME, activation=0, dilation=(1, 1), kind="Conv2D", **more):
    return options(
        kind,
        padding=padding,
        strideH=stride[0],
        strideW=stride[1],
        dilationHFactor=dilation[0],
        dilationWFactor=dilation[1],
        fusedActivationFunction=activation,
        **more,
    )


def depthwise(*window, multiplier=1, **named):
    return conv(*window, kind="DepthwiseConv2D", depthMultiplier=multiplier, **named)


def pool(size, stride, padding=SAME, activation=0):
    sizes = dict(
        zip(["filterHeight", "filterWidth", "strideH", "strideW"], size + stride, strict=True)
    )
    return options("Pool2D", padding=padding, fusedActivationFunction=activation, **sizes)


def floats(*shape, low=-2, high=2, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype("float32")


def codes(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(
        -limits.max * (limits.min < 0), limits.max, shape, dtype, True
    )


class Model:
    """`quant` is (scales, zero points) or (scales, zero points, axis). Lists become int32."""

    def __init__(self):
        self.root, self.feeds = schema.ModelT(), {}
        self.root.version, self.root.buffers = 3, [schema.BufferT()]
        self.root.operatorCodes, self.root.subgraphs, self.root.signatureDefs = [], [], []
        self.new_subgraph()

    def new_subgraph(self):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.root.subgraphs.append(self.graph)

    def tensor(self, shape=(), dtype="float32", quant=None, **fields):
        made = schema.TensorT()
        made.name, made.shape = f"t{len(self.graph.tensors)}", list(shape)
        made.type = getattr(schema.TensorType, str(dtype).upper())
        if quant:
            made.quantization = own = schema.QuantizationParametersT()
            own.scale = np.array(quant[0], "float32", ndmin=1)
            own.zeroPoint = np.full(len(own.scale), quant[1], "int64")
            own.quantizedDimension = (*quant, 0)[2]
        vars(made).update(fields)
        self.graph.tensors.append(made)
        return Ref(len(self.graph.tensors) - 1)

    def input(self, array, quant=None, **fields):
        made = self.tensor(array.shape, array.dtype, quant, **fields)
        self.graph.inputs.append(made.index)
        self.feeds[made.index] = array
        return made

    def constant(self, array, quant=None, **fields):
        array = array if isinstance(array, np.ndarray | np.generic) else np.array(array, "int32")
        self.root.buffers.append(schema.BufferT())
        self.root.buffers[-1].data = np.frombuffer(array.tobytes(), "uint8")
        fields = {"shape": array.shape, "dtype": array.dtype, **fields}
        return self.tensor(quant=quant, buffer=len(self.root.buffers) - 1, **fields)

    def op(self, name, *inputs, options=None, dtype="float32", quant=None, outputs=1, version=1):
        """A name in small letters is a custom operator's, and its options are bytes."""
        code, step = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name if name.isupper() else "CUSTOM")
        code.deprecatedBuiltinCode, code.version = min(code.builtinCode, 127), version
        if not name.isupper():
            code.customCode, step.customOptions = name, options and list(options)
        elif kind := getattr(schema.BuiltinOptions2, type(options).__name__[:-1], None):
            step.builtinOptions2, step.builtinOptions2Type = options, kind
        elif options:
            step.builtinOptions = options
            step.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        given = [x if x is None or isinstance(x, Ref) else self.constant(x) for x in inputs]
        dtypes = dtype if isinstance(dtype, list) else [dtype] * outputs
        made = [self.tensor((), each, quant) for each in dtypes]
        step.opcodeIndex = len(self.root.operatorCodes)
        step.inputs, step.outputs = [x.index if x else -1 for x in given], [y.index for y in made]
        self.root.operatorCodes.append(code)
        self.graph.operators.append(step)
        self.graph.outputs = step.outputs
        return made[0] if len(made) == 1 else made

    def planar(self, x, **like):
        """The same values, as the result of a layer."""
        return self.op("MAX_POOL_2D", x, options=pool((1, 1), (1, 1)), **like)

    def sign(self, key, inputs, outputs):
        made = schema.SignatureDefT()
        made.signatureKey, made.subgraphIndex = key, len(self.root.subgraphs) - 1
        made.inputs, made.outputs = (
            [schema.TensorMapT(name, x.index) for name, x in side.items()]
            for side in (inputs, outputs)
        )
        self.root.signatureDefs.append(made)

    def content(self, *outputs):
        """Its outputs are by default those of the last operator."""
        self.graph.outputs = [y.index for y in outputs] or self.graph.outputs
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def reference(content, kernels="BUILTIN_REF"):
    resolver = litert.OpResolverType[kernels]
    made = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    made.allocate_tensors()
    return made


def invoke(interpreter, feeds):
    for index, array in feeds.items():
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def check(model, *outputs, steps=0, runs=1, kernels="BUILTIN_REF"):
    """Integers may differ by `steps`."""
    content = model.content(*outputs)
    ours, theirs = gb.tflite.Interpreter(model_content=content), reference(content, kernels)
    for _ in range(runs):
        for y, expected in zip(invoke(ours, model.feeds), invoke(theirs, model.feeds), strict=True):
            assert (y.shape, y.dtype) == (expected.shape, expected.dtype)
            if y.dtype.kind == "f":
                np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-5)
            else:
                assert abs(y.astype(int) - expected).max(initial=0) <= steps
    return ours


def classifier():
    """For 32 by 24 photographs, with a batch that may change and one signature."""
    model = Model()
    image = floats(1, 24, 32, 3, low=0, high=1)
    x = model.input(image, name="image", shapeSignature=[-1, 24, 32, 3])
    y = model.op("CONV_2D", x, floats(8, 3, 3, 3), floats(8), options=conv((2, 2), SAME, RELU6))
    y = model.op("MEAN", y, [1, 2], options=options("Reducer"))
    y = model.op("FULLY_CONNECTED", y, floats(10, 8), floats(10), options=options("FullyConnected"))
    y = model.op("SOFTMAX", y, options=options("Softmax", beta=1.0))
    vars(model.graph.tensors[y.index]).update(name="scores", shape=[1, 10], shapeSignature=[-1, 10])
    model.sign("serving_default", {"image": x}, {"scores": y})
    return model
