"""Run TFLite (LiteRT) models on a device. This needs the `tflite` extra."""
# ruff: noqa: E402

from importlib.util import find_spec as _find_spec

from .. import errors as _errors


class _MissingExtraError(_errors.Error, ImportError):
    """The `tflite` or `onnx` package is not installed."""


if not (_find_spec("tflite") and _find_spec("onnx")):
    raise _MissingExtraError("TFLite models need the tflite extra: pip install tflite onnx tqdm")

from ..onnx.graph import UnsupportedError
from .interpreter import Interpreter

__all__ = ["Interpreter", "UnsupportedError"]
