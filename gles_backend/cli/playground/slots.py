"""Slots: the places in a shader's arguments that take one array each, such as a struct's fields."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from ...gl.device import Device
from ...gl.programs.reflection import ActiveVariable
from ...gl.textures.texture import DEPTH, FORMATS, axes_in
from ...glsl.syntax import nodes as n
from ...kernel.compiled import Compiled
from ...kernel.elements import axes_of
from ...kernel.images import filters_float32
from ...kernel.interface import Parameter, Path
from ...runtime import uniforms
from ...tensor.dtypes import FLOAT16, FLOAT32, UINT8, DType
from ...tensor.layout import Shape
from ..files import Array

_PACKINGS = {
    FLOAT16: re.compile(r"pack(?:Half2x16|\d+_half)\b"),
    UINT8: re.compile(r"pack(?:Unorm4x8|4_u8)\b"),
}


@dataclass(frozen=True)
class Slot:
    """One array of the arguments. `path` leads to it in the arguments of `Kernel.run`.

    `shape` has 0 for a length that the data decides. `packing` is the dtype that the shader packs
    into its words or texels.
    """

    path: Path
    parameter: Parameter
    type: str
    scalar: str
    shape: Shape
    packing: DType | None = None
    leaf: ActiveVariable | None = None

    @property
    def name(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps)[1:]

    @property
    def dtype(self) -> DType:
        """The dtype of a value that does not name one."""
        if self.packing is not None:
            return self.packing
        return (
            np.dtype(bool) if self.scalar == "bool" else uniforms.DTYPES.get(self.scalar, FLOAT32)
        )

    @property
    def is_uniform(self) -> bool:
        return self.parameter.kind == "uniform"

    @property
    def is_image(self) -> bool:
        return self.parameter.kind == "image"

    @property
    def is_volume(self) -> bool:
        """Whether it is an image with slices, layers or faces."""
        return self.is_image and len(self.shape) == 4

    @property
    def is_vectors(self) -> bool:
        return bool(self.leaf and len(self.leaf.type.shape) == 1 and len(self.shape) == 2)

    def has_channels_last(self, array: Array) -> bool:
        """Whether the last axis of a value holds a texel's channels or a vector's components."""
        is_interleaved = self.is_vectors and not self.parameter.rank
        return self.is_image or (is_interleaved and array.shape[-1:] == self.shape[-1:])

    def with_all_axes(self, array: Array) -> Array:
        """An image's value with an axis for its channels, and for its one row if it is 1D."""
        if self.is_image and array.ndim < len(self.shape):
            array = array[..., None]
        return array[None] if self.is_image and array.ndim == 2 else array

    @property
    def argument(self) -> str:
        """The name of the argument that this slot is a part of."""
        return str(self.path[0])

    @property
    def is_output(self) -> bool:
        return self.parameter.is_written

    @property
    def is_open(self) -> bool:
        """Whether the data decides its size."""
        return self.shape[:1] == (0,)

    @property
    def role(self) -> str:
        role = "uniform" if self.is_uniform else "output" if self.is_output else "input"
        return f"{self.type} {role}"


@dataclass(frozen=True)
class SlotValue:
    """`source` says where the array came from. A blank one is only room for an output."""

    slot: Slot
    array: Array
    source: str
    is_blank: bool = False

    @property
    def is_input(self) -> bool:
        return not (self.is_blank or self.slot.is_uniform or self.slot.parameter.is_write_only)


def find_slots(compiled: Compiled, device: Device) -> list[Slot]:
    statements = _statements(compiled.scan.unit)
    slots = [
        slot
        for name, whole in compiled.interface.parameters.items()
        for path, parameter in [((), whole), *whole.parts]
        for slot in _slots((name, *path), parameter, statements)
    ]
    if filters_float32(device):
        return slots
    return [replace(slot, packing=FLOAT16) if _is_filtered(slot) else slot for slot in slots]


def _is_filtered(slot: Slot) -> bool:
    return slot.parameter.is_filtered and slot.scalar == "float" and "Shadow" not in slot.type


def _slots(path: Path, parameter: Parameter, statements: list[list[n.SyntaxNode]]) -> list[Slot]:
    if parameter.is_required:
        parameter.require_supported()
    if parameter.kind == "image":
        return [_image(path, parameter)]
    if not parameter.leaves:
        return [] if parameter.parts else [Slot(path, parameter, parameter.type, "", (0,))]
    if parameter.kind != "tensor":
        return [_field(path, parameter, leaf) for leaf in parameter.leaves if leaf.type.scalar]
    leaf = parameter.leaves[0]
    scalar, (shape, _) = leaf.type.scalar, axes_of(leaf)
    packing = _packing(str(leaf.path[0]), statements) if scalar == "uint" else None
    return [Slot(path, parameter, parameter.type, scalar, shape, packing, leaf)]


def _image(path: Path, parameter: Parameter) -> Slot:
    assert parameter.texture
    form = DEPTH if parameter.texture.is_shadow else FORMATS.get(parameter.format)
    packing = np.dtype(form.dtype) if form and form.prefix else None
    shape = (*[0] * axes_in(parameter.texture_kind), form.channels if form else 4)
    return Slot(path, parameter, parameter.declared, parameter.texture.scalar, shape, packing)


def _field(path: Path, parameter: Parameter, leaf: ActiveVariable) -> Slot:
    is_member = parameter.kind == "member"
    rest = leaf.path[2:] if leaf.has_outer_array else leaf.path[1:]
    shape = axes_of(leaf)[0] if is_member else uniforms.shape_of(leaf)
    lengths = shape[: len(shape) - len(leaf.type.shape)]
    type_name = leaf.type.name + "".join(f"[{length or ''}]" for length in lengths)
    return Slot((*path, *rest), parameter, type_name, leaf.type.scalar, shape, leaf=leaf)


def _statements(unit: n.Unit) -> list[list[n.SyntaxNode]]:
    """For each full expression in the shader, a list of its nodes."""
    holders = (x for x in n.walk(unit) if not isinstance(x, n.Expression))
    parts = (part for holder in holders for part in holder.children())
    return [list(n.walk(part)) for part in parts if isinstance(part, n.Expression)]


def _packing(variable: str, statements: list[list[n.SyntaxNode]]) -> DType | None:
    """Guess a buffer's packed dtype from the pack and unpack calls in statements that use it."""
    calls = [
        node.name
        for nodes in statements
        if any(variable == _name(node) for node in nodes)
        for node in nodes
        if isinstance(node, n.Call)
    ]
    return next((dtype for dtype, call in _PACKINGS.items() if any(map(call.search, calls))), None)


def _name(node: n.SyntaxNode) -> str:
    if isinstance(node, n.Field):
        return node.member.name
    return node.variable.name if isinstance(node, n.Name) else ""
