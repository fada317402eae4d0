"""The NumPy dtype of a variable's elements, rebuilt from the leaves that the driver lists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..errors import ArgumentError
from ..gl.programs.reflection import ActiveVariable
from ..runtime import uniforms
from ..tensor.dtypes import DType
from .elements import COLUMNS, stored_shape
from .interface import Parameter


def element_dtype(parameter: Parameter) -> DType:
    """The dtype of one element of an array, or of the whole variable if it is not an array."""
    if parameter.kind == "array" and parameter.parts[0][1].kind != "image":
        parameter = parameter.parts[0][1]
    parameter.require_supported()
    if not parameter.leaves or parameter.leaves[0].location >= 0:
        raise ArgumentError(
            f"{parameter} is not in a block that the shader uses, so it has no layout"
        )
    leaves = parameter.leaves
    first = leaves[0]
    if len(first.path) == 1:
        return np.dtype((uniforms.DTYPES[first.type.scalar], stored_shape(first)))
    if isinstance(first.path[1], str):
        return _dtype(leaves, 1)
    # A uniform block lists every element of an array of structs, and a buffer only the first.
    element, stride = _first_element(leaves, 1)
    return _dtype(element, 2, first.outer_stride or stride)


def _dtype(leaves: Sequence[ActiveVariable], depth: int, itemsize: int = 0) -> DType:
    """The dtype of the value at the first `depth` steps of these leaves' paths."""
    first = leaves[0]
    if len(first.path) == depth:
        value = np.dtype((uniforms.DTYPES[first.type.scalar], stored_shape(first)))
        if len(first.type.shape) == 2 and not first.is_row_major:
            value = np.dtype([(COLUMNS, value)])
        return _array(value, first.array_size) if first.is_array else value
    parts = _grouped(leaves, depth)
    if isinstance(first.path[depth], int):
        element, stride = _first_element(leaves, depth)
        return _array(_dtype(element, depth + 1, stride), len(parts))
    formats = [_dtype(part, depth + 1) for part in parts.values()]
    offsets = [part[0].offset - first.offset for part in parts.values()]
    size = itemsize or offsets[-1] + formats[-1].itemsize
    names = list(map(str, parts))
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def _array(element: DType, length: int) -> DType:
    return np.dtype((element.base, (length, *element.shape)))


def _first_element(
    leaves: Sequence[ActiveVariable], depth: int
) -> tuple[list[ActiveVariable], int]:
    """The leaves of an array's first element, and the array's stride, or 0 if it has only one."""
    first, *others = _grouped(leaves, depth).values()
    return first, others[0][0].offset - first[0].offset if others else 0


def _grouped(leaves: Sequence[ActiveVariable], depth: int) -> dict[str | int, list[ActiveVariable]]:
    parts = defaultdict(list)
    for leaf in leaves:
        parts[leaf.path[depth]].append(leaf)
    return parts
