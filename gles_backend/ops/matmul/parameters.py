"""The variants of a product, among which variants.py chooses.

A variant names a shader and holds its parameters. In each, `parts` is the split-K factor across
work groups: if it is above 1, matmul_finish.cs adds up the partial sums in a second dispatch.
"""

from __future__ import annotations

from dataclasses import dataclass

from .tiles import Tiled


@dataclass(frozen=True)
class Direct:
    """matmul_direct.cs, with a register tile of (rows, columns) and `depth` values of k per step.

    `group` is the work group's size. `threads` invocations of a group share a tile and split its k.
    """

    tile: tuple[int, int]
    depth: int
    group: int
    threads: int = 1
    parts: int = 1


@dataclass(frozen=True)
class Depthwise:
    """conv2d_depthwise.cs, or its mobile or wide form. An invocation covers `lines` image rows."""

    lines: int
    group: int = 128
    parts: int = 1
    is_wide: bool = False


@dataclass(frozen=True)
class Winograd:
    """winograd.cs, around a batch of matrix products."""

    parts: int = 1


@dataclass(frozen=True)
class Mobile:
    """matmul_mobile.cs, with a register tile of `rows` by 4.

    Consecutive invocations cover a strip of at most `strip` quads of columns. `a` is packed into
    panels of `rows` rows, except that with `reads_codes` a quantized `a` is read in place.

    With `packs_b`, `b` is packed too: as a zero-padded image if the window `slides` over it, and
    otherwise as a matrix, which for a convolution is im2col. Unless `half_run` is 0, that many
    terms at a time are summed in 16 bits. The padded image then has a shifted copy for each column
    of the window.
    """

    rows: int
    packs_b: bool = False
    slides: bool = False
    strip: int = 16
    parts: int = 1
    reads_codes: bool = False
    half_run: int = 0


Variant = Tiled | Direct | Depthwise | Mobile | Winograd
