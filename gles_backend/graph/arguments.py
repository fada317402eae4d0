"""The arguments of a jitted function that are neither tensors nor Python numbers."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Collection, Hashable, Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError
from ..gl.device import Device
from ..gl.pool import Storage
from ..ops.layout.creation import asarray
from ..tensor.access import storage_of
from ..tensor.dtypes import host_array
from ..tensor.tensor import Tensor


class Identities:
    """Keys for arguments that count by value, and for objects, such as `self`, by identity.

    An object's key does not keep it alive, and `forget` is told when it has gone.
    """

    def __init__(self, forget: Callable[[object], None]) -> None:
        self._forget = forget
        self._known: dict[int, tuple[object, weakref.ref[Any]]] = {}

    def key(self, value: Any) -> Hashable:
        if known := self._known.get(id(value)):
            return known[0]
        kind: Any = type(value)
        if isinstance(value, np.generic):
            return kind, value.tobytes()
        by_identity = kind.__hash__ is object.__hash__ and not isinstance(value, Enum)
        if not by_identity and _is_hashable(value):
            return kind, value
        if by_identity and not kind.__weakrefoffset__:
            return kind, value
        if not by_identity and not hasattr(value, "__dict__"):
            raise ArgumentError(
                f"a jitted function cannot take a {kind.__name__}, which may change unnoticed; "
                "give tensors, arrays, hashable values, objects, or tuples, lists and dicts"
            )
        if not kind.__weakrefoffset__:
            return _Held(value)
        token, number = object(), id(value)

        def on_death(_: object) -> None:
            self._known.pop(number, None)
            self._forget(token)

        return self._known.setdefault(number, (token, weakref.ref(value, on_death)))[0]


class _Held:
    """The identity of an object that has no weak references."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Held) and other.value is self.value


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


class Uploads:
    """The NumPy arrays of one call. What the function writes to them comes back."""

    def __init__(self, leaves: Sequence[Any], device: Device) -> None:
        arrays = {id(leaf): leaf for leaf in leaves if isinstance(leaf, np.ndarray)}
        self._pairs = {key: (array, asarray(array, device=device)) for key, array in arrays.items()}
        self.leaves = [self._pairs.get(id(leaf), (leaf, leaf))[1] for leaf in leaves]

    def written(self, slots: dict[Storage, int], written: Collection[int]) -> list[Any]:
        """Those that a plan may write to. Each is uploaded apart, so none may overlap another."""
        pairs = [pair for pair in self._pairs.values() if slots[storage_of(pair[1])] in written]
        for (array, _), (other, _) in itertools.product(pairs, self._pairs.values()):
            if array is not other and np.shares_memory(array, other):
                raise ArgumentError(
                    "a jitted function may write to a NumPy array that overlaps another of its "
                    "arguments; give views of a tensor instead"
                )
        return pairs


def write_back(array: NDArray[Any], tensor: Tensor) -> None:
    """Only the elements that have changed, since the others may have more than 32 bits."""
    result = tensor.numpy()
    sent = array.astype(result.dtype) if array.dtype.names else host_array(array)
    bits = f"V{result.itemsize}"
    if (is_new := result.view(bits) != sent.view(bits)).any():
        if not array.flags.writeable:
            raise ArgumentError("a jitted function writes to a NumPy array that is read-only")
        np.copyto(array, result, "unsafe", where=is_new)
