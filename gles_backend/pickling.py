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
from .kernel.definition import Definition
from .kernel.kernel import Kernel, definition_of, from_definition
from .ops.layout.creation import with_padding_from
from .tensor.access import layout_of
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
        "padding": tuple(layout_of(tensor).padding),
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
    definition = definition_of(kernel)
    state = {
        "file": tuple(definition.file),
        "includes": {key: tuple(file) for key, file in definition.includes.items()},
        "defines": dict(definition.defines),
        "local_size": definition.local_size,
        "check": definition.check,
    }
    return restore_kernel, (VERSION, state)


def restore_kernel(version: int, state: dict[str, Any]) -> Kernel:
    _require_known(version)
    includes = {key: File(*file) for key, file in state["includes"].items()}
    definition = Definition(
        File(*state["file"]),
        lambda including, name: includes.get((including, name)),
        state["defines"],
        state["local_size"],
        state["check"],
    )
    return from_definition(definition)


def _require_known(version: int) -> None:
    if version != VERSION:
        raise ArgumentError(
            f"this pickle has format {version}, and this gles-backend reads up to {VERSION}; "
            "upgrade it"
        )
