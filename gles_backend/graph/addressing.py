"""The functions of shaders/ops/fused/values.h that locate a kernel's elements in its views."""

from __future__ import annotations

from typing import Any

from ..tensor import views
from ..tensor.layout import MAX_RANK, Layout, Shape
from .terms import Gather, PaddedAxis

_FLAT = 1 << MAX_RANK


class Locators:
    """Offsets and strides are uniforms, but the shader knows which strides are zero or alike.

    So its compiler computes once what several views or lanes have in common.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.uniforms: list[dict[str, Any]] = []
        self.definitions: list[str] = []
        self._known: list[tuple[Any, ...]] = []  # lists, since sizes may be symbols
        self._strides: list[Shape] = []
        self._axes: dict[PaddedAxis, int] = {}

    def of(self, layout: Layout, origin: int, more: str = "", **fields: Any) -> int:
        """The number of the locator for a view, in a binding that starts at the byte `origin`."""
        shaped = views.reshape(layout, self._shape)
        assert shaped
        is_flat = len(layout.shape) == 1 and layout.strides[0] != 0
        strides = layout.strides if is_flat else shaped.strides[::-1]
        start = layout.offset - origin
        if (key := (more, is_flat, strides, start, fields)) in self._known:
            return self._known.index(key)
        number, words = len(self._known), [stride % 2**32 for stride in strides] + [0] * MAX_RANK
        self._known.append(key)
        self._strides.append(strides)
        own = {"inner": words[:4], "outer": words[4:8], "start": start % 2**32}
        self.uniforms.append({"size": 0, "stride": 0, "fill": 0} | own | fields)
        axes = _FLAT if is_flat else sum(1 << at for at, stride in enumerate(strides) if stride)
        alike = self._strides.index(strides)
        self.definitions.append(f"X(fused_at{number}, {number}, {alike}, {axes}, ({more or '0u'}))")
        return number

    def of_gather(self, gather: Gather, origin: int) -> tuple[int, str]:
        """Its locator, and the condition on which an element is not the fill."""
        offsets, conditions = [], []
        for axis in gather.axes:
            if axis not in self._axes:
                stride = axis.stride % 2**32
                self._axes[axis] = self.of(axis.places.layout, 0, size=axis.size, stride=stride)
            given = f"fused_at{self._axes[axis]}, {self._axes[axis]}"
            offsets.append(f"FUSED_PADDED({given}, FUSED_{axis.mode.upper()})")
            conditions += [f"FUSED_IS_WITHIN({given})"] * (axis.mode == "constant")
        fill = int.from_bytes(gather.fill[:4], "little")
        number = self.of(gather.base.layout, origin, " + ".join(offsets), fill=fill)
        return number, f"({' && '.join(conditions) or 'true'})"
