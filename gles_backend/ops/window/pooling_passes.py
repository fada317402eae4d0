"""Launching shaders/ops/window/pooling.cs, in as many passes as its windows need."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ...runtime.family import family_of
from ...runtime.fusing import fused
from ...runtime.recording import allocate
from ...tensor.dtypes import FLOAT32
from ...tensor.tensor import Tensor
from ..axes import divisor
from ..elementwise.loop import Body
from ..layout.staging import staged
from ..reduce.passes import mean_of, reduce_into
from .mapped import LinearMap, map_axes

# The most taps (window elements) for one result in one pass. For a larger window, a separate pass
# along each axis does less work.
_MOST_TAPS = 64
# The most elements from a result's first tap to its last, which keeps a window within a binding.
_MOST_SPREAD = 1 << 20


@dataclass(frozen=True)
class Windows:
    """`count` windows of `taps` elements along an axis of `size`.

    An average divides by the number of taps whose indices lie in the range `counted`. Adaptive
    windows divide the axis evenly, and `taps` is then only an upper bound on their length. A long
    window is split into `parts`, each with a result of its own, which the next pass pools.
    """

    size: int
    count: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    counted: tuple[int, int] = (0, 0)
    is_adaptive: bool = False

    @property
    def spread(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def part_taps(self) -> int:
        return min(self.taps, _MOST_TAPS, max(_MOST_SPREAD // self.dilation, 1))

    @property
    def parts(self) -> int:
        return -(-self.taps // self.part_taps)

    @property
    def is_whole_axis(self) -> bool:
        return (self.count, self.taps, self.spread, self.before) == (1, self.size, self.size, 0)

    def _start(self, window: int) -> int:
        if self.is_adaptive:
            return window * self.size // self.count
        return window * self.stride - self.before

    def reach(self, first: int, last: int) -> tuple[int, int]:
        (low, first_part), (high, last_part) = divmod(first, self.parts), divmod(last, self.parts)
        if low != high:
            first_part, last_part = 0, self.parts - 1
        last_tap = min((last_part + 1) * self.part_taps, self.taps) - 1
        return (
            self._start(low) + first_part * self.part_taps * self.dilation,
            self._start(high) + last_tap * self.dilation,
        )

    def uniforms(self) -> dict[str, Any]:
        names = ("size", "taps", "stride", "before", "part_taps", "counted")
        slope = Fraction(self.size, self.count) if self.is_adaptive else Fraction(0)
        return {
            **{name: getattr(self, name) for name in names},
            "dilation": divisor(self.dilation),
            "parts": divisor(self.parts),
            **LinearMap.of(slope).uniforms(),
        }


@dataclass(frozen=True)
class Pooling:
    """A maximum, or `(gain * average of x ** norm) ** (1 / norm)`, where `norm` may be left out."""

    is_maximum: bool = False
    gain: float = 1.0
    norm: float | None = None
    is_absolute: bool = False


def pool_windows(x: Tensor, out: Tensor, windows: Sequence[Windows], pooling: Pooling) -> None:
    """Pool the last axes of `x`, at most three."""
    if len(windows) == 1:
        windows, x, out = [Windows(1, 1), *windows], x[..., None, :], out[..., None, :]
    if not out.size or _average_planes(x, out, windows, pooling):
        return
    passes = _passes(windows)
    for number, axes in enumerate(passes, 1):
        is_last = number == len(passes)
        shape = (*x.shape[: -len(axes)], *(w.count * w.parts for w in axes))
        dst = out if is_last else allocate(shape, FLOAT32)
        body = _body(axes, pooling, number == 1, is_last, _largest_unrolled(x, pooling))
        map_axes(body, x, dst, dict(enumerate(axes, x.ndim - len(axes))))
        x = dst


def _average_planes(x: Tensor, out: Tensor, windows: Sequence[Windows], pooling: Pooling) -> bool:
    """Run global average pooling as a reduction. Returns False for any other pooling."""
    if pooling != Pooling() or not all(w.is_whole_axis and w.counted != (0, 0) for w in windows):
        return False
    _mean(x, out, len(windows))
    return True


@fused
def _mean(x: Tensor, out: Tensor, axes: int) -> Tensor:
    lengths = [length for length in x.shape[:-axes] if length > 1]
    src = x.reshape(*lengths, -1)
    with staged(out, (*lengths,), src) as dst:
        reduce_into(src, dst, mean_of(src.shape[-1]))
    return out


def _passes(windows: Sequence[Windows]) -> list[Sequence[Windows]]:
    """The windows of each pass. A large window is pooled an axis at a time, a long one in parts."""
    taps, spread = math.prod(w.taps for w in windows), math.prod(w.spread for w in windows)
    if taps <= _MOST_TAPS and spread <= _MOST_SPREAD and all(w.parts == 1 for w in windows):
        return [windows]
    passes: list[Sequence[Windows]] = []
    idle = [Windows(w.size, w.size) for w in windows]
    # Axes that shrink most go first, which keeps the tensors between passes small.
    for axis in sorted(range(len(windows)), key=lambda a: windows[a].count / windows[a].size):
        along = windows[axis]
        if replace(along, counted=(0, 0)) == idle[axis]:
            continue
        while True:
            passes.append([*idle[:axis], along, *idle[axis + 1 :]])
            if along.parts == 1:
                break
            along = Windows(along.count * along.parts, along.count, along.parts, along.parts)
        idle[axis] = Windows(along.count, along.count)
    return passes


def _largest_unrolled(x: Tensor, pooling: Pooling) -> int:
    """The largest window side to unroll. At 3x3, an average's divisors overflow 64 registers."""
    return 3 if pooling.is_maximum or family_of(x.device).has_spare_registers else 2


def _body(
    windows: Sequence[Windows], pooling: Pooling, is_first: bool, is_last: bool, unrolled: int
) -> Body:
    is_adaptive, has_parts = any(w.is_adaptive for w in windows), any(w.parts > 1 for w in windows)
    taps = windows[0].taps
    is_unrolled = all(w.taps == taps <= unrolled for w in windows) and len(windows) == 2
    is_unrolled = is_unrolled and not (is_adaptive or has_parts or pooling.norm)
    overlaps = all(w.dilation == 1 for w in windows) and windows[-1].stride < taps
    defines = {
        "MAXIMUM": pooling.is_maximum,
        "POWER": bool(pooling.norm) and is_first,
        "ABSOLUTE": pooling.is_absolute and is_first,
        "ROOT": bool(pooling.norm) and is_last,
        "ADAPTIVE": is_adaptive,
        "PARTS": has_parts,
        "TAPS": is_unrolled and taps,
        "STRIDE": is_unrolled and overlaps and windows[-1].stride,
    }
    norm = pooling.norm or 1.0
    work = 8 + math.prod(w.part_taps for w in windows) * (64 if defines["POWER"] else 4)
    uniforms = {"gain": pooling.gain if is_last else 1.0, "norm": norm, "inverse_norm": 1 / norm}
    return Body("pooling.cs", defines, uniforms, work)
