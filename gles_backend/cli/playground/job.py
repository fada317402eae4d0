"""A shader's values on the device, ready to run any number of times."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from typing import Any

import gles_backend as gb

from ...errors import ArgumentError, Check, CheckError
from ...kernel import transfers
from ...kernel.arguments import sort_arguments
from ...kernel.compiled import Compiled
from ...kernel.run import global_size_of
from ..files import Array
from .animation import MAX_FRAMES, frame_of
from .inputs import read_for
from .outputs import Destination
from .request import UNNAMED, Integers, Request
from .slots import SlotValue

_ENOUGH_SECONDS = 0.1


def load_kernel(request: Request, check: Check, local_size: Integers | None = None) -> gb.Kernel:
    return gb.Kernel(
        request.shader,
        defines=request.defines,
        local_size=local_size or request.local_size,
        include_dirs=request.include_dirs,
        check=check,
    )


class Job:
    def __init__(self, request: Request, values: dict[str, SlotValue]) -> None:
        self._request, self._values = request, values
        tensors = [name for name, value in values.items() if value.slot.parameter.kind == "tensor"]
        _require([*request.steps, *request.paddings, *request.origins], "tensor", tensors)
        samplers = [name for name, value in values.items() if value.slot.parameter.is_sampler]
        _require([*request.textures, *dict(request.mipmaps)], "sampler", samplers)
        numbers = [name for name, v in values.items() if v.slot.is_uniform and not v.array.ndim]
        _require([request.clock or UNNAMED], "uniform of one number", numbers)
        self._tensors = {
            name: gb.asarray(value.array, padding=self._padding(name))
            for name, value in values.items()
            if not value.slot.is_uniform
        }
        self._outputs = [name for name, value in values.items() if value.slot.is_output]
        self._feeds = dict(pair for feed in request.feeds.items() for pair in self._pairs(*feed))
        self._global_size = self._groups() if request.groups else request.global_size
        self._arguments: dict[Any, Any] = {}
        for name in values:
            self._set(name, self._argument(name))

    def _set(self, name: str, argument: Any) -> None:
        *outer, last = self._values[name].slot.path
        fields = self._arguments
        for step in outer:
            fields = fields.setdefault(step, {})
        fields[last] = argument

    def _groups(self) -> gb.Groups:
        groups = self._request.groups
        if not isinstance(groups, str):
            return gb.Groups(groups)
        _require([groups], "buffer", list(self._tensors))
        return gb.Groups(self._tensors[groups].reshape(-1)[:3])

    def _pairs(self, target: str, source: str) -> Iterator[tuple[str, str]]:
        """The (input, output) slots of one --feed. A struct or array of images has several."""
        ends = [
            name.removeprefix(source)
            for name in self._outputs
            if self._values[name].slot.argument == source
        ]
        for end in ends or [""]:
            _require([source + end], "output", self._outputs)
            _require([target + end], "buffer or image", list(self._tensors))
            into, given = self._fed(target + end, source + end)
            if (into.shape, into.dtype) != (given.shape, given.dtype):
                raise ArgumentError(
                    f"--feed cannot put {source + end}, {given.dtype} of shape {given.shape}, into "
                    f"{target + end}, {into.dtype} of shape {into.shape}"
                )
            yield target + end, source + end

    def _fed(self, *names: str) -> list[gb.Tensor]:
        """The tensors of a --feed. Between images, only the channels that both have."""
        slots = [self._values[name].slot for name in names]
        tensors = [self._tensors[name] for name in names]
        if not all(slot.is_image for slot in slots):
            return tensors
        texels = [
            t[..., None] if t.ndim < len(s.shape) else t
            for s, t in zip(slots, tensors, strict=True)
        ]
        return [t[..., : min(other.shape[-1] for other in texels)] for t in texels]

    def _padding(self, name: str) -> Any:
        sides = self._request.paddings.get(name, (0,))
        return sides[0] if len(sides) == 1 else sides

    def _argument(self, name: str) -> Any:
        steps, origins = self._request.steps, self._request.origins
        if name in steps or name in origins:
            return gb.Arg(self._tensors[name], steps.get(name), origins.get(name, (0, 0, 0)))
        levels = [text for owner, text in self._request.mipmaps if owner == name]
        if levels or name in self._request.textures:
            slot, data = self._values[name].slot, self._tensors[name]
            state = dict(self._request.textures.get(name, {}))
            if levels:
                state["mipmaps"] = [gb.asarray(read_for(slot, text), data.dtype) for text in levels]
            return gb.Texture(data, **state)
        if name in self._tensors:
            return self._tensors[name]
        array = self._values[name].array
        return array if array.ndim else array.item()

    @property
    def bytes_moved(self) -> int:
        """The memory traffic if each input is read once and each output is written once."""
        return sum(v.array.nbytes * (v.is_input + v.slot.is_output) for v in self._values.values())

    def dispatch(self, compiled: Compiled, device: gb.Device) -> str:
        """Describe the groups and invocations of a run."""
        if isinstance(self._request.groups, str):
            return f"the groups that {self._request.groups} holds"
        call = sort_arguments(compiled.interface, self._arguments, device)
        size = global_size_of(compiled, call, self._global_size, self._request.steps.get(UNNAMED))
        if 0 in size:
            return "none, since there are no invocations"
        local = compiled.fixed_size or compiled.for_launch(size, device.limits).local_size
        local = local or compiled.program.reflection.local_size
        groups = [-(-count // length) for count, length in zip(size, local, strict=True)]
        return "{} groups of {}, for {} invocations".format(
            *(",".join(map(str, counts)) for counts in (groups, local, size))
        )

    def results(
        self, kernel: gb.Kernel, animations: Sequence[Destination] = ()
    ) -> dict[str, Array]:
        """Run all steps and return the outputs. Animations get evenly spaced frames."""
        self.reset()
        self.run_steps(kernel, animations)
        return self.outputs()

    def run_steps(self, kernel: gb.Kernel, animations: Sequence[Destination] = ()) -> None:
        count = self._request.repeat
        every = -(-count // MAX_FRAMES)
        for step in range(count):
            if step:
                self._feed_back()
            self._set_clock(step)
            try:
                self._launch(kernel)
            except CheckError:
                if count > 1:
                    print(f"in step {step + 1} of {count}:")
                raise
            for animation in () if (count - 1 - step) % every else animations:
                slot = animation.values[0].slot
                animation.frames.append(frame_of(slot, self._tensors[slot.name].numpy()))

    def outputs(self) -> dict[str, Array]:
        """Download the outputs of the latest run."""
        return {name: self._tensors[name].numpy() for name in self._outputs}

    def _feed_back(self) -> None:
        """Copy each --feed's output to its input, all at once so that two feeds can swap."""
        pairs = [self._fed(*names) for names in self._feeds.items()]
        copies = [given.copy() if len(pairs) > 1 else given for _, given in pairs]
        for (into, _), copy in zip(pairs, copies, strict=True):
            into[...] = copy

    def _set_clock(self, step: int) -> None:
        if name := self._request.clock:
            self._set(name, step * self._values[name].array.item())

    def seconds(self, kernel: gb.Kernel, runs: int) -> float:
        """The device's best time for a run, without the copies to and from textures.

        A first run, in which the driver may compile, is left out.
        """
        times: list[float] = []
        skipped = {*map(os.path.basename, transfers.SHADERS)} - {self._request.shader}
        while len(times) < 2 or (len(times) <= runs and sum(times[1:]) < _ENOUGH_SECONDS):
            self.reset()  # a shader that works in place may take another time on its own output
            with silenced(), gb.profile() as profile:
                self._launch(kernel)
            times.append(sum(d.seconds for d in profile.dispatches if d.shader not in skipped))
        return max(min(times[1:]), 1e-9)

    def reset(self) -> None:
        self._set_clock(0)
        for name in [*self._outputs, *self._feeds]:
            self._tensors[name][...] = self._values[name].array

    def _launch(self, kernel: gb.Kernel) -> None:
        step = self._request.steps.get(UNNAMED)
        kernel.run(self._arguments, global_size=self._global_size, step=step)


def _require(names: Sequence[str], what: str, choices: Sequence[str]) -> None:
    for name in names:
        if name not in (UNNAMED, *choices):
            raise ArgumentError(f"{name} is no {what}; those are: {', '.join(choices) or 'none'}")


def silenced() -> contextlib.AbstractContextManager[object]:
    """Discard standard output, so that repeated runs do not repeat a shader's `printf`."""
    return contextlib.redirect_stdout(io.StringIO())
