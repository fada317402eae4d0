"""Writing a result through a temporary, where no view of `out` can be written safely."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...runtime.recording import allocate
from ...tensor import views
from ...tensor.access import layout_of, with_layout
from ...tensor.binding import fits_binding
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..operands import is_in_place, may_overlap
from .copying import copy_into


@contextlib.contextmanager
def staged(
    out: Tensor, shape: Shape, *inputs: Tensor | None, fitting: bool = False
) -> Iterator[Tensor]:
    """Give `out` in another shape, to be written while `inputs` are read.

    This is a view of `out` if one exists, overlaps no input and, with `fitting`, fits one binding.
    Otherwise it is a temporary, which is copied to `out` when the block ends.
    """
    layout = views.reshape(layout_of(out).unpadded, shape)
    fits = not fitting or fits_binding(out, out.device.limits)
    if layout and fits and not any(x is not None and may_overlap(x, out) for x in inputs):
        yield with_layout(out, layout)
    else:
        stage = allocate(shape, out.dtype)
        yield stage
        copy_into(stage.reshape(out.shape), out)


def unless_in_place(x: Tensor, out: Tensor) -> Tensor | None:
    """`x` as an input for `staged`, or None if it coincides with `out`, which is a safe overlap."""
    return None if is_in_place(x, out) else x
