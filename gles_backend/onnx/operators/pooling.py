"""Pooling on one to three axes."""

from __future__ import annotations

from typing import Any

from ...ops import reduce
from ...ops.elementwise.formula import as_dtype
from ...ops.window.pooling import pool
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..graph import Graph, Node
from .reduction import norm
from .table import Ints, operator
from .windows import AUTO_PADS, require_agreed_padding, same_padding, windows

_WINDOW = ("auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides")


def _geometry(
    x: Tensor,
    auto_pad: str,
    kernel_shape: Ints,
    ceil_mode: int = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> dict[str, Any]:
    axes = windows(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    if auto_pad.startswith("SAME"):
        for length, window in zip(x.shape[2:], axes, strict=True):
            require_agreed_padding(same_padding(length, window))
    return {
        "kernel": tuple(kernel_shape),
        "strides": tuple(window.stride for window in axes),
        "dilations": tuple(window.dilation for window in axes),
        "pads": tuple((window.before, window.after) for window in axes),
        "ceil_mode": bool(ceil_mode),
    }


@operator("MaxPool", folds=False, results=1, choices=AUTO_PADS, more=_WINDOW)
def max_pool(x: Tensor, *, storage_order: int, **window: Any) -> Tensor:
    return pool(x, kind="max", **_geometry(x, **window))


def _is_disputed(node: Node, graph: Graph) -> str | None:
    """ONNX's test of this counts the overhang of the last window, and ONNX Runtime does not."""
    given = node.attributes
    if (
        given["count_include_pad"]
        and given.get("ceil_mode")
        and max(given.get("dilations", [1])) > 1
    ):
        return "with count_include_pad, ceil_mode and dilations, on which runtimes disagree"
    return None


@operator("AveragePool", folds=False, choices=AUTO_PADS, more=_WINDOW, refusal=_is_disputed)
def average_pool(x: Tensor, *, count_include_pad: int, **window: Any) -> Tensor:
    is_included = bool(count_include_pad)
    return pool(x, kind="average", count_include_pad=is_included, **_geometry(x, **window))


@operator("LpPool", folds=False, choices=AUTO_PADS, more=_WINDOW)
def lp_pool(x: Tensor, *, p: int, **window: Any) -> Tensor:
    return pool(x, kind="lp", norm=p, **_geometry(x, **window))


def _spatial(x: Tensor) -> Shape:
    return tuple(range(2, x.ndim))


@operator("GlobalAveragePool", folds=False)
def global_average_pool(x: Tensor) -> Tensor:
    if 3 <= x.ndim <= 5 and x.size:
        return pool(x, kind="average", kernel=x.shape[2:])
    return reduce.mean(x, _spatial(x), keepdims=True)


@operator("GlobalMaxPool", folds=False)
def global_max_pool(x: Tensor) -> Tensor:
    return reduce.max(x, _spatial(x), keepdims=True)


@operator("GlobalLpPool", folds=False)
def global_lp_pool(x: Tensor, *, p: int) -> Tensor:
    return as_dtype(norm(x, _spatial(x), p), x.dtype)
