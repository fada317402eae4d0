"""Converting int64 and uint64 tensors for a shader's 32-bit integers, and back."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import RangeError
from ..gl.memory.pool import Storage
from ..runtime.guards import MAX_GUARDED_BYTES, Fault
from ..runtime.recording import allocate_layout, guard
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.dtypes import INT64, UINT32, UINT64, DType
from ..tensor.layout import Layout, new_layout
from ..tensor.tensor import Tensor
from . import elements, images
from .call import Use
from .host import UNWRITTEN
from .interface import Parameter

Given = tuple[Parameter, Use, Tensor]


class ByValue:
    """`given` has a 32-bit copy in place of each such tensor. `finish` copies the outputs back.

    A value that the shader may read has to fit. In a pure output, a value that does not fit is sent
    as a marker, as in `HostOutput`, and keeps its 64 bits unless the shader overwrites it.
    """

    def __init__(self, given: Sequence[Given]) -> None:
        self._copies: dict[tuple[Storage, Layout, DType], Tensor] = {}
        self._returns: dict[tuple[Storage, Layout], tuple[Tensor, Tensor, Tensor | None]] = {}
        self._read = {_place(x) for own, _, x in given if own.is_read and _is_wide(x)}
        self.given = [(own, use, self._send(own, use, x)) for own, use, x in given]

    def _send(self, parameter: Parameter, use: Use, tensor: Tensor) -> Tensor:
        if not _is_wide(tensor):
            return tensor
        is_read = _place(tensor) in self._read
        layout, nbytes = _narrow_layout(parameter, use, tensor, is_read)
        key, unfit = (*_place(tensor), layout.dtype), None
        if key not in self._copies:
            self._copies[key] = copy = allocate_layout(layout, nbytes)
            copy.padded[...] = tensor.padded
            if is_read:
                _require_fit(parameter, tensor.padded, layout.dtype)
            elif parameter.is_written and tensor.size:
                unfit = copy.padded != tensor.padded
                copy.padded.view(UINT32)[unfit] = UNWRITTEN
        if parameter.is_written:
            self._returns.setdefault(_place(tensor), (tensor, self._copies[key], unfit))
        return self._copies[key]

    def finish(self) -> None:
        for tensor, copy, unfit in self._returns.values():
            old, new = tensor.padded, copy.padded
            if unfit is None:
                old[...] = new
            else:
                is_kept = unfit & (new.view(UINT32) == UNWRITTEN)
                old *= is_kept
                old += new.astype(old.dtype) * ~is_kept


def stand_ins(given: Sequence[Given]) -> list[Given]:
    """The arguments with the layouts that `ByValue` would give them, but without any copying."""
    return [
        (own, use, with_layout(x, _narrow_layout(own, use, x, True)[0]) if _is_wide(x) else x)
        for own, use, x in given
    ]


def _is_wide(tensor: Tensor) -> bool:
    return tensor.dtype in (INT64, UINT64)


def _place(tensor: Tensor) -> tuple[Storage, Layout]:
    return storage_of(tensor), layout_of(tensor)


def _narrow_layout(
    parameter: Parameter, use: Use, tensor: Tensor, is_read: bool
) -> tuple[Layout, int]:
    if parameter.leaves:
        dtype = elements.narrowed(parameter.leaves[use.leaf], tensor.dtype, is_python=False)
    else:
        dtype = images.narrowed(parameter, tensor.dtype, is_read)
    return new_layout(tensor.shape, dtype, None, layout_of(tensor).padding)


def _require_fit(parameter: Parameter, tensor: Tensor, dtype: DType) -> None:
    info, layout = np.iinfo(dtype), layout_of(tensor)
    message = f"does not fit {dtype}, which holds {info.min} to {info.max}"
    fault = Fault(RangeError, message, f"{parameter.name} is a {parameter.type}:")
    is_small = layout.is_contiguous and layout.nbytes <= MAX_GUARDED_BYTES
    for values in ([tensor] if is_small else [tensor.min(), tensor.max()]) if tensor.size else ():
        guard(values, [fault], info.min, info.max + 1)
