"""Detecting races on texels, and loads outside an image, a texture or its mipmap levels.

A store outside an image does nothing, and shaders rely on that, so it is not a finding. Each image
or sampler gets a uvec4 uniform: its size, then its shadow's start or its number of levels.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...glsl.accesses import Access
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ...glsl.syntax.types import BOOL, TextureType, numeric
from ..sites import Site, TextureGuard
from .checks import Checks
from .rewriting import Steps
from .shadows import Cells, Shadows

_MODES = {"imageLoad": "read", "imageStore": "write"}
_WITH_LEVELS = ("1D", "2D", "3D", "Cube")


class Textures:
    """`guards` are the variables that get such a uniform, in the order of their numbers."""

    def __init__(self, checks: Checks, shadows: Shadows, guards: Sequence[TextureGuard]) -> None:
        self._checks, self._shadows = checks, shadows
        self._facts: dict[n.Variable | None, str] = {}
        variables = {variable.name: variable for variable in checks.unit.variables}
        self._shadowed = {guard.name for guard in guards if guard.has_shadow}
        for number, (name, _) in enumerate(guards):
            count = variables[name].type.array_size
            self._declare(variables[name], f"gb_texture{number}", "uniform ", count)
        for function in checks.functions if guards else ():
            for parameter in function.parameters:
                if parameter.type.texture:
                    self._declare(parameter, f"gb_texture{len(self._facts)}", "", 1)
                elif parameter.type.innermost.texture:
                    checks.blind_spots[f"what is done with the array {parameter.name}"] = None

    def __contains__(self, variable: n.Variable | None) -> bool:
        return variable in self._facts

    def _declare(self, variable: n.Variable, name: str, storage: str, count: int) -> None:
        self._facts[variable] = name
        self._checks.declarations.append(f"{storage}highp uvec4 {name}[{count}];")

    def use(self, access: Access, is_discarded: bool) -> Steps:
        """The steps before a call that takes an image or sampler, whose indices are held."""
        call, facts = access.user, "uvec4(0u)"
        if access.variable in self and access.whole.type.texture:
            at = "0u"
            for step in access.steps:
                assert isinstance(step, n.Index)
                at = f"({at}) * {step.base.type.length}u + uint({text_of(step.index)})"
            facts = f"{self._facts[access.variable]}[{at}]"
        elif access.variable:
            self._checks.uncertain.add(access.variable.name)
        if access.parameter in self:
            return [code(f"{self._facts[access.parameter]}[0] = {facts}")]
        if access.variable not in self or not isinstance(call, n.Call) or call.function:
            return []
        assert access.variable
        texture = access.variable.type.innermost.texture
        assert texture
        if texture.is_image:
            return self._touch(access, call, facts, is_discarded) if call.arguments[1:] else []
        return self._sample(access.variable.name, texture, call, facts)

    def _hold(self, call: n.Call, count: int, steps: Steps) -> list[str]:
        """Put the `count` arguments after the sampler or image in temporaries, in order."""
        held = [self._checks.hold(given, steps, "highp") for given in call.arguments[1 : 1 + count]]
        call.arguments[1 : 1 + count] = held
        return list(map(text_of, held))

    def _texel(self, call: n.Call, steps: Steps, at: str) -> str:
        padding = ", 0" * (3 - call.arguments[1].type.components)
        texel = n.Code(f"uvec3(ivec3({at}{padding}))", type=numeric("uint", (3,)))
        return text_of(self._checks.hold(texel, steps))

    def _touch(self, access: Access, call: n.Call, facts: str, is_discarded: bool) -> Steps:
        assert access.variable
        steps: Steps = []
        if not call.arguments[1].type.scalar:
            return steps
        count = len(call.arguments) - 1 if call.arguments[-1].type.scalar else 1
        texel = self._texel(call, steps, self._hold(call, count, steps)[0])
        test = n.Code(f"gb_has_texel({facts}, {texel}, uvec3(0u))", type=BOOL)
        is_inside = text_of(self._checks.hold(test, steps))
        index, mode = f"gb_flatten({texel}, uvec2({facts}))", _MODES.get(call.name, "atomic")
        variable, at = access.variable, f"{facts}[3] + {index}"
        if mode == "read" or (mode == "atomic" and not is_discarded):
            axes = call.arguments[1].type.components
            steps += self._outside(variable.name, call, f"!{is_inside}", texel, axes)
        if not (variable.name in self._shadowed if variable.is_global else self._shadowed):
            return steps
        return steps + self._shadows.touch_buffer(access, mode, Cells(at, [0], is_inside, index))

    def _outside(self, name: str, call: n.Call, failed: str, texel: str, axes: int) -> Steps:
        detail = f"the texel ({', '.join(f'{{{at}}}' for at in range(axes))}) is outside it"
        site = Site("out-of-bounds-read", name, self._checks.line(call), detail)
        return self._checks.note(site, failed, *(f"{texel}[{at}]" for at in range(3)))

    def _sample(self, name: str, texture: TextureType, call: n.Call, facts: str) -> Steps:
        is_fetch = call.name.startswith("texelFetch")
        place = 1 if call.name == "textureSize" else 2 if is_fetch or "Lod" in call.name else 0
        has_level = texture.geometry in _WITH_LEVELS and 0 < place < len(call.arguments)
        steps: Steps = []
        is_typed = all(given.type.scalar for given in call.arguments[1:])
        if not (has_level or is_fetch) or not is_typed or texture.geometry == "2DMS":
            return steps
        checks, line = self._checks, self._checks.line(call)
        held = self._hold(call, place if has_level else 1, steps)
        level, axes = "0u", texture.size_axes
        shrinks = ", ".join("1u" if at < axes - texture.is_array else "0u" for at in range(3))
        if has_level:
            is_real = call.arguments[place].type.scalar == "float"
            level = f"gb_level({held[-1]})" if is_real else f"uint({held[-1]})"
            detail = "there is no level {0}: the texture has {1}. Texture(mipmaps=True) makes more"
            failed = f"{level} >= {facts}[3] && {facts}[3] != 0u"
            if is_real:  # GL clamps the level, which is a surprise only if mipmaps are missing
                failed += f" && gb_lacks_levels({facts}, uvec3({shrinks}))"
            steps += checks.note(
                Site("out-of-bounds-read", name, line, detail), failed, level, f"{facts}[3]"
            )
        if is_fetch:
            offset = f" + {text_of(call.arguments[-1])}" if call.name.endswith("Offset") else ""
            if offset and texture.is_array:
                offset = f" + ivec{axes}({text_of(call.arguments[-1])}, 0)"
            texel = self._texel(call, steps, held[0] + offset)
            is_inside = f"gb_has_texel({facts}, {texel}, uvec3({shrinks}) * {level})"
            failed = f"{level} < {facts}[3] && !{is_inside}"
            steps += self._outside(name, call, failed, texel, axes)
        return steps
