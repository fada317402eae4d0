"""Every position of a window, as a view."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import ArgumentError
from ...tensor.access import as_strided
from ...tensor.layout import as_integers, as_shape
from ...tensor.tensor import Tensor
from ..axes import resolve_axis
from ..operands import Operand, as_tensor


def sliding_window_view(
    x: Operand, window_shape: int | Sequence[int], axis: int | Sequence[int] | None = None
) -> Tensor:
    """A view with the window's axes after those of `x`. `axis` is by default all of them.

    Windows that overlap cannot be written.

    >>> gb.lib.stride_tricks.sliding_window_view([1, 2, 3, 4, 5], 3)[::2].tolist()
    [[1, 2, 3], [3, 4, 5]]
    """
    x, window = as_tensor(x), as_shape(window_shape)
    given = range(x.ndim) if axis is None else as_integers("axis", axis)
    axes, counts = [resolve_axis(each, x.ndim) for each in given], list(x.shape)
    if len(axes) != len(window):
        raise ArgumentError(f"window_shape is {window}; give a length for each of the axes {axes}")
    for each, length in zip(axes, window, strict=True):
        if length > counts[each]:
            raise ArgumentError(f"the window {window} does not fit the axes {axes} of {x.shape}")
        counts[each] -= length - 1
    return as_strided(x, as_shape((*counts, *window)), (*x.strides, *(x.strides[a] for a in axes)))
