"""Operators that measure, reshape, cut, join or pad tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...onnx.definitions.builder import Builder, RefusedError, Value
from ...onnx.graph import Array
from ...ops.axes import resolve_axis
from ..model import TensorInfo
from ..operands import AxisOrder, Operand, Planar, reshaped
from .table import Result, operator


@operator("SHAPE")
def shape_of(g: Builder, x: Operand, *, out: TensorInfo) -> Array:
    return np.array(x.shape, out.dtype)


@operator("RESHAPE", selects=True)
def reshape(
    g: Builder, x: Operand, shape: Operand | None = None, *, new_shape: Sequence[int] = ()
) -> Value:
    """In the options, old converters write a scalar's shape as [0]."""
    old = [] if tuple(new_shape) == (0,) else list(new_shape)
    lengths = shape.integers("shape") if shape and shape.ndim == 1 else old
    known, size = math.prod(n for n in lengths if n != -1), math.prod(x.shape)
    whole = [size // max(known, 1) if n == -1 else n for n in lengths]
    if math.prod(whole) != size or min(whole, default=0) < 0 or lengths.count(-1) > 1:
        raise ValueError(f"the shape {x.shape} cannot become {tuple(lengths)}")
    if tuple(whole) == x.shape:
        return AxisOrder(x).result(AxisOrder(x).value(x))
    return reshaped(g, x.plain, whole)


@operator("SQUEEZE", selects=True)
def squeeze(g: Builder, x: Operand, *, squeeze_dims: Sequence[int] = ()) -> Value:
    return g.Squeeze(x.plain, sorted({resolve_axis(a, x.ndim) for a in squeeze_dims}) or None)


@operator("EXPAND_DIMS", selects=True)
def expand_dims(g: Builder, x: Operand, axis: Operand) -> Value:
    return g.Unsqueeze(x.plain, axis.integers("axis"))


@operator("TRANSPOSE", selects=True)
def transpose(g: Builder, x: Operand, order: Operand) -> Value:
    axes = [resolve_axis(axis, x.ndim) for axis in order.integers("permutation")]
    if axes == [0, 2, 3, 1] and x.ndim == 4 and not isinstance(x.held, Planar):
        return Planar(x.plain)  # the NCHW to NHWC that models from PyTorch start with
    return x.transposed(*axes)


@operator("BROADCAST_TO", selects=True)
def broadcast_to(g: Builder, x: Operand, shape: Operand) -> Value:
    return g.Expand(x.plain, shape.integers("shape"))


@operator("STABLEHLO_BROADCAST_IN_DIM", selects=True)
def broadcast_in_dim(
    g: Builder, x: Operand, *, out: TensorInfo, broadcast_dimensions: Sequence[int] = ()
) -> Value:
    """Each axis becomes the one that `broadcast_dimensions` names, in the shape that `out` has."""
    lengths = dict(zip(broadcast_dimensions, x.shape, strict=True))
    shape = [lengths.pop(axis, 1) for axis in range(len(out.shape))]
    if lengths or len({*broadcast_dimensions}) < x.ndim:
        raise ValueError(f"its dimensions {broadcast_dimensions} do not fit the shape {out.shape}")
    ordered = x.transposed(*np.argsort(broadcast_dimensions).tolist())
    return g.Expand(reshaped(g, ordered, shape), list(out.shape))


@operator("FILL", selects=True)
def fill(g: Builder, shape: Operand, value: Operand) -> Value:
    return broadcast_to(g, value, shape)


@operator("TILE", selects=True)
def tile(g: Builder, x: Operand, counts: Operand) -> Value:
    layout = AxisOrder(x)
    return layout.result(g.Tile(layout.value(x), layout.arranged(counts.integers("multiples"))))


@operator("CONCATENATION", selects=True, shares_scale=False)
def concatenation(g: Builder, *parts: Operand, axis: int = 0) -> Value:
    layout = AxisOrder(*parts)
    return layout.result(g.Concat(*map(layout.value, parts), axis=layout.axis(axis)))


@operator("PACK", selects=True)
def pack(g: Builder, *parts: Operand, axis: int = 0) -> Value:
    return g.Concat(*(g.Unsqueeze(x.plain, [axis]) for x in parts), axis=axis)


@operator("UNPACK", selects=True)
def unpack(g: Builder, x: Operand, *, num: int, axis: int, outputs: int) -> list[Result]:
    axis = resolve_axis(axis, x.ndim)
    if {num, outputs} != {x.shape[axis]}:
        raise ValueError(f"axis {axis} of the shape {x.shape} does not have {num} parts")
    shape = (*x.shape[:axis], *x.shape[axis + 1 :])
    return [reshaped(g, part, shape) for part in _split(g, x, axis, [1] * num)]


def _split(g: Builder, x: Operand, axis: int, lengths: Sequence[int]) -> list[Value]:
    layout = AxisOrder(x)
    if sum(lengths) != x.shape[axis] or min(lengths) < 0:
        raise ValueError(f"{x.shape[axis]} elements do not split into {lengths}")
    parts = g.node("Split", [layout.value(x), lengths], {"axis": layout.axis(axis)}, len(lengths))
    return list(map(layout.result, parts))


@operator("SPLIT", selects=True)
def split(g: Builder, axis: Operand, x: Operand, *, num_splits: int, outputs: int) -> list[Value]:
    (chosen,) = axis.integers("axis")
    return _split(g, x, chosen, [x.shape[chosen] // num_splits] * outputs)


@operator("SPLIT_V", selects=True)
def split_v(
    g: Builder, x: Operand, sizes: Operand, axis: Operand, *, num_splits: int
) -> list[Value]:
    (chosen,), lengths = axis.integers("axis"), sizes.integers("sizes")
    rest = x.shape[chosen] - sum(lengths) - 1
    return _split(g, x, chosen, [rest if length == -1 else length for length in lengths])


def _sliced(g: Builder, x: Operand, places: Sequence[range]) -> Value:
    layout = AxisOrder(x)
    runs = [run or range(0) for run in layout.arranged(places)]
    starts, steps = [run.start for run in runs], [run.step for run in runs]
    stops = [run.stop if run.stop >= 0 else -(2**31) for run in runs]
    if not runs:
        return x.plain
    return layout.result(g.Slice(layout.value(x), starts, stops, list(range(x.ndim)), steps))


@operator("SLICE", selects=True)
def slice_box(g: Builder, x: Operand, begin: Operand, size: Operand) -> Value:
    places = []
    for length, start, count in zip(
        x.shape, begin.integers("begin"), size.integers("size"), strict=True
    ):
        places.append(range(start, length if count == -1 else start + count))
        if not 0 <= start <= places[-1].stop <= length:
            raise ValueError(f"{count} elements from {start} on are not within {length}")
    return _sliced(g, x, places)


@operator("STRIDED_SLICE", selects=True)
def strided_slice(
    g: Builder,
    x: Operand,
    begin: Operand,
    end: Operand,
    strides: Operand,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Value:
    """This is NumPy's basic indexing, with a bit in a mask for each special item of the key."""
    lists = begin.integers("begin"), end.integers("end"), strides.integers("strides")
    key = list(zip(*lists, strict=True))
    named = sum(not (ellipsis_mask | new_axis_mask) >> at & 1 for at in range(len(key)))
    places, shape = list[range](), list[int]()

    def take_whole(count: int) -> None:
        lengths = x.shape[len(places) : len(places) + count]
        places.extend(map(range, lengths))
        shape.extend(lengths)

    for at, (start, stop, step) in enumerate(key):
        if ellipsis_mask >> at & 1:
            take_whole(x.ndim - named)
        elif new_axis_mask >> at & 1:
            shape.append(1)
        else:
            whole, first = range(x.shape[len(places)]), None if begin_mask >> at & 1 else start
            if shrink_axis_mask >> at & 1:
                places.append(whole[whole[first or 0] :][:1])
                continue
            if offset and not end_mask >> at & 1:  # `stop` is a distance from the first element
                places.append(whole[first::step][: len(range(0, stop, step))])
            else:
                places.append(whole[first : None if end_mask >> at & 1 else stop : step])
            shape.append(len(places[-1]))
    take_whole(x.ndim)
    y = _sliced(g, x, places)
    return y if shape == list(map(len, places)) else reshaped(g, y, shape)


@operator("REVERSE_V2", selects=True)
def reverse(g: Builder, x: Operand, axes: Operand) -> Value:
    chosen = {resolve_axis(axis, x.ndim) for axis in axes.integers("axes")}
    return _sliced(g, x, [range(n)[:: -1 if at in chosen else 1] for at, n in enumerate(x.shape)])


def _padded(g: Builder, x: Operand, paddings: Operand, value: Value | None, mode: str) -> Value:
    counts = paddings.integers("paddings")
    # A border around the model's input has to be planar too, to fold into the first layer.
    layout = AxisOrder(
        x, is_image=not (value or mode != "constant" or any(counts[:2] + counts[6:]))
    )
    if min(counts, default=0) < 0:
        raise ValueError(f"its paddings {counts} are not all positive")
    sides = [*layout.arranged(counts[::2]), *layout.arranged(counts[1::2])]
    return layout.result(g.Pad(layout.value(x), sides, value, mode=mode))


@operator("PAD", "PADV2", selects=True)
def pad(g: Builder, x: Operand, paddings: Operand, value: Operand | None = None) -> Value:
    return _padded(g, x, paddings, reshaped(g, value.plain, ()) if value else None, "constant")


@operator("MIRROR_PAD", selects=True)
def mirror_pad(g: Builder, x: Operand, paddings: Operand, *, mode: int = 0) -> Value:
    if mode not in (0, 1):
        raise RefusedError(f"with mode={mode}")
    return _padded(g, x, paddings, None, "symmetric" if mode else "reflect")


def _require_blocks(block_size: int, *lengths: int) -> None:
    if block_size < 1 or any(length % block_size for length in lengths):
        raise ValueError(f"its block size does not divide {lengths}")


@operator("DEPTH_TO_SPACE", selects=True)
def depth_to_space(g: Builder, x: Operand, *, block_size: int) -> Value:
    _require_blocks(block_size * abs(block_size), x.shape[-1])
    return Planar(g.DepthToSpace(x.planar, blocksize=block_size))


@operator("SPACE_TO_DEPTH", selects=True)
def space_to_depth(g: Builder, x: Operand, *, block_size: int) -> Value:
    _require_blocks(block_size, *x.shape[1:3])
    return Planar(g.SpaceToDepth(x.planar, blocksize=block_size))
