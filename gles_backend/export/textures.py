"""The textures of a plan: which share a GL object, and which an app may replace by its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..gl.commands.dispatch import Dispatch
from ..gl.textures.texture import Fill, GLTexture
from ..kernel.transfers import is_copy
from .planning import Planned, Port


@dataclass(frozen=True)
class PortTexture:
    """All textures that the plan makes of a port are one GL object, like this `texture`."""

    texture: GLTexture
    is_image: bool
    is_external: bool


@dataclass
class Textures:
    """`rows` are the GL objects, of which the first belong to the ports, and `numbers` index them.

    By their places in the plan, the dispatches in `once` fill a texture with constants, those in
    `transfers` only copy between a port's buffer and its texture, and `repeated` ones are needless.
    """

    of_ports: list[PortTexture | None] = field(default_factory=list)
    rows: list[GLTexture | None] = field(default_factory=list)
    numbers: dict[GLTexture, int] = field(default_factory=dict)
    once: set[int] = field(default_factory=set)
    transfers: dict[int, int] = field(default_factory=dict)  # the port of each
    repeated: set[int] = field(default_factory=set)

    def is_external(self, texture: GLTexture) -> bool:
        number = self.numbers[texture]
        own = self.of_ports[number] if number < len(self.of_ports) else None
        return bool(own and own.is_external)


def assign_textures(planned: Planned) -> Textures:
    dispatches, result = planned.plan.dispatches, Textures()
    fills: dict[GLTexture, list[int]] = defaultdict(list)
    for at, step in enumerate(dispatches):
        if fill := _fill_of(step):
            fills[fill.texture].append(at)
    for number, port in enumerate(planned.ports):
        _assign_port(result, number, port, planned)

    written = {slot for step in dispatches for slot in step.written_slots}
    constants = planned.contents.keys() - written
    idle: list[int] = []
    for step in dispatches:
        fill = _fill_of(step)
        if fill and (texture := fill.texture) not in result.numbers:
            own = fills[texture]
            sources = {slot for at in own for _, slot, _, _ in dispatches[at].ranges}
            is_constant = fill.is_kept and sources <= constants
            alike = (n for n in idle if _memory(result.rows[n]) == _memory(texture))
            number = result.numbers[texture] = next(
                iter(()) if is_constant else alike, len(result.rows)
            )
            if number in idle:
                idle.remove(number)
            else:
                result.rows.append(texture)
            result.once.update(own if is_constant else ())
        for texture in step.textures.released if step.textures else ():
            number = result.numbers.get(texture, 0)
            if number >= len(planned.ports) and fills[texture][0] not in result.once:
                idle.append(number)
    return result


def _assign_port(result: Textures, number: int, port: Port, planned: Planned) -> None:
    dispatches = planned.plan.dispatches
    uses = [at for at, step in enumerate(dispatches) if any(r[1] == port.slot for r in step.ranges)]
    is_guarded = planned.plan.waits and any(g.slot == port.slot for g in planned.plan.waits.guards)
    own = None if is_guarded else _stand_in(port, [dispatches[at] for at in uses], dispatches)
    result.of_ports.append(own)
    result.rows.append(own.texture if own else None)
    if not own:
        return
    textures = [_texture_of(dispatches[at]) for at in uses]
    result.numbers |= dict.fromkeys(textures, number)
    result.transfers |= dict.fromkeys(uses, number)
    if port.after is None:
        result.repeated |= {
            at for at, x in zip(uses, textures, strict=True) if x is not textures[0]
        }


def _stand_in(
    port: Port, uses: Sequence[Dispatch], dispatches: Sequence[Dispatch]
) -> PortTexture | None:
    """The texture that may replace a port, if that is only copied whole to and from textures."""
    if not uses or not all(map(is_copy, uses)):
        return None
    fills = [fill for step in uses if (fill := _fill_of(step))]
    textures = {*map(_texture_of, uses)}
    first = _texture_of(uses[0])
    if (
        {fill.texture for fill in fills} != textures
        or any(fill.dense_bytes != port.nbytes for fill in fills)
        or len({*map(_memory, textures)}) > 1
        or first.levels > 1
        or first.kind == "Buffer"
    ):
        return None
    bound = [
        [
            (texture, is_sampled)
            for _, is_sampled, texture, _ in step.textures.bound
            if texture in textures
        ]
        for step in dispatches
        if step.textures and not is_copy(step)
    ]
    if port.after is not None and len(textures) > 1:
        # Between two shaders the tensor would drop channels, and one shader would race with itself.
        has_all = port.nbytes // port.dtype.itemsize == first.format.channels * _texels(first)
        if not has_all or any(len({texture for texture, _ in own}) > 1 for own in bound):
            return None
    is_image = not all(is_sampled for own in bound for _, is_sampled in own)
    return PortTexture(first, is_image, all(fill.is_external for fill in fills))


def _texels(texture: GLTexture) -> int:
    return texture.size[0] * texture.size[1] * texture.size[2]


def _memory(texture: GLTexture | None) -> object:
    return texture and (texture.format.code, texture.kind, texture.size, texture.levels)


def _fill_of(step: Dispatch) -> Fill | None:
    return step.textures.fill if step.textures else None


def _texture_of(copy: Dispatch) -> GLTexture:
    assert copy.textures
    return copy.textures.bound[0][2]
