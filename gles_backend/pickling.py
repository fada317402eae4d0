"""The stored forms of tensors and kernels.

Pickles name `restore_tensor` and `restore_kernel` here, so these never move or change their
arguments. A stored form holds only built-in types, and a new one gets a new version.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .errors import ArgumentError
from .gl.device import default_device
from .glsl.includes import File
from .kernel.kernel import Kernel
from .ops.creation import with_padding_from
from .tensor.layout import Padding
from .tensor.quant import Quant
from .tensor.tensor import Tensor
from .tensor.transfer import upload

VERSION = 1


def reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    array = tensor.padded.numpy()
    state = {
        "dtype": array.dtype.name,
        "padded_shape": array.shape,
        "padding": tuple(tensor._layout.padding),
        "quant": tensor.quant and (tensor.quant.scale, tensor.quant.zero_point),
        "data": np.asarray(array, array.dtype.newbyteorder("<")).tobytes(),
    }
    return restore_tensor, (VERSION, state)


def restore_tensor(version: int, state: dict[str, Any]) -> Tensor:
    _require_known(version)
    array = np.frombuffer(state["data"], np.dtype(state["dtype"]).newbyteorder("<"))
    quant = state["quant"] and Quant(*state["quant"])
    whole = upload(array.reshape(state["padded_shape"]), default_device(), quant=quant)
    return with_padding_from(whole, Padding(*state["padding"])) if any(state["padding"]) else whole


def reduce_kernel(kernel: Kernel) -> tuple[Any, ...]:
    """The kernel's own files travel with it; the shipped headers are those of the reader."""
    state = {
        "file": tuple(kernel._file),
        "includes": {key: tuple(file) for key, file in kernel._includes.items()},
        "defines": dict(kernel._defines),
        "local_size": kernel._local_size,
        "check": kernel._check,
    }
    return restore_kernel, (VERSION, state)


def restore_kernel(version: int, state: dict[str, Any]) -> Kernel:
    _require_known(version)
    includes = {key: File(*file) for key, file in state["includes"].items()}
    kernel = Kernel.__new__(Kernel)
    kernel._load(
        File(*state["file"]),
        lambda including, name: includes.get((including, name)),
        state["defines"],
        state["local_size"],
        state["check"],
    )
    return kernel


def _require_known(version: int) -> None:
    if version != VERSION:
        raise ArgumentError(
            f"this pickle has format {version}, and this gles-backend reads up to {VERSION}; "
            "upgrade it"
        )
