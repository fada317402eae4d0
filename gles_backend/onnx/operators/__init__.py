"""The table of operators. Importing a family adds its rows."""

from . import (
    activations,
    convolution,
    elementwise,
    indexing,
    normalization,
    pooling,
    products,
    quantization,
    recurrent,
    reduction,
    resizing,
    shapes,
)
from .table import OPERATORS

__all__ = [
    "OPERATORS",
    "activations",
    "convolution",
    "elementwise",
    "indexing",
    "normalization",
    "pooling",
    "products",
    "quantization",
    "recurrent",
    "reduction",
    "resizing",
    "shapes",
]
