"""Which nodes the host computes while it plans, and whether the device can run all the others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .folding import HOST_ONLY, can_fold
from .graph import (
    DTYPES,
    NEWEST_OPSET,
    OLDEST_OPSET,
    Graph,
    Node,
    UnsupportedError,
    present,
    type_name,
)
from .operators import OPERATORS

# A constant past this many elements is a weight: it is uploaded once, and used on the device.
_LARGEST_FOLDED = 4096


@dataclass(frozen=True)
class Placement:
    """`host_inputs` are the model's inputs whose values decide shapes."""

    host_nodes: frozenset[Node]
    host_inputs: frozenset[int]


def place(graph: Graph) -> Placement:
    deciding: set[int] = set()
    for node in reversed(graph.nodes):
        deciding.update(condition for condition, _ in node.guards)
        if operator := OPERATORS.get(node.op):
            deciding.update(operator.host_values(node))
        if can_fold(node) and not _measures(node) and not deciding.isdisjoint(node.outputs):
            deciding.update(node.reads)

    static = {value for value, array in graph.constants.items() if array.size <= _LARGEST_FOLDED}
    host_nodes = set()
    for node in filter(can_fold, graph.nodes):
        is_static = _measures(node) or static.issuperset(node.reads)
        if is_static:
            static.update(present(node.outputs))
        if is_static or not deciding.isdisjoint(node.outputs):
            host_nodes.add(node)

    faults = dict.fromkeys(_faults(graph, host_nodes, deciding))
    if faults:
        listed = "".join(f"\n  {fault}" for fault in sorted(faults))
        raise UnsupportedError(f"the model uses what gles-backend does not support:{listed}")
    return Placement(frozenset(host_nodes), frozenset(deciding.intersection(graph.inputs)))


def _measures(node: Node) -> bool:
    return node.op in ("Shape", "Size")


def _faults(graph: Graph, host_nodes: set[Node], deciding: set[int]) -> Iterator[str]:
    ports = [*graph.inputs.items(), *graph.outputs]
    used = {value for value, _ in graph.outputs}.union(*(node.reads for node in graph.nodes))
    stored = {value for value, _ in ports}
    yield from (f"the type {port.type}" for _, port in ports if not port.type.startswith("tensor"))
    for node in graph.nodes:
        if node in host_nodes:
            continue
        origin = f" (in {node.caller})" if node.caller else ""
        if node.op not in OPERATORS:
            yield f"{node.op}{' of data' * (node.op in HOST_ONLY)}{origin}"
            continue
        operator = OPERATORS[node.op]
        stored.update(present(node.outputs), operator.device_values(node))
        if not deciding.isdisjoint(node.outputs):
            yield f"a shape or branch that depends on the result of {node.op}{origin}"
        if not node.has_known_version:
            yield (
                f"{node.op} as of opset {node.version}{origin}; onnx.version_converter can bring "
                f"the model to an opset from {OLDEST_OPSET} to {NEWEST_OPSET}"
            )
        elif reason := operator.fault(node, graph, used):
            yield f"{node.op} {reason}{origin}"
    codes = {graph.element_types[value] for value in stored if value in graph.element_types}
    yield from (f"the dtype {type_name(code)}" for code in codes.difference(DTYPES))
