"""The host's half of mapped.h: merging axes, and cutting work to fit a binding."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Protocol

from ...tensor.access import layout_of, unpadded
from ...tensor.binding import fits_binding
from ...tensor.dtypes import dtype_macro
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..axes import divisor, middle, widest_axis
from ..elementwise.loop import Body, Input, launch_loop
from ..layout.copying import copy
from ..operands import may_overlap

MAX_PLACE = 2**30  # sums of two places still fit a shader's int


class AxisMap(Protocol):
    """How places along one axis of the result lead to places in the source."""

    def reach(self, first: int, last: int) -> tuple[int, int]:
        """The lowest and highest place that results `first` to `last` read; may lie outside."""

    def uniforms(self) -> Mapping[str, Any]:
        """The shader's `Map`."""


@dataclass(frozen=True)
class Line:
    """`along_line` of the shader, bit for bit: `slope` counts 2^-64 and `start` 2^-32."""

    slope: int
    start: int

    @classmethod
    def of(cls, slope: Fraction, start: Fraction = Fraction(0)) -> Line:
        """Rounding both up keeps a whole result whole."""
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
    beside: Sequence[tuple[str, Tensor, str]] = (),
) -> None:
    """Fill `out` from `x`, which has its lengths on all axes that are not in `maps`.

    `beside` holds up to two inputs of the loop, as (name, tensor in the shape of `out`, type).
    """
    if out.size:
        x = copy(x) if may_overlap(x, out) else unpadded(x)
        whole = [range(length) for length in out.shape]
        _Job(body, x, unpadded(out), maps, beside).run(whole)


@dataclass(frozen=True)
class _Job:
    body: Body
    x: Tensor
    out: Tensor
    maps: Mapping[int, AxisMap]
    beside: Sequence[tuple[str, Tensor, str]]

    def run(self, box: list[range]) -> None:
        """Compute the results in `box`, halving it until all that it touches fits a binding."""
        limits = self.out.device.limits
        reads = [self._reads(axis, places) for axis, places in enumerate(box)]
        src, dst = _part(self.x, reads), _part(self.out, box)
        inputs = {name: _part(tensor, box) for name, tensor, _ in self.beside}
        too_wide = next((t for t in (dst, *inputs.values()) if not fits_binding(t, limits)), None)
        if too_wide is not None:
            axis = widest_axis(too_wide)
        elif fits_binding(src, limits):
            return self._launch(src, dst, inputs, box, reads)
        elif (
            layout_of(src).nbytes <= limits.storage_block_bytes // 4
        ):  # few elements, but far apart
            return self._launch(copy(src), dst, inputs, box, reads)
        else:
            spare = [
                (len(reads[a]) - min(len(self._reads(a, end)) for end in (places[:1], places[-1:])))
                * abs(src.strides[a])
                for a, places in enumerate(box)
            ]
            axis = spare.index(max(spare))
            assert spare[axis], "what one result reads has to fit a binding"
        cut = middle(len(box[axis]))
        for half in (box[axis][:cut], box[axis][cut:]):
            self.run([*box[:axis], half, *box[axis + 1 :]])
        return None

    def _reads(self, axis: int, places: range) -> range:
        if axis not in self.maps:
            return places
        reach = self.maps[axis].reach(places[0], places[-1])
        low, high = (min(max(place, 0), self.x.shape[axis] - 1) for place in reach)
        return range(low, max(low, high) + 1)

    def _launch(
        self,
        src: Tensor,
        dst: Tensor,
        inputs: Mapping[str, Tensor],
        box: list[range],
        reads: list[range],
    ) -> None:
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
            defines={**self.body.defines, **defines},
            uniforms={**self.body.uniforms, **uniforms},
        )
        launch_loop(body, [Input(name, inputs[name], kind) for name, _, kind in self.beside], dst)


def _part(tensor: Tensor, box: Sequence[range]) -> Tensor:
    return tensor[tuple(slice(places.start, places.stop) for places in box)]
