"""The stored forms of tensors and kernels, and a loader for objects whose module has moved.

Pickles name `restore_tensor` and `restore_kernel` here, so these never move or change their
arguments. A stored form holds only built-in types, and a new one gets a new version.
"""

from __future__ import annotations

import pickle
from typing import IO, Any, cast

import numpy as np

import gles_backend as gb

from .errors import ArgumentError
from .gl.device import default_device
from .glsl.includes import File
from .kernel.definition import Definition
from .kernel.kernel import Kernel, definition_of, from_definition
from .ops.layout.creation import with_padding_from
from .tensor.access import layout_of
from .tensor.dtypes import DType
from .tensor.layout import Padding
from .tensor.quant import Quant
from .tensor.structs import as_structs, fields_of
from .tensor.tensor import Tensor
from .tensor.transfer import upload

__all__ = ["load"]

VERSION = 3
# Whatever an older format can hold stays in it, for older readers. The third adds no field, but
# they would narrow its elements of eight bytes.
_PLAIN, _STRUCTS, _WIDE = 1, 2, 3


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except (ModuleNotFoundError, AttributeError):
            if module.partition(".")[0] == gb.__name__:
                # gb.nn comes first: the first release's `pad` is gb.nn.pad, and gb.pad is newer.
                if name in gb.nn.__all__:
                    return getattr(gb.nn, name)
                if name in dir(gb):
                    return getattr(gb, name)
            raise


def load(file: IO[bytes]) -> Any:
    """`pickle.load`, which also finds a name of `gb` or `gb.nn` whose module has moved.

    Tensors, kernels, Quants and Activations do not need it. Like any pickle, the file can run code,
    so open only one that you trust.

    >>> import io
    >>> gb.pickling.load(io.BytesIO(b"cgles_backend.ops.functions\\nadd\\n.")) is gb.add
    True
    """
    return _Unpickler(file).load()


def reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    array = tensor.padded.numpy()
    if array.dtype.names:
        little = array.astype(array.dtype.newbyteorder("<"), copy=False)
        stored = {"dtype": _describe(array.dtype), "shape": array.shape, "data": little.tobytes()}
        return restore_tensor, (_WIDE if _has_wide(array.dtype) else _STRUCTS, stored)
    state = {
        "dtype": array.dtype.name,
        "padded_shape": array.shape,
        "padding": tuple(layout_of(tensor).padding),
        "quant": tensor.quant and (tensor.quant.scale, tensor.quant.zero_point),
        "data": np.asarray(array, array.dtype.newbyteorder("<")).tobytes(),
    }
    return restore_tensor, (_WIDE if _has_wide(array.dtype) else _PLAIN, state)


def restore_tensor(version: int, state: dict[str, Any]) -> Tensor:
    if version in (_STRUCTS, _WIDE) and isinstance(state["dtype"], dict):
        dtype = np.dtype(cast(Any, state["dtype"]))
        native = np.frombuffer(state["data"], dtype.newbyteorder("<")).astype(dtype, copy=False)
        return as_structs(native.reshape(state["shape"]), None, default_device())
    _require_known(_PLAIN if version == _WIDE else version)
    array = np.frombuffer(state["data"], np.dtype(state["dtype"]).newbyteorder("<"))
    quant = state["quant"] and Quant(*state["quant"])
    whole = upload(array.reshape(state["padded_shape"]), default_device(), quant=quant)
    return with_padding_from(whole, Padding(*state["padding"])) if any(state["padding"]) else whole


def _has_wide(dtype: DType) -> bool:
    fields = [field.base for field, _ in fields_of(dtype).values()]
    return any(map(_has_wide, fields)) if dtype.names else dtype.itemsize == 8


def _describe(dtype: DType) -> Any:
    """A dtype in built-in types that `np.dtype` reads."""
    if dtype.shape:
        return _describe(dtype.base), dtype.shape
    if not (fields := fields_of(dtype)):
        return dtype.name
    return {
        "names": list(fields),
        "formats": [_describe(field) for field, _ in fields.values()],
        "offsets": [offset for _, offset in fields.values()],
        "itemsize": dtype.itemsize,
    }


def reduce_kernel(kernel: Kernel) -> tuple[Any, ...]:
    """The kernel's own files are stored with it. Shipped headers come from the library that loads
    it.
    """
    definition = definition_of(kernel)
    state = {
        "file": tuple(definition.file),
        "includes": {key: tuple(file) for key, file in definition.includes.items()},
        "defines": dict.fromkeys(definition.options.switched_off, False) | dict(definition.defines),
        "local_size": definition.local_size,
        "check": definition.check,
    }
    return restore_kernel, (_PLAIN, state)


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
    if version != _PLAIN:
        raise ArgumentError(
            f"this pickle has format {version}, and this gles-backend reads up to {VERSION}; "
            "upgrade it"
        )
