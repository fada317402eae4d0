"""The parts of a tensor that the library's other packages need, and users do not."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from ..gl.memory.pool import Storage
from .layout import Layout
from .quant import Quant
from .tensor import Tensor

layout_of: Callable[[Tensor], Layout] = attrgetter("_layout")
storage_of: Callable[[Tensor], Storage] = attrgetter("_storage")
parts_of: Callable[[Tensor], tuple[Layout, Storage, Any]] = attrgetter(
    "_layout", "_storage", "_device"
)


def with_layout(x: Tensor, layout: Layout) -> Tensor:
    """Another view of the same storage."""
    return x._with(layout)


def as_strided(
    x: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int | None = None
) -> Tensor:
    return x._with(x._layout.view(shape, strides, offset))


def unpadded(x: Tensor) -> Tensor:
    return x._with(x._layout.unpadded)


def labelled(x: Tensor, quant: Quant | None) -> Tensor:
    return x._with(x._layout.labelled(quant))
