"""A shader's values on the device, ready to run any number of times."""

from __future__ import annotations

import contextlib
import io
from typing import Any

import gles_backend as gb

from ...errors import ArgumentError
from ..files import Array
from .inputs import Value
from .request import UNNAMED, Integers, Request

_ENOUGH_SECONDS = 0.1


def load_kernel(request: Request, check: bool, local_size: Integers | None = None) -> gb.Kernel:
    return gb.Kernel(
        request.shader,
        defines=request.defines,
        local_size=local_size or request.local_size,
        include_dirs=request.include_dirs,
        check=check,
    )


class Job:
    def __init__(self, request: Request, values: dict[str, Value]) -> None:
        self._request, self._values = request, values
        tensors = [name for name, value in values.items() if value.slot.parameter.kind == "tensor"]
        for name in [*request.steps, *request.paddings, *request.origins]:
            if name not in (UNNAMED, *tensors):
                raise ArgumentError(
                    f"{name} is no tensor; those are: {', '.join(tensors) or 'none'}"
                )
        self._tensors = {
            name: gb.asarray(value.array, padding=self._padding(name))
            for name, value in values.items()
            if not value.slot.is_uniform
        }
        self._outputs = [name for name, value in values.items() if value.slot.is_output]
        self._arguments: dict[Any, Any] = {}
        for name, value in values.items():
            *outer, last = value.slot.path
            fields = self._arguments
            for step in outer:
                fields = fields.setdefault(step, {})
            fields[last] = self._argument(name)

    def _padding(self, name: str) -> Any:
        sides = self._request.paddings.get(name, (0,))
        return sides[0] if len(sides) == 1 else sides

    def _argument(self, name: str) -> Any:
        steps, origins = self._request.steps, self._request.origins
        if name in steps or name in origins:
            return gb.Arg(self._tensors[name], steps.get(name), origins.get(name, (0, 0, 0)))
        if name in self._tensors:
            return self._tensors[name]
        array = self._values[name].array
        return array if array.ndim else array.item()

    @property
    def bytes_moved(self) -> int:
        """If each input is read once and each output written once."""
        return sum(v.array.nbytes * (v.is_input + v.slot.is_output) for v in self._values.values())

    def results(self, kernel: gb.Kernel) -> dict[str, Array]:
        self._reset()
        self._launch(kernel)
        return {name: self._tensors[name].numpy() for name in self._outputs}

    def seconds(self, kernel: gb.Kernel, runs: int) -> float:
        """The device's best time for a run. A first one, in which it may compile, is left out."""
        times: list[float] = []
        while len(times) < 2 or (len(times) <= runs and sum(times[1:]) < _ENOUGH_SECONDS):
            self._reset()  # a shader that works in place may take another time on its own output
            with silenced(), gb.profile() as profile:
                self._launch(kernel)
            times.append(profile.seconds)
        return max(min(times[1:]), 1e-9)

    def _reset(self) -> None:
        for name in self._outputs:
            self._tensors[name][...] = self._values[name].array

    def _launch(self, kernel: gb.Kernel) -> None:
        request = self._request
        kernel.run(
            self._arguments, global_size=request.global_size, step=request.steps.get(UNNAMED)
        )


def silenced() -> contextlib.AbstractContextManager[object]:
    """Keeps a shader's `printf` from repeating itself."""
    return contextlib.redirect_stdout(io.StringIO())
