"""Buffer blocks with several members, structs or gaps, which are assembled on the device."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..errors import ArgumentError
from ..gl.reflection import Block, Variable
from ..runtime import uniforms
from ..runtime.plan import zeroed
from ..tensor.access import labelled, layout_of, with_layout
from ..tensor.dtypes import UINT32
from ..tensor.layout import NO_PADDING, Layout, dense, dense_strides, intern, round_up
from ..tensor.tensor import Tensor
from .staging import Stage


def runtime_length(leaf: Variable, tensor: Tensor) -> int | None:
    """How many elements a tensor gives to an array whose length is set at run time."""
    shape, _ = _axes(leaf)
    if not shape or shape[0]:
        return None
    return -(-layout_of(tensor).nbytes // (4 * math.prod(shape[1:])))


def assemble(block: Block, parts: Sequence[tuple[Variable, Tensor, bool]], stage: Stage) -> Tensor:
    """The whole block, from each leaf's tensor and whether the shader's writes go back to it."""
    places = [place_of(leaf, tensor) for leaf, tensor, _ in parts]
    lengths = {runtime_length(leaf, tensor) for leaf, tensor, _ in parts} - {None}
    if len(lengths) > 1:
        raise ArgumentError(f"the fields of the array in {block.name} differ in length")
    nbytes = block.size
    if open_ended := [leaf for leaf in block.members if _axes(leaf)[0][:1] == (0,)]:
        # The shader's `.length()` comes from the size of the binding, so that must be exact.
        first = open_ended[0]
        nbytes = first.offset + max(next(iter(lengths), 1) or 0, 1) * _axes(first)[1][0]
    words = round_up(nbytes, 4) // 4
    whole = zeroed(dense((words,), UINT32), 4 * words)
    for (leaf, tensor, is_returned), place in zip(parts, places, strict=True):
        plain = labelled(tensor, None)
        with_layout(whole, place)[...] = plain
        if is_returned:
            stage.bring_back(str(leaf.path[0]), plain, with_layout(whole, place))
    return whole


def _axes(leaf: Variable) -> tuple[tuple[int, ...], tuple[int, ...]]:
    shape, strides = uniforms.shape_of(leaf), uniforms.strides_of(leaf)
    if len(leaf.path) > 1 and leaf.path[1] == 0:
        return (leaf.outer_size, *shape), (leaf.outer_stride, *strides)
    return shape, strides


def place_of(leaf: Variable, tensor: Tensor) -> Layout:
    """Where in the block a tensor goes, in the tensor's own shape."""
    shape, strides = _axes(leaf)
    length = runtime_length(leaf, tensor)
    shape = shape if length is None else (length, *shape[1:])
    place = intern(shape, strides, leaf.offset, uniforms.DTYPES[leaf.type.scalar], None, NO_PADDING)
    if tensor.shape == shape and tensor.dtype.itemsize == 4:
        return intern(shape, strides, leaf.offset, tensor.dtype, None, NO_PADDING)
    if tensor.shape == shape and leaf.type.scalar == "bool":
        return place
    if place.is_contiguous and round_up(layout_of(tensor).nbytes, 4) == place.nbytes:
        packed = dense_strides(tensor.shape, tensor.dtype.itemsize)
        return intern(tensor.shape, packed, leaf.offset, tensor.dtype, None, NO_PADDING)
    raise ArgumentError(
        f"{leaf.name} takes 32-bit values of shape {shape}, "
        f"but was given {tensor.dtype} of shape {tensor.shape}"
    )
