"""Sampling images along a grid, with PyTorch's arguments."""

from __future__ import annotations

from typing import Any

from ...errors import ArgumentError, require_choice
from ...runtime.plan import planned
from ...tensor.tensor import Tensor
from ..layout.copying import copy
from ..operands import Operand, float_operand
from . import sampling


def grid_sample(
    input: Operand,
    grid: Operand,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Sample (batch, channels, height, width) at the (x, y) of a grid of (batch, rows, columns, 2).

    The image spans -1 to 1: from edge to edge, or with `align_corners` between the centres of its
    corner pixels. Volumes take (x, y, z). `mode` is "bilinear", "nearest" or "bicubic", and
    `padding_mode` is "zeros", "border" or "reflection".

    >>> gb.nn.grid_sample([[[[2.0, 4.0]]]], [[[[0.0, 0.0], [1.0, 0.0]]]]).tolist()
    [[[[3.0, 2.0]]]]
    """
    require_choice("mode", mode, ("bilinear", "nearest", "bicubic"))
    require_choice("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    options = {"mode": mode.removeprefix("bi"), "padding": padding_mode}
    return _grid_sample(input, grid, align_corners=bool(align_corners), out=out, **options)


@planned
def _grid_sample(x: Operand, grid: Operand, *, out: Tensor | None = None, **options: Any) -> Tensor:
    x, grid = float_operand("grid_sample", "input", x), float_operand("grid_sample", "grid", grid)
    expected = (x.ndim, x.shape[:1], (x.ndim - 2,))
    if x.ndim not in (4, 5) or (grid.ndim, grid.shape[:1], grid.shape[-1:]) != expected:
        raise ArgumentError(
            f"input has shape {x.shape} and grid {grid.shape}; give (batch, channels, height, "
            "width) and (batch, rows, columns, 2), or volumes and a grid of 3 coordinates"
        )
    y = sampling.grid_sample(x, grid, reflects_first=True, **options)
    return y if out is None else copy(y, out=out)
