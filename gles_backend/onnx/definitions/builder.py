"""How a function becomes the definition of an operator.

It gets a `Builder`, the node's inputs by position and its attributes by name, and returns a value
or a list of them. A node with an input or attribute that the function does not take is refused.
A definition of one of ONNX's own operators may return None, to leave the node as it is.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from onnx import NodeProto, helper

from ..graph import INT64, Array, Graph

Function = TypeVar("Function", bound=Callable[..., Any])

MICROSOFT = "com.microsoft."
_OPSET = 23

DEFINITIONS: dict[str, Callable[..., Any]] = {}


class Value(int):
    """A value of the graph, as opposed to a number."""


class RefusedError(Exception):
    """What keeps a node from being defined, in words that follow the operator's name."""


def definition(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        DEFINITIONS.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass(frozen=True)
class Builder:
    """`g.Add(x, 1.0)` adds that node. Numbers and arrays become constants.

    A Python float takes the dtype of the first float beside it, and integers are int64.
    """

    graph: Graph
    add_constant: Callable[[Array], int]
    add_node: Callable[[NodeProto, int], Sequence[int | None]]
    add_internal: Callable[[str, tuple[int, ...], Mapping[str, Any], Any, Any], int]
    outputs: int  # how many the node has

    def expand(
        self, op: str, inputs: Sequence[int | None], attributes: Mapping[str, Any]
    ) -> Sequence[int | None] | None:
        given = [Value(value) if value else None for value in inputs]
        while given and not given[-1]:
            given.pop()
        try:
            inspect.signature(DEFINITIONS[op]).bind(self, *given, **attributes)
        except TypeError as error:
            raise RefusedError(f"in this form ({error})") from None
        made = DEFINITIONS[op](self, *given, **attributes)
        return [made] if isinstance(made, Value) else made

    def __getattr__(self, op: str) -> Callable[..., Value]:
        return lambda *inputs, **attributes: self.node(op, inputs, attributes)[0]

    def node(
        self,
        op: str,
        inputs: Sequence[Any],
        attributes: Mapping[str, Any] = {},
        outputs: int = 1,
        opset: int = _OPSET,
    ) -> list[Value]:
        names = [f"{value:d}" if value else "" for value in self._values(inputs)]
        proto = helper.make_node(op, names, [f"y{at}" for at in range(outputs)], **attributes)
        return [Value(value or 0) for value in self.add_node(proto, opset)]

    def internal(
        self, op: str, inputs: Sequence[Any], dtype: Any, shape: Any = None, /, **attributes: Any
    ) -> Value:
        """A node of an operator that only this library has."""
        values = tuple(value for value in self._values(inputs) if value)
        return Value(self.add_internal(op, values, attributes, dtype, shape))

    def constant(self, array: Array) -> Value:
        return Value(self.add_constant(array))

    def array(self, value: Value | None, name: str) -> Array:
        """A value that has to be a constant."""
        if (array := self.graph.constant(value)) is None:
            raise RefusedError(f"whose {name} is not a constant")
        return array

    def rank(self, value: Value | None) -> int | None:
        return self.graph.ranks.get(value or 0)

    def _values(self, inputs: Sequence[Any]) -> list[int | None]:
        floats = (x for x in inputs if isinstance(x, Value) and self.graph.is_float(x))
        real = self.graph.dtype(next(floats, None)) or np.float32

        def value(given: Any) -> int | None:
            if given is None or isinstance(given, Value):
                return given
            dtype = real if isinstance(given, float) else getattr(given, "dtype", INT64)
            return self.add_constant(np.asarray(given, dtype))

        return list(map(value, inputs))
