"""Published speeds of the chips, with their sources. This project measured none of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Rate(NamedTuple):
    value: float
    is_measured: bool  # otherwise it is the peak in theory
    source: str


@dataclass(frozen=True)
class Rates:
    """The figures of one `board`, which decides the clock, the cores and the memory.

    None stands for a figure that was not found.
    """

    board: str
    float32: Rate  # FLOP/s at the peak, where a multiply-add counts 2
    float16: Rate | None = None
    float32_product: Rate | None = None  # FLOP/s of the best matrix product that is known
    read: Rate | None = None  # bytes/s of a shader that only reads
    copy: Rate | None = None  # bytes/s of one that copies, as its source counts them
    dispatch: Rate | None = None  # seconds


_VIDEOCORE6 = "py-videocore6's README"
_VIDEOCORE7 = "py-videocore7's README"
_CLPEAK = "clpeak, published at clehaxze.tw on 2022-07-11"

RASPBERRY_PI_4 = Rates(
    "Raspberry Pi 4",
    float32=Rate(32e9, False, _VIDEOCORE6),
    read=Rate(7.2e9, True, _VIDEOCORE6),
    copy=Rate(2.4e9, True, _VIDEOCORE6),
)
RASPBERRY_PI_5 = Rates(
    "Raspberry Pi 5",
    float32=Rate(76.8e9, False, f"{_VIDEOCORE7}; disputed in that project's issue 10"),
    float32_product=Rate(21.4e9, True, _VIDEOCORE7),
    copy=Rate(4.1e9, True, _VIDEOCORE7),
)
RK3566 = Rates(
    "RK3566", float32=Rate(38.4e9, False, "its datasheet, as quoted in Linux commit 810028668c6d")
)
RK3588 = Rates(
    "RK3588",
    float32=Rate(470e9, True, _CLPEAK),
    float16=Rate(910e9, True, _CLPEAK),
    read=Rate(27e9, True, _CLPEAK),
    dispatch=Rate(41e-6, True, "one published log of clpeak"),
)
