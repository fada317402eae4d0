"""One run of a user's shader: steps, global size, padded copies, and a launch for each slice."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import ArgumentError, require_within
from ..gl.device import Device
from ..gl.programs.reflection import ActiveVariable
from ..glsl.shader import Triple
from ..glsl.wide_images import with_wide_images
from ..runtime.launch import MAX_DISPATCHES, argument_name, launch
from ..runtime.plan import planned
from ..runtime.recording import recording
from ..symbolic.numbers import encoded
from ..symbolic.tape import Traced
from ..tensor import views
from ..tensor.access import layout_of
from ..tensor.attributes import AXES, resolve_step
from ..tensor.binding import BufferBinding
from ..tensor.layout import Shape
from ..tensor.signature import Words
from ..tensor.tensor import Tensor
from . import elements, images, tuning
from .aliasing import require_separate_outputs
from .argument_views import argument_views
from .arguments import encode
from .blocks import Part, assemble
from .by_value import ByValue, stand_ins
from .call import KernelCall, Use
from .compiled import Compiled
from .geometry import Extent, resolve_global_size
from .groups import Groups, invocations, within_limits
from .interface import Parameter
from .staging import Needs, Staging, room_for, with_rank, without_row_padding


@dataclass(frozen=True)
class _Operand:
    parameter: Parameter
    use: Use
    tensor: Tensor
    extent: Extent

    @property
    def is_looped(self) -> bool:
        return bool(self.parameter.rank) and self.use.loop and not self.parameter.takes_stride_w

    @property
    def needs(self) -> Needs:
        own = self.parameter
        return Needs(own.element_bytes, self.extent.step, self.use.origin, own.stepped)

    @property
    def outer_shape(self) -> Shape:
        return self.tensor.shape[: -self.parameter.rank] if self.parameter.rank else ()


@planned
def run(
    device: Device,
    counts: Tensor | None,
    *values: Any,
    compiled: Compiled,
    uses: tuple[Use, ...],
    uniforms: tuple[str | ActiveVariable, ...],
    global_size: Any,
    step: Any,
) -> None:
    """`counts` are those of an indirect dispatch. `values` are the tensors, then the uniforms."""
    parameters, words = compiled.interface.bindable, dict[str, Any]()
    passed = [(parameters[use.name], use, x) for use, x in zip(uses, values, strict=False)]
    by_value = ByValue(passed)
    given = by_value.given
    for to, value in zip(uniforms, values[len(uses) :], strict=True):
        words |= {to: value} if isinstance(to, str) else {to.name: encoded(encode, to, value)}
    operands, members, textures, size = _lay_out(compiled, given, global_size, step)
    units = compiled.program.units
    wide = images.names_to_widen(textures, units)
    textures = [images.widened(i) if i.parameter.variable in wide else i for i in textures]
    textures = images.with_aliases(textures, units)
    slices = views.broadcast_shapes(*(op.outer_shape for op in operands if op.is_looped))
    require_within("the number of slices", math.prod(slices), MAX_DISPATCHES, "for one call")
    if 0 in size or 0 in slices:
        return
    for operand in operands:
        if operand.parameter.is_required and not operand.tensor.size:
            raise ArgumentError(f"{operand.use.name} is empty, but the global size is {size}")
    if compiled.winners is not None:
        plain = [Words(own.value if isinstance(own, Traced) else own) for own in words.values()]
        options = {"uses": uses, "uniforms": (*words,), "global_size": global_size, "step": step}

        def again(*tensors: Tensor, compiled: Compiled) -> None:
            run(device, None, *tensors, *plain, compiled=compiled, **options)

        compiled = compiled.fixed_at(tuning.winner(device, compiled, size, given, again))
    shader = with_wide_images(device, compiled.for_launch(size, device.limits), wide)
    if isinstance(global_size, Groups):
        shader = replace(shader, guarded=False)

    stage = Staging()
    arguments: dict[str, Any] = {
        **words,
        "gb_writes": {
            argument_name(own.block) if own.block and own.kind == "member" else name
            for name, own in parameters.items()
            if own.is_written
        },
        **_assemble_blocks(members, stage, global_size is None),
    }
    if counts is not None:
        arguments["gb_groups"] = within_limits(counts)
    images.fill(textures, compiled.program)
    arguments.update((i.parameter.name, i.argument(global_size is None)) for i in textures)
    looped = {}
    sizes = {operand.use.name: operand.tensor.size for operand in operands}
    filled = {
        operand.use.name: operand.parameter.variable
        for operand in operands
        if operand.parameter.is_write_only and global_size is None and not any(operand.use.origin)
    }
    for operand in operands:
        if not operand.parameter.rank:
            stage.reserve_flat(operand.tensor, operand.needs)
    for operand in operands:
        name, rank = operand.use.name, operand.parameter.rank
        arguments[name] = bound = _bind(operand, operands, stage)
        if operand.is_looped and operand.outer_shape:
            looped[name] = bound, bound.tensor.shape[:-rank]
        elif operand.parameter.takes_stride_w:
            layout = layout_of(bound.tensor)
            outer = layout.view(layout.shape[:-rank], layout.strides[:-rank])
            arguments[f"{name}_stride_w"] = outer.axes[0][1] if outer.size > 1 else 0
    require_separate_outputs(passed, arguments)
    for position in np.ndindex(slices):
        positions = {}
        for name, (bound, shape) in looped.items():
            own = positions[name] = tuple(map(int.__mod__, position[-len(shape) :], shape))
            arguments[name] = replace(bound, tensor=bound.tensor[own])
        for name, variable in filled.items():
            arguments[name] = _as_output(arguments[name], variable, sizes[name])
        if recording().debug_tools:
            arguments["gb_views"] = tuple(argument_views(given, arguments, positions))
        if program := launch(shader, size, 0, **arguments):
            compiled.note_launch(program, size)
    images.finish(textures)
    stage.finish()
    by_value.finish()


def global_size_of(compiled: Compiled, call: KernelCall, global_size: Any, step: Any) -> Triple:
    """The invocations that `run` would launch."""
    parameters, pairs = compiled.interface.bindable, zip(call.uses, call.tensors, strict=True)
    given = [(parameters[use.name], use, tensor) for use, tensor in pairs]
    return _lay_out(compiled, stand_ins(given), global_size, step)[-1]


def _lay_out(
    compiled: Compiled, given: Sequence[tuple[Parameter, Use, Tensor]], global_size: Any, step: Any
) -> tuple[list[_Operand], list[Part], list[images.Image], Triple]:
    default_step = None if step is None else resolve_step(step)
    operands = [
        _operand(parameter, use, tensor, default_step, compiled.scan.is_one_dimensional)
        for parameter, use, tensor in given
        if parameter.kind == "tensor"
    ]
    members = [
        Part(parameter, parameter.leaves[use.leaf], tensor, use.is_kept)
        for parameter, use, tensor in given
        if parameter.kind == "member"
    ]
    extents = [
        operand.extent
        for operand in operands
        if operand.parameter.is_required
        or (isinstance(global_size, str) and operand.use.name == global_size)
    ]
    extents += _member_extents(members, default_step, compiled.scan.is_one_dimensional)
    textures = _images(given)
    image_step, dimensions = default_step or resolve_step(1), compiled.scan.dimensions
    of_images = [(image.parameter, image.extent(image_step, dimensions)) for image in textures]
    if global_size is None:
        extents = images.size_sources(of_images, extents, dimensions == 1)
    else:
        extents += [extent for _, extent in of_images]
    if isinstance(global_size, Groups):
        size = invocations(global_size, compiled.fixed_size, compiled.interface.name)
    else:
        size = resolve_global_size(global_size, extents)
    return operands, members, textures, size


def _images(given: Sequence[tuple[Parameter, Use, Tensor]]) -> list[images.Image]:
    return [
        images.describe_image(
            parameter, [level for owner, _, level in given if owner is parameter], use.sampling
        )
        for parameter, use, _ in given
        if parameter.kind == "image" and not use.leaf
    ]


def _operand(
    parameter: Parameter, use: Use, tensor: Tensor, default_step: Shape | None, is_flat: bool
) -> _Operand:
    per_element = parameter.element_bytes // tensor.dtype.itemsize
    step = use.step or default_step or resolve_step(per_element)
    if parameter.rank:
        tensor = with_rank(tensor, parameter.rank)
        lengths = tensor.shape[::-1][: parameter.rank]
        step = (*step[: parameter.rank], 1, 1, 1, 1)[:5]
    elif is_flat or tensor.ndim < 2:
        lengths = (tensor.size,)
    else:
        lengths = tensor.shape[::-1]
        if per_element == lengths[0] > 1:  # an (H, W, 4) array in a vec4 buffer is H by W
            lengths = (lengths[0] * lengths[1], *lengths[2:])
        lengths = _lengths(lengths, is_flat)
    extent = Extent(
        use.name,
        (*lengths, 1, 1, 1, 1)[:5],
        step,
        parameter.stepped,
        parameter.is_write_only,
        tuple(start >= 0 for start in (*use.origin, 0, 0)),
    )
    return _Operand(parameter, use, tensor, extent)


def _bind(operand: _Operand, operands: Sequence[_Operand], stage: Staging) -> BufferBinding:
    parameter, use, extent, needs = operand.parameter, operand.use, operand.extent, operand.needs
    if not parameter.rank:
        tensor = stage.flat(use.name, operand.tensor, needs, parameter.is_written)
        _require_whole_array(parameter, tensor)
        if parameter.leaves:
            elements.warn_of_split_vectors(use.name, parameter.leaves[0], operand.tensor)
        return BufferBinding(tensor, element_bytes=parameter.element_bytes)
    broadcast = [axis for axis in range(parameter.rank) if extent.is_broadcast(axis)]
    repeated = tuple(
        axis
        for axis in broadcast
        if extent.step[axis] > 1
        and AXES[axis] in parameter.stepped
        and not parameter.is_written
        and any(o.extent.lengths[axis] > 1 and AXES[axis] in o.extent.stepped for o in operands)
    )
    walked = 0 if operand.is_looped else len(operand.outer_shape)
    if walked and not parameter.takes_stride_w:
        walked += 1  # with no stride of their own, they go on from the last axis that has one
    needs = replace(needs, repeated=repeated, walked=walked)
    tensor = operand.tensor
    if not parameter.is_written:
        stepped = "".join(axis for axis in parameter.stepped if extent.step[AXES.index(axis)])
        own = replace(needs, stepped=stepped)
        tensor = without_row_padding(tensor, parameter.rank, own, parameter.strided)
    tensor = stage.strided(use.name, tensor, needs, parameter.is_written)
    step = tuple(0 if axis in broadcast else count for axis, count in enumerate(extent.step))
    room = room_for(layout_of(tensor), needs)[-parameter.rank :] if tensor.size else ()
    return BufferBinding(tensor, step, use.origin, room, parameter.element_bytes)


def _as_output(bound: BufferBinding, variable: str, size: int) -> BufferBinding:
    """The shader has to fill the tensor, but not the room that a flat copy adds after it."""
    tensor = bound.tensor[:size] if bound.tensor.ndim == 1 else bound.tensor
    return replace(bound, outputs=((variable, layout_of(tensor)),))


def _require_whole_array(parameter: Parameter, tensor: Tensor) -> None:
    if not parameter.block:
        return
    leaf = parameter.leaves[0]
    length = leaf.outer_size if len(leaf.path) > 1 else leaf.array_size
    if layout_of(tensor).nbytes < length * parameter.element_bytes:
        raise ArgumentError(
            f"{parameter.name} is a {parameter.type}, but has only {tensor.size} elements"
        )


def _member_extents(parts: Sequence[Part], step: Shape | None, is_flat: bool) -> list[Extent]:
    grids = {part.parameter.name: elements.grid_of(part.leaf, part.tensor) for part in parts}
    return [
        Extent(name, _lengths(grid[::-1], is_flat), step or resolve_step(1))
        for name, grid in grids.items()
        if grid is not None
    ]


def _lengths(axes: Shape, is_flat: bool) -> Shape:
    """A plain buffer's axes, x first, as those of a launch."""
    x, y, *rest = (math.prod(axes), 1) if is_flat else (*axes, 1, 1)
    return x, y, math.prod(rest), 1, 1


def _assemble_blocks(
    parts: Sequence[Part], stage: Staging, fills: bool
) -> dict[str, BufferBinding]:
    owners = {block.name: block for part in parts if (block := part.parameter.block)}
    return {
        argument_name(block): assemble(
            block, [part for part in parts if part.parameter.block is block], stage, fills
        )
        for block in owners.values()
    }
