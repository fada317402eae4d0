"""Compiling, linking and setting loose uniforms."""

from __future__ import annotations

import ctypes
import functools
import itertools
import math
import os
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from ...errors import CompileError
from ..contexts.context import Context
from ..contexts.functions import Functions
from ..contexts.worker import Worker
from .group_counter import COUNTER_NAME
from .reflection import IMAGE, SAMPLER, ActiveVariable, reflect

_COMPUTE_SHADER = 0x91B9
_COMPILE_STATUS, _LINK_STATUS, _INFO_LOG_LENGTH = 0x8B81, 0x8B82, 0x8B84
_BINARY_LENGTH = 0x8741
_SUFFIXES = {"float": "fv", "int": "iv", "uint": "uiv", "bool": "uiv"}
_PARALLEL_COMPILE, _COMPILER_THREADS = "GL_KHR_parallel_shader_compile", 16

LooseValues = tuple[tuple[ActiveVariable, bytes], ...]

_starting = threading.Lock()
_vendors_with_threads: set[str] = set()


def start_compiler_threads(context: Context) -> bool:
    """Returns whether the driver can compile in the background.

    NVIDIA's threads serve the whole process, and setting their number while another context
    compiles can hang or crash it. So only a driver's first context does that.
    """
    if _PARALLEL_COMPILE not in context.extensions:
        return False
    with _starting:
        if context.vendor not in _vendors_with_threads:
            _vendors_with_threads.add(context.vendor)
            context.gl.MaxShaderCompilerThreadsKHR(min(os.cpu_count() or 1, _COMPILER_THREADS))
    return True


class LinkedProgram:
    """A compute shader. It is built and used on the worker's thread, and dropped on any.

    The driver may go on compiling a new one in the background, until `linked` waits for it.
    """

    last_use = 0
    is_users = False  # whether it is a user's shader, and so gets the driver workarounds
    origin: Any = None  # the glsl.Source that maps its lines back to files
    counter_binding: int | None = None  # of the counter of group_counter.py, if it has one

    def __init__(self, worker: Worker, gl: Functions, source: str) -> None:
        self._gl = gl
        self.source = source
        self.name: int = gl.CreateProgram()
        worker.when_dropped(self, gl.DeleteProgram, self.name)
        self._shader = shader = gl.CreateShader(_COMPUTE_SHADER)
        gl.AttachShader(self.name, shader)
        gl.DeleteShader(shader)  # it lasts as long as the program
        gl.ShaderSource(shader, 1, ctypes.byref(ctypes.c_char_p(source.encode())), None)
        gl.CompileShader(shader)
        gl.LinkProgram(self.name)

    def linked(self) -> LinkedProgram:
        self._require("Shader", self._shader, _COMPILE_STATUS)
        self._require("Program", self.name, _LINK_STATUS)
        self.reflection = reflect(self._gl, self.name)
        counters = self.reflection.counter_blocks
        for block in [b for b in counters if any(m.name == COUNTER_NAME for m in b.members)]:
            self.counter_binding = block.binding
            counters.remove(block)
        settable = [uniform for uniform in self.reflection.loose_uniforms if uniform.type.scalar]
        self.initial_values = {uniform.name: self._read(uniform) for uniform in settable}
        self._setters = {uniform.location: self._setter(uniform) for uniform in settable}
        self.units = self._find_units()
        self.loose_values: LooseValues = ()
        self._held: dict[int, bytes] = {}
        return self

    def binary(self) -> bytes:
        """The program binary, in the driver's own format. NVIDIA's holds the assembly as text."""
        size = self._gl.query("GetProgramiv", self.name, _BINARY_LENGTH)
        binary = ctypes.create_string_buffer(size)
        self._gl.GetProgramBinary(self.name, size, None, ctypes.byref(ctypes.c_uint()), binary)
        return binary.raw

    def set_loose_values(self, values: LooseValues) -> None:
        """Only those that change cost a call, since a product on a phone has two dozen."""
        held = self._held
        for uniform, data in values:
            if held.get(uniform.location) != data:
                self._setters[uniform.location](data)
                held[uniform.location] = data
        self.loose_values = values

    def _find_units(self) -> dict[str, int]:
        """The unit of each image and sampler.

        Samplers in structs can have no binding in the text, and NVIDIA ignores that of an array of
        arrays. Those that then share a unit get free ones.
        """
        opaque = [u for u in self.reflection.loose_uniforms if u.type in (SAMPLER, IMAGE)]
        places = {
            name: (u, u.location + at) for u in opaque for at, name in enumerate(u.element_names)
        }
        units = {
            name: self._gl.query("GetUniformiv", self.name, at) for name, (_, at) in places.items()
        }
        samplers = [name for name, (uniform, _) in places.items() if uniform.type == SAMPLER]
        uses = Counter(units[name] for name in samplers)
        unbound = [n for n in samplers if ("." in n or "][" in n) and uses[units[n]] > 1]
        taken = {units[name] for name in samplers if name not in unbound}
        free = (unit for unit in itertools.count() if unit not in taken)
        for name in unbound:
            units[name] = next(free)
            unit = ctypes.byref(ctypes.c_int(units[name]))
            self._gl.ProgramUniform1iv(self.name, places[name][1], 1, unit)
        return units

    def _require(self, kind: str, name: int, status: int) -> None:
        if not self._gl.query(f"Get{kind}iv", name, status):
            size = self._gl.query(f"Get{kind}iv", name, _INFO_LOG_LENGTH)
            log = self._gl.text(f"Get{kind}InfoLog", name, size=size)
            raise CompileError(log, log=log)

    def _read(self, uniform: ActiveVariable) -> bytes:
        getter = getattr(self._gl, f"GetUniform{_SUFFIXES[uniform.type.scalar]}")
        element = ctypes.create_string_buffer(4 * math.prod(uniform.type.shape))
        elements = []
        for index in range(uniform.array_size):
            getter(self.name, uniform.location + index, element)
            elements.append(element.raw)
        return b"".join(elements)

    def _setter(self, uniform: ActiveVariable) -> Callable[[bytes], None]:
        kind, target = uniform.type, (self.name, uniform.location, uniform.array_size)
        if len(kind.shape) == 2:
            function = getattr(self._gl, f"ProgramUniformMatrix{kind.name.removeprefix('mat')}fv")
            return functools.partial(function, *target, 0)
        name = f"ProgramUniform{math.prod(kind.shape)}{_SUFFIXES[kind.scalar]}"
        return functools.partial(getattr(self._gl, name), *target)
