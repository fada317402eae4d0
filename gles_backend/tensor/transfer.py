"""From NumPy to a device, and several tensors back."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..gl.device import Device, driver_of
from ..gl.memory.pool import Storage
from ..tracing import open_traces, tracing
from . import views
from .dtypes import (
    STORED_DTYPES,
    DType,
    as_numpy,
    host_array,
    new_array,
    resolve_dtype,
    stored_dtype,
)
from .layout import Layout, Shape, dense, new_layout, require_size
from .quant import Quant, check_quant
from .tensor import Tensor


def upload(
    obj: Any,
    device: Device,
    dtype: DTypeLike | None = None,
    quant: Quant | None = None,
    padding: Any = 0,
) -> Tensor:
    has_options = dtype is not None or quant is not None or type(padding) is not int or padding
    is_ready = type(obj) is np.ndarray and obj.flags.c_contiguous and obj.dtype in STORED_DTYPES
    if is_ready and not has_options:
        layout = _dense(obj.shape, obj.dtype)
        return Tensor(device, upload_storage(device, obj), layout)
    array = as_numpy(obj, dtype)
    if array.dtype != object:  # refuse a huge array before copying it
        stored = stored_dtype(array.dtype) if dtype is None else resolve_dtype(dtype)
        require_size(array.size * stored.itemsize)
    array = host_array(array, dtype)
    check_quant(quant, array.dtype)
    layout, nbytes = new_layout(array.shape, array.dtype, quant, padding)
    if nbytes != array.nbytes:
        raw = new_array(nbytes, np.uint8)
        raw[:] = 0
        if array.size:
            np.ndarray(layout.shape, layout.dtype, raw, layout.offset, layout.strides)[...] = array
        array = raw
    return Tensor(device, upload_storage(device, array), layout)


@functools.lru_cache(maxsize=1024)
def _dense(shape: Shape, dtype: DType) -> Layout:
    return dense(shape, stored_dtype(dtype))


def upload_storage(device: Device, data: NDArray[Any]) -> Storage:
    """New storage that holds a contiguous array."""
    storage = driver_of(device).upload(data)
    if trace := tracing.get():
        trace.note_upload(storage)
    return storage


def download(tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
    """`numpy()` of tensors on one device. Contiguous ones take one wait together."""
    if open_traces or not all(x.size and x._layout.is_contiguous for x in tensors):
        return [x.numpy() for x in tensors]
    arrays = [new_array(x.shape, x.dtype) for x in tensors]
    parts = [(x._storage.buffer, x._layout.offset, a) for x, a in zip(tensors, arrays, strict=True)]
    if parts:
        driver_of(tensors[0].device).download(*parts)
    return arrays


def upload_operand(obj: object, device: Device) -> Tensor:
    """A tensor that is only read. Of a broadcast array, each element travels once."""
    array = as_numpy(obj)
    if 0 not in array.strides or not array.size:
        return upload(array, device)
    distinct = upload(array[tuple(slice(None if step else 1) for step in array.strides)], device)
    return distinct._with(views.broadcast(distinct._layout, array.shape))
