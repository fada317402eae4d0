"""Where the elements of a kernel's arguments lie in a launch, for the debugging tools."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..check.tools import ArgumentView
from ..gl.textures.texture import axes_in
from ..runtime.launch import argument_name
from ..tensor.access import layout_of
from ..tensor.layout import Shape, dense
from ..tensor.tensor import Tensor
from .blocks import Part
from .call import Use
from .interface import Parameter


def argument_views(
    given: Sequence[tuple[Parameter, Use, Tensor]],
    arguments: Mapping[str, Any],
    positions: Mapping[str, Shape],
) -> Iterator[ArgumentView]:
    """`arguments` are the launch's. `positions` has the current slice of each looped tensor."""
    for parameter, use, tensor in given:
        name, variable, shape = use.name, parameter.variable, tensor.shape
        if parameter.kind == "image" and not use.leaf:
            yield ArgumentView(name, variable, shape, None, (), axes_in(parameter.texture_kind))
        elif parameter.kind == "member" and parameter.block and tensor.size:
            leaf, bound = parameter.leaves[use.leaf], arguments[argument_name(parameter.block)]
            place = Part(parameter, leaf, tensor, use.is_kept).place
            start = layout_of(bound.tensor).offset - bound.bytes.start
            name = leaf.name.replace("[0]", "", 1).removesuffix("[0]")
            yield ArgumentView(name, variable, place.shape, place.shifted(start))
        elif parameter.kind == "tensor":
            bound, position = arguments[name], positions.get(name, ())
            layout, own = layout_of(bound.tensor), shape[len(position) :]
            if not parameter.rank:
                strides = dense(own, tensor.dtype).strides
            elif math.prod(own) == layout.size and (not own or layout.shape[-len(own) :] == own):
                strides = layout.strides[len(layout.shape) - len(own) :]
            else:  # the host has rearranged an input
                continue
            view = layout.view(own, strides, layout.offset - bound.bytes.start)
            yield ArgumentView(name, variable, shape, view, position)
