"""Normalizing by the moments of the last axes: layer norm, and what others build on it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..errors import ArgumentError
from ..kernel.plan import allocate, planned
from ..tensor import views
from ..tensor.dtypes import FLOAT32
from ..tensor.layout import Shape, as_integers
from ..tensor.tensor import Tensor
from .activation import Activation
from .copying import fill
from .fold import fold_axes
from .nn_operands import staged, unless_in_place
from .operands import Operand, as_float, float_operand, output
from .result import Store, as_input, evaluate
from .rows import fits_rows, launch_rows
from .walk import Body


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
        views.broadcast(tensor._layout, x.shape)
    out = output(out, x.shape, x.dtype)
    if not x.size:
        return out
    shape = (*x.shape[:axis], math.prod(x.shape[axis:]))
    with staged(out, shape, unless_in_place(x, out), *affine.values()) as dst:
        rows = {name: _as_rows(tensor, x.shape, axis) for name, tensor in affine.items()}
        src = x.reshape(shape)
        if fits_rows(src, dst, *rows.values()):
            body = Body("layer_norm.cs", {"CENTRED": centred}, {"epsilon": eps})
            launch_rows(body, {"src": src, "dst": dst, **rows})
        else:
            _, deviations, variance = moments(src, (axis,), centred)
            scale_and_shift(deviations, None, inverse_deviation(variance, eps), rows, dst)
    return out


def _as_rows(tensor: Tensor, shape: Shape, axis: int) -> Tensor:
    """`tensor` broadcast to `shape`, with the axes from `axis` on as one. Only those are copied."""
    own = ((1,) * (len(shape) - tensor.ndim) + tensor.shape)[:axis]
    length = math.prod(shape[axis:])
    rows = tensor._with(views.broadcast(tensor._layout, (*own, *shape[axis:]))).reshape(
        *own, length
    )
    return rows._with(views.broadcast(rows._layout, (*shape[:axis], length)))


@planned
def statistics(x: Operand, *, axis: int, eps: float) -> tuple[Tensor, Tensor]:
    """The mean and `1 / sqrt(variance + eps)` that `normalize` uses.

    Both are float32, with a length of 1 from `axis` on.
    """
    x = float_operand("layer_norm", "input", x)
    (axis,) = views.resolve_axes(axis, x.ndim)
    mean, _, variance = moments(x, tuple(range(axis, x.ndim)))
    return mean, inverse_deviation(variance, as_float("eps", eps))


def moments(x: Tensor, axes: Shape, centred: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """The mean over `axes`, the deviations from it and the biased variance, in several passes.

    Unless `centred`, the deviations are `x` itself.
    """
    count = math.prod(x.shape[a] for a in axes)

    def average(values: Tensor) -> Tensor:
        if values.size:
            return compute("total / n", total=fold_axes("SUM", values, axes), n=count)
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
    inputs = [as_input(name, value, "float", FLOAT32) for name, value in operands.items()]
    evaluate(expression, inputs, out, Store(activation=activation))


def compute(expression: str, out: Tensor | None = None, /, **operands: Tensor | float) -> Tensor:
    """A GLSL expression of floats, into `out` or a new float32 tensor."""
    if out is None:
        shapes = [value.shape for value in operands.values() if isinstance(value, Tensor)]
        out = allocate(views.broadcast_shapes(*shapes), FLOAT32)
    inputs = [as_input(name, value, "float", FLOAT32) for name, value in operands.items()]
    return evaluate(expression, inputs, out, Store())
