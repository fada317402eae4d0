"""Which nodes the host computes while it plans, and whether the device can run all the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .folding import HOST_ONLY, can_fold
from .graph import (
    DTYPES,
    LARGEST_FOLDED,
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

MAX_SHAPE_VALUES = 64


@dataclass(frozen=True)
class Placement:
    """`deciding` holds the values on which a shape or a branch depends.

    For a node that cannot run, `faults` has the reasons, each with the name of the node at fault.
    `blocked` adds the nodes that need their results. With `port_faults`, nothing can run.
    """

    host_nodes: frozenset[Node]
    deciding: frozenset[int]
    faults: dict[Node, list[tuple[str, str]]]
    blocked: frozenset[Node]
    port_faults: list[str]

    def host_reads(self, node: Node) -> list[int]:
        """The values that the host has to know in order to plan a node."""
        guards = [condition for condition, _ in node.guards]
        if node in self.host_nodes:
            return guards if _measures(node) else node.reads
        return guards + (OPERATORS[node.op].host_values(node) if node.op in OPERATORS else [])

    def require_support(self, nodes: Iterable[Node]) -> None:
        """Raise unless all these can run."""
        named: dict[str, dict[str, None]] = {fault: {} for fault in self.port_faults}
        for node in nodes:
            for fault, name in self.faults.get(node, ()):
                named.setdefault(fault, {})[name] = None
        if named:
            listed = "".join(
                f"\n  {fault}" + f": node{'s' * (len(names) > 1)} {', '.join(names)}" * bool(names)
                for fault, names in sorted(named.items())
            )
            if "the dtype float64" in named:
                listed += "\nAn ONNX model can compute its doubles in float32: see narrow_doubles."
            raise UnsupportedError(f"the model uses what gles-backend does not support:{listed}")


def place(graph: Graph) -> Placement:
    host_nodes, deciding = _host_part(graph)
    faults, blocked, lost = {}, set(), set[int]()
    for node in graph.nodes:
        is_lost = not lost.isdisjoint(node.reads)
        found = [] if node in host_nodes else list(_faults(node, graph, is_lost))
        faults[node] = [(fault, node.name) for fault in found]
        if node.op == "Loop":
            body = place(node.attributes["body"])
            faults[node] += [(fault, node.name) for fault in body.port_faults]
            faults[node] += [pair for pairs in body.faults.values() for pair in pairs]
        if faults[node] or is_lost:
            blocked.add(node)
            lost.update(present(node.outputs))
    ports = [*graph.inputs.items(), *graph.outputs]
    port_faults = [f"the type {p.type}" for _, p in ports if not p.type.startswith("tensor")]
    port_faults += _dtype_faults(graph, (value for value, _ in ports))
    return Placement(
        frozenset(host_nodes), frozenset(deciding), faults, frozenset(blocked), port_faults
    )


def _host_part(graph: Graph) -> tuple[set[Node], set[int]]:
    """The host computes what follows from shapes, and what leads from a few fed integers to one.

    Any other value that decides a shape is computed on the device and read back. That happens as
    late as possible, since each new value that the host sees makes a new plan.
    """
    static = {
        value
        for value, array in graph.constants.items()
        if array.size <= LARGEST_FOLDED or array.dtype == "float64"  # which no shader can read
    }
    cheap = set(graph.constants).union(
        value
        for value in graph.inputs
        if not graph.is_float(value) and 0 < graph.sizes.get(value, 0) <= MAX_SHAPE_VALUES
    )
    host_nodes, possible = set(), set()
    for node in filter(can_fold, graph.nodes):
        if _measures(node) or static.issuperset(present(node.inputs)):
            static.update(present(node.outputs))
            host_nodes.add(node)
        if node in host_nodes or cheap.issuperset(present(node.inputs)):
            cheap.update(present(node.outputs))
            possible.add(node)
    deciding: set[int] = set()
    for node in reversed(graph.nodes):
        deciding.update(condition for condition, _ in node.guards)
        if operator := OPERATORS.get(node.op):
            deciding.update(operator.host_values(node))
        if node in possible and not _measures(node) and not deciding.isdisjoint(node.outputs):
            deciding.update(node.reads)
            host_nodes.add(node)
    return host_nodes, deciding


def _measures(node: Node) -> bool:
    return node.op in ("Shape", "Size")


def _faults(node: Node, graph: Graph, is_lost: bool) -> Iterator[str]:
    origin = f" (in {node.caller})" if node.caller else ""
    if node.op == UNJUDGED:
        yield from () if is_lost else [f"an input of unknown type{origin}"]
    elif operator := OPERATORS.get(node.op):
        is_typed = all(value in graph.element_types for value in present(node.inputs))
        if not node.has_known_version:
            yield (
                f"{node.op} as of opset {node.version}{origin}, which onnx.version_converter can "
                f"bring to an opset from {OLDEST_OPSET} to {NEWEST_OPSET}"
            )
        elif reason := operator.fault(node, graph, is_typed):
            yield f"{node.op} {reason}{origin}"
        yield from _dtype_faults(graph, (*present(node.outputs), *operator.device_values(node)))
    elif node.op != "Loop":
        yield f"{node.op}{' of data' * (node.op in HOST_ONLY)}{origin}"


def _dtype_faults(graph: Graph, values: Iterable[int]) -> list[str]:
    codes = {graph.element_types[value] for value in values if value in graph.element_types}
    return [f"the dtype {type_name(code)}" for code in codes.difference(DTYPES)]
