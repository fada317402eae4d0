"""Maximum, average, Lp and adaptive pooling."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

from ...errors import ArgumentError, require_choice, require_within
from ...runtime.plan import planned
from ...tensor.layout import Shape, as_integers
from ...tensor.tensor import Tensor
from ..axes import one_integer, per_axis
from ..operands import Operand, as_float, as_tensor, float_operand, output, require_plain
from .mapped import MAX_PLACE
from .pooling_passes import Pooling, Windows, pool_windows

_Pair = int | Sequence[int]


def max_pool2d(
    input: Operand,
    kernel_size: _Pair,
    stride: _Pair | None = None,
    padding: _Pair = 0,
    dilation: _Pair = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The largest element of each window of (N, C, H, W) or (C, H, W), or NaN if it has one.

    `stride` is `kernel_size` by default. `return_indices` is not supported.

    >>> gb.nn.max_pool2d([[[1.0, 5.0, 2.0, 0.0], [3.0, 4.0, 8.0, 6.0]]], 2).numpy().tolist()
    [[[5.0, 8.0]]]
    """
    if return_indices:
        raise ArgumentError("return_indices is not supported; max_pool2d gives only the values")
    options = _geometry(kernel_size, stride, padding, dilation, ceil_mode)
    return _pool2d(input, name="max_pool2d", kind="max", **options, out=out)


