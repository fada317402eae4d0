"""The arguments that a user's shader takes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from ..errors import ArgumentError
from ..gl.programs.reflection import ActiveBlock, ActiveVariable
from ..gl.textures.texture import TARGETS
from ..glsl.syntax.types import UNKNOWN, TextureType, Type

Path = tuple[str | int, ...]

# Keywords that people try on `run`, and where each belongs.
_ELSEWHERE = {
    **{name: f"Kernel(..., {name}=...)" for name in ("check", "defines", "local_size")},
    "groups": "run(global_size=gb.Groups(x, y, z))",
}


@dataclass(frozen=True)
class Parameter:
    """One argument. `kind` is one of:

    - "tensor": a buffer that is one array, bound as it is, and the attributes that go with it;
    - "member": part of any other buffer block, which the host assembles, or an atomic counter;
    - "image": an image, which has a `format`, or a sampler;
    - "uniform": a value;
    - "array": nothing but its `parts`.

    `parts` are the images, samplers and blocks in an array or struct, each with the way to it in
    the argument. `defaults` holds the encoded leaves of an initialiser that the driver lacks.

    `leaves` are the variables that it fills. `rank` counts the axes of its attributes,
    `stepped` names those whose step the shader reads, and `strided` those whose stride it uses.
    `variable` is the name in GLSL of a buffer or an image. `full_type` is the declared type, with
    the elements that the driver has dropped as unused.
    """

    name: str
    kind: str
    type: str
    is_required: bool
    leaves: tuple[ActiveVariable, ...] = ()
    block: ActiveBlock | None = None
    is_written: bool = False
    is_write_only: bool = False
    is_read: bool = True
    is_measured: bool = False
    rank: int = 0
    stepped: str = ""
    strided: str = ""
    takes_stride_w: bool = False
    variable: str = ""
    format: str = ""
    is_filtered: bool = False
    texture: TextureType | None = None
    full_type: Type = UNKNOWN
    parts: tuple[tuple[Path, Parameter], ...] = ()
    defaults: tuple[tuple[str, bytes], ...] = ()

    @property
    def declared(self) -> str:
        return f"{self.format} {self.type}".strip()

    @property
    def texture_kind(self) -> str:
        assert self.texture
        return self.texture.geometry + "Array" * self.texture.is_array

    @property
    def is_stand_in(self) -> bool:
        """Whether lowering replaced its declared sampler type by a plain one."""
        return "External" in self.type or "MS" in self.type

    @property
    def is_sampler(self) -> bool:
        return bool(self.texture and not self.texture.is_image)

    @property
    def element_bytes(self) -> int:
        """The size of one element of a tensor's buffer."""
        if not self.leaves:
            return 4
        first = self.leaves[0]
        return first.outer_stride if len(first.path) > 1 else first.array_stride

    def require_supported(self) -> None:
        if self.texture and self.texture_kind not in TARGETS:
            raise ArgumentError(
                f"{self.name} is a {self.type}, which cannot be filled; use a 2DArray"
            )
        for leaf in self.leaves:
            if not leaf.type.scalar:
                name, kind = (
                    (leaf.name, leaf.type.name) if leaf.is_field else (self.name, self.type)
                )
                raise ArgumentError(
                    f"{name} is a {kind}, a type that cannot be set: an argument is made of "
                    "32-bit float, int, uint or bool. Pass other types as their bits, in uint"
                )

    def __str__(self) -> str:
        role = "uniform" if self.kind == "uniform" else "output" if self.is_written else "input"
        return f"{self.name} ({self.type} {role}{'' if self.is_required else ', optional'})"


@dataclass(frozen=True)
class Interface:
    name: str
    parameters: dict[str, Parameter]

    @cached_property
    def bindable(self) -> dict[str, Parameter]:
        """The parameters and their parts."""
        parts = (part for whole in self.parameters.values() for _, part in whole.parts)
        return {**self.parameters, **{part.name: part for part in parts}}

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
            takes += "".join(f". Write {_ELSEWHERE[own]}" for own in unknown if own in _ELSEWHERE)
            raise ArgumentError(f"{self.name} {' and '.join(problems)}. It takes {takes}")
