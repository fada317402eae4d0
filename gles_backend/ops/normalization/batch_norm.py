"""Normalizing each channel: over the batch, or within each of its items."""

from __future__ import annotations

import math

from ...errors import ArgumentError
from ...runtime.family import family_of
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...runtime.recording import recording
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..axes import most_buffers
from ..elementwise.formula import formula
from ..elementwise.result import Epilogue
from ..operands import Operand, as_float, float_operand, output, require_writable
from ..reduce.passes import reduce_axes
from .layer_norm import inverse_deviation, moments, scale_and_shift


def batch_norm(
    input: Operand,
    running_mean: Operand | None,
    running_var: Operand | None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`(input - mean) / sqrt(variance + eps) * weight + bias` for each channel, which is axis 1.

    The moments are the running ones. With `training` they are those of the batch, and the running
    ones, if given, are tensors that move towards them by `momentum`.

    >>> gb.nn.batch_norm([[3.0, 3.0]], [1.0, 2.0], [4.0, 0.25], eps=0).numpy().round(4).tolist()
    [[1.0, 2.0]]
    """
    if training:
        _require_tensors(running_mean, running_var)
    return normalize_channels(
        *(input, running_mean, running_var, weight, bias),
        over="batch" if training else None,
        momentum=momentum,
        eps=eps,
        out=out,
    )


def instance_norm(
    input: Operand,
    running_mean: Operand | None = None,
    running_var: Operand | None = None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """As `batch_norm` in training, but with the moments of each channel of each item on its own.

    Without `use_input_stats`, it takes the running moments.

    >>> gb.nn.instance_norm([[[1.0, 3.0], [50.0, 10.0]]]).numpy().round(3).tolist()
    [[[-1.0, 1.0], [1.0, -1.0]]]
    """
    if use_input_stats:
        _require_tensors(running_mean, running_var)
    return normalize_channels(
        *(input, running_mean, running_var, weight, bias),
        over="instance" if use_input_stats else None,
        momentum=momentum,
        eps=eps,
        name="instance_norm",
        out=out,
    )


def _require_tensors(*running: Operand | None) -> None:
    if any(value is not None and not isinstance(value, Tensor) for value in running):
        raise ArgumentError(
            "running_mean and running_var are updated in place when the input's own moments are "
            "used; give tensors from asarray, or None"
        )


@planned
def normalize_channels(
    x: Operand,
    mean: Operand | None,
    variance: Operand | None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    eps: float,
    over: str | None = None,
    momentum: float = 0.1,
    name: str = "batch_norm",
    out: Tensor | None = None,
) -> Tensor:
    """Normalize (N, C, ...) with vectors of length C, in either float dtype.

    With `over` None, by `mean` and `variance`. With "batch" or "instance", by the moments of `x`;
    `mean` and `variance` are then None, or are updated in place as PyTorch does.
    """
    x = float_operand(name, "input", x)
    if x.ndim < 2:
        raise ArgumentError(f"{name} takes (batch, channels, ...), but the shape is {x.shape}")
    eps, momentum = as_float("eps", eps), as_float("momentum", momentum)
    given = {"running_mean": mean, "running_var": variance, "weight": weight, "bias": bias}
    vectors = {k: _per_channel(name, k, v, x) for k, v in given.items() if v is not None}
    running = [vectors.pop(key) for key in ("running_mean", "running_var") if key in vectors]
    if len(running) == 1 or not (running or over):
        raise ArgumentError(
            f"give {name} both running_mean and running_var, or neither to use the input's moments"
        )
    axes = (*([0] if over == "batch" else []), *range(2, x.ndim))
    count = math.prod(x.shape[a] for a in axes)
    if over and count == 1:
        raise ArgumentError(f"{name} needs more than one value to take moments of, in {x.shape}")
    out = output(out, x.shape, x.dtype)
    if not x.size:
        return out
    if not over and _is_launch_bound(x):
        expression = "(a - b) * gb_divide(e, gb_sqrt(c + d))" + " + bias" * ("bias" in vectors)
        operands = x, *running, eps, vectors.pop("weight", 1.0)
        return formula(expression, *operands, dtype=None, out=out, epilogue=Epilogue(), **vectors)
    if not over:
        factor = inverse_deviation(running[1], eps, vectors.pop("weight", 1.0))
        return scale_and_shift(x, running[0], factor, vectors, out)
    return _by_own_moments(x, axes, vectors, eps, momentum, out, *running)


@fused
def _by_own_moments(
    x: Tensor,
    axes: Shape,
    affine: dict[str, Tensor],
    eps: float,
    momentum: float,
    out: Tensor,
    *running: Tensor,
) -> Tensor:
    own, count = moments(x, axes), math.prod(x.shape[a] for a in axes)
    own.normalized(eps, affine, out)
    if running:
        _update_running(running[0], own.mean, momentum, 1.0)
        _update_running(running[1], own.variance, momentum, count / (count - 1))
    return out


def _is_launch_bound(x: Tensor) -> bool:
    """Whether a square root per element is quicker than a dispatch for the per-channel factors.

    Inside a graph this is False, because the fuser makes that decision itself.
    """
    family = family_of(x.device)
    is_large_gpu = family.has_spare_registers and most_buffers(x.device.limits) >= 6
    return is_large_gpu and not recording().graph and x.size <= 8 * family.invocations_to_fill


def _per_channel(operator: str, name: str, value: Operand, x: Tensor) -> Tensor:
    vector = float_operand(operator, name, value)
    if vector.shape != x.shape[1:2]:
        raise ArgumentError(
            f"{name} has shape {vector.shape}; give a value for each of {x.shape[1]} channels"
        )
    return vector.reshape(x.shape[1], *[1] * (x.ndim - 2))


def _update_running(running: Tensor, own: Tensor, momentum: float, gain: float) -> None:
    """Move `running` towards `gain` times the average of `own` over the batch."""
    require_writable(running)
    total = reduce_axes("SUM", own, (0,))[0]
    formula("a * b + c * d", running, 1 - momentum, total, momentum * gain / len(own), out=running)
