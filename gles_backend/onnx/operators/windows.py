"""The attributes that convolution and pooling share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import ArgumentError
from ..graph import UnsupportedError
from .table import Ints

AUTO_PADS = {"auto_pad": ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")}


@dataclass(frozen=True)
class Window:
    """How a window moves along one axis. The default leaves the axis as it is."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1


def windows(
    lengths: Ints,
    kernel: Ints,
    strides: Ints | None,
    dilations: Ints | None,
    pads: Ints | None,
    auto_pad: str,
) -> list[Window]:
    rank = len(lengths)
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0, 0] * rank
    counts = {len(kernel), len(strides), len(dilations), len(pads) / 2}
    if counts != {rank} or not rank or min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        raise ArgumentError(
            f"the kernel {kernel}, strides {strides}, dilations {dilations} and pads {pads} "
            f"do not describe a window on {rank} axes"
        )
    found = []
    for axis, length in enumerate(lengths):
        window = Window(kernel[axis], strides[axis], dilations[axis])
        sides = (pads[axis], pads[axis + rank]) if auto_pad == "NOTSET" else (0, 0)
        if auto_pad.startswith("SAME"):
            sides = split_padding(same_padding(length, window), auto_pad)
        found.append(Window(window.size, window.stride, window.dilation, *sides))
    return found


def same_padding(length: int, window: Window) -> int:
    """What both sides need together. It is negative if the last window ends before the input."""
    return (length - 1) // window.stride * window.stride + window.reach - length


def require_agreed_padding(total: int) -> None:
    if total < -1:
        raise UnsupportedError(
            "auto_pad asks for negative padding here, on which runtimes disagree; give pads instead"
        )


def split_padding(total: int, auto_pad: str) -> tuple[int, int]:
    total = max(total, 0)
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


def as_options(pair: Sequence[Window]) -> dict[str, Any]:
    """Two windows as the keywords of the two-dimensional operators."""
    y, x = pair
    return {
        "stride": (y.stride, x.stride),
        "pads": (y.before, x.before, y.after, x.after),
        "dilation": (y.dilation, x.dilation),
    }
