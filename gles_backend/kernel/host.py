"""NumPy arrays that a shader writes: to the device, and back."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..gl.device import Device
from ..tensor.dtypes import DType, host_array
from ..tensor.transfer import upload

# An unlikely result as an integer or as a float (-1.3e38). A texture could alter a NaN.
UNWRITTEN = 0xFEC5A3E1


class HostOutput:
    """A 64-bit array goes to the device in 32 bits, so only the elements that change come back.

    If the shader never reads it, an element that does not fit 32 bits is sent as a marker. So its
    old value neither raises an error nor is mistaken for the result.
    """

    def __init__(self, array: NDArray[Any], dtype: DType, device: Device, is_read: bool) -> None:
        if is_read or array.itemsize < 8:
            sent = host_array(array, dtype)
        else:
            with np.errstate(all="ignore"):
                sent = array.astype(dtype, order="C")
            sent.view(np.uint32)[sent != array] = UNWRITTEN
        self.tensor = upload(sent, device)
        self._array, self._sent = array, sent.copy()

    def write_back(self) -> None:
        result = self.tensor.numpy()
        bits = f"u{result.itemsize}"
        is_new = result.view(bits) != self._sent.view(bits)
        np.copyto(self._array, result, "unsafe", where=is_new)
