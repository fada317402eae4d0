"""The tensors and uniforms of one call, with host data uploaded."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError
from ..gl.device import Device
from ..gl.programs.reflection import ActiveVariable
from ..tensor.access import layout_of
from ..tensor.dtypes import DType, as_numpy
from ..tensor.layout import Shape
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload
from . import elements, images
from .host import HostOutput
from .interface import Parameter
from .texture import Texture, Unchosen, levels_of, uploaded


@dataclass(frozen=True)
class Use:
    """What one tensor of a call is for. `leaf` counts the leaves or levels of that parameter."""

    name: str
    leaf: int = 0
    step: Shape | None = None
    origin: Shape = (0, 0, 0)
    loop: bool = True
    is_kept: bool = True
    sampling: images.Sampling = images.Sampling()  # noqa: RUF009


@dataclass
class KernelCall:
    """`repeated` holds the `id` of each value that is given for several parameters."""

    device: Device
    repeated: set[int]
    tensors: list[Tensor] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    # By its name each one that is encoded, and by its variable each that is still a number.
    uniforms: dict[str | ActiveVariable, Any] = field(default_factory=dict)
    outputs: list[HostOutput] = field(default_factory=list)
    _uploads: dict[tuple[int, DType], tuple[object, HostOutput | Tensor]] = field(
        default_factory=dict
    )

    def add(self, parameter: Parameter, value: Any, use: Use, is_by_columns: bool = False) -> None:
        if field_names(value):
            raise ArgumentError(f"{use.name} is a {parameter.type}, but was given structs")
        leaf = parameter.leaves[use.leaf] if parameter.leaves else None
        tensor = value if isinstance(value, Tensor) else self._upload(parameter, leaf, value)
        if leaf:
            elements.require_dtype(use.name, parameter.type, leaf, tensor.dtype)
            if is_by_columns:
                tensor = elements.from_columns(leaf, tensor)
            elif parameter.kind == "member":
                tensor = elements.without_gaps(leaf, tensor)
        if parameter.is_written and layout_of(tensor).overlaps_itself:
            raise ArgumentError(
                f"the shader writes {use.name}, so it cannot be a broadcast view or sliding windows"
            )
        self.tensors.append(tensor)
        self.uses.append(use)

    def add_texture(self, parameter: Parameter, texture: Texture) -> None:
        chosen = "" if isinstance(texture.filter, Unchosen) else texture.filter
        sampling = images.Sampling(chosen, texture.wrap, texture.mipmaps is True)
        for level, data in enumerate(levels_of(texture)):
            if not isinstance(data, Tensor):
                with _naming(parameter):
                    array = _as_array(data)
                    dtype = images.narrowed(parameter, array.dtype)
                    data = uploaded(texture, level, array, dtype, self.device)
            self.add(parameter, data, Use(parameter.name, level, sampling=sampling))

    def _upload(self, parameter: Parameter, leaf: ActiveVariable | None, value: Any) -> Tensor:
        is_array = isinstance(value, np.ndarray)
        is_start_value = parameter.kind == "member" and np.isscalar(value)
        if parameter.is_written and not is_start_value and not (is_array and value.flags.writeable):
            raise ArgumentError(
                f"the shader writes {parameter.name}, so it must be a Tensor or a writable NumPy "
                f"array, not a {'read-only array' if is_array else type(value).__name__}"
            )
        is_python = isinstance(value, list | tuple | int | float)
        is_read = parameter.is_read or id(value) in self.repeated
        with _naming(parameter):
            array = _as_array(value)
            if leaf:
                dtype = elements.narrowed(leaf, array.dtype, is_python)
            else:
                dtype = images.narrowed(parameter, array.dtype, is_read)
        if leaf and not is_python:  # before narrowing, so that an error names the dtype as given
            elements.require_dtype(parameter.name, parameter.type, leaf, array.dtype)
        key = id(value), dtype  # one array twice is one tensor
        if key not in self._uploads:
            with _naming(parameter):
                self._uploads[key] = value, self._send(parameter, value, array, dtype)
        sent = self._uploads[key][1]
        if isinstance(sent, Tensor):
            return sent
        if parameter.is_written and sent not in self.outputs:
            self.outputs.append(sent)
        return sent.tensor

    def _send(
        self, parameter: Parameter, value: Any, array: NDArray[Any], dtype: DType
    ) -> HostOutput | Tensor:
        is_repeated = id(value) in self.repeated
        if isinstance(value, np.ndarray) and (parameter.is_written or is_repeated):
            return HostOutput(array, dtype, self.device, parameter.is_read or is_repeated)
        return upload(array, self.device, dtype)

    def write_back(self) -> None:
        for output in self.outputs:
            output.write_back()


def _as_array(value: Any) -> NDArray[Any]:
    """NumPy would give a Pillow image's palette indices or inks, and not its colours."""
    if isinstance(value, str | os.PathLike):
        raise ArgumentError(f"{os.fspath(value)!r} is no array; load it, as with PIL.Image.open")
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(value, pillow.Image) and value.mode in ("P", "PA", "CMYK"):
        value = value.convert("RGBA")
    return as_numpy(value)


def field_names(value: Any) -> tuple[str, ...]:
    return (value.dtype.names or ()) if isinstance(value, np.ndarray | np.void | Tensor) else ()


@contextlib.contextmanager
def _naming(parameter: Parameter) -> Iterator[None]:
    """Errors about data say whose it is."""
    try:
        yield
    except ArgumentError as error:
        article = "an" if parameter.type.startswith(("i", "a")) else "a"
        raise type(error)(f"{parameter.name} is {article} {parameter.type}: {error}") from None
