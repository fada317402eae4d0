"""Refusing outputs that overlap, where copying one back would undo the writes to the other."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ..errors import ArgumentError
from ..runtime.launch import argument_name
from ..tensor.access import layout_of, storage_of
from ..tensor.layout import Layout
from .by_value import Given

_MAX_WORK = 10_000  # the candidates that NumPy tries before it gives up on an exact answer
_ORIGIN = np.empty(1, np.uint8)


def require_separate_outputs(given: Sequence[Given], arguments: Mapping[str, Any]) -> None:
    """`given` has the caller's own tensors, and `arguments` has what the launch binds for them."""
    outputs = [
        (use.name, tensor, _target((parameter, use, tensor), arguments))
        for parameter, use, tensor in given
        if parameter.is_written and parameter.is_required and tensor.size
    ]
    for (name, a, target), (other, b, other_target) in itertools.combinations(outputs, 2):
        is_apart = storage_of(a) is not storage_of(b) or target == other_target
        if not is_apart and _share_bytes(layout_of(a), layout_of(b)):
            raise ArgumentError(
                f"the outputs {name} and {other} overlap, but the shader would write one of them "
                "in a copy (for padding, a conversion, a block or an image), and the other's "
                "writes would be lost. Give each its own tensor"
            )


def _target(output: Given, arguments: Mapping[str, Any]) -> object:
    """The memory in which the shader writes an output: its own, or a copy."""
    parameter, use, tensor = output
    if parameter.kind == "image":
        return arguments[use.name].texture
    if parameter.kind == "tensor":
        return storage_of(arguments[use.name].tensor)
    assert parameter.block
    storage = storage_of(arguments[argument_name(parameter.block)].tensor)
    return storage if storage is storage_of(tensor) else (storage, use.name, use.leaf)


def _share_bytes(a: Layout, b: Layout) -> bool:
    """Exact, so that views such as two columns of one tensor count as separate."""
    try:
        return np.shares_memory(_addresses(a), _addresses(b), _MAX_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _addresses(layout: Layout) -> NDArray[Any]:
    """An array with a layout's addresses. It has no memory, and must never be read."""
    first = as_strided(_ORIGIN, (2,), (layout.offset,))[1:]
    return as_strided(first, (*layout.shape, layout.dtype.itemsize), (*layout.strides, 1))