def avg_pool2d(
    input: Operand,
    kernel_size: _Pair,
    stride: _Pair | None = None,
    padding: _Pair = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The mean of each window of (N, C, H, W) or (C, H, W), or its sum over `divisor_override`.

    >>> gb.nn.avg_pool2d([[[1.0, 5.0, 2.0, 0.0], [2.0, 4.0, 8.0, 6.0]]], 2).numpy().tolist()
    [[[3.0, 4.0]]]
    """
    return _pool2d(
        input,
        name="avg_pool2d",
        kind="average",
        **_geometry(kernel_size, stride, padding, 1, ceil_mode),
        count_include_pad=bool(count_include_pad),
        divisor=divisor_override,
        out=out,
    )


def lp_pool2d(
    input: Operand,
    norm_type: float,
    kernel_size: _Pair,
    stride: _Pair | None = None,
    ceil_mode: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` over each window, for `p = norm_type`; inf gives `max(abs(x))`.

    As in PyTorch, elements keep their sign, and a window that `ceil_mode` lets overhang has its
    sum scaled up to a whole window's.

    >>> gb.nn.lp_pool2d([[[3.0, 4.0]]], 2, (1, 2)).numpy().round(4).tolist()
    [[[5.0]]]
    """
    options = _geometry(kernel_size, stride, 0, 1, ceil_mode)
    return _pool2d(input, name="lp_pool2d", kind="scaled_lp", norm=norm_type, **options, out=out)


def adaptive_avg_pool2d(
    input: Operand, output_size: int | Sequence[int | None], *, out: Tensor | None = None
) -> Tensor:
    """Means over windows that give planes of `output_size`, where None keeps the input's length.

    >>> gb.nn.adaptive_avg_pool2d([[[1.0, 2.0], [3.0, 6.0]]], 1).numpy().tolist()
    [[[3.0]]]
    """
    given = (
        output_size
        if isinstance(output_size, tuple | list)
        else as_integers("output_size", output_size)
    )
    sizes = [None if n is None else one_integer("output_size", n, 0) for n in given]
    if len(sizes) not in (1, 2):
        raise ArgumentError(f"output_size is {output_size!r}; give one length or (height, width)")
    return _adaptive_avg_pool2d(input, sizes=(sizes[0], sizes[-1]), out=out)


def _geometry(
    kernel_size: _Pair, stride: _Pair | None, padding: _Pair, dilation: _Pair, ceil_mode: bool
) -> dict[str, Any]:
    kernel, pads = per_axis("kernel_size", kernel_size, 2, 1), per_axis("padding", padding, 2, 0)
    if pads[0] > kernel[0] // 2 or pads[1] > kernel[1] // 2:
        raise ArgumentError(f"padding is {pads}; it may be at most half of kernel_size, {kernel}")
    is_default = stride is None or as_integers("stride", stride) == ()
    return {
        "kernel": kernel,
        "strides": kernel if is_default else per_axis("stride", stride, 2, 1),
        "pads": ((pads[0], pads[0]), (pads[1], pads[1])),
        "dilations": per_axis("dilation", dilation, 2, 1),
        "ceil_mode": bool(ceil_mode),
    }


def _images(name: str, value: Operand) -> Tensor:
    x = float_operand(name, "input", value)
    if x.ndim not in (3, 4) or 0 in x.shape[-2:]:
        raise ArgumentError(
            f"{name} takes (N, C, H, W) or (C, H, W) with H and W above 0; the shape is {x.shape}"
        )
    return x


@planned
def _pool2d(x: Operand, *, name: str, out: Tensor | None = None, **options: Any) -> Tensor:
    return pool(_images(name, x), **options, out=out)


@planned
def _adaptive_avg_pool2d(
    x: Operand, *, sizes: tuple[int | None, int | None], out: Tensor | None = None
) -> Tensor:
    x = _images("adaptive_avg_pool2d", x)
    counts = [own if n is None else n for n, own in zip(sizes, x.shape[-2:], strict=True)]
    out = output(out, (*x.shape[:-2], *counts), x.dtype)
    if out.size:
        pool_windows(x, out, list(map(_adaptive, x.shape[-2:], counts)), Pooling())
    return out


def _adaptive(size: int, count: int) -> Windows:
    taps, rest = divmod(size, count)
    if rest:
        return Windows(size, count, taps + 2, 0, counted=(0, size), is_adaptive=True)
    return Windows(size, count, taps, taps, counted=(0, size))


@planned
def pool(
    x: Operand,
    *,
    kind: str,
    kernel: Shape,
    strides: Shape | None = None,
    pads: tuple[tuple[int, int], ...] | None = None,
    dilations: Shape | None = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    divisor: float | None = None,
    norm: float = 2.0,
    out: Tensor | None = None,
) -> Tensor:
    """Pool the last one to three axes of `x`, one for each length in `kernel`.

    `pads` holds (before, after) for each; strides and dilations are 1 by default. With `ceil_mode`
    a last window may overhang the padding, if it starts before the end of `x`. A kernel as large
    as the axes gives global pooling. `kind` is one of:

    - "max", which also takes integers of 8 and 16 bits;
    - "average": over the taps in `x`, with `count_include_pad` also those in the padding, or else
      the sum over `divisor`;
    - "lp": `sum(abs(x) ** norm) ** (1 / norm)`;
    - "scaled_lp": PyTorch's form, `(average(x ** norm) * taps in a window) ** (1 / norm)`.
    """
    require_choice("kind", kind, ("max", "average", "lp", "scaled_lp"))
    x = as_tensor(x)
    require_plain("pooling", x)
    if kind != "max" or x.dtype.itemsize >= 4:
        float_operand("pooling", "input", x)
    rank = len(kernel)
    if not 1 <= rank <= min(x.ndim, 3) or 0 in x.shape[-rank:]:
        raise ArgumentError(
            f"a window of {kernel} cannot pool the shape {x.shape}; it takes one to three axes, "
            "none of them empty"
        )
    pads = pads or ((0, 0),) * rank
    if len(pads) != rank or min(map(min, pads)) < 0:
        raise ArgumentError(f"the pads are {pads}; give {rank} pairs, none of them negative")
    is_counted = kind == "scaled_lp" or (kind == "average" and divisor is None)
    windows = []
    for size, taps, stride, dilation, (before, after) in zip(
        x.shape[-rank:],
        per_axis("the kernel", kernel, rank, 1),
        per_axis("strides", strides or 1, rank, 1),
        per_axis("dilations", dilations or 1, rank, 1),
        pads,
        strict=True,
    ):
        padded, spread = before + size + after, (taps - 1) * dilation + 1
        require_within(
            "the axis that is pooled", padded + stride + dilation, MAX_PLACE, "in places"
        )
        count = (padded - spread + (stride - 1) * ceil_mode) // stride + 1
        count -= ceil_mode and (count - 1) * stride >= before + size
        if count < 1:
            raise ArgumentError(
                f"a window that spans {spread} does not fit an axis of {padded} with its padding; "
                f"the shape is {x.shape}"
            )
        counted = (-before, size + after) if count_include_pad else (0, size)
        windows.append(
            Windows(size, count, taps, stride, dilation, before, counted if is_counted else (0, 0))
        )
    pooling = _pooling(kind, math.prod(kernel), divisor, norm)
    out = output(out, (*x.shape[:-rank], *(w.count for w in windows)), x.dtype)
    pool_windows(x, out, windows, pooling)
    return out


def _pooling(kind: str, taps: int, divisor: float | None, norm: float) -> Pooling:
    if kind == "max":
        return Pooling(is_maximum=True)
    if kind == "average":
        return Pooling(gain=1.0 if divisor is None else 1 / _nonzero("divisor_override", divisor))
    if isinstance(norm, numbers.Real) and norm == math.inf:
        return Pooling(is_maximum=True, is_absolute=True)
    gain = 1.0 if kind == "lp" else float(taps)
    return Pooling(gain=gain, norm=_nonzero("norm_type", norm), is_absolute=kind == "lp")


def _nonzero(name: str, value: float) -> float:
    if abs(number := as_float(name, value)) < 1e-30:
        raise ArgumentError(f"{name} is {value!r}; give a number other than 0")
    return number
