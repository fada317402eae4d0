"""Cutting a graph where the host has to see a result before it can plan what follows.

Most models are one stage. A count, a branch on data or a loop ends one. Each node runs in the
first stage that it can, so the nodes of many parallel branches share their waits.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .attention import find_chains
from .graph import PACKED, Node, present
from .operators import OPERATORS
from .placement import Placement


@dataclass(frozen=True, eq=False)
class Stage:
    """Nodes that make one plan, and the loops that run after it.

    Of the `inputs`, those in `arrays` come as arrays, and their values select the plan.
    With `is_final`, the `outputs` go to the user.
    """

    nodes: tuple[Node, ...]
    inputs: tuple[int, ...]
    arrays: frozenset[int]
    outputs: tuple[int, ...]
    loops: tuple[Node, ...]
    is_final: bool

    @functools.cached_property
    def chains(self) -> dict[Node, tuple[Node, ...]]:
        """For each node that is part of attention, all the parts."""
        return {
            node: chain for chain in find_chains(self.nodes, set(self.outputs)) for node in chain
        }


def schedule(
    nodes: Sequence[Node],
    results: Sequence[int],
    placement: Placement,
    constants: Collection[int],
    is_for_user: bool,
) -> list[Stage]:
    on_device: dict[int, int] = defaultdict(int)  # the first stage that can use a value there
    on_host: dict[int, int] = defaultdict(int)
    levels: dict[int, list[Node]] = defaultdict(list)
    for node in nodes:
        level = max(
            [
                *(on_device[v] for v in node.reads),
                *(on_host[v] for v in placement.host_reads(node)),
            ],
            default=0,
        )
        levels[level].append(node)
        is_on_host = node in placement.host_nodes
        is_late = not is_on_host and (node.op == "Loop" or OPERATORS[node.op].counts)
        on_device.update(dict.fromkeys(present(node.outputs), level + is_late))
        on_host.update(dict.fromkeys(present(node.outputs), level + (not is_on_host)))
    _move_weights_to_readers(levels)
    last = max([0, *levels, *(on_device[value] for value in results if is_for_user)])
    from_host = {value for node in placement.host_nodes for value in present(node.outputs)}

    stages, wanted = [], set(results)
    for level in reversed(range(last + 1)):
        own = tuple(node for node in levels[level] if node.op != "Loop")
        loops = tuple(node for node in levels[level] if node.op == "Loop")
        wanted.update(*(loop.reads for loop in loops))
        made = {value for node in own for value in present(node.outputs)}
        is_final = is_for_user and level == last
        outputs = tuple(results if is_final else sorted(made & wanted))
        inputs = set(outputs).union(*(node.reads for node in own)).difference(made, constants)
        arrays = inputs.intersection(from_host.union(*map(placement.host_reads, own)))
        stages.append(
            Stage(own, tuple(sorted(inputs)), frozenset(arrays), outputs, loops, is_final)
        )
        wanted |= inputs
    return stages[::-1]


def _move_weights_to_readers(levels: dict[int, list[Node]]) -> None:
    """A packed weight would have to be expanded to pass from one stage to another."""
    waiting = {node.outputs[0]: node for node in levels[0] if node.op == PACKED}
    levels[0] = [node for node in levels[0] if node.op != PACKED]
    for level in sorted(levels):
        reads = (value for node in levels[level] for value in node.reads)
        levels[level][:0] = [waiting.pop(value) for value in reads if value in waiting]
    levels[0][:0] = waiting.values()
