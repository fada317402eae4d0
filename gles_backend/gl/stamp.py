"""Proof that the GPU still runs shaders. Everything here runs on the worker's thread.

v3d and Panfrost copy buffers on the processor, so there a copy arrives even if no shader ran.
"""

from __future__ import annotations

from moderngl import Buffer

from .context import BUFFER_UPDATE_BARRIER_BIT, Context
from .dispatch import Dispatch, Dispatcher
from .program import Program
from .worker import Worker

_VERSIONS = {"gl": "430", "gles": "310 es"}
_SHADER = """
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Header { uint copied, counted; };
void main() { counted += 1u; }
"""


class ShaderStamp:
    """Counts up the second word of a buffer, behind all shaders that were dispatched before."""

    def __init__(
        self, worker: Worker, context: Context, dispatcher: Dispatcher, imitates_chip: bool
    ) -> None:
        self._worker, self._context, self._dispatcher = worker, context, dispatcher
        self._dispatch: Dispatch | None = None
        # A copy is proof enough on desktop GPUs, which queue it behind the shaders themselves.
        # Mesa's software renderers have run a shader by the time that its dispatch returns.
        is_desktop = context.vendor.startswith(("NVIDIA", "AMD", "Intel"))
        is_immediate = context.renderer.startswith(("llvmpipe", "softpipe"))
        self._is_needed = imitates_chip or not (is_desktop or is_immediate)

    def count(self, buffer: Buffer) -> bool:
        """Queue the stamp if any shader was dispatched since the last one, and say whether."""
        latest, context = self._dispatcher.program, self._context
        if not (self._is_needed and latest) or (
            self._dispatch and self._dispatch.program is latest
        ):
            return False
        if not self._dispatch:
            context.require_alive()
            program = Program(
                self._worker, context.gl, f"#version {_VERSIONS[context.api]}{_SHADER}"
            ).linked()
            self._dispatch = Dispatch(program, (1, 1, 1), ((0, 0, 0, 8),), (), ())
        self._dispatcher.run([self._dispatch], [buffer], False)
        context.gl.MemoryBarrier(BUFFER_UPDATE_BARRIER_BIT)
        return True
