"""Detecting reads of a `gb.empty` tensor that nothing has written.

On a checked device, `empty` fills its words with a poison value, and checked reads compare what
they load with it. So any write clears the state, checked or not, a copy carries it along, and the
check adds no memory access. Integer data can equal the poison by chance, so a match counts only in
storage that came from `empty`, or that received a copy from such storage.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath

from ..gl.memory.pool import Storage
from ..glsl.shader import Shader

POISON = 0x7FD57AA3  # a quiet NaN as a float32; as two float16, 54368 and a NaN
POISON_SHADER = "private/poison.cs"


def role_of(shader: Shader) -> str:
    """Whether the shader "fills" memory with poison, only "copies" memory, or "reads" it."""
    path = PurePath(shader.source.name)
    if shader.is_users or path.parent.name not in ("private", "layout"):
        return "reads"
    return "fills" if path.match(POISON_SHADER) else "copies"


def follow_poison(role: str, bound: Mapping[int, Storage]) -> set[int]:
    """Propagate poison through one launch. Returns the bindings that may hold it."""
    if role == "fills" or (role == "copies" and any(own.is_poisoned for own in bound.values())):
        for storage in bound.values():
            storage.is_poisoned = True
    return {binding for binding, storage in bound.items() if storage.is_poisoned}
