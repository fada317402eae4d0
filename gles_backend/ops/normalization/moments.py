"""Normalizing over any axes in several passes, through float32 temporaries."""

from __future__ import annotations

import math

from ...runtime.plan import allocate
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..activation import Activation
from ..elementwise.formula import formula
from ..elementwise.result import Epilogue
from ..layout.copying import fill
from ..reduce.passes import reduce_axes


def moments(x: Tensor, axes: Shape, centred: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """The mean over `axes`, the deviations from it and the biased variance, in several passes.

    Unless `centred`, the deviations are `x` itself.
    """
    count = math.prod(x.shape[a] for a in axes)

    def average(values: Tensor) -> Tensor:
        if values.size:
            return formula("a / b", reduce_axes("SUM", values, axes), float(count))
        undefined = allocate(tuple(1 if a in axes else n for a, n in enumerate(x.shape)), FLOAT32)
        fill(math.nan, undefined)
        return undefined

    mean, deviations = average(x), x
    if centred:
        deviations = formula("a - b", x, mean, dtype=FLOAT32)
        drift = average(deviations)  # what rounding the mean lost
        formula("a - b", deviations, drift, out=deviations)
        mean = formula("a + b", mean, drift)
    return mean, deviations, average(formula("a * a", deviations, dtype=FLOAT32))


def inverse_deviation(variance: Tensor, eps: float, weight: Tensor | float = 1.0) -> Tensor:
    return formula("gb_divide(c, gb_sqrt(a + b))", variance, eps, weight, dtype=FLOAT32)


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
    formula(expression, dtype=None, out=out, epilogue=Epilogue(activation=activation), **operands)
