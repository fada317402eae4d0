"""Fourier transforms, with the names and arguments of `numpy.fft` and the Array API.

They work in float32, and their complex results are complex64. `x` is the input, and `axis` or
`axes` say where to transform it. `n`, or `s` for several axes, is the length of the transform: the
input is cropped to that, or padded with zeros. `norm` says which direction is divided by the
length: "backward", "forward", or "ortho" to divide both by its square root.
"""

from __future__ import annotations

from collections.abc import Sequence

from numpy.typing import DTypeLike

from .errors import ArgumentError, require_choice
from .gl.device import Device
from .ops.axes import one_axis, resolve_axis
from .ops.fft.fft import transform
from .ops.layout.copying import concatenate
from .ops.layout.filled import linspace
from .ops.layout.joining import roll
from .ops.operands import Operand, as_float, as_integer, as_tensor, require_plain
from .runtime.plan import planned
from .tensor.dtypes import FLOAT32, resolve_dtype
from .tensor.layout import Shape, as_integers
from .tensor.tensor import Tensor

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

_Ints = Sequence[int] | None
_Norm = str | None

# For each name, whether it is an inverse, and which side holds half of a Hermitian spectrum.
_KINDS = {
    "fft": (False, ""), "rfft": (False, "result"), "hfft": (False, "input"),
    "ifft": (True, ""), "ihfft": (True, "result"), "irfft": (True, "input"),
}  # fmt: skip


def _along(kind: str, x: Operand, n: int | None, axis: int, norm: _Norm) -> Tensor:
    if n is not None and (n := as_integer("n", n)) < 1:
        raise ArgumentError(f"n is {n}; a transform needs at least 1 point")
    sizes = None if n is None else (n,)
    return _transform(x, kind=kind, sizes=sizes, axes=(one_axis("axis", axis),), norm=norm)


def _over(kind: str, x: Operand, s: _Ints, axes: _Ints, norm: _Norm) -> Tensor:
    sizes = None if s is None else as_integers("s", s)
    axes = None if axes is None else as_integers("axes", axes)
    return _transform(x, kind=kind, sizes=sizes, axes=axes, norm=norm)


@planned
def _transform(
    x: Operand, *, kind: str, sizes: Shape | None, axes: Shape | None, norm: _Norm
) -> Tensor:
    x, (is_inverse, half) = as_tensor(x), _KINDS[kind]
    require_plain(kind, x)
    require_choice("norm", "backward" if norm is None else norm, ("backward", "ortho", "forward"))
    if half == "result" and x.dtype.kind == "c":
        raise ArgumentError(f"{kind} takes real numbers, but x is {x.dtype}; use fft, or x.real")
    steps = _axes_and_lengths(x.shape, sizes, axes, half)
    power = 0.5 if norm == "ortho" else float(is_inverse != (norm == "forward"))
    if not steps:
        return x.copy()
    # The last axis has the half, and so comes first from a real signal, and last towards one.
    for at, (axis, length) in sorted(enumerate(steps), reverse=half != "input"):
        own = half if at == len(steps) - 1 else ""
        x = transform(
            x,
            axis,
            length,
            is_inverse=is_inverse,
            scale=length**-power,
            from_half=own == "input",
            to_half=own == "result",
        )
    return x


def _axes_and_lengths(
    shape: Shape, sizes: Shape | None, axes: Shape | None, half: str
) -> list[tuple[int, int]]:
    if axes is None:
        axes = tuple(range(-len(shape if sizes is None else sizes), 0))
    if half and not axes:
        raise ArgumentError("a transform of a real signal needs at least one axis")
    axes = tuple(resolve_axis(axis, len(shape)) for axis in axes)
    if sizes is None:
        lengths = [shape[axis] for axis in axes]
        if half == "input":
            lengths[-1] = 2 * (lengths[-1] - 1)
    elif len(sizes) == len(axes):
        lengths = [shape[axis] if n == -1 else n for axis, n in zip(axes, sizes, strict=True)]
    else:
        raise ArgumentError(f"s is {sizes} and axes is {axes}; give a length for each axis")
    if min(lengths, default=1) < 1:
        raise ArgumentError(
            f"the transform's lengths are {tuple(lengths)}, for an input of shape {shape}; "
            "each needs at least 1 point"
        )
    return list(zip(axes, lengths, strict=True))


