"""Tensors of structs. Operators refuse them, and take their fields, which are ordinary views."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import gles_backend as gb

from ..errors import ArgumentError, BadIndexError
from ..gl.device import Device
from . import views
from .access import layout_of, storage_of
from .dtypes import UINT8, UINT32, DType, as_numpy, host_array, narrow_dtype, resolve_dtype
from .layout import NO_PADDING, Layout, Shape, as_integers, dense, dense_strides, intern
from .tensor import Tensor
from .transfer import upload_storage


class StructTensor(Tensor):
    """A tensor with a structured dtype: `t["name"]` is a view of one field."""

    __slots__ = ()

    def _with(self, layout: Layout) -> Tensor:
        return (StructTensor if layout.dtype.names else Tensor)(self._device, self._storage, layout)

    def __getitem__(self, key: Any) -> Tensor:
        if not isinstance(key, str):
            return super().__getitem__(key)
        layout, fields = self._layout, fields_of(self.dtype)
        if key not in fields:
            raise BadIndexError(f"there is no field {key!r}; the fields are {', '.join(fields)}")
        field, offset = fields[key]
        shape = (*layout.shape, *field.shape)
        strides = (*layout.strides, *dense_strides(field.shape, field.base.itemsize))
        return self._with(
            intern(shape, strides, layout.offset + offset, field.base, None, NO_PADDING)
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        target = self[key]
        if not isinstance(target, StructTensor):
            target[...] = value
            return
        source = as_structs(value, target.dtype, self._device)
        _words(target, source)[...] = _words(source, target)

    def copy(self) -> Tensor:
        return _from_words(_words(self).copy(), self.shape, self.dtype)

    def reshape(self, *shape: Any) -> Tensor:
        resolved = views.resolve_shape(shape[0] if len(shape) == 1 else shape, self.size)
        layout = views.reshape(self._layout, resolved)
        return self._with(layout) if layout else self.copy().reshape(resolved)

    def astype(self, dtype: DTypeLike, **_: Any) -> Tensor:
        converted = as_structs(self, dtype, self._device)
        return self.copy() if converted is self else converted

    def __copy__(self) -> Tensor:
        return self.copy()


def fields_of(dtype: DType) -> dict[str, tuple[DType, int]]:
    """The dtype and offset of each field, in order."""
    fields: Any = dtype.fields
    return {name: fields[name][:2] for name in dtype.names or ()}


def stored_dtype(dtype: DType) -> DType:
    """A structured dtype as it is, unless a field has to be aligned or narrowed for GLSL."""
    names = dtype.names or ()
    formats, offsets = [], []
    for name in names:
        field, offset = fields_of(dtype)[name]
        try:
            base = stored_dtype(field.base) if field.base.names else narrow_dtype(field.base)
        except ArgumentError as error:
            raise ArgumentError(f"in the field {name}, {error}") from None
        formats.append(np.dtype((base, field.shape)))
        offsets.append(offset)
    packed = np.dtype({"names": list(names), "formats": formats}, align=True)
    is_kept = all(
        new == dtype[name] and not offset % _alignment(new) and not dtype.itemsize % _alignment(new)
        for name, new, offset in zip(names, formats, offsets, strict=True)
    )
    return dtype if is_kept else packed


def _alignment(dtype: DType) -> int:
    base = dtype.base
    return max((_alignment(base[name]) for name in base.names or ()), default=base.itemsize)


def require_no_options(quant: object, padding: Any) -> None:
    if quant is not None or any(as_integers("padding", padding)):
        raise ArgumentError("a tensor of structs takes neither quant nor padding")


def create(
    make: Callable[..., Tensor], shape: Shape, dtype: DType, device: Device | None
) -> Tensor:
    """What `empty` or `zeros` gives for a struct, or for a dtype that has a shape."""
    shape, dtype = (*shape, *dtype.shape), dtype.base
    if not dtype.names:
        return make(shape, resolve_dtype(dtype), device=device)
    layout = dense(shape, stored_dtype(dtype))
    return _from_words(make(layout.nbytes, UINT8, device=device), shape, layout.dtype)


def as_structs(obj: object, dtype: DTypeLike | None, device: Device) -> Tensor:
    """`obj` as a tensor of structs on `device`. Another dtype is converted by field name."""
    if not isinstance(obj, Tensor | np.ndarray | np.void):
        try:
            obj = np.array(obj, dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise ArgumentError(f"NumPy cannot read this as structs: {error}") from None
    source: Any = obj if isinstance(obj, Tensor) else as_numpy(obj)
    wanted = source.dtype if dtype is None else np.dtype(dtype)
    if not wanted.names:
        raise ArgumentError(f"structs cannot become {wanted}; take a field, as in x['name']")
    wanted = stored_dtype(wanted)
    if isinstance(source, Tensor) and source.device is device:
        if source.dtype == wanted:
            return source
        result = create(gb.zeros, source.shape, wanted, device)
        _assign_fields(result, source, "")
        return result
    source, layout = as_numpy(source), dense(source.shape, wanted)
    if source.dtype == wanted and source.flags.c_contiguous:
        array = source
    else:
        _assign_fields(array := np.zeros(source.shape, wanted), source, "")
    storage = upload_storage(device, array.reshape(-1).view(UINT8))
    return StructTensor(device, storage, layout)


def _assign_fields(target: Tensor | NDArray[Any], source: Any, path: str) -> None:
    for name in target.dtype.names or ():
        if name not in (source.dtype.names or ()):
            has = ", ".join(source.dtype.names or ()) or "none"
            raise ArgumentError(f"the field {path}{name} is missing; the value's fields are: {has}")
        part, given = target[name], source[name]
        if part.shape != given.shape:
            raise ArgumentError(
                f"the field {path}{name} takes the shape {target.dtype[name].shape}, "
                f"but was given {source.dtype[name].shape}"
            )
        if part.dtype.names:
            _assign_fields(part, given, f"{path}{name}.")
        else:
            part[...] = given if isinstance(given, Tensor) else host_array(given, part.dtype)


def _words(x: Tensor, *others: Tensor) -> Tensor:
    """The same bytes with a last axis through each struct, in a unit that suits `others` too."""
    layout = layout_of(x)
    steps = (n for t in (x, *others) for n in (t.dtype.itemsize, layout_of(t).offset, *t.strides))
    word = UINT8 if any(step % 4 for step in steps) else UINT32
    shape = (*layout.shape, x.dtype.itemsize // word.itemsize)
    words = intern(shape, (*layout.strides, word.itemsize), layout.offset, word, None, NO_PADDING)
    return Tensor(x.device, storage_of(x), words)


def _from_words(words: Tensor, shape: Shape, dtype: DType) -> Tensor:
    return StructTensor(words.device, storage_of(words), dense(shape, dtype))
