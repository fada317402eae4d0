"""Normalizing by the moments of the last axes: layer norm, and the norms that share its shader."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...tensor import views
from ...tensor.layout import Shape, as_integers
from ...tensor.tensor import Tensor
from ..axes import broadcast
from ..elementwise.loop import Body
from ..layout.staging import staged, unless_in_place
from ..operands import Operand, as_float, float_operand, output
from ..reduce.rows import fits_rows, launch_rows
from .moments import inverse_deviation, moments, scale_and_shift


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
        broadcast(tensor, x.shape)  # raises unless it fits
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
    rows = broadcast(tensor, (*own, *shape[axis:])).reshape(*own, length)
    return broadcast(rows, (*shape[:axis], length))


@planned
def statistics(x: Operand, *, axis: int, eps: float) -> tuple[Tensor, Tensor]:
    """The mean and `1 / sqrt(variance + eps)` that `normalize` uses.

    Both are float32, with a length of 1 from `axis` on.
    """
    x = float_operand("layer_norm", "input", x)
    (axis,) = views.resolve_axes(axis, x.ndim)
    mean, _, variance = moments(x, tuple(range(axis, x.ndim)))
    return mean, inverse_deviation(variance, as_float("eps", eps))
