"""Run ONNX models on a device. This needs the `onnx` extra."""
# ruff: noqa: E402

from importlib.util import find_spec

from ..errors import Error


class MissingExtraError(Error, ImportError):
    """The `onnx` package is not installed."""


if not find_spec("onnx"):
    raise MissingExtraError("ONNX models need the onnx extra: pip install 'gles-backend[onnx]'")

from .backend import Backend
from .graph import UnsupportedError
from .session import Session

__all__ = ["Backend", "Session", "UnsupportedError"]
