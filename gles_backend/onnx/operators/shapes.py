"""Operators that measure, reshape, cut, join or make tensors. Most of them give views."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ...errors import ArgumentError
from ...ops.axes import resolve_axis, take
from ...ops.elementwise.draws import draw
from ...ops.elementwise.formula import constant
from ...ops.layout.copying import broadcast_to, concatenate
from ...ops.layout.generate import repeat_axis, sequence
from ...ops.window.pad import pad_axes
from ...runtime.recording import device_of
from ...tensor import views
from ...tensor.dtypes import FLOAT32, DType, stored_dtype
from ...tensor.layout import as_shape
from ...tensor.tensor import Tensor
from ..graph import Array, Graph, Node, UnsupportedError, integers
from .table import Ints, operator

_MODES = {"mode": ("DCR", "CRD")}


@operator("Shape")
def shape_of(x: Tensor | Array, *, start: int = 0, end: int | None = None) -> Array:
    return integers(x.shape[start:end])


@operator("Size")
def size_of(x: Tensor | Array) -> Array:
    return integers(math.prod(x.shape))


@operator("If", host=["condition"])
def pick(condition: bool, chosen: int, other: int) -> int:
    """One output of an If, as a value's number: only one of the inlined branches has run."""
    return chosen if condition else other


@operator("Reshape", host=["shape"], takes_arrays=True)
def reshape(x: Tensor, shape: Ints, *, allowzero: int = 0) -> Tensor:
    return x.reshape([n if n or allowzero else x.shape[axis] for axis, n in enumerate(shape)])


@operator("Flatten", takes_arrays=True)
def flatten(x: Tensor, *, axis: int) -> Tensor:
    axis = axis if axis == x.ndim else resolve_axis(axis, x.ndim)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@operator("Squeeze", host=["axes"], takes_arrays=True)
def squeeze(x: Tensor, axes: Ints | None = None) -> Tensor:
    ones = [axis for axis, length in enumerate(x.shape) if length == 1]
    gone = ones if axes is None else views.resolve_axes(axes, x.ndim)
    if not set(gone) <= set(ones):
        raise ArgumentError(f"the axes {axes} do not all have length 1")
    return x[tuple(0 if axis in gone else slice(None) for axis in range(x.ndim))]


@operator("Unsqueeze", host=["axes"], takes_arrays=True)
def unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    rank = x.ndim + np.size(axes)
    new, lengths = views.resolve_axes(axes, rank), iter(x.shape)
    return x.reshape([1 if axis in new else next(lengths) for axis in range(rank)])


@operator("Transpose", takes_arrays=True)
def transpose(x: Tensor, *, perm: Ints | None = None) -> Tensor:
    return x.transpose(perm)


@operator("Expand", host=["shape"])
def expand(x: Tensor, shape: Ints) -> Tensor:
    return broadcast_to(x, views.broadcast_shapes(x.shape, as_shape(shape)))


@operator("Tile", host=["repeats"])
def tile(x: Tensor, repeats: Ints) -> Tensor:
    if len(as_shape(repeats)) != x.ndim:
        raise ArgumentError(f"the repeats {repeats} do not give a count for each axis")
    for axis, count in enumerate(repeats):
        x = repeat_axis(x, axis, count, is_whole=True)
    return x


@operator("Slice", host=["starts", "ends", "axes", "steps"], takes_arrays=True)
def slice_axes(
    x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    key = [slice(None)] * x.ndim
    chosen = views.resolve_axes(range(len(starts)) if axes is None else axes, x.ndim)
    for axis, start, end, step in zip(chosen, starts, ends, steps or [1] * len(ends), strict=True):
        # Unlike Python, ONNX clamps a start before the first element to that element.
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(key)]


