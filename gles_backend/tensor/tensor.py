"""The tensor: a strided view of device memory."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

# Tensor's operators are the one place where imports point upwards; they resolve when called.
import gles_backend as gb

from ..errors import ArgumentError
from ..gl.device import Device, driver_of
from ..gl.memory.pool import Storage
from ..tracing import open_traces, settle, snapshot, tracing
from . import views
from .dtypes import DType, host_array, new_array, require_destination, resolve_dtype
from .layout import Layout, Shape
from .methods import Methods
from .quant import Quant

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# Up to here it is quicker to download the gaps of a view than to gather it on the device.
_SMALL_SPAN = 256 << 10
_SEQUENCES, _ARRAYS = (list, tuple, range), (np.ndarray, np.float64)


@functools.cache
def _advanced() -> Any:
    """Indexing by arrays, which few programs need."""
    from ..ops.indexing import advanced

    return advanced


class Tensor(Methods):
    """An array on a device. Make one with `asarray`, `empty`, `zeros` or `full`.

    >>> x = gb.asarray([[1, 2, 3], [4, 5, 6]], "float32")
    >>> x[:, 1:] *= 10
    >>> (x.T + 0.5).numpy()
    array([[ 1.5,  4.5],
           [20.5, 50.5],
           [30.5, 60.5]], dtype=float32)
    """

    __slots__ = ("__weakref__", "_device", "_layout", "_storage")

    def __init__(self, device: Device, storage: Storage, layout: Layout) -> None:
        self._device = device
        self._storage = storage
        self._layout = layout

    def _with(self, layout: Layout) -> Tensor:
        return Tensor(self._device, self._storage, layout)

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._layout.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._layout.size

    @property
    def dtype(self) -> DType:
        """The NumPy dtype of the elements."""
        return self._layout.dtype

    @property
    def strides(self) -> Shape:
        """The bytes from one element to the next, on each axis."""
        return self._layout.strides

    @property
    def quant(self) -> Quant | None:
        """What the integer codes stand for, or None if they are plain."""
        return self._layout.quant

    @property
    def device(self) -> Device:
        """The device that holds the elements."""
        return self._device

    @property
    def padded(self) -> Tensor:
        """A view that includes the padding around each plane."""
        return self._with(self._layout.padded)

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return self._with(views.transpose(self._layout))

    def transpose(self, *axes: Any) -> Tensor:
        """A view with the axes in the given order, or reversed."""
        return self._with(
            views.transpose(self._layout, axes[0] if len(axes) == 1 else axes or None)
        )

    def reshape(self, *shape: Any) -> Tensor:
        """The elements in a new shape: a view where NumPy gives one, else a copy."""
        return gb.reshape(self, shape[0] if len(shape) == 1 else shape)

    def view(self, dtype: DTypeLike) -> Tensor:
        """The same bytes as another dtype."""
        stored = resolve_dtype(dtype)
        if np.dtype(dtype) != stored:
            raise ArgumentError(f"a tensor cannot be viewed as {np.dtype(dtype)}; try {stored}")
        return self._with(views.reinterpret(self._layout, stored))

    def astype(
        self,
        dtype: DTypeLike,
        *,
        overflow: str | None = None,
        rounding: str = "toward_zero",
        copy: bool = True,
    ) -> Tensor:
        """A converted copy; see `gles_backend.astype`."""
        return gb.astype(self, dtype, overflow=overflow, rounding=rounding, copy=copy)

    def copy(self) -> Tensor:
        """A contiguous copy, without padding."""
        return gb.ops.layout.copying.copy(self)

    def numpy(self, *, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Wait for the device, and return the elements as a new C-ordered array, or in `out`."""
        if open_traces:
            if trace := tracing.get():
                trace.before_read()
            settle([self._storage])
        layout, driver = self._layout, driver_of(self._device)
        if out is None:
            out = new_array(layout.shape, layout.dtype)
        else:
            require_destination(out, layout.shape, layout.dtype)
        if not layout.size:
            driver.worker.require_open()
        elif layout.is_contiguous and type(out) is np.ndarray and out.flags.c_contiguous:
            driver.download((self._storage.buffer, layout.offset, out))
        elif layout.repeats_elements:  # each distinct element travels once
            out[...] = self[tuple(slice(None if step else 1) for step in layout.strides)].numpy()
        elif not layout.is_contiguous and len(layout.span) > _SMALL_SPAN:
            self.copy().numpy(out=out)
        else:
            raw = new_array(len(layout.span), np.uint8)
            driver.download((self._storage.buffer, layout.span.start, raw))
            offset = layout.offset - layout.span.start
            out[...] = np.ndarray(layout.shape, layout.dtype, raw, offset, layout.strides)
        return out

    def item(self) -> Any:
        """The only element, as a Python scalar."""
        if self._layout.size != 1:
            raise ArgumentError(f"a tensor of shape {self.shape} is not a single value")
        return self.numpy().item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentError("a tensor cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __getitem__(self, key: Any) -> Tensor:
        if type(key[-1] if type(key) is tuple and key else key) is not Tensor:
            try:
                return self._with(views.index(self._layout, key))
            except ArgumentError:  # asking first would slow every view
                if not views.has_arrays(key):
                    raise
        return cast(Tensor, _advanced().read(self, key))

    def __setitem__(self, key: Any, value: Tensor | ArrayLike) -> None:
        if isinstance(value, _SEQUENCES):  # as in NumPy, Python's numbers have to fit
            value = host_array(value, self.dtype if self.dtype.kind in "biu" else None)
        elif isinstance(value, _ARRAYS):
            value = gb.ops.elementwise.convert.doubles_as(value, self.dtype)
        if not views.has_arrays(key):
            return gb.ops.elementwise.convert.assign(self[key], value)
        _advanced().write(self, key, value)
        return None

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        if self._layout.size != 1:
            raise ArgumentError(
                f"a tensor of shape {self.shape} is not a single value; use any() or all(), or "
                "& and | in place of `and` and `or`"
            )
        return bool(self._value())

    def __float__(self) -> float:
        return float(self._value())

    def __int__(self) -> int:
        return int(self._value())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(f"only an integer tensor of rank 0 is an index, not {self!r}")
        return int(self._value())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._value(), ndigits)

    def __format__(self, spec: str) -> str:
        if self.ndim or (self.quant and not spec):
            return super().__format__(spec)
        return format(self._value(), spec) if spec else str(self.numpy())

    def __contains__(self, value: object) -> bool:
        matches: object = self == value
        return isinstance(matches, Tensor) and bool(matches.size and gb.max(matches))

    def _value(self) -> Any:
        if self.quant:
            raise ArgumentError("a quantized tensor holds codes; dequantize it, or take item()")
        return self.item()

    def __copy__(self) -> Tensor:
        return gb.ops.layout.creation.with_padding_from(self.padded, self._layout.padding)

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return gb.pickling.reduce_tensor(self)

    def _repr_html_(self) -> str:
        from .display import as_html

        return as_html(self)

    def _repr_png_(self) -> bytes | None:
        from .display import as_picture

        return picture.png if (picture := as_picture(self)) else None

    def __str__(self) -> str:
        from .display import as_text

        return repr(self) if snapshot() else as_text(self)  # `record` has no values to show

    def __repr__(self) -> str:
        """It reads nothing, since debuggers and tracebacks call it at any moment."""
        quant = f", {self.quant}" if self.quant else ""
        return f"<Tensor {self.shape} {self.dtype}{quant} on {self._device.renderer}>"
