"""Python numbers that change from call to call, without a new recording each time.

A function marked `@planned_for_any_scalars` gets a `Placeholder` for each Python number, which
hides its value. If the numbers only end up in uniforms, the plan is a `Template` that serves all
values: each call writes its own into the uniforms' slots. To decide anything by a value, the
function has to ask `value_of` for it, and the plan then serves those values alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..gl.dispatch import Dispatch
from ..gl.reflection import Variable
from ..tensor.symbols import Symbol


@dataclass
class Template:
    """`numbers` are those of the recorded call."""

    numbers: Sequence[Any]
    slots: list[UniformSlot] = field(default_factory=list)
    is_general: bool = True

    def pin(self, place: int) -> Any:
        """The number at `place`, on whose value the plan then depends."""
        self.is_general = False
        return self.numbers[place]

    def fill(self, dispatches: Sequence[Dispatch], numbers: Sequence[Any]) -> tuple[Dispatch, ...]:
        """The dispatches with other numbers. One that does not suit its uniform raises."""
        filled = list(dispatches)
        for slot in self.slots:
            filled[slot.step] = slot.fill(filled[slot.step], numbers)
        return tuple(filled)


@dataclass(frozen=True)
class Placeholder:
    """The call's number at `place`. A uniform takes it once it is `encoded`."""

    template: Template
    place: int
    encode: Callable[[Any], bytes] = bytes
    words: bytes = b""

    def encoded(self, encode: Callable[[Any], bytes]) -> Placeholder:
        try:
            return replace(self, encode=encode, words=encode(self.template.numbers[self.place]))
        except Exception:  # a jitted function may catch it, and go on differently
            self.template.pin(self.place)
            raise


@dataclass(frozen=True)
class UniformSlot:
    """A uniform of one dispatch: loose, or in the block at `binding`."""

    step: int
    binding: int | None
    uniform: Variable
    number: Placeholder

    def fill(self, step: Dispatch, numbers: Sequence[Any]) -> Dispatch:
        words = self.number.encode(numbers[self.number.place])
        blocks, loose = step.blocks, step.loose_values
        if self.binding is None:
            loose = tuple(
                [
                    (u, words.ljust(len(old), b"\0") if u is self.uniform else old)
                    for u, old in loose
                ]
            )
        else:
            start, stop = self.uniform.offset, self.uniform.offset + len(words)
            blocks = tuple(
                [
                    (at, b[:start] + words + b[stop:] if at == self.binding else b)
                    for at, b in blocks
                ]
            )
        rest = step.textures, step.name, step.load
        return Dispatch(step.program, step.groups, step.ranges, blocks, loose, *rest)


def kind_of(value: Any) -> type:
    """The type of a Python number, which a plan is always specific to."""
    if isinstance(value, Symbol):
        return int
    return type(value.template.numbers[value.place] if isinstance(value, Placeholder) else value)


def value_of(value: Any) -> Any:
    """What a `Placeholder` hides; anything else as it is."""
    return value.template.pin(value.place) if isinstance(value, Placeholder) else value
