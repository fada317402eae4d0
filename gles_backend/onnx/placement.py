"""Which nodes the host computes while it plans, and whether the device can run all the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .folding import HOST_ONLY, can_fold
from .graph import (
    DTYPES,
    NEWEST_OPSET,
    OLDEST_OPSET,
    UNJUDGED,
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
    """`host_inputs` are the model's inputs whose values decide shapes.

    `faults` says why a node cannot run, and `port_faults` why the model can take no feeds at all.
    """

    host_nodes: frozenset[Node]
    host_inputs: frozenset[int]
    faults: dict[Node, list[str]]
    port_faults: list[str]

    def blocked(self, graph: Graph) -> list[Node]:
        """The nodes that cannot run, and all that need their results."""
        nodes, lost = [], set[int]()
        for node in graph.nodes:
            if node in self.faults or not lost.isdisjoint(node.reads):
                nodes.append(node)
                lost.update(present(node.outputs))
        return nodes

    def require_support(self, nodes: Iterable[Node]) -> None:
        """Raise unless all these can run."""
        named: dict[str, dict[str, None]] = {fault: {} for fault in self.port_faults}
        for node in nodes:
            for fault in self.faults.get(node, ()):
                named.setdefault(fault, {})[node.name] = None
        if named:
            listed = "".join(
                f"\n  {fault}" + f": node{'s' * (len(names) > 1)} {', '.join(names)}" * bool(names)
                for fault, names in sorted(named.items())
            )
            raise UnsupportedError(f"the model uses what gles-backend does not support:{listed}")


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

    used = {value for value, _ in graph.outputs}.union(*(node.reads for node in graph.nodes))
    faults = {
        node: found
        for node in graph.nodes
        if node not in host_nodes and (found := list(_faults(node, graph, used, deciding)))
    }
    ports = [*graph.inputs.items(), *graph.outputs]
    port_faults = [f"the type {p.type}" for _, p in ports if not p.type.startswith("tensor")]
    port_faults += _dtype_faults(graph, (value for value, _ in ports))
    host_inputs = frozenset(deciding.intersection(graph.inputs))
    return Placement(frozenset(host_nodes), host_inputs, faults, port_faults)


def _measures(node: Node) -> bool:
    return node.op in ("Shape", "Size")


def _faults(node: Node, graph: Graph, used: set[int], deciding: set[int]) -> Iterator[str]:
    origin = f" (in {node.caller})" if node.caller else ""
    if node.op not in OPERATORS:
        if node.op != UNJUDGED:
            yield f"{node.op}{' of data' * (node.op in HOST_ONLY)}{origin}"
        return
    operator = OPERATORS[node.op]
    is_typed = all(value in graph.element_types for value in present(node.inputs))
    if is_typed and not deciding.isdisjoint(node.outputs):
        yield f"a shape or branch that depends on the result of {node.op}{origin}"
    if not node.has_known_version:
        yield (
            f"{node.op} as of opset {node.version}{origin}, which onnx.version_converter can bring "
            f"to an opset from {OLDEST_OPSET} to {NEWEST_OPSET}"
        )
    elif reason := operator.fault(node, graph, used, is_typed):
        yield f"{node.op} {reason}{origin}"
    yield from _dtype_faults(graph, (*present(node.outputs), *operator.device_values(node)))


def _dtype_faults(graph: Graph, values: Iterable[int]) -> list[str]:
    codes = {graph.element_types[value] for value in values if value in graph.element_types}
    return [f"the dtype {type_name(code)}" for code in codes.difference(DTYPES)]
