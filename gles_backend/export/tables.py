"""The tables that c/tables.c declares, and the data that they point into."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..gl.textures.texture import GLTexture
from ..glsl.probes import half_probe
from ..tensor.layout import MAX_RANK
from .commands import HEADER_BYTES, Commands
from .literals import enum, real, table, text, words
from .needs import needed_extensions, needed_limits
from .shaders import PortableShader, half_probe_shader
from .values import Arena

DATA_HEADER_BYTES = 24  # the mark and the identity

_STAMPS = np.arange(1, 65, dtype=np.uint32).tobytes()
_SCALARS = {"float": "GL_FLOAT", "int": "GL_INT"}
_CODES = {"GL_MAX_TEXTURE_BUFFER_SIZE": "0x8C2B"}  # gl31.h lacks the name


class Tables:
    """`code` is the C, and `data` follows the header of the .bin file.

    `device_bytes` counts all buffers and textures, with the ports' but without their staging.
    """

    def __init__(self, commands: Commands, prefix: str) -> None:
        self._commands, self._planned, self._prefix = commands, commands.planned, prefix
        self._data = Arena(8)
        self.shaders = list(commands.shaders)
        self.has_halves = any(shader.has_halves for shader in self.shaders)
        self.shaders += [half_probe_shader(self._planned.device)] * self.has_halves
        buffers = self._buffers()
        textures = commands.textures.rows
        self.device_bytes = sum(size for size, *_ in buffers)
        self.device_bytes += sum(x.nbytes for x in textures if x and x.kind != "Buffer")
        self.code = "\n".join(
            [
                self._constants(len(buffers)),
                *self._interface(),
                table("gb_buffer_row gb_buffers", buffers, (0, 0, 0)),
                table("gb_texture_row gb_textures", [*map(_texture, textures)], _texture(None)),
                *self._shaders(),
                *self._needs(),
                *self._checks(),
                *self._numbers(),
                words("gb_setup_commands", commands.setup.commands),
                words("gb_run_commands", commands.run.commands),
            ]
        )
        self.data = bytes(self._data.bytes)

    def _store(self, data: bytes | bytearray) -> int:
        return DATA_HEADER_BYTES + self._data.add(bytes(data))

    def _constants(self, buffer_count: int) -> str:
        own = self._commands
        host = own.number_blocks.bytes + own.loose.bytes
        given, expected = half_probe()
        probe = given.tobytes() + expected.tobytes() if self.has_halves else b""
        units = [command[1] for command in own.run.commands if command[0] == "GB_SAMPLE"]
        places = {"gb_host_contents": self._store(host), "gb_probe_words": self._store(probe)}
        offsets = "".join(f"static const size_t {name} = {at}u;\n" for name, at in places.items())
        return offsets + enum(
            {
                "GB_VERSION": max([310, *(shader.version for shader in self.shaders)]),
                "GB_BUFFER_COUNT": buffer_count,
                "GB_UNIFORM_BLOCKS": buffer_count - 4,
                "GB_NUMBER_STAGING": buffer_count - 3,
                "GB_CONTROL": buffer_count - 2,
                "GB_STATUS": buffer_count - 1,
                "GB_TEXTURE_COUNT": len(own.textures.rows),
                "GB_SAMPLER_COUNT": len(own.samplers),
                "GB_SAMPLER_UNITS": max(units, default=-1) + 1,
                "GB_SHADER_COUNT": len(self.shaders),
                "GB_UNIFORM_COUNT": len(own.uniforms),
                "GB_GUARD_COUNT": len(own.guards),
                "GB_INDIRECT_COUNT": len(own.indirects),
                "GB_HAS_TEXELS": any(command[0] == "GB_TEXELS" for command in own.run.commands),
                "GB_NUMBER_BLOCK_BYTES": len(own.number_blocks.bytes),
                "GB_LOOSE": len(own.number_blocks.bytes),
                "GB_HOST_BYTES": len(host),
                "GB_PROBE": len(own.shaders),
                "GB_PROBE_BYTES": len(probe) // 2,
            }
        )

    def _buffers(self) -> list[tuple[int, Any, str]]:
        own, planned = self._commands, self._planned

        def row(size: int, contents: bytes | bytearray | None, usage: str = "STATIC_DRAW") -> Any:
            size = max(size, 16)
            if contents is None or not contents.strip(b"\0"):
                return size, "GB_UNDEFINED" if contents is None else "GB_ZEROS", f"GL_{usage}"
            return size, self._store(contents.ljust(size, b"\0")), f"GL_{usage}"

        for port in planned.ports:
            if port.slot is not None:
                own.buffer(port.slot)
        blocks = own.number_blocks.bytes + own.fixed_blocks.bytes
        return [
            *(
                (0, 0, "0") if p.slot is None else row(own.ends[p.slot], None)
                for p in planned.ports
            ),
            *(row(own.ends[slot], planned.contents.get(slot)) for slot in own.buffers),
            row(len(blocks), blocks),
            row(len(own.number_blocks.bytes), None, "STREAM_DRAW"),
            row(HEADER_BYTES + len(_STAMPS), bytes(HEADER_BYTES) + _STAMPS),
            row(own.status_bytes, b"", "STREAM_READ"),
        ]

    def _interface(self) -> list[str]:
        own, ports, dispatches = self._commands, [], []
        for port, stand_in in zip(self._planned.ports, own.textures.of_ports, strict=True):
            target, form, _, size = _texture(stand_in.texture if stand_in else None)
            roles = port.slot is None, port.before is not None, port.after is not None
            names = text(port.name), text("struct" if port.dtype.names else port.dtype.name)
            shape = len(port.shape), (*port.shape, *[0] * MAX_RANK)[:MAX_RANK]
            sizes = port.nbytes, 0 if port.slot is None else own.ends[port.slot]
            uses = (stand_in.is_image, stand_in.is_external) if stand_in else (0, 0)
            ports.append((*names, *roles, *shape, *sizes, target, form, size, *uses))
        for shader, step in own.dispatches:
            nbytes = sum(size for *_, size in step.ranges)
            nbytes += step.textures.nbytes if step.textures else 0
            local_size = step.program.reflection.local_size
            dispatches.append((text(self.shaders[shader].name), step.groups, local_size, nbytes))
        no_port = ("NULL", "NULL", 0, 0, 0, 0, [0], 0, 0, 0, 0, [0], 0, 0)
        return [
            table(f"{self._prefix}_port gb_ports", ports, no_port),
            table(f"{self._prefix}_dispatch gb_dispatches", dispatches, ("NULL", [0], [0], 0)),
        ]

    def _shaders(self) -> list[str]:
        def row(shader: PortableShader) -> tuple[Any, ...]:
            code = shader.text.encode()
            where = self._store(code), len(code)
            return text(shader.name), shader.version, *where, shader.counter, shader.may_loop_long

        uniforms = [
            (
                shader,
                text(name),
                _SCALARS.get(kind.scalar, "GL_UNSIGNED_INT"),
                *(1, 1, *kind.shape)[-2:],
            )
            for shader, name, kind in self._commands.uniforms
        ]
        return [
            table("gb_shader_row gb_shaders", [*map(row, self.shaders)], ("NULL", 0, 0, 0, -1, 0)),
            table("gb_uniform_row gb_uniforms", uniforms, (0, "NULL", 0, 1, 1)),
        ]

    def _needs(self) -> list[str]:
        limits = [
            (text(name + f"[{index}]" * (index >= 0)), _CODES.get(name, name), index, least)
            for (name, index), least in needed_limits(self._commands).items()
        ]
        extensions = [*map(text, needed_extensions(self._commands))]
        return [
            table("gb_limit_row gb_limits", limits, ("NULL", 0, 0, 0)),
            table("char *const gb_extensions", extensions, "NULL"),
        ]

    def _checks(self) -> list[str]:
        guards, faults = [], list[tuple[str, str]]()
        for offset, guard in self._commands.guards:
            dtype, ends = guard.layout.dtype, (guard.start, min(guard.stop, 2**63 - 1))
            form = guard.layout.size, dtype.itemsize, dtype.kind == "i"
            guards.append((offset, *form, *ends, len(faults), len(guard.faults)))
            faults += ((text(fault.subject), text(fault.message)) for fault in guard.faults)
        return [
            table("gb_guard_row gb_guards", guards, (0, 0, 1, *[0] * 5)),
            table("gb_fault_row gb_faults", faults, ('""', '""')),
            table("gb_indirect_row gb_indirects", self._commands.indirects, (0, 0, 0)),
        ]

    def _numbers(self) -> list[str]:
        own, ports = self._commands, {p.place: at for at, p in enumerate(self._planned.ports)}
        patches = [
            (ports[place], encoding, size, start + offset)
            for arena, start in [(own.number_blocks, 0), (own.loose, len(own.number_blocks.bytes))]
            for place, encoding, size, offset in arena.patches
        ]
        conditions = [
            (ports[place], outcomes, real(value), text(description))
            for place, outcomes, value, description in own.numbers.conditions
        ]
        return [
            table("gb_patch_row gb_patches", patches, (0, 0, 0, 0)),
            table("gb_condition_row gb_conditions", conditions, (0, 0, 0, "NULL")),
        ]


def _texture(texture: GLTexture | None) -> tuple[Any, ...]:
    if not texture:
        return 0, 0, 0, (0, 0, 0)
    return hex(texture.target), hex(texture.format.code), texture.levels, texture.size
