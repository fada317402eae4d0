"""TFLite's operators, each defined in terms of the graph's. Importing adds them to the table."""

from . import elementwise, indexing, layers, mediapipe, recurrent, reduction, shapes
from .table import OPERATORS

__all__ = [
    "OPERATORS",
    "elementwise",
    "indexing",
    "layers",
    "mediapipe",
    "recurrent",
    "reduction",
    "shapes",
]
