"""Seeded random numbers that are made on the device, with the names of `numpy.random`.

A seed gives the same uniform and integer numbers on every device, and the same normal ones to
within rounding. They are not NumPy's numbers.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .errors import ArgumentError
from .gl.device import Device, default_device, resolve_device
from .ops.axes import resolve_axis
from .ops.elementwise.draws import draw, new_state
from .ops.elementwise.elementwise import elementwise
from .ops.indexing.embedding import gather_unchecked
from .ops.indexing.search import searchsorted
from .ops.indexing.selection import take
from .ops.indexing.sort import argsort
from .ops.operands import Operand, as_integer, as_tensor
from .tensor import views
from .tensor.dtypes import as_numpy, require_in_range, resolve_dtype
from .tensor.layout import Shape, as_shape
from .tensor.tensor import Tensor
from .tracing import snapshot

__all__ = [
    "Generator", "choice", "default_rng", "exponential", "normal", "permutation", "rand", "randint",
    "randn", "random", "seed", "shuffle", "standard_normal", "uniform",
]  # fmt: skip

_Size = int | tuple[int, ...] | None


class Generator:
    """A stream of random numbers on one `device`. Without a `seed`, each stream differs.

    In the methods, `size` is the shape of the result. Without it, a result has the shape of its
    parameters, which may be tensors.

    >>> gb.random.Generator(7).integers(1, 7, size=5).tolist()
    [3, 6, 4, 6, 4]
    """

    def __init__(self, seed: int | None = None, *, device: Device | None = None) -> None:
        self._state = new_state(seed, resolve_device(device))

    @property
    def device(self) -> Device:
        """The device that the numbers are made on."""
        return self._state.device

    def random(self, size: _Size = None, dtype: DTypeLike = "float32") -> Tensor:
        """Uniform floats of `dtype` from 0 up to, but not including, 1."""
        return self._floats("uniform", size, dtype)

    def standard_normal(self, size: _Size = None, dtype: DTypeLike = "float32") -> Tensor:
        """Normal floats of `dtype`, with a mean of 0 and a standard deviation of 1."""
        return self._floats("normal", size, dtype)

    def uniform(self, low: Operand = 0.0, high: Operand = 1.0, size: _Size = None) -> Tensor:
        """Uniform float32 from `low` to `high`, which rounding may reach."""
        unit = self.random(_shape(size, low, high))
        return elementwise(
            "isinf(b - a) ? (a - u * a) + u * b : a + u * (b - a)", u=unit, a=low, b=high, out=unit
        )

    def normal(self, loc: Operand = 0.0, scale: Operand = 1.0, size: _Size = None) -> Tensor:
        """Normal float32, with a mean of `loc` and a standard deviation of `scale`."""
        _require_scale(scale)
        unit = self.standard_normal(_shape(size, loc, scale))
        return elementwise("a + u * b", u=unit, a=loc, b=scale, out=unit)

    def exponential(self, scale: Operand = 1.0, size: _Size = None) -> Tensor:
        """Exponential float32, with a mean of `scale`."""
        _require_scale(scale)
        unit = self.random(_shape(size, scale))
        return elementwise("abs(log(1.0 - u)) * b", u=unit, b=scale, out=unit)

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: _Size = None,
        dtype: DTypeLike = "int64",
        endpoint: bool = False,
    ) -> Tensor:
        """Uniform integers from `low` up to `high`, or from 0 up to `low` if there is no `high`.

        The upper end is included only with `endpoint`.
        """
        low, high = (0, low) if high is None else (low, high)
        least, most = as_integer("low", low), as_integer("high", high) - (not endpoint)
        stored, shape = resolve_dtype(dtype), _shape(size)
        if stored.kind not in "iu" or (most < least and 0 not in shape):
            raise ArgumentError(f"there are no integers of {stored} from {low} up to {high}")
        ends = least, max(least, most)
        require_in_range(*ends, stored)
        return draw(self._state, kind="integer", shape=shape, dtype=stored, ends=ends)

    def permutation(self, x: int | Operand, axis: int = 0) -> Tensor:
        """A copy of `x` shuffled along `axis`. For an integer `x`, a shuffled `arange(x)`."""
        if _shape_of(x):
            x = as_tensor(x, self._state)
            return take(x, self.permutation(x.shape[resolve_axis(axis, x.ndim)]), axis)
        # Tied keys keep their order, which is a bias. Composing two sorts makes it negligible.
        first, second = (
            argsort(self.integers(2**32, size=as_integer("x", x), dtype="uint32")) for _ in "12"
        )
        return gather_unchecked(first, second, axis=0)

    def shuffle(self, x: Tensor, axis: int = 0) -> None:
        """Shuffle `x` along `axis`, in place."""
        if not isinstance(x, Tensor) or not x.ndim:
            raise ArgumentError("shuffle writes to a tensor with an axis; see permutation")
        x[...] = self.permutation(x, axis)

    def choice(
        self, a: int | Operand, size: _Size = None, replace: bool = True, p: Operand | None = None
    ) -> Tensor:
        """Random rows of `a`, or integers below it. Unless `replace`, each comes at most once.

        `p` holds their probabilities, which have to be read: one in a tensor is waited for.
        """
        if _shape_of(a):
            a = as_tensor(a, self._state)
            return take(a, self.choice(len(a), size, replace, p), 0)
        count, shape = as_integer("a", a), _shape(size)
        if p is not None:
            return self._weighted(count, shape, replace, as_numpy(p))
        if replace:
            return self.integers(count, size=shape, dtype="int32" if count <= 2**31 else "int64")
        if math.prod(shape) > count:
            raise ArgumentError(f"size is {size}, but there are only {count} to choose from")
        return self.permutation(count)[: math.prod(shape)].reshape(shape)

    def _weighted(self, count: int, shape: Shape, replace: bool, p: NDArray[Any]) -> Tensor:
        if p.shape != (count,) or p.dtype.kind not in "fiu" or (p < 0).any():
            raise ArgumentError(f"p needs {count} numbers from 0 up, one for each choice")
        if not abs(p.sum(dtype=float) - 1) < 1e-3:
            raise ArgumentError(f"p sums to {p.sum()}; divide it by that")
        if replace:
            ends = np.cumsum(p, dtype=float)
            bounds = (ends / ends[-1] * 2**62).astype(np.int64)
            return searchsorted(bounds, self.integers(2**62, size=shape), "right")
        (possible,) = np.nonzero(p)
        if math.prod(shape) > len(possible):
            raise ArgumentError(f"size is {shape}, but p leaves only {len(possible)} choices")
        # The Gumbel top-k method: sorting by these keys gives the order of successive draws.
        # Logarithms keep probabilities apart that are too small for float32.
        logs = np.log(p[possible], dtype=float)
        order = argsort(elementwise("log(e) - b", e=self.exponential(size=len(logs)), b=logs))
        return take(possible.astype(np.int32), order[: math.prod(shape)]).reshape(shape)

    def _floats(self, kind: str, size: _Size, dtype: DTypeLike) -> Tensor:
        if (stored := resolve_dtype(dtype)).kind != "f":
            raise ArgumentError(f"dtype is {stored}; give float32 or float16")
        return draw(self._state, kind=kind, shape=_shape(size), dtype=stored)


def _require_scale(scale: Operand) -> None:
    if not isinstance(scale, Tensor):
        deviations = as_numpy(scale)
        if deviations.dtype.kind not in "fiub" or (deviations < 0).any():
            raise ArgumentError(f"scale is {scale!r}; give a deviation from 0 up")


def _shape(size: _Size, *parameters: Operand) -> Shape:
    if size is None:
        return views.broadcast_shapes(*map(_shape_of, parameters))
    return as_shape(size)


def _shape_of(value: Operand) -> Shape:
    return np.shape(as_numpy(value) if isinstance(value, list | tuple) else value)


def default_rng(seed: int | Generator | None = None, *, device: Device | None = None) -> Generator:
    """A new `Generator` with this `seed` on `device`. A `Generator` is returned as it is.

    >>> gb.random.default_rng(0).normal(size=(2, 3)).shape
    (2, 3)
    """
    if not isinstance(seed, Generator):
        return Generator(seed, device=device)
    if device is not None and device is not seed.device:
        raise ArgumentError(f"this Generator is on {seed.device}; give a number as the seed")
    return seed


_shared: list[Generator] = []  # the stream behind the functions below, once there is one


def seed(seed: int | None = None) -> None:
    """Restart the stream that this module's functions share.

    >>> gb.random.seed(7)
    >>> gb.random.randint(1, 7, size=5).tolist()
    [3, 6, 4, 6, 4]
    """
    state = new_state(seed, default_device())
    if seed is not None or not snapshot():  # in place, since Programs capture the state
        _stream()._state[...] = state  # noqa: SLF001


def _stream() -> Generator:
    """The shared stream, which starts afresh when another device has become the default."""
    if not _shared or _shared[0].device is not default_device():
        _shared[:] = [Generator()]
    return _shared[0]


def rand(*shape: int) -> Tensor:
    """Uniform float32 of this `shape`, from 0 up to, but not including, 1.

    >>> gb.random.rand(2, 3).shape
    (2, 3)
    """
    return _stream().random(shape)


def randn(*shape: int) -> Tensor:
    """Normal float32 of this `shape`, with a mean of 0 and a standard deviation of 1.

    >>> gb.random.randn(2, 3).shape
    (2, 3)
    """
    return _stream().standard_normal(shape)


def randint(
    low: int, high: int | None = None, size: _Size = None, dtype: DTypeLike = "int64"
) -> Tensor:
    """As `Generator.integers`.

    >>> gb.random.randint(4, 5).item()
    4
    """
    return _stream().integers(low, high, size, dtype)


def uniform(low: Operand = 0.0, high: Operand = 1.0, size: _Size = None) -> Tensor:
    """As `Generator.uniform`.

    >>> bool(gb.random.uniform(2, 3, size=9).min() >= 2)
    True
    """
    return _stream().uniform(low, high, size)


def normal(loc: Operand = 0.0, scale: Operand = 1.0, size: _Size = None) -> Tensor:
    """As `Generator.normal`.

    >>> gb.random.normal([1.0, 2.0], 0).tolist()
    [1.0, 2.0]
    """
    return _stream().normal(loc, scale, size)


def random(size: _Size = None) -> Tensor:
    """As `Generator.random`.

    >>> gb.random.random(3).shape
    (3,)
    """
    return _stream().random(size)


def standard_normal(size: _Size = None) -> Tensor:
    """As `Generator.standard_normal`.

    >>> gb.random.standard_normal(3).shape
    (3,)
    """
    return _stream().standard_normal(size)


def exponential(scale: Operand = 1.0, size: _Size = None) -> Tensor:
    """As `Generator.exponential`.

    >>> bool(gb.random.exponential(2, size=9).min() >= 0)
    True
    """
    return _stream().exponential(scale, size)


def permutation(x: int | Operand) -> Tensor:
    """As `Generator.permutation`.

    >>> sorted(gb.random.permutation(3).tolist())
    [0, 1, 2]
    """
    return _stream().permutation(x)


def shuffle(x: Tensor) -> None:
    """As `Generator.shuffle`.

    >>> gb.random.shuffle(x := gb.arange(3))
    >>> sorted(x.tolist())
    [0, 1, 2]
    """
    _stream().shuffle(x)


def choice(
    a: int | Operand, size: _Size = None, replace: bool = True, p: Operand | None = None
) -> Tensor:
    """As `Generator.choice`.

    >>> gb.random.choice([5, 7], 2, p=[0, 1]).tolist()
    [7, 7]
    """
    return _stream().choice(a, size, replace, p)
