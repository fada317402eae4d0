"""Normalizing by the moments of some axes: layer norm, and what the other norms share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor import views
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape, as_integers
from ...tensor.tensor import Tensor
from ..axes import broadcast
from ..elementwise.formula import formula
from ..elementwise.result import Epilogue
from ..operands import Operand, as_float, float_operand, output
from ..reduce.passes import reduce_axes


def layer_norm(
    input: Operand,
    normalized_shape: int | Sequence[int],
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`(input - mean) / sqrt(variance + eps) * weight + bias`, with the moments of the last axes.

    Those axes, `weight` and `bias` have `normalized_shape`.

    >>> gb.nn.layer_norm([[1.0, 3.0], [10.0, 50.0]], 2, bias=[0.0, 1.0]).numpy().round(3).tolist()
    [[-1.0, 2.0], [-1.0, 2.0]]
    """
    shape = as_integers("normalized_shape", normalized_shape)
    return _layer_norm(input, weight, bias, shape=shape, eps=eps, out=out)


@planned
def _layer_norm(
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    *,
    shape: Shape,
    eps: float,
    out: Tensor | None = None,
) -> Tensor:
    x = float_operand("layer_norm", "input", x)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ArgumentError(
            f"normalized_shape is {shape}; give the last lengths of the input's shape {x.shape}"
        )
    for name, value in {"weight": weight, "bias": bias}.items():
        if value is not None and (given := float_operand("layer_norm", name, value).shape) != shape:
            raise ArgumentError(f"{name} has shape {given}; it must have normalized_shape, {shape}")
    return normalize(x, weight, bias, axis=-len(shape), eps=eps, out=out)


@planned
@fused
def normalize(
    x: Operand,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    axis: int,
    eps: float,
    centred: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """Layer norm over `axis` and all axes after it. Unless `centred`, the RMS norm.

    `weight` and `bias` may have any shape that broadcasts to that of `x`, and either float dtype.
    So a scale for each row gives instance norm, and one for each part of a row gives group norm.
    """
    x = float_operand("layer_norm", "input", x)
    (axis,) = views.resolve_axes(axis, x.ndim)
    eps = as_float("eps", eps)
    given = {"weight": weight, "bias": bias}
    affine = {k: float_operand("layer_norm", k, v) for k, v in given.items() if v is not None}
    for tensor in affine.values():
        broadcast(tensor, x.shape)  # raises unless it fits
    out = output(out, x.shape, x.dtype)
    if not x.size:
        return out
    return moments(x, tuple(range(axis, x.ndim)), centred).normalized(eps, affine, out)


@planned
@fused
def statistics(x: Operand, *, axis: int, eps: float) -> tuple[Tensor, Tensor]:
    """The mean and `1 / sqrt(variance + eps)` that `normalize` uses.

    Both are float32, with a length of 1 from `axis` on.
    """
    x = float_operand("layer_norm", "input", x)
    (axis,) = views.resolve_axes(axis, x.ndim)
    if not x.size:
        undefined = formula(
            "GB_NAN", out=allocate((*x.shape[:axis], *[1] * (x.ndim - axis)), FLOAT32)
        )
        return undefined, undefined.copy()
    own = moments(x, tuple(range(axis, x.ndim)))
    return own.mean, inverse_deviation(own.variance, as_float("eps", eps))


class Moments(NamedTuple):
    """The mean and the biased variance, in float32.

    `deviations` are measured from the rounded mean, and `drift` is their own mean, which is that
    rounding error. So `deviations - drift` is accurate even when the mean dwarfs the spread.
    """

    mean: Tensor
    variance: Tensor
    deviations: Tensor
    drift: Tensor | None

    def normalized(self, eps: float, affine: dict[str, Tensor], out: Tensor) -> Tensor:
        factor = inverse_deviation(self.variance, eps)
        return scale_and_shift(self.deviations, self.drift, factor, affine, out)


def moments(x: Tensor, axes: Shape, centred: bool = True) -> Moments:
    """Unless `centred`, the deviations are `x` itself. The fuser drops what is not used."""
    mean = reduce_axes("MEAN", x, axes)
    deviations = formula("a - b", x, mean, dtype=FLOAT32) if centred else x
    square = reduce_axes("MEAN", formula("a * a", deviations, dtype=FLOAT32), axes)
    if not centred:
        return Moments(mean, square, x, None)
    drift = reduce_axes("MEAN", deviations, axes)
    variance = formula("gb_max(a - b * b, 0.0)", square, drift)
    return Moments(formula("a + b", mean, drift), variance, deviations, drift)


def inverse_deviation(variance: Tensor, eps: float, weight: Tensor | float = 1.0) -> Tensor:
    return formula("gb_divide(c, gb_sqrt(a + b))", variance, eps, weight, dtype=FLOAT32)


def scale_and_shift(
    x: Tensor,
    mean: Tensor | None,
    factor: Tensor,
    affine: dict[str, Tensor],
    out: Tensor,
) -> Tensor:
    """`(x - mean) * factor * weight + bias`, with those of the last two that `affine` has."""
    expression = ("x" if mean is None else "(x - mean)") + " * factor"
    expression += " * weight" * ("weight" in affine) + " + bias" * ("bias" in affine)
    operands = {"x": x, "factor": factor, **affine, **({} if mean is None else {"mean": mean})}
    return formula(expression, dtype=None, out=out, epilogue=Epilogue(), **operands)
