"""The activation functions' names and parameters. Their maths is in ops/activations.h."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import ArgumentError, require_choice
from .operands import as_float

# The parameters that each one takes, with their defaults.
_PARAMETERS: dict[str, dict[str, float]] = {
    "identity": {},
    "relu": {},
    "bounded_relu": {"a": 6.0},
    "lu_bounded_relu": {"a": 6.0, "b": 0.0},
    "leaky_relu": {"a": 0.01},
    "soft_relu": {},
    "elu": {"a": 1.0},
    "logistic": {},
    "tanh": {"a": 1.0, "b": 1.0},
    "abs": {},
    "square": {},
    "sqrt": {},
    "linear": {"a": 1.0, "b": 0.0},
    "hard_swish": {},
    "gelu": {},
}


@dataclass(frozen=True)
class Activation:
    """An activation function with its parameters. One that is left out takes its default.

    >>> gb.activation([-2.0, 3.0], gb.Activation("leaky_relu", a=0.25)).numpy()
    array([-0.5,  3. ], dtype=float32)
    """

    name: str
    a: float | None = None
    b: float | None = None

    def __post_init__(self) -> None:
        require_choice("the activation", self.name, _PARAMETERS)
        for parameter in "ab":
            value = getattr(self, parameter)
            default = _PARAMETERS[self.name].get(parameter)
            if default is None and value is not None:
                raise ArgumentError(f"{self.name} has no parameter {parameter}; leave it out")
            object.__setattr__(
                self, parameter, default if value is None else as_float(parameter, value)
            )


class Requantization(Activation):
    """Rounding to the nearest `n * scale`, with n clamped from `lowest` to `lowest + 255`."""

    def __init__(self, scale: float, lowest: int) -> None:
        vars(self).update(name="requantize", a=scale, b=float(lowest))


def resolve_activation(given: Activation | str | None) -> Activation | None:
    """Validate an activation. The identity becomes None, like no activation at all."""
    if isinstance(given, str):
        given = Activation(given)
    if given is not None and not isinstance(given, Activation):
        raise ArgumentError(f"the activation is {given!r}; give a name or an Activation")
    return None if given is None or given.name == "identity" else given


def activation_defines(activation: Activation | None) -> dict[str, object]:
    return {"ACTIVATION": f"activation_{activation.name}"} if activation else {}


def activation_uniforms(activation: Activation | None) -> dict[str, object]:
    return {"activation_parameters": (activation.a or 0, activation.b or 0)} if activation else {}
