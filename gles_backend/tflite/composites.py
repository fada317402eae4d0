"""Replacing each STABLEHLO_COMPOSITE by the operators of its decomposition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .model import Operation, Subgraph

COMPOSITE = "STABLEHLO_COMPOSITE"
MAX_DEPTH = 16
MAX_GROWTH = 64  # the inlined size, over that of all subgraphs; many calls may share one


def inlined(subgraphs: Sequence[Subgraph], number: int) -> Subgraph:
    """A subgraph with its composites inlined.

    Its own tensors keep their numbers. Each composite is kept after its decomposition, as an
    identity from the decomposition's outputs to its own.
    """
    outer = subgraphs[number]
    tensors = list(outer.tensors)
    room = MAX_GROWTH * sum(len(own.tensors) + len(own.operations) for own in subgraphs)

    def expand(step: Operation, depth: int) -> Iterator[Operation]:
        nonlocal room
        if step.op != COMPOSITE:
            yield step
            return
        called = step.options.get("decomposition_subgraph_index", -1)
        if not 0 <= called < len(subgraphs):
            raise ValueError(f"a {COMPOSITE} calls subgraph {called} of {len(subgraphs)}")
        inner = subgraphs[called]
        room -= len(inner.tensors) + len(inner.operations)
        if room < 0 or depth == MAX_DEPTH:
            raise ValueError(
                f"its {COMPOSITE}s nest over {MAX_DEPTH} deep, or make it over {MAX_GROWTH} "
                "times as large"
            )
        if len(step.inputs) != len(inner.inputs):
            raise ValueError(f"a {COMPOSITE} does not have the inputs of its decomposition")
        first, given = len(tensors), {**dict(zip(inner.inputs, step.inputs, strict=True)), -1: -1}
        tensors.extend(inner.tensors)

        def moved(indices: Sequence[int]) -> tuple[int, ...]:
            return tuple(given.get(index, first + index) for index in indices)

        for part in inner.operations:
            own = replace(part, inputs=moved(part.inputs), outputs=moved(part.outputs))
            yield from expand(own, depth + 1)
        yield replace(step, inputs=moved(inner.outputs), options={})

    operations = tuple(part for step in outer.operations for part in expand(step, 0))
    return replace(outer, tensors=tuple(tensors), operations=operations)
