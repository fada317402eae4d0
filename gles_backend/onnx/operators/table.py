"""How a function becomes an ONNX operator.

It gets a node's inputs by position and its attributes by name, with ONNX's defaults filled in. So
one parameter serves where a later opset turned an attribute into an input. It may also ask for:

    version        the opset that last changed the operator
    outputs        how many the node has
    result_dtype   the model's dtype for the first output, which may be int64
    forbid         a `Forbid`, to make a run raise if a flag on the device is set

It runs while a plan is recorded, and returns a tensor or a list of them.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ...errors import Error
from ...tensor import views
from ...tensor.tensor import Tensor
from ..graph import Array, Graph, Node, type_name

Function = TypeVar("Function", bound=Callable[..., Any])
Data = TypeVar("Data", Tensor, Array)
Forbid = Callable[[Tensor, type[Error], str], None]
Refusal = Callable[[Node, Graph], str | None]
Ints = Sequence[int]

OVERFLOW = "a result does not fit int32, in which int64 is held"


@dataclass(frozen=True)
class Operator:
    """`host` names the inputs that decide shapes; they come as Python numbers and lists.
    Those in `known` come as arrays if the host has their values, and otherwise as tensors.

    With `folds`, the host may compute it on constants and shapes. With `views`, the function itself
    does that, on arrays; otherwise `on_host` does, or else ONNX's reference. With `floats`, the
    first input has to be a float. With `overflows`, an int64 result is checked against a run in
    float32. Only the first `results` outputs may be used, and only the given `choices` of some
    attributes.
    """

    function: Callable[..., Any]
    parameters: tuple[str, ...]
    host: Collection[str] = ()
    known: Collection[str] = ()
    folds: bool = True
    views: bool = False
    on_host: Callable[..., Array] | None = None
    floats: bool = False
    overflows: bool = False
    results: int | None = None
    choices: Mapping[str, Collection[object]] = field(default_factory=dict)
    refusal: Refusal | None = None

    @property
    def host_positions(self) -> list[int]:
        return [self.parameters.index(name) for name in self.host]

    def reads_on_host(self, position: int) -> bool:
        return position in map(self.parameters.index, (*self.host, *self.known))

    def host_values(self, inputs: Sequence[int | None]) -> list[int | None]:
        return [inputs[at] for at in self.host_positions if at < len(inputs)]

    def device_values(self, inputs: Sequence[int | None]) -> list[int | None]:
        return [value for at, value in enumerate(inputs) if at not in self.host_positions]

    def refused_attribute(self, node: Node) -> str | None:
        for name, value in node.attributes.items():
            if name not in self.parameters or value not in self.choices.get(name, [value]):
                return f"{name}={value!r}"
        return None

    def fault(self, node: Node, graph: Graph, used: Collection[int]) -> str | None:
        """What keeps this node from running, in words that follow the operator's name."""
        if attribute := self.refused_attribute(node):
            return f"with {attribute}"
        first = node.inputs[0] if node.inputs else None
        if self.floats and first and graph.dtype(first) is not None and not graph.is_float(first):
            return f"of {type_name(graph.element_types[first])}"
        if self.results and any(value in used for value in node.outputs[self.results :]):
            return f"with more than {self.results} output"
        return self.refusal(node, graph) if self.refusal else None


OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str, more: Sequence[str] = (), **options: Any
) -> Callable[[Function], Function]:
    """`more` names the attributes that the function takes through `**`."""

    def register(function: Function) -> Function:
        row = Operator(function, (*inspect.signature(function).parameters, *more), **options)
        OPERATORS.update(dict.fromkeys(names, row))
        return function

    return register


def resolve_axis(axis: int, rank: int) -> int:
    return views.resolve_axes(axis, rank)[0]


def along(vector: Data, axis: int, rank: int) -> Data:
    """A vector in the shape that broadcasts it along one axis."""
    return vector.reshape(vector.size, *[1] * (rank - 1 - axis))
