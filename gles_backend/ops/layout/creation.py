"""Making tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...check.poison import POISON, POISON_SHADER
from ...errors import ArgumentError
from ...gl.device import Device, resolve_device
from ...glsl.shader import built_in
from ...runtime.launch import launch
from ...runtime.plan import planned
from ...runtime.recording import allocate_layout, recording, zeroed
from ...runtime.split import pieces
from ...symbolic.numbers import SCALARS, kind_of
from ...tensor.access import labelled, layout_of, storage_of, with_layout
from ...tensor.dtypes import (
    FLOAT32,
    UINT32,
    DType,
    as_numpy,
    host_array,
    is_compound,
    resolve_dtype,
    stored_dtype,
)
from ...tensor.layout import Layout, Padding, Shape, as_integers, as_shape, dense, new_layout
from ...tensor.quant import Quant, check_quant
from ...tensor.tensor import Tensor
from ...tensor.transfer import upload
from ..elementwise.convert import assign, astype
from ..operands import Operand
from .copying import copy

__all__ = ["asarray", "empty", "empty_like", "full", "full_like", "zeros", "zeros_like"]

_Shape = int | tuple[int, ...]
_Padding = int | tuple[int, int, int, int]


def asarray(
    obj: Operand,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    padding: _Padding = 0,
    device: Device | None = None,
    copy: bool | None = None,
) -> Tensor:
    """Upload anything that NumPy can read. A tensor that needs no change comes back as it is.

    Doubles narrow to 32 bits, and a tensor changes its dtype as by `astype`. `quant` labels
    integer codes. `padding` is a count or (top, right, bottom, left): zeroed elements around each
    plane. A structured array gives a tensor of structs, whose fields are views: `t["name"]`.
    `copy` is True for a copy in any case, or False to raise where one is needed.

    >>> gb.asarray([[1, 2]], "uint8", padding=(0, 1, 1, 0)).padded.numpy().tolist()
    [[1, 2, 0], [0, 0, 0]]
    """
    is_plain = dtype is None and quant is None and copy is None
    if is_plain and type(obj) is np.ndarray and not obj.dtype.names:
        return upload(obj, resolve_device(device), padding=padding)
    if copy is not None:
        result = asarray(obj, dtype, quant=quant, padding=padding, device=device)
        is_shared = isinstance(obj, Tensor) and storage_of(result) is storage_of(obj)
        if not copy and not is_shared:
            raise ArgumentError("copy is False, but uploading or converting makes a copy")
        return result.copy() if copy and is_shared else result
    if is_compound(dtype) or getattr(getattr(obj, "dtype", None), "names", None):
        from ...tensor import structs

        structs.require_no_options(quant, padding)
        own = obj.device if isinstance(obj, Tensor) and device is None else resolve_device(device)
        return structs.as_structs(obj, dtype, own)
    source = obj if isinstance(obj, Tensor) else as_numpy(obj, dtype)
    if quant is not None and source.dtype.kind == "f" and source.size:
        raise ArgumentError("quant= only labels integer codes; for real values use quantize")
    if not isinstance(source, Tensor):
        return upload(source, resolve_device(device), dtype, quant, padding)
    if dtype is not None and resolve_dtype(dtype) != source.dtype:
        source = astype(source, dtype)
    if quant is not None:
        check_quant(quant, source.dtype)
        source = labelled(source, quant)
    if device is not None and resolve_device(device) is not source.device:
        return upload(source.numpy(), device, None, source.quant, padding)
    if any(as_integers("padding", padding)):
        return full_like(source, source, padding=padding)
    return source


def _of_structs(
    make: Callable[..., Tensor],
    shape: _Shape,
    dtype: Any,
    quant: Any,
    padding: Any,
    device: Device | None,
) -> Tensor:
    from ...tensor import structs

    structs.require_no_options(quant, padding)
    return structs.create(make, as_shape(shape), np.dtype(dtype), device)


def with_padding_from(whole: Tensor, padding: Padding) -> Tensor:
    """A tensor whose padding is the border of `whole`, and whose elements are the rest."""
    inner = layout_of(whole).grown(Padding(*(-side for side in padding)))
    tensor = empty(
        inner.shape, whole.dtype, quant=whole.quant, padding=padding, device=whole.device
    )
    tensor.padded[...] = whole
    return tensor


@planned
def _create(
    device: Device, value: Any, *, shape: Shape, dtype: DType, quant: Quant | None, padding: Any
) -> Tensor:
    check_quant(quant, dtype)
    layout, nbytes = new_layout(shape, dtype, quant, padding)
    if value is None and device.check and not recording().is_for_export:
        return _poisoned(layout, nbytes)
    tensor = (zeroed if any(layout.padding) else allocate_layout)(layout, nbytes)
    if value is not None:
        is_real = isinstance(value, Tensor) and value.quant
        assign(tensor if is_real else with_layout(tensor, layout.labelled(None)), value)
    return tensor


def _poisoned(layout: Layout, nbytes: int) -> Tensor:
    """A new tensor filled with the poison value, by which checked mode detects unwritten data."""
    tensor = allocate_layout(layout, nbytes)
    shader = built_in(POISON_SHADER, (128, 1, 1), POISON=POISON)
    for (words,) in pieces([with_layout(tensor, dense((nbytes // 4,), UINT32))], 1):
        launch(shader, (words.size, 1, 1), 1, dst=words, count=words.size)
    return copy(tensor, out=zeroed(layout, nbytes)) if any(layout.padding) else tensor


def empty(
    shape: _Shape,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    padding: _Padding = 0,
    device: Device | None = None,
) -> Tensor:
    """A tensor, float32 by default, whose elements may hold anything. Its padding is zeroed.

    >>> gb.empty((2, 3)).shape
    (2, 3)
    """
    if is_compound(dtype):
        return _of_structs(empty, shape, dtype, quant, padding, device)
    stored = FLOAT32 if dtype is None else resolve_dtype(dtype)
    return _create(
        resolve_device(device),
        None,
        shape=as_shape(shape),
        dtype=stored,
        quant=quant,
        padding=_as_padding(padding),
    )


def zeros(
    shape: _Shape,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    padding: _Padding = 0,
    device: Device | None = None,
) -> Tensor:
    """A tensor of zeros, float32 by default. With `quant`, it is the codes that are zero.

    >>> gb.zeros(2, "int8").numpy().tolist()
    [0, 0]
    """
    if is_compound(dtype):
        return _of_structs(zeros, shape, dtype, quant, padding, device)
    return full(
        shape, 0, FLOAT32 if dtype is None else dtype, quant=quant, padding=padding, device=device
    )


def full(
    shape: _Shape,
    fill_value: Operand,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    padding: _Padding = 0,
    device: Device | None = None,
) -> Tensor:
    """A tensor filled with a value, which gives the dtype by default. With `quant` it is a code.

    >>> gb.full(2, 1.5).numpy().tolist()
    [1.5, 1.5]
    """
    if isinstance(fill_value, Tensor):
        device = fill_value.device if device is None else device
    elif dtype is None and kind_of(fill_value) is float:
        dtype = FLOAT32
    elif kind_of(fill_value) not in SCALARS or dtype is None:
        fill_value = host_array(fill_value, dtype)
    stored = resolve_dtype(fill_value.dtype if dtype is None else dtype)  # type: ignore[union-attr]
    if isinstance(fill_value, np.ndarray) and not fill_value.ndim:
        fill_value = fill_value.item()
    return _create(
        resolve_device(device),
        fill_value,
        shape=as_shape(shape),
        dtype=stored,
        quant=quant,
        padding=_as_padding(padding),
    )


def _as_padding(padding: _Padding) -> int | Shape:
    sides = as_integers("padding", padding)
    return sides if len(sides) != 1 or isinstance(padding, Sequence) else sides[0]


def _like(
    x: Operand, dtype: DTypeLike | None, quant: Quant | None, device: Device | None
) -> dict[str, Any]:
    model = x if isinstance(x, Tensor) else as_numpy(x)
    if dtype is None:
        dtype = model.dtype if is_compound(model.dtype) else stored_dtype(model.dtype)
    stored = np.dtype(dtype) if is_compound(dtype) else resolve_dtype(dtype)
    if isinstance(model, Tensor):
        device = model.device if device is None else device
        quant = model.quant if quant is None and stored == model.dtype else quant
    return {"shape": model.shape, "dtype": stored, "quant": quant, "device": device}


def empty_like(
    x: Operand,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    padding: _Padding = 0,
    device: Device | None = None,
) -> Tensor:
    """`empty` with the shape of `x`, and by default its dtype, Quant and device.

    >>> gb.empty_like(np.zeros(3, "int8")).dtype
    dtype('int8')
    """
    return empty(**_like(x, dtype, quant, device), padding=padding)


def zeros_like(
    x: Operand,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    padding: _Padding = 0,
    device: Device | None = None,
) -> Tensor:
    """`zeros` with the shape of `x`, and by default its dtype, Quant and device.

    >>> gb.zeros_like([1, 2]).numpy().tolist()
    [0, 0]
    """
    return zeros(**_like(x, dtype, quant, device), padding=padding)


def full_like(
    x: Operand,
    fill_value: Operand,
    dtype: DTypeLike | None = None,
    *,
    quant: Quant | None = None,
    padding: _Padding = 0,
    device: Device | None = None,
) -> Tensor:
    """`full` with the shape of `x`, and by default its dtype, Quant and device.

    >>> gb.full_like([1, 2], 7).numpy().tolist()
    [7, 7]
    """
    return full(fill_value=fill_value, **_like(x, dtype, quant, device), padding=padding)
