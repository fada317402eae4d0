"""The arguments of a Program: which may change, and how a call's differ from the examples."""

from __future__ import annotations

import contextlib
import itertools
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError
from ..gl.device import Device
from ..ops.layout.creation import asarray
from ..ops.operands import may_overlap, require_writable
from ..runtime.recording import allocate_layout
from ..runtime.relocation import binding_alignment
from ..symbolic.numbers import value_of
from ..symbolic.tape import Traced
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.dtypes import host_array
from ..tensor.layout import NO_PADDING, Layout, new_layout
from ..tensor.structs import StructTensor
from ..tensor.tensor import Tensor
from .fixed import are_same, contents_of
from .structures import Outline, flatten

IMMUTABLE = (type(None), numbers.Number, str, bytes, range, type, np.dtype, np.generic, Enum)


@dataclass(frozen=True)
class ProgramParameter:
    """A tensor with a `layout`, a number that `is_input`, or else a fixed `value`.

    The function saw each tensor as dense, with the example's padding. `contents` has what a
    fixed value held at that time (fixed.py).
    """

    name: str
    layout: Layout | None = None
    nbytes: int = 0
    is_written: bool = False
    value: Any = None
    is_input: bool = True
    contents: Sequence[Any] = ()

    @classmethod
    def of(cls, name: str, given: Any, is_passed: bool, is_written: bool) -> ProgramParameter:
        if isinstance(given, Tensor):
            return cls(name, layout_of(given), storage_of(given).nbytes, is_written)
        value = value_of(given)
        return cls(name, value=value, is_input=is_passed, contents=contents_of(value))

    def __str__(self) -> str:
        if self.layout:
            return f"{self.name}: {_described(self.layout)}"
        kind = type(self.value).__name__
        return f"{self.name}: {kind}" if self.is_input else f"{self.name}={self.value!r}"

    def operand(self, given: Any) -> Any:
        """An argument as an operand of the Program's planned function."""
        kind = type(self.value)
        if self.layout and isinstance(given, Tensor):
            return with_class(given, Tensor)
        if self.layout:
            raise self._refusal(f"a {type(given).__name__}")
        if not self.is_input:
            self._require_same(value_of(given))
            return self.value if kind in (int, float) else None
        if isinstance(given, Traced) and isinstance(given, kind):  # within another `record`
            return given
        if not isinstance(given, numbers.Integral if kind is int else numbers.Real):
            raise self._refusal(repr(given))
        return kind(given)

    def accept(self, given: Any) -> Any:
        """An operand as the script needs it, within a recording. A tensor may have to be copied."""
        if not (layout := self.layout):
            if not self.is_input and given is not None:
                self._require_same(value_of(given))
            return given
        own = layout_of(given) if any(layout.padding) else layout_of(given).unpadded
        if _described(own) != _described(layout):
            raise self._refusal(_described(own))
        if self.is_written:
            require_writable(given)
        is_alike = own.axes == layout.axes and own.padded.axes == layout.padded.axes
        shift = own.offset - layout.offset
        if is_alike and not shift % binding_alignment(given.device):
            return with_layout(given, layout.shifted(shift))
        copy = allocate_layout(layout, self.nbytes)
        assign(copy.padded, with_layout(given, own).padded)
        return copy

    def finish(self, given: Any, used: Any) -> None:
        """Copy what the Program wrote back to a tensor that `accept` has copied."""
        if self.is_written and storage_of(used) is not storage_of(given):
            assign(given.padded if any(layout_of(used).padding) else given, used.padded)

    def _require_same(self, given: Any) -> None:
        if given is self.value and isinstance(given, IMMUTABLE):
            return
        if are_same(contents_of(given), self.contents):
            return
        problem = f"was {self.value!r} when the Program was recorded, and cannot be {given!r}"
        if repr(given) == repr(self.value):
            problem = "holds other objects than when the Program was recorded"
        raise ArgumentError(
            f"{self.name} {problem}. Only tensors and arrays may change, by themselves or in "
            "tuples, lists and dicts, and Python numbers that go as they are to an operator or a "
            "uniform; record again, or use gb.jit"
        )

    def _refusal(self, given: str) -> ArgumentError:
        return ArgumentError(f"the Program takes {self}, but was given {given}")


