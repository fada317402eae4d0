"""How a function becomes a TFLite operator.

It gets a `Builder`, the inputs by position as `Operand`s, and the options by the schema's names.
An option that is set, but that the function does not take, is refused. It may also ask for:

    version   the operator's, in the file
    outputs   how many it has
    out       the `TensorInfo` of the first

It returns a value, a `Planar` one or a constant array, or a list of those. The translator applies
the fused activation, unless the function takes it, and quantizes.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ...onnx.definitions.builder import Value
from ...onnx.graph import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Result = Value | Array


@dataclass(frozen=True)
class Translation:
    """An operator that `selects` only copies elements or zeros, so its result needs no rounding.

    With `shares_scale`, LiteRT works on the codes without rescaling them. Quantized inputs then
    count as having the output's scale and zero point, whatever their own are.
    """

    function: Callable[..., Result | list[Result]]
    signature: inspect.Signature
    selects: bool
    shares_scale: bool


OPERATORS: dict[str, Translation] = {}


def operator(
    *names: str, selects: bool = False, shares_scale: bool | None = None
) -> Callable[[Function], Function]:
    """`shares_scale` defaults to `selects`."""
    shares = selects if shares_scale is None else shares_scale

    def register(function: Function) -> Function:
        row = Translation(function, inspect.signature(function), selects, shares)
        OPERATORS.update(dict.fromkeys(names, row))
        return function

    return register
