"""Tensor compute shaders on any OpenGL 4.3 or OpenGL ES 3.1 driver, headless, from NumPy."""

# A module whose names come in with a star lists them in its `__all__`.
# ruff: noqa: F403

import builtins as _builtins
import importlib as _importlib
import types as _types
import typing as _typing

from . import ops as ops
from . import packing as packing
from .chips import chips as chips
from .errors import ArgumentError as ArgumentError
from .errors import CheckError as CheckError
from .errors import CompileError as CompileError
from .errors import DeviceError as DeviceError
from .errors import Error as Error
from .errors import LimitError as LimitError
from .errors import OutOfMemoryError as OutOfMemoryError
from .gl.device import Device as Device
from .gl.device import default_device as default_device
from .gl.device import synchronize as synchronize
from .gl.discovery import devices as devices
from .glsl.includes import include_dir as include_dir
from .ops.activation import Activation as Activation
from .ops.elementwise.convert import *
from .ops.elementwise.elementwise import elementwise as elementwise
from .ops.elementwise.functions import *
from .ops.elementwise.pixelwise_mul import pixelwise_mul as pixelwise_mul
from .ops.layout.copying import *
from .ops.layout.creation import *
from .ops.normalization.normalization_layer import normalization_layer as normalization_layer
from .ops.reduce import *
from .tensor.attributes import ImageAttributes as ImageAttributes
from .tensor.attributes import Tensor3DAttributes as Tensor3DAttributes
from .tensor.attributes import Tensor4DAttributes as Tensor4DAttributes
from .tensor.attributes import Tensor5DAttributes as Tensor5DAttributes
from .tensor.attributes import VectorAttributes as VectorAttributes
from .tensor.quant import Quant as Quant
from .tensor.tensor import Tensor as Tensor

__version__ = "0.3.0"
__array_api_version__ = "2025.12"

# These wait for their first use, which saves much of the import. `onnx` and `tflite` are optional.
if _typing.TYPE_CHECKING:
    from . import debug as debug
    from . import fft as fft
    from . import lib as lib
    from . import linalg as linalg
    from . import nn as nn
    from . import onnx as onnx
    from . import pickling as pickling
    from . import random as random
    from . import tflite as tflite
    from .arrays import *
    from .chips.compiling import compile_for as compile_for
    from .graph.jit import jit as jit
    from .graph.program import Program as Program
    from .graph.program import record as record
    from .kernel.arguments import Arg as Arg
    from .kernel.groups import Groups as Groups
    from .kernel.kernel import Kernel as Kernel
    from .kernel.texture import Texture as Texture
    from .ops.dtypes import __array_namespace_info__ as __array_namespace_info__
    from .ops.matmul.matmul import matmul as matmul
    from .runtime.profile import profile as profile
else:
    _HOMES = {
        "Arg": ".kernel.arguments",
        "Groups": ".kernel.groups",
        "Kernel": ".kernel.kernel",
        "Program": ".graph.program",
        "Texture": ".kernel.texture",
        "__array_namespace_info__": ".ops.dtypes",
        "compile_for": ".chips.compiling",
        "jit": ".graph.jit",
        "matmul": ".ops.matmul",
        "profile": ".runtime.profile",
        "record": ".graph.program",
    }

    def __getattr__(name):
        if name in ("debug", "fft", "lib", "linalg", "nn", "onnx", "pickling", "random", "tflite"):
            return _importlib.import_module(f".{name}", __name__)
        if name == "__all__":  # a star import leaves Python's own `all`, `round` and `random` alone
            kept = {*vars(_builtins), "copy", "random", "select"} - {"abs", "max", "min", "sum"}
            return [each for each in __dir__() if each not in kept and each[0] != "_"]
        if name in _HOMES or not name.startswith("_"):
            home = vars(_importlib.import_module(_HOMES.get(name, ".arrays"), __name__))
            if name in home:
                return globals().setdefault(name, home[name])
        message = f"module {__name__!r} has no attribute {name!r}"
        if name[0] != "_" and name in dir(_importlib.import_module("numpy")):
            message += f"; use numpy.{name} on the CPU, with x.numpy() and gb.asarray around it"
        raise AttributeError(message)

    def __dir__():
        found = {**vars(_importlib.import_module(".arrays", __name__)), **globals()}
        public = (n for n in found if n[0] != "_" and not isinstance(found[n], _types.ModuleType))
        modules = ("debug", "fft", "lib", "linalg", "nn", "packing", "random")
        return sorted({*public, *_HOMES, *modules, "__array_api_version__", "__version__"})
