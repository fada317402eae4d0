"""From NumPy to a device."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..gl.device import Device, driver_of
from .dtypes import as_numpy, host_array, resolve_dtype
from .layout import new_layout, require_size
from .quant import Quant, check_quant
from .tensor import Tensor


def upload(
    obj: object,
    device: Device,
    dtype: DTypeLike | None = None,
    quant: Quant | None = None,
    padding: Any = 0,
) -> Tensor:
    array = as_numpy(obj)
    if array.dtype != object:  # refuse a huge array before copying it
        require_size(array.size * resolve_dtype(array.dtype if dtype is None else dtype).itemsize)
    array = host_array(array, dtype)
    check_quant(quant, array.dtype)
    layout, nbytes = new_layout(array.shape, array.dtype, quant, padding)
    if nbytes != array.nbytes:
        raw = np.zeros(nbytes, np.uint8)
        if array.size:
            np.ndarray(layout.shape, layout.dtype, raw, layout.offset, layout.strides)[...] = array
        array = raw
    return Tensor(device, driver_of(device).upload(array), layout)