@operator("Split", host=["split"], ignores=["num_outputs"])
def split_axis(x: Tensor, split: Ints | None = None, *, axis: int, outputs: int) -> list[Tensor]:
    axis = resolve_axis(axis, x.ndim)
    length = x.shape[axis]
    if not split:
        part = -(-length // outputs)
        split = [*[part] * (outputs - 1), length - part * (outputs - 1)]
    if sum(split) != length or min(split) < 0 or len(split) != outputs:
        raise ArgumentError(f"{length} elements do not split into {outputs} parts of {split}")
    edges = itertools.accumulate(split, initial=0)
    return [take(x, axis, start, stop) for start, stop in itertools.pairwise(edges)]


@operator("Concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    return parts[0] if len(parts) == 1 else concatenate(parts, axis)


@operator("DepthToSpace", choices=_MODES)
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, depth, height, width = x.shape
    channels, block = depth // blocksize**2, (blocksize, blocksize)
    if mode == "DCR":
        x = x.reshape(batch, *block, channels, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(batch, channels, *block, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, channels, height * blocksize, width * blocksize)


@operator("SpaceToDepth", choices=_MODES)
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    x = x.reshape(batch, channels, rows, blocksize, columns, blocksize)
    x = x.transpose((0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return x.reshape(batch, channels * blocksize**2, rows, columns)


@operator("ConstantOfShape", host=["shape"])
def constant_of_shape(shape: Ints, *, value: Array | None = None) -> Tensor:
    element = (
        constant(0, FLOAT32)
        if value is None
        else constant(value.reshape(()), stored_dtype(value.dtype))
    )
    return broadcast_to(element, as_shape(shape))


@operator("Range", host=["start", "limit", "delta"], ignores=["stash_type"])
def range_of(start: float, limit: float, delta: float, *, result_dtype: DType) -> Tensor:
    start, limit, delta = (np.asarray(bound).item() for bound in (start, limit, delta))
    count = int(-((start - limit) // delta))
    if result_dtype.kind == "f":  # divided in float64, as in ONNX Runtime and in constant folding
        count = math.ceil((limit - start) / delta)
    return sequence(
        device_of(()),
        start=start,
        step=delta,
        count=max(count, 0),
        dtype=result_dtype,
    )


def _is_random(node: Node, graph: Graph) -> str | None:
    training = (*node.inputs, None, None)[2]
    flag = graph.constant(training)
    return "in training mode" if flag is not None and flag.any() else None


@operator("Dropout", host=["ratio", "training_mode"], folds=False, refusal=_is_random)
def dropout(
    x: Tensor,
    ratio: float | None = None,
    training_mode: bool | None = None,
    *,
    seed: int = 0,
    version: int,
    outputs: int,
) -> list[Tensor]:
    if np.any(training_mode) and (ratio is None or np.any(ratio)):
        raise UnsupportedError("Dropout in training mode is not supported")
    if outputs == 1:
        return [x]
    return [x, broadcast_to(constant(True, x.dtype if version < 10 else None), x.shape)]


_BORDERS = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "wrap"}
_BORDERS["symmetric"] = "symmetric"  # which only TFLite has


@operator("Pad", host=["pads", "axes"], known=["value"], folds=False, choices={"mode": _BORDERS})
def pad(
    x: Tensor,
    pads: Ints,
    value: Tensor | Array | float | None = None,
    axes: Ints | None = None,
    *,
    mode: str,
) -> Tensor:
    chosen = views.resolve_axes(axes, x.ndim)
    if len(pads) != 2 * len(chosen):
        raise ArgumentError(f"the pads {pads} do not give two counts for each of the axes {chosen}")
    given = {axis: (pads[at], pads[at + len(chosen)]) for at, axis in enumerate(chosen)}
    sides = tuple(given.get(axis, (0, 0)) for axis in range(x.ndim))
    border = value.item() if isinstance(value, np.ndarray) else 0 if value is None else value
    return pad_axes(x, border, pads=sides, mode=_BORDERS[mode]) if any(pads) else x


@operator("random numbers", host=["shape"], folds=False)
def random_numbers(state: Tensor, shape: Ints, *, kind: str, result_dtype: DType) -> Tensor:
    return draw(state, kind=kind, shape=as_shape(shape), dtype=result_dtype)
