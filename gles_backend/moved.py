"""Modules of the first release that have moved since.

A pickle names a function by its module, so a stored `functools.partial(gb.add, 1)` or task graph
still asks for these. Each stands in `sys.modules`, and finds a function by its public name.
"""

from __future__ import annotations

import sys
from types import ModuleType

import gles_backend as gb

_OPERATORS = """batch_norm conv2d convert copying creation dropout embedding functions interpolate
    layer_norm normalization_layer pad pixelwise_mul pooling softmax""".split()


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(gb.nn if name in gb.nn.__all__ else gb, name)


for _name in (f"gles_backend.ops.{operator}" for operator in _OPERATORS):
    sys.modules[_name] = _Moved(_name)
