"""Operators that are defined in terms of others, here and not by ONNX. Importing adds them."""

from . import attention, fused, quantized, random, weights
from .builder import DEFINITIONS, Builder, RefusedError

__all__ = [
    "DEFINITIONS",
    "Builder",
    "RefusedError",
    "attention",
    "fused",
    "quantized",
    "random",
    "weights",
]
