"""Building a list of commands for the C runtime."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

Command = tuple[Any, ...]  # its name and its arguments, each an int or an expression in C

_FLUSH_EVERY = 16  # dispatches; until a flush, the GPU may not start on any of them


@dataclass
class Stream:
    """Redundant state changes are left out, and barrier bits are held back until needed."""

    commands: list[Command] = field(default_factory=list)
    state: dict[Hashable, Command] = field(default_factory=dict)
    barrier: set[str] = field(default_factory=set)
    loads: list[float] = field(default_factory=list)  # of the dispatches since the last flush

    def change(self, what: Hashable, *command: Any) -> None:
        if self.state.get(what) != command:
            self.state[what] = command
            self.commands.append(command)

    def add(self, *command: Any) -> None:
        self.commands.append(command)

    def flush_if_due(self, load: float) -> None:
        """Some drivers submit all work up to a flush as one job, which a watchdog limits."""
        if len(self.loads) >= _FLUSH_EVERY or (any(self.loads) and sum(self.loads) + load > 1):
            self.add("GB_FLUSH")
            self.loads.clear()
        self.loads.append(load)

    def memory_barrier(self, *bits: str) -> None:
        if all_bits := sorted({*self.barrier, *bits}):
            self.add("GB_BARRIER", " | ".join(all_bits))
        self.barrier.clear()
