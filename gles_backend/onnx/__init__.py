"""Run ONNX models on a device. This needs the `onnx` extra."""
# ruff: noqa: E402

from importlib.util import find_spec as _find_spec

from .. import errors as _errors


class _MissingExtraError(_errors.Error, ImportError):
    """The `onnx` package is not installed."""


if not _find_spec("onnx"):
    raise _MissingExtraError("ONNX models need the onnx extra: pip install onnx tqdm")

from .backend import Backend
from .graph import UnsupportedError
from .session import Session

__all__ = ["Backend", "Session", "UnsupportedError"]
