"""The steps of the stress run that involve other GL contexts."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import Any

import moderngl
import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of

from .arrays import same
from .pipelines import SQUARE, PipelineCase

_thread = threading.local()
# Python code runs when a Device is freed, and swallows a Ctrl-C. So these go between periods.
closed_devices: list[gb.Device] = []


class InterruptibleCase(PipelineCase):
    def own_context(self) -> None:
        """Each thread has a context of the user's, which has to stay current through a step."""
        if not hasattr(_thread, "buffer"):
            settings: dict[str, Any] = {"backend": "egl", "libgl": "libEGL.so.1"}
            own = moderngl.create_context(standalone=True, **settings)
            _thread.buffer = own.buffer(reserve=16)
        _thread.buffer.write(data := self.random.bytes(16))
        self.pick(super().steps())()
        assert (_thread.buffer.read(), _thread.buffer.ctx.error) == (data, "GL_NO_ERROR")

    def steps(self) -> list[Callable[[], None]]:
        return [*super().steps(), *[self.own_context] * 4]


class Case(InterruptibleCase):
    def lost_work(self) -> None:
        """A new device silently drops a job, as a board's GPU can. Only that device may fail."""
        closed_devices.append(device := gb.Device(limits="raspberry-pi-4", check=False))
        with contextlib.closing(device), device:
            SQUARE.run(x=(x := gb.full(8, 3.0)), global_size=8)
            same(x, np.full(8, 9))
            vars(driver_of(device).context.gl)["DispatchCompute"] = lambda *_: None
            with pytest.raises(gb.DeviceError, match="did not run the shaders"):
                SQUARE.run(x=x, global_size=8)  # this waits if another thread is debugging
                x.numpy()

    def steps(self) -> list[Callable[[], None]]:
        return [*super().steps(), self.lost_work]
