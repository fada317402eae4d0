"""The arguments that a user's shader takes, from the scan and the driver's reflection."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..errors import ArgumentError
from ..gl.reflection import Block, Reflection, Variable
from ..runtime.uniforms import element_bytes
from ..tensor.attributes import AXES

if TYPE_CHECKING:
    from ..glsl.scan import Scan, Usage


@dataclass(frozen=True)
class Parameter:
    """One argument. `kind` is one of:

    - "tensor": a buffer that is one array, bound as it is, and the attributes that go with it;
    - "member": part of any other buffer block, which the host assembles;
    - "image": an image2D, which has a `format`, or a sampler2D;
    - "uniform": a value.

    `leaves` are the variables that it fills. `rank` counts the axes of its attributes, and
    `stepped` names those whose step the shader reads. `variable` is a buffer's name in GLSL.
    """

    name: str
    kind: str
    type: str
    is_required: bool
    leaves: tuple[Variable, ...] = ()
    block: Block | None = None
    is_written: bool = False
    is_write_only: bool = False
    is_read: bool = True
    rank: int = 0
    stepped: str = ""
    takes_stride_w: bool = False
    variable: str = ""
    format: str = ""
    is_filtered: bool = False

    @property
    def is_sampler(self) -> bool:
        return "sampler" in self.type

    @property
    def element_bytes(self) -> int:
        """The size of one element of a tensor's buffer."""
        if not self.leaves:
            return 4
        first = self.leaves[0]
        return first.outer_stride if len(first.path) > 1 else first.array_stride

    def require_supported(self) -> None:
        for leaf in () if self.kind == "image" else self.leaves:
            if not leaf.type.scalar:
                is_field = any(isinstance(step, str) for step in leaf.path[1:])
                what = (
                    f"{leaf.name} is a {leaf.type.name}"
                    if is_field
                    else f"{self.name} is a {self.type}"
                )
                raise ArgumentError(
                    f"{what}, a type that cannot be set: an argument is made of 32-bit float, "
                    "int, uint or bool. Pass other types as their bits, in uint"
                )

    def __str__(self) -> str:
        role = "uniform" if self.kind == "uniform" else "output" if self.is_written else "input"
        return f"{self.name} ({self.type} {role}{'' if self.is_required else ', optional'})"


@dataclass(frozen=True)
class Interface:
    name: str
    parameters: dict[str, Parameter]

    def require_names(self, given: Collection[str]) -> None:
        unknown = [name for name in given if name not in self.parameters]
        missing = [
            name for name, p in self.parameters.items() if p.is_required and name not in given
        ]
        problems = [
            f"{label} {', '.join(map(str, names))}"
            for label, names in [("has no argument", unknown), ("is missing", missing)]
            if names
        ]
        if problems:
            takes = ", ".join(map(str, self.parameters.values())) or "no arguments"
            raise ArgumentError(f"{self.name} {' and '.join(problems)}. It takes {takes}")


def describe(name: str, scan: Scan, reflection: Reflection) -> Interface:
    leaves: dict[str, list[Variable]] = {}
    owners: dict[str, Block] = {}
    for block in [*reflection.uniform_blocks, *reflection.storage_blocks]:
        for member in block.members:
            leaves.setdefault(str(member.path[0]), []).append(member)
            owners[str(member.path[0])] = block
    for uniform in reflection.loose_uniforms:
        leaves.setdefault(str(uniform.path[0]), []).append(uniform)

    parameters: dict[str, Parameter] = {}
    attributes: dict[str, tuple[Usage, int]] = {}
    for variable, usage in scan.variables.items():
        declaration = usage.variable
        fields = declaration.type.members
        rank = sum(f"step_{axis}" in fields for axis in AXES)
        if rank and variable.endswith("_attrs"):
            attributes[variable.removesuffix("_attrs")] = usage, rank
            continue
        found = tuple(leaves.get(variable, ()))
        type_name = str(declaration.type)
        is_required = usage.is_used and bool(found) and not declaration.initialiser
        parameter = Parameter(variable, "uniform", type_name, is_required, found)
        if declaration.has("buffer"):
            siblings = [u for u in scan.variables.values() if u.variable.block is declaration.block]
            is_direct = len(siblings) == 1 and (not found or _is_one_dense_array(found))
            parameter = replace(
                parameter,
                name=variable.removesuffix("_ptr"),
                kind="tensor" if is_direct else "member",
                variable=variable,
                block=owners.get(variable),
                is_written=usage.is_written,
                is_write_only=declaration.has("writeonly"),
                is_read=not declaration.has("writeonly"),
            )
        elif re.fullmatch(r"[iu]?(?:image|sampler)2D", type_name):
            parameter = _as_image(parameter, usage)
        elif is_required and re.match(r"[iu]?(?:image|sampler)[\dCB]|atomic_uint", type_name):
            raise ArgumentError(
                f"in {name}, {variable} is declared as {type_name}, which cannot take an argument; "
                "use a buffer, or a single image2D or sampler2D"
            )
        if parameter.name in parameters:
            raise ArgumentError(f"{name} has two variables for the argument {parameter.name}")
        parameters[parameter.name] = parameter

    for tensor, (usage, rank) in attributes.items():
        buffer = parameters.get(tensor) or Parameter(tensor, "tensor", "attributes", False)
        if buffer.kind != "tensor":
            raise ArgumentError(f"in {name}, {tensor}_attrs needs a buffer that is one plain array")
        reads = usage.fields
        parameters[tensor] = replace(
            buffer,
            is_required=buffer.is_required or usage.is_used,
            rank=rank,
            stepped="".join(a for a in AXES[:rank] if reads is None or f"step_{a}" in reads),
            takes_stride_w=parameters.pop(f"{tensor}_stride_w", None) is not None,
        )
    return Interface(name, parameters)


def wrong_shifts(interface: Interface, scan: Scan) -> Iterator[str]:
    """A wrong `element_shift` compiles, and its symptoms point to the wrong lines."""
    constants = {v.name: v.initialiser.value for v in scan.unit.variables if v.initialiser}
    for name, parameter in interface.parameters.items():
        shift = constants.get(f"{name}_shift")
        if parameter.rank and parameter.leaves and shift is not None:
            right = parameter.element_bytes.bit_length() - 1
            if shift != right:
                yield f"{name}_shift is {shift}, but a buffer of {parameter.type} needs {right}"


def _as_image(parameter: Parameter, usage: Usage) -> Parameter:
    from ..glsl.resources import image_format

    if parameter.is_sampler:
        is_filtered = bool(usage.callees - {"texelFetch", "texelFetchOffset", "textureSize"})
        return replace(parameter, kind="image", is_filtered=is_filtered)
    only_stores = usage.is_written and usage.callees <= {"imageStore", "imageSize"}
    return replace(
        parameter,
        kind="image",
        format=image_format(usage.variable),
        is_written=usage.is_written,
        is_write_only=usage.variable.has("writeonly") or only_stores,
        is_read=not only_stores,
    )


def _is_one_dense_array(leaves: tuple[Variable, ...]) -> bool:
    """Whether the elements have no gaps, and a size that a binding's start is a multiple of."""
    leaf = leaves[0]
    if len(leaves) > 1 or not leaf.is_array or any(isinstance(step, str) for step in leaf.path[1:]):
        return False
    stride = leaf.outer_stride if len(leaf.path) > 1 else leaf.array_stride
    is_tight = leaf.array_stride == element_bytes(leaf) and len(leaf.type.shape) < 2
    return is_tight and leaf.type.scalar != "bool" and math.gcd(stride, 256) == stride
