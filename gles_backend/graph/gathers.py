"""Pads and rolls as index arithmetic in the kernels that read them."""

from __future__ import annotations

from dataclasses import replace

from ..tensor.access import layout_of, storage_of
from ..tensor.dtypes import UINT8
from ..tensor.layout import dense
from .memory import History
from .nodes import Pad
from .terms import NOWHERE, Gather, PaddedAxis
from .views import View, through


def with_earlier_pads(history: History, time: int, pad: Pad) -> tuple[int, Pad]:
    """One pad for this one and those of other axes that feed it, and the time of the first."""
    earlier = next(history.writers(pad.reads[0], time), None)
    if earlier is None or not isinstance(inner := history.nodes[earlier], Pad):
        return time, pad
    modes = [{border.mode for border in own.borders.values()} for own in (inner, pad)]
    is_apart = (
        inner.borders.keys().isdisjoint(pad.borders) and "constant" not in modes[0] & modes[1]
    )
    if not is_apart or layout_of(inner.out) is not layout_of(pad.src):
        return time, pad
    fill = inner.fill if "constant" in modes[0] else pad.fill
    both = replace(pad, src=inner.src, borders={**inner.borders, **pad.borders}, fill=fill)
    return with_earlier_pads(history, earlier, both)


def gather(pad: Pad, view: View) -> Gather | None:
    """How to load this view of a pad's result from its source, if strides can locate it."""
    out, src, axes = layout_of(pad.out), layout_of(pad.src), []
    for axis, border in pad.borders.items():
        counting = [int(other == axis) for other in range(len(out.shape))]
        places = dense((), UINT8).view(out.shape, counting, -border.before)
        if not (own := through(view.layout, out, places)):
            return None
        beyond = max(-own.span.start, own.span.stop - border.size)
        if beyond >= border.size:
            return None
        mode = border.mode if beyond > 0 else "inside"
        axes.append(PaddedAxis(View(NOWHERE, own), border.size, src.strides[axis], mode))
    others = [0 if axis in pad.borders else stride for axis, stride in enumerate(src.strides)]
    if not (base := through(view.layout, out, src.view(out.shape, others))):
        return None
    return Gather(pad.reads[0], View(storage_of(pad.src), base), tuple(axes), pad.fill)
