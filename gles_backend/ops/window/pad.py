"""Borders: constant, or made of a tensor's own elements."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import ArgumentError, require_choice, require_within
from ...runtime.plan import planned
from ...runtime.recording import deferrable
from ...tensor.dtypes import host_array
from ...tensor.layout import Shape, as_integers
from ...tensor.tensor import Tensor
from ..axes import divisor, take
from ..elementwise.loop import Body
from ..layout.copying import copy_into, fill
from ..layout.staging import staged
from ..operands import Operand, Scalar, as_tensor, output, require_plain
from .mapped import MAX_PLACE, map_axes


@dataclass(frozen=True)
class Border:
    """The padding of an axis of `size`: index `p` of the result reads index `p - before`.

    `mode` decides what an index outside the axis reads.
    """

    size: int
    before: int
    mode: str

    @property
    def period(self) -> int:
        """The period with which the padded axis repeats, or 0 if it does not."""
        mirrored = {"reflect": max(2 * self.size - 2, 1), "symmetric": 2 * self.size}
        return self.size if self.mode == "wrap" else mirrored.get(self.mode, 0)

    def reach(self, first: int, last: int) -> tuple[int, int]:
        first, last = first - self.before, last - self.before
        if not self.period:
            return first, last
        # The source index is monotonic between the axis's two ends, so its extremes lie at those
        # turning points, or at `first` or `last`.
        turns = [first + (turn - first) % self.period for turn in (0, self.size - 1)]
        phases = [place % self.period for place in (first, last, *turns) if place <= last]
        mirror = self.period - (self.mode == "symmetric")
        places = [phase if phase < self.size else mirror - phase for phase in phases]
        return min(places), max(places)

    def uniforms(self) -> dict[str, Any]:
        shift = -self.before % self.period if self.period else -self.before
        return {"size": self.size, "shift": shift, "period": divisor(self.period or 1)}


def pad(
    input: Operand,
    pad: Sequence[int],
    mode: str = "constant",
    value: float | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Add borders to a tensor of any dtype. `pad` is (left, right, top, bottom, ...).

    Its pairs start with the last axis, and a negative count crops. `mode` is "constant", for
    `value` or 0, "replicate", "reflect" or "circular".

    >>> gb.nn.pad([1, 2, 3], (2, 1), "reflect").numpy().tolist()
    [3, 2, 1, 2, 3, 2]
    """
    require_choice("mode", mode, ("constant", "replicate", "reflect", "circular"))
    value = value.item() if isinstance(value, np.generic) else 0 if value is None else value
    if not isinstance(value, numbers.Real) or (value != 0 and mode != "constant"):
        raise ArgumentError(f'value is {value!r}; give a number, and only with mode="constant"')
    return _pad(input, value, counts=as_integers("pad", pad), mode=mode, out=out)


@planned
def _pad(x: Operand, value: Any, *, counts: Shape, mode: str, out: Tensor | None = None) -> Tensor:
    x = as_tensor(x)
    if len(counts) % 2 or len(counts) > 2 * x.ndim:
        raise ArgumentError(f"pad is {counts}; give two counts for each of up to {x.ndim} axes")
    given = [*zip(counts[::2], counts[1::2], strict=True)]
    pads = (*[(0, 0)] * (x.ndim - len(given)), *given[::-1])
    for size, pair in zip(x.shape, pads, strict=True):
        most = {"reflect": max(size - 1, 0), "circular": size}.get(mode)
        if most is not None and max(pair) > most:
            raise ArgumentError(
                f"pad is {counts}, but in mode {mode!r} an axis of {size} gives at most {most}"
            )
    return pad_axes(x, value, pads=pads, mode="wrap" if mode == "circular" else mode, out=out)


@planned
def pad_axes(
    x: Operand,
    value: Scalar | Tensor = 0,
    *,
    pads: tuple[tuple[int, int], ...],
    mode: str = "constant",
    out: Tensor | None = None,
) -> Tensor:
    """Pad a tensor of any dtype by (before, after) for each of its axes, first axis first.

    `mode` is "constant", "replicate", "reflect", "symmetric" or "wrap"; the last three repeat as
    often as needed, as in NumPy. A negative count crops, and "wrap" repeats only what is left.
    `value` is a Python scalar, or a tensor of one element in the dtype of `x`.
    """
    require_choice("mode", mode, ("constant", "replicate", "reflect", "symmetric", "wrap"))
    x = as_tensor(x)
    require_plain("pad", x)
    shape = tuple(size + sum(pair) for size, pair in zip(x.shape, pads, strict=False))
    if len(pads) != x.ndim or min(shape, default=0) < 0:
        raise ArgumentError(f"the pads {pads} do not fit the shape {x.shape}")
    if isinstance(value, Tensor) and (value.size, value.dtype) != (1, x.dtype):
        raise ArgumentError(f"the border's value is {value}; give one element of {x.dtype}")
    out = output(out, shape, x.dtype)
    borders, kept = {}, x
    for axis, (size, (before, after)) in enumerate(zip(x.shape, pads, strict=True)):
        kept = take(kept, axis, max(-before, 0), max(size + min(after, 0), 0))
        if before or after:
            require_within(
                "the padded axis", size + abs(before) + abs(after), MAX_PLACE, "in places"
            )
            is_cropped = mode == "wrap"
            borders[axis] = Border(
                kept.shape[axis] if is_cropped else size,
                max(before, 0) if is_cropped else before,
                mode,
            )
    source = kept if mode == "wrap" else x
    if not out.size or not borders:
        copy_into(x if out.size else out, out)
    elif mode == "constant" and (isinstance(value, Tensor) or not kept.size):
        _fill_and_copy(kept, value, pads, out)
    elif not source.size:
        raise ArgumentError(f"mode {mode!r} has no elements to repeat in the shape {source.shape}")
    else:
        with np.errstate(over="ignore"):
            bits = host_array(value if mode == "constant" else 0, x.dtype).tobytes().ljust(8, b"\0")
        pad_into(source, out, borders, bits)
    return out


@deferrable
def pad_into(x: Tensor, out: Tensor, borders: Mapping[int, Border], fill: bytes = b"") -> None:
    """Pad the axes in `borders`, which all have one mode. "wrap" to the same shape is a roll."""
    mode = next((border.mode for border in borders.values()), "wrap")
    if mode != "wrap" or x.shape != out.shape:
        return map_axes(
            Body("pad.cs", {mode.upper(): True}, {"border_bits": fill}), x, out, borders
        )
    moves = [[(slice(None), slice(None))] for _ in x.shape]
    for axis, border in borders.items():
        if n := border.before:
            moves[axis] = [(slice(-n), slice(n, None)), (slice(-n, None), slice(n))]
    for block in itertools.product(*moves):  # a copy moves whole words, even for a narrow dtype
        copy_into(x[tuple(old for old, _ in block)], out[tuple(new for _, new in block)])
    return None


def _fill_and_copy(
    kept: Tensor, value: Scalar | Tensor, pads: tuple[tuple[int, int], ...], out: Tensor
) -> None:
    with staged(out, out.shape, kept) as dst:
        if isinstance(value, Tensor):
            copy_into(value.reshape(()), dst)
        else:
            fill(value, dst)
        if kept.size:
            starts = [max(before, 0) for before, _ in pads]
            copy_into(
                kept, dst[tuple(slice(a, a + n) for a, n in zip(starts, kept.shape, strict=True))]
            )
