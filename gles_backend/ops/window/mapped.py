"""The host side of shaders/ops/window/mapped.h, which pooling, padding and resizing share.

A place is an index along one axis. On a mapped axis, the shader computes the source's places from
the result's; on all other axes the two are equal. This module merges those other axes, and splits
work that exceeds a binding.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Protocol

from ...runtime.split import Box, part, split
from ...symbolic.sizes import interval
from ...tensor.access import layout_of, unpadded
from ...tensor.binding import fits_binding
from ...tensor.dtypes import dtype_macro
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..axes import divisor
from ..elementwise.loop import Body, Input, launch_loop
from ..layout.copying import copy
from ..layout.staging import staged
from ..operands import may_overlap

MAX_PLACE = 2**30  # sums of two places still fit a shader's int


class AxisMap(Protocol):
    """How an index along one axis of the result maps to indices of the source."""

    def reach(self, first: int, last: int) -> tuple[int, int]:
        """The lowest and highest index that results `first` to `last` read, before clamping."""

    def uniforms(self) -> Mapping[str, Any]:
        """The members of the shader's `struct Map`."""


@dataclass(frozen=True)
class LinearMap:
    """`place * slope + start` in fixed point, bit for bit as `along_line` in mapped.h.

    `slope` has 64 bits of fraction, and `start` has 32.
    """

    slope: int
    start: int

    @classmethod
    def of(cls, slope: Fraction, start: Fraction = Fraction(0)) -> LinearMap:
        """Both are rounded up, so that a result which should be an integer never falls short."""
        return cls(math.ceil(slope * 2**64), math.ceil(start * 2**32))

    def floor(self, place: int) -> int:
        return (place * self.slope >> 32) + self.start >> 32

    def uniforms(self) -> dict[str, Any]:
        return {
            "slope": [(self.slope >> shift) % 2**32 for shift in (64, 32, 0)],
            "start": [(self.start >> shift) % 2**32 for shift in (32, 0)],
        }


def map_axes(
    body: Body,
    x: Tensor,
    out: Tensor,
    maps: Mapping[int, AxisMap],
    extras: Sequence[tuple[str, Tensor, str]] = (),
) -> None:
    """Fill `out` from `x`. The two have equal lengths on all axes that are not in `maps`.

    `extras` holds up to two more inputs of the elementwise loop, each as (name, tensor in the shape
    of `out`, GLSL type).
    """
    if out.size:
        x = copy(x) if may_overlap(x, out) else unpadded(x)
        _Job(body, x, unpadded(out), maps, extras).run()


@dataclass(frozen=True)
class _Job:
    body: Body
    x: Tensor
    out: Tensor
    maps: Mapping[int, AxisMap]
    extras: Sequence[tuple[str, Tensor, str]]

    def run(self) -> None:
        limits = self.out.device.limits
        for box in split(self.out.shape, self._views, may_copy=True):
            src, dst, *extras = self._views(box)
            src, *extras = (x if fits_binding(x, limits) else copy(x) for x in (src, *extras))
            with staged(dst, dst.shape, fitting=True) as target:
                self._launch(src, target, extras, box, self._reads(box))

    def _views(self, box: Box) -> list[Tensor]:
        results = (self.out, *(tensor for _, tensor, _ in self.extras))
        return [part(self.x, self._reads(box)), *(part(tensor, box) for tensor in results)]

    def _reads(self, box: Box) -> Box:
        reads = list(box)
        for axis, mapping in self.maps.items():
            reach = mapping.reach(box[axis][0], box[axis][-1])
            low, high = (min(max(place, 0), self.x.shape[axis] - 1) for place in reach)
            reads[axis] = interval(low, max(low, high) + 1)
        return tuple(reads)

    def _launch(self, src: Tensor, dst: Tensor, extras: list[Tensor], box: Box, reads: Box) -> None:
        axes: list[tuple[int, int]] = []  # the length in dst, and the stride in src
        mask = 0
        for is_mapped, group in itertools.groupby(range(dst.ndim), self.maps.__contains__):
            shape, strides = zip(*((dst.shape[a], src.strides[a]) for a in group), strict=True)
            if is_mapped:
                mask |= (1 << len(shape)) - 1 << len(axes)
                axes += zip(shape, strides, strict=True)
            else:
                axes += layout_of(src).view(shape, strides).axes
        lengths: Shape = tuple(length for length, _ in axes)
        mapped = sorted(self.maps)
        defines = {
            "SRC_DTYPE": dtype_macro(src.dtype),
            "RANK": len(axes),
            "MAPPED": mask,
            "MAPS": len(mapped),
        }
        uniforms = {
            "src": src,
            "dst_axes": [
                divisor(math.prod(lengths[a + 1 :]), stride) for a, (_, stride) in enumerate(axes)
            ],
            "pieces": [
                {
                    "first": box[a][0],
                    "low": reads[a][0],
                    "high": reads[a][-1],
                    "stride": src.strides[a] % 2**32,
                }
                for a in mapped
            ],
            "maps": [self.maps[a].uniforms() for a in mapped],
        }
        body = replace(
            self.body,
            work=self.body.work + 4 * len(axes),
            defines={**self.body.defines, **defines},
            uniforms={**self.body.uniforms, **uniforms},
            dtypes=(src.dtype,),
            row=lengths[-1],
        )
        pairs = zip(self.extras, extras, strict=True)
        launch_loop(body, [Input(name, tensor, kind) for (name, _, kind), tensor in pairs], dst)