def require_apart(
    parameters: Sequence[ProgramParameter],
    operands: Sequence[Any],
    used: Sequence[Any],
    written: set[int],
) -> None:
    """A tensor that was copied would miss what the Program writes through another operand."""
    for at, parameter in enumerate(parameters):
        if not parameter.layout or storage_of(used[at]) is storage_of(operands[at]):
            continue
        for other, x in enumerate(operands):
            is_shared = other != at and isinstance(x, Tensor) and may_overlap(x, operands[at])
            if is_shared and not written.isdisjoint((at, other)):
                raise ArgumentError(
                    f"{parameter.name} overlaps another tensor of the Program, and one of the two "
                    "is written. It then has to be contiguous, and to start where a buffer can be "
                    "bound; give a copy, or use gb.jit"
                )


def _described(layout: Layout) -> str:
    padding = f", padding {tuple(layout.padding)}" * (layout.padding != NO_PADDING)
    return f"{layout.shape} {layout.dtype}{f', {layout.quant}' * bool(layout.quant)}{padding}"


def assign(target: Tensor, value: Tensor) -> None:
    kind = StructTensor if target.dtype.names else Tensor
    with_class(target, kind)[...] = with_class(value, kind)


def with_class(x: Tensor, kind: type[Tensor]) -> Tensor:
    """Plans take only the class Tensor itself."""
    return x if type(x) is kind else kind(x.device, storage_of(x), layout_of(x))


def dense_like(x: Tensor) -> tuple[Layout, int]:
    """The layout and the bytes of a new tensor with the same padding."""
    return new_layout(x.shape, x.dtype, x.quant, layout_of(x).padding)


def named_leaves(arguments: Mapping[str, Any]) -> tuple[list[str], list[Any], Outline]:
    """The values within the arguments, each with a name such as `x`, `pair_0` or `feeds_mask`."""
    leaves: list[Any] = []
    outline = flatten(dict(arguments), leaves)
    return [name[1:] for name in _names("", outline)], leaves, outline


def _names(path: str, outline: Outline) -> Iterator[str]:
    if outline is None:
        yield path
        return
    _, keys, *children = outline
    for key, child in zip(keys[0] if keys else itertools.count(), children, strict=False):
        yield from _names(f"{path}_{key}", child)


class Uploads:
    """The NumPy arrays of one call, as tensors. What the Program writes to them comes back."""

    def __init__(self, leaves: Sequence[Any], device: Device) -> None:
        self._given = leaves
        self._arrays = {id(leaf): leaf for leaf in leaves if isinstance(leaf, np.ndarray)}
        self._tensors = {key: asarray(x, device=device) for key, x in self._arrays.items()}
        self.leaves = [self._tensors.get(id(leaf), leaf) for leaf in leaves]

    @contextlib.contextmanager
    def writing(self, are_written: Sequence[bool]) -> Iterator[None]:
        """Each array is uploaded apart, so one that is written may overlap no other."""
        written = self._arrays.keys() & map(id, itertools.compress(self._given, are_written))
        for key, (other, array) in itertools.product(written, self._arrays.items()):
            if not self._arrays[key].flags.writeable:
                raise ArgumentError("the Program writes to a NumPy array that is read-only")
            if key != other and np.shares_memory(self._arrays[key], array):
                raise ArgumentError(
                    "the Program writes to a NumPy array that overlaps another of its arguments; "
                    "give views of a tensor instead"
                )
        try:
            yield
        finally:  # a bad index leaves the writes that came before it
            for key in written:
                _write_back(self._arrays[key], self._tensors[key])


def _write_back(array: NDArray[Any], tensor: Tensor) -> None:
    """Only the elements that have changed, since the others may have more than 32 bits."""
    result = tensor.numpy()
    sent = array.astype(result.dtype) if array.dtype.names else host_array(array)
    bits = f"V{result.itemsize}"
    np.copyto(array, result, "unsafe", where=result.view(bits) != sent.view(bits))
