"""Tensor compute shaders on any OpenGL 4.3 or OpenGL ES 3.1 driver, headless, from NumPy."""

import importlib as _importlib
import typing as _typing

from . import moved as moved
from . import ops as ops
from . import packing
from .chips import chips
from .errors import (
    ArgumentError,
    CheckError,
    CompileError,
    DeviceError,
    Error,
    LimitError,
    OutOfMemoryError,
)
from .gl.device import Device, default_device, synchronize
from .gl.discovery import devices
from .glsl.includes import include_dir
from .ops.activation import Activation
from .ops.elementwise.convert import astype, dequantize, quantize
from .ops.elementwise.elementwise import elementwise
from .ops.elementwise.functions import (
    abs,
    absdiff,
    activation,
    add,
    clip,
    divide,
    equal,
    exp,
    floor_divide,
    greater,
    greater_equal,
    less,
    less_equal,
    log,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    power,
    prelu,
    sqrt,
    squared_difference,
    subtract,
    where,
)
from .ops.elementwise.pixelwise_mul import pixelwise_mul
from .ops.layout.copying import broadcast_to, concatenate, flip, reshape, transpose
from .ops.layout.creation import asarray, empty, empty_like, full, full_like, zeros, zeros_like
from .ops.normalization.normalization_layer import normalization_layer
from .ops.reduce.reduce import argmax, argmin, max, mean, min, prod, sum
from .tensor.attributes import (
    ImageAttributes,
    Tensor3DAttributes,
    Tensor4DAttributes,
    Tensor5DAttributes,
    VectorAttributes,
)
from .tensor.quant import Quant
from .tensor.tensor import Tensor

# These wait for their first use, which saves a third of the import. `onnx` is optional too.
if _typing.TYPE_CHECKING:
    from . import nn
    from . import onnx as onnx
    from . import pickling as pickling
    from .chips.compiling import compile_for
    from .kernel.arguments import Arg
    from .kernel.groups import Groups
    from .kernel.kernel import Kernel
    from .kernel.texture import Texture
    from .ops.matmul.matmul import matmul
    from .runtime.profile import profile
else:
    _HOMES = {
        "Arg": ".kernel.arguments",
        "Groups": ".kernel.groups",
        "Kernel": ".kernel.kernel",
        "Texture": ".kernel.texture",
        "compile_for": ".chips.compiling",
        "matmul": ".ops.matmul",
        "profile": ".runtime.profile",
    }

    def __getattr__(name):
        if name in ("nn", "onnx", "pickling"):
            return _importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(_HOMES[name], __name__), name)
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]


__version__ = "0.1.0"

__all__ = [
    "Activation",
    "Arg",
    "ArgumentError",
    "CheckError",
    "CompileError",
    "Device",
    "DeviceError",
    "Error",
    "Groups",
    "ImageAttributes",
    "Kernel",
    "LimitError",
    "OutOfMemoryError",
    "Quant",
    "Tensor",
    "Tensor3DAttributes",
    "Tensor4DAttributes",
    "Tensor5DAttributes",
    "Texture",
    "VectorAttributes",
    "abs",
    "absdiff",
    "activation",
    "add",
    "argmax",
    "argmin",
    "asarray",
    "astype",
    "broadcast_to",
    "chips",
    "clip",
    "compile_for",
    "concatenate",
    "default_device",
    "dequantize",
    "devices",
    "divide",
    "elementwise",
    "empty",
    "empty_like",
    "equal",
    "exp",
    "flip",
    "floor_divide",
    "full",
    "full_like",
    "greater",
    "greater_equal",
    "include_dir",
    "less",
    "less_equal",
    "log",
    "logical_and",
    "logical_not",
    "logical_or",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "multiply",
    "negative",
    "nn",
    "normalization_layer",
    "not_equal",
    "packing",
    "pixelwise_mul",
    "power",
    "prelu",
    "prod",
    "profile",
    "quantize",
    "reshape",
    "sqrt",
    "squared_difference",
    "subtract",
    "sum",
    "synchronize",
    "transpose",
    "where",
    "zeros",
    "zeros_like",
]
