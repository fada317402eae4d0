"""NumPy's methods and the Array API's protocols on tensors."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import gles_backend as gb

from ..errors import ArgumentError, require_choice
from .operators import Operators

if TYPE_CHECKING:
    from ..gl.device import Device
    from .tensor import Tensor

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_DLPACK_HOST, _DLPACK_OTHER = (1, 0), (12, 0)  # kDLCPU and kDLExtDev; DLPack has no code for GL


class ExchangeError(ArgumentError, BufferError):
    """Memory cannot be shared through DLPack, whose callers catch this as `BufferError`."""


def _method(name: str) -> Callable[..., Any]:
    def method(self: Tensor, *arguments: Any, **options: Any) -> Any:
        # `np.sum(t)` and its like call the method if there is one. They are to download, as all of
        # NumPy's functions do, and nothing but their frame tells them from a user's call.
        if sys._getframe(1).f_globals.get("__name__", "").startswith("numpy."):
            return getattr(self.numpy(), name)(*arguments, **options)
        return getattr(gb, name)(self, *arguments, **options)

    method.__name__, method.__qualname__ = name, f"Tensor.{name}"
    method.__doc__ = f"See `gles_backend.{name}`."
    return method


class Methods(Operators):
    __slots__ = ()

    sum, prod, mean, std, var = map(_method, ("sum", "prod", "mean", "std", "var"))
    max, min, argmax, argmin = map(_method, ("max", "min", "argmax", "argmin"))
    all, any, cumsum, cumprod = map(_method, ("all", "any", "cumsum", "cumprod"))
    clip, round, dot, trace = map(_method, ("clip", "round", "dot", "trace"))
    ravel, squeeze, swapaxes, diagonal = map(_method, ("ravel", "squeeze", "swapaxes", "diagonal"))
    take, repeat, nonzero = map(_method, ("take", "repeat", "nonzero"))
    argsort, searchsorted, conj = map(_method, ("argsort", "searchsorted", "conj"))
    conjugate = _method("conjugate")

    @property
    def itemsize(self: Any) -> int:
        """The bytes of one element."""
        return int(self.dtype.itemsize)

    @property
    def nbytes(self: Any) -> int:
        """The bytes of all elements, without gaps or padding."""
        return int(self.size * self.itemsize)

    @property
    def mT(self: Any) -> Tensor:
        """A view with the last two axes exchanged."""
        return gb.matrix_transpose(self)

    @property
    def real(self: Any) -> Tensor:
        """A view of the real parts."""
        return gb.real(self)

    @real.setter
    def real(self: Any, value: Any) -> None:
        gb.real(self)[...] = value

    @property
    def imag(self: Any) -> Tensor:
        """A view of the imaginary parts, or zeros for a real dtype."""
        return gb.imag(self)

    @imag.setter
    def imag(self: Any, value: Any) -> None:
        if self.dtype.kind != "c":
            raise ArgumentError(f"a tensor of {self.dtype} has no imaginary parts to set")
        gb.imag(self)[...] = value

    def flatten(self: Any) -> Tensor:
        """A copy on one axis, in row order."""
        return gb.reshape(self, -1, copy=True)

    def fill(self: Any, value: Any) -> None:
        """Set every element to one value."""
        self[...] = value

    def sort(self: Any, axis: int = -1, **options: Any) -> None:
        """Sort in place; see `gles_backend.sort`."""
        self[...] = gb.sort(self, axis, **options)

    def tolist(self: Any) -> Any:
        """Wait for the device, and return the elements in nested lists."""
        return self.numpy().tolist()

    def tobytes(self: Any) -> bytes:
        """Wait for the device, and return the bytes of the elements in row order."""
        return bytes(self.numpy().tobytes())

    def to_device(self: Any, device: Device, /, stream: None = None) -> Tensor:
        """This tensor if it is on `device`, or else a copy that goes there through the host."""
        if stream is not None:
            raise ArgumentError(f"stream is {stream!r}, but a device has one queue; leave it out")
        return gb.asarray(self, device=device)

    def __complex__(self: Any) -> complex:
        return complex(self._value())

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None:
            require_choice("api_version", api_version, _API_VERSIONS)
        return gb

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_OTHER

    def __dlpack__(
        self: Any,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """No other library can read a GL buffer, so there is only a host copy, when asked for."""
        wants_host = bool(copy) if dl_device is None else tuple(dl_device) == _DLPACK_HOST
        if copy is False or not wants_host:
            raise ExchangeError(
                'a tensor can only be exported as a copy on the host; ask for device="cpu" or '
                "copy=True, or use numpy()"
            )
        # Only a versioned capsule has the flag IS_COPIED, and NumPy sets it only for its own copy.
        versioned = {} if max_version is None else {"max_version": max_version, "copy": True}
        return self.numpy().__dlpack__(stream=stream, **versioned)