def fft(x: Operand, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The discrete Fourier transform along an axis.

    >>> gb.fft.fft([0, 1, 0, 0]).tolist() == [1, -1j, -1, 1j]
    True
    """
    return _along("fft", x, n, axis, norm)


def ifft(x: Operand, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The inverse of `fft`.

    >>> gb.fft.ifft([4, 0, 0, 0]).tolist() == [1, 1, 1, 1]
    True
    """
    return _along("ifft", x, n, axis, norm)


def rfft(x: Operand, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The `n // 2 + 1` terms of a real signal's `fft` whose frequencies are not negative.

    >>> gb.fft.rfft([0, 1, 0, 0]).tolist() == [1, -1j, -1]
    True
    """
    return _along("rfft", x, n, axis, norm)


def irfft(x: Operand, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The inverse of `rfft`: `n` real points, by default `2 * (m - 1)` for `m` terms.

    >>> gb.fft.irfft([1, -1j, -1]).tolist() == [0, 1, 0, 0]
    True
    """
    return _along("irfft", x, n, axis, norm)


def hfft(x: Operand, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The real `fft` of a Hermitian signal, from its first half. `n` is as in `irfft`.

    >>> gb.fft.hfft([1, 1j, -1]).tolist() == [0, 4, 0, 0]
    True
    """
    return _along("hfft", x, n, axis, norm)


def ihfft(x: Operand, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
    """The inverse of `hfft`.

    >>> gb.fft.ihfft([0, 4, 0, 0]).tolist() == [1, 1j, -1]
    True
    """
    return _along("ihfft", x, n, axis, norm)


def fftn(x: Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward") -> Tensor:
    """`fft` along `axes`, by default all.

    >>> gb.fft.fftn([[1, 2], [3, 4]]).tolist() == [[10, -2], [-4, 0]]
    True
    """
    return _over("fft", x, s, axes, norm)


def ifftn(x: Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward") -> Tensor:
    """The inverse of `fftn`.

    >>> gb.fft.ifftn([[10, -2], [-4, 0]]).tolist() == [[1, 2], [3, 4]]
    True
    """
    return _over("ifft", x, s, axes, norm)


def rfftn(x: Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward") -> Tensor:
    """`rfft` along the last of `axes`, by default all, and `fft` along the rest.

    >>> gb.fft.rfftn([[1, 2], [3, 4]]).tolist() == [[10, -2], [-4, 0]]
    True
    """
    return _over("rfft", x, s, axes, norm)


def irfftn(x: Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward") -> Tensor:
    """The inverse of `rfftn`. `s` is the shape of the real result.

    >>> gb.fft.irfftn([[10, -2], [-4, 0]]).tolist() == [[1, 2], [3, 4]]
    True
    """
    return _over("irfft", x, s, axes, norm)


def fft2(x: Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = "backward") -> Tensor:
    """`fft` along two axes.

    >>> gb.fft.fft2([[1, 2], [3, 4]]).tolist() == [[10, -2], [-4, 0]]
    True
    """
    return _over("fft", x, s, axes, norm)


def ifft2(x: Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = "backward") -> Tensor:
    """The inverse of `fft2`.

    >>> gb.fft.ifft2([[10, -2], [-4, 0]]).tolist() == [[1, 2], [3, 4]]
    True
    """
    return _over("ifft", x, s, axes, norm)


def rfft2(x: Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = "backward") -> Tensor:
    """`rfft` along the last of two axes, and `fft` along the rest.

    >>> gb.fft.rfft2([[1, 2], [3, 4]]).tolist() == [[10, -2], [-4, 0]]
    True
    """
    return _over("rfft", x, s, axes, norm)


def irfft2(x: Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = "backward") -> Tensor:
    """The inverse of `rfft2`. `s` is the shape of the real result.

    >>> gb.fft.irfft2([[10, -2], [-4, 0]]).tolist() == [[1, 2], [3, 4]]
    True
    """
    return _over("irfft", x, s, axes, norm)


def _frequencies(n: int, d: float, dtype: DTypeLike | None, device: Device | None) -> Tensor:
    """The frequencies from 0 up to half the sampling rate."""
    n, d = as_integer("n", n), as_float("d", d)
    if n < 1 or not d:
        raise ArgumentError(f"n is {n} and d is {d}; give at least 1 point, and a non-zero spacing")
    if resolve_dtype(dtype := FLOAT32 if dtype is None else dtype).kind != "f":
        raise ArgumentError(f"dtype is {resolve_dtype(dtype)}; frequencies are float32 or float16")
    return linspace(0, n // 2 / (n * d), n // 2 + 1, dtype=dtype, device=device)


def fftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike | None = None, device: Device | None = None
) -> Tensor:
    """The frequency of each term of `fft`, for `n` samples that lie `d` apart.

    >>> gb.fft.fftfreq(4, 0.125).tolist()
    [0.0, 2.0, -4.0, -2.0]
    """
    rising = _frequencies(n, d, dtype, device)
    return concatenate([rising[: (n + 1) // 2], -rising[:0:-1]])


def rfftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike | None = None, device: Device | None = None
) -> Tensor:
    """The frequency of each term of `rfft`.

    >>> gb.fft.rfftfreq(4, 0.125).tolist()
    [0.0, 2.0, 4.0]
    """
    return _frequencies(n, d, dtype, device)


def _shifted(x: Operand, axes: int | _Ints, sign: int) -> Tensor:
    x = as_tensor(x)
    axes = tuple(range(x.ndim)) if axes is None else as_integers("axes", axes)
    return roll(x, tuple(sign * (x.shape[resolve_axis(a, x.ndim)] // 2) for a in axes), axes)


def fftshift(x: Operand, axes: int | _Ints = None) -> Tensor:
    """Move the term of frequency 0 to the middle of `axes`, by default all.

    >>> gb.fft.fftshift([0, 1, 2, -2, -1]).tolist()
    [-2, -1, 0, 1, 2]
    """
    return _shifted(x, axes, 1)


def ifftshift(x: Operand, axes: int | _Ints = None) -> Tensor:
    """The inverse of `fftshift`.

    >>> gb.fft.ifftshift([-2, -1, 0, 1, 2]).tolist()
    [0, 1, 2, -2, -1]
    """
    return _shifted(x, axes, -1)
