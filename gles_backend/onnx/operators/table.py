"""How a function becomes an ONNX operator.

It gets a node's inputs by position and its attributes by name, with ONNX's defaults filled in. So
one parameter serves where a later opset turned an attribute into an input. It may also ask for:

    version        the opset that last changed the operator
    outputs        how many the node has
    result_dtype   the model's dtype for the first output
    forbid         a `Forbid`, to make a run raise if a flag on the device is set

It runs while a plan is recorded, and returns a tensor or a list of them. Positions and counts may
be int32 where the model has int64.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ...errors import Error
from ...tensor.dtypes import DType
from ...tensor.tensor import Tensor
from ..graph import Graph, Node, present, type_name

Function = TypeVar("Function", bound=Callable[..., Any])
Forbid = Callable[[Tensor, type[Error], str], None]
Refusal = Callable[[Node, Graph], str | None]
Ints = Sequence[int]


@dataclass(frozen=True)
class Counted:
    """A result whose length depends on data: the first `count` places of `tensor` along `axis`."""

    tensor: Tensor
    count: Tensor
    axis: int = 0


@dataclass(frozen=True)
class Operator:
    """`host` names the inputs that decide shapes; they come as Python numbers and lists.
    Those in `known` come as arrays if the host has their values, and otherwise as tensors.

    With `folds`, the host may compute it on constants and shapes: by the function itself if that
    `takes_arrays`, and otherwise by ONNX's reference. With `floats`, the first input has to be a
    float. Only the given `choices` of some attributes are allowed. An attribute that the function
    does not take is refused, unless it has `choices` or is among `ignores`.
    With `takes_numbers`, one of two float inputs comes as a Python number if it is a constant of
    rank 0, so that it takes no buffer of a fused kernel.
    With `counts`, a result may be `Counted`, and whatever reads it runs in a later stage.
    """

    function: Callable[..., Any]
    parameters: tuple[str, ...]
    host: Collection[str] = ()
    known: Collection[str] = ()
    folds: bool = True
    takes_arrays: bool = False
    takes_numbers: bool = False
    floats: bool = False
    counts: bool = False
    choices: Mapping[str, Collection[object]] = field(default_factory=dict)
    ignores: Collection[str] = ()
    refusal: Refusal | None = None

    @functools.cached_property
    def host_positions(self) -> list[int]:
        return [self.parameters.index(name) for name in self.host]

    def host_values(self, node: Node) -> list[int]:
        return present(value for at, value in enumerate(node.inputs) if at in self.host_positions)

    def device_values(self, node: Node) -> list[int]:
        return present(v for at, v in enumerate(node.inputs) if at not in self.host_positions)

    @functools.cached_property
    def known_positions(self) -> list[int]:
        return [self.parameters.index(name) for name in self.known]

    def keywords(self, node: Node, **context: Any) -> dict[str, Any]:
        """What the function asks for, of the node's attributes and of the context."""
        given = {**node.attributes, **context}
        return {name: value for name, value in given.items() if name in self.parameters}

    def on_arrays(self, node: Node, arrays: Sequence[Any], dtype: DType) -> Any:
        """The result of one that `takes_arrays`."""
        inputs = [
            array.tolist() if array is not None and at in self.host_positions else array
            for at, array in enumerate(arrays)
        ]
        return self.function(*inputs, **self.keywords(node, result_dtype=dtype))

    def refused_attribute(self, node: Node) -> str | None:
        known = (*self.parameters, *self.choices, *self.ignores)
        for name, value in node.attributes.items():
            if name not in known or value not in self.choices.get(name, [value]):
                return f"{name}={value!r}"
        return None

    def fault(self, node: Node, graph: Graph, is_typed: bool) -> str | None:
        """What keeps this node from running, in words that follow the operator's name."""
        if attribute := self.refused_attribute(node):
            return f"with {attribute}"
        first = node.inputs[0] if node.inputs else None
        if self.floats and first and graph.dtype(first) is not None and not graph.is_float(first):
            return f"of {type_name(graph.element_types[first])}"
        return self.refusal(node, graph) if self.refusal and is_typed else None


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
