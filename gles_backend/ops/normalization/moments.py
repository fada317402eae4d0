"""Normalizing over any axes in several passes, through float32 temporaries."""

from __future__ import annotations

import math

from ...runtime.plan import allocate
from ...tensor import views
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..activation import Activation
from ..elementwise.result import Epilogue, as_input, evaluate
from ..layout.copying import fill
from ..reduce.passes import reduce_axes


def moments(x: Tensor, axes: Shape, centred: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """The mean over `axes`, the deviations from it and the biased variance, in several passes.

    Unless `centred`, the deviations are `x` itself.
    """
    count = math.prod(x.shape[a] for a in axes)

    def average(values: Tensor) -> Tensor:
        if values.size:
            return compute("total / n", total=reduce_axes("SUM", values, axes), n=count)
        undefined = allocate(tuple(1 if a in axes else n for a, n in enumerate(x.shape)), FLOAT32)
        fill(math.nan, undefined)
        return undefined

    mean, deviations = average(x), x
    if centred:
        deviations = compute("x - mean", x=x, mean=mean)
        drift = average(deviations)  # what rounding the mean lost
        compute("x - mean", deviations, x=deviations, mean=drift)
        mean = compute("mean + drift", mean=mean, drift=drift)
    return mean, deviations, average(compute("x * x", x=deviations))


def inverse_deviation(variance: Tensor, eps: float, weight: Tensor | float = 1.0) -> Tensor:
    return compute("gb_divide(weight, gb_sqrt(v + eps))", v=variance, eps=eps, weight=weight)


def scale_and_shift(
    x: Tensor,
    mean: Tensor | None,
    factor: Tensor,
    affine: dict[str, Tensor],
    out: Tensor,
    activation: Activation | None = None,
) -> None:
    """`(x - mean) * factor * weight + bias`, with those of the last two that `affine` has."""
    expression = ("x" if mean is None else "(x - mean)") + " * factor"
    expression += " * weight" * ("weight" in affine) + " + bias" * ("bias" in affine)
    operands = {"x": x, "factor": factor, **affine, **({} if mean is None else {"mean": mean})}
    compute(expression, out, activation, **operands)


def compute(
    expression: str,
    out: Tensor | None = None,
    activation: Activation | None = None,
    /,
    **operands: Tensor | float,
) -> Tensor:
    """A GLSL expression of floats, into `out` or a new float32 tensor."""
    if out is None:
        shapes = [value.shape for value in operands.values() if isinstance(value, Tensor)]
        out = allocate(views.broadcast_shapes(*shapes), FLOAT32)
    inputs = [as_input(name, value, "float", FLOAT32) for name, value in operands.items()]
    return evaluate(expression, inputs, out, Epilogue(activation=activation))
