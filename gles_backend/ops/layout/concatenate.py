"""Joining contiguous tensors in one dispatch: the host side of concatenate.cs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.recording import recording
from ...tensor.access import layout_of, unpadded
from ...tensor.binding import fits_binding
from ...tensor.layout import VECTOR_BYTES
from ...tensor.tensor import Tensor
from ..axes import divisor, group_size, most_buffers

_MOST_PARTS = 7
_WORK_PER_PART = 16  # in multiply-adds


def join_at_once(parts: Sequence[Tensor], rows: int, out: Tensor) -> bool:
    """Concatenate into the new tensor `out` in one dispatch, or return False if that is unsuited.

    `rows` is the product of the axes before the joined one.
    """
    parts, limits = [unpadded(part) for part in parts if part.size], out.device.limits
    nbytes, itemsize = layout_of(out).nbytes, out.dtype.itemsize
    # In a graph the fuser does better: it makes each part's producer write directly into `out`.
    if recording().graph or not (
        2 <= len(parts) <= min(_MOST_PARTS, most_buffers(limits) - 1)
        and all(part.dtype == out.dtype and layout_of(part).is_contiguous for part in parts)
        and all(fits_binding(x, limits) for x in (*parts, out))
        and nbytes < 2**31
        and family_of(out.device).coalesces_loads  # a software renderer pays for both branches
    ):
        return False
    widths = [part.size // rows * itemsize for part in parts]
    named = {f"src{n}": part for n, part in enumerate(parts)}
    each = (
        f"X({n}, {n + 1}, {x}Buffer, {x}_ptr, {x}_shift, {x}_attrs)" for n, x in enumerate(named)
    )
    shader = built_in(
        "concatenate.cs",
        (group_size(out), 1, 1),
        DTYPE=f"DTYPE_UINT{8 * min(itemsize, 4)}",
        PARTS=len(parts),
    )
    launch(
        shader.with_macros({"EACH_PART(X)": " ".join(each)}),
        (-(-nbytes // VECTOR_BYTES), 1, 1),
        _WORK_PER_PART * len(parts),
        dst=out,
        row=divisor(sum(widths)),
        nbytes=nbytes,
        spans=list(zip(itertools.accumulate(widths, initial=0), widths, strict=False)),
        **named,
    )
    return True
