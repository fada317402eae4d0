"""The nodes of a graph. Each reads and writes views, in the order of the program."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from ..gl.memory.pool import Storage
from ..ops.axes import in_memory_order
from ..ops.elementwise.loop import COPY, Body, Input, map_views
from ..ops.layout.copying import copy_into
from ..ops.matmul.dispatch import compute
from ..ops.matmul.product import Product
from ..ops.reduce.passes import Reduction, extras_beside, reduce_into
from ..ops.window.pad import Border, pad_into
from ..runtime.guards import Fault
from ..symbolic.tape import Traced
from ..tensor.access import layout_of, storage_of
from ..tensor.tensor import Tensor
from .views import View

_Instruction = TypeVar("_Instruction", bound="Instruction")
Change = Callable[[Tensor], Tensor]


class Instruction:
    """A node overwrites every element of its `writes`, unless that view is in `reads` too."""

    has_effect = False  # besides its writes
    positions: tuple[int, ...] = ()  # in the recording, of the calls that it stands for

    def at(self: _Instruction, *positions: int) -> _Instruction:
        self.positions = positions
        return self

    @cached_property
    def reads(self) -> Sequence[View]:
        return [View.of(tensor) for tensor in self.sources() if tensor.size]

    @cached_property
    def writes(self) -> Sequence[View]:
        return [View.of(tensor) for tensor in self.targets() if tensor.size]

    @cached_property
    def storages(self) -> frozenset[Storage]:
        return frozenset(view.storage for view in (*self.reads, *self.writes))

    def sources(self) -> Sequence[Tensor]:
        return ()

    def targets(self) -> Sequence[Tensor]:
        return ()


class DeferredCall(Instruction):
    """A call that has not been lowered to dispatches yet."""

    def options(self) -> tuple[Any, ...]:
        """Everything besides its tensors that decides its result, with the scalars' values now."""
        raise NotImplementedError

    def numbers(self) -> Sequence[Traced | None]:
        """For each scalar, its words if they may differ from run to run."""
        return ()

    def reading(self, change: Change) -> DeferredCall:
        """The same call on other sources."""
        raise NotImplementedError

    def lower(self) -> None:
        raise NotImplementedError


@dataclass(eq=False)
class Map(DeferredCall):
    """A copy, a fill or a formula, element by element. The inputs have the shape of `out`."""

    body: Body
    inputs: Sequence[Input]
    out: Tensor

    @property
    def is_copy(self) -> bool:
        return self.body is COPY

    def sources(self) -> Sequence[Tensor]:
        return [item.value for item in self.inputs if isinstance(item.value, Tensor)]

    def targets(self) -> Sequence[Tensor]:
        return [self.out]

    def options(self) -> tuple[Any, ...]:
        inputs = (
            (item.name, item.type, isinstance(item.value, Tensor) or _bits(item))
            for item in self.inputs
        )
        return *self.body.defines.items(), repr(self.body.uniforms), *inputs

    def numbers(self) -> Sequence[Traced | None]:
        return [item.number for item in self.inputs]

    def reading(self, change: Change) -> Map:
        inputs = [
            replace(item, value=change(item.value)) if isinstance(item.value, Tensor) else item
            for item in self.inputs
        ]
        return replace(self, inputs=inputs)

    def in_memory_order(self) -> Map:
        out, *sources = in_memory_order([self.out, *self.sources()])
        return replace(self.reading(lambda _: sources.pop(0)), out=out)

    def lower(self) -> None:
        if self.is_copy and self.reads:
            copy_into(self.sources()[0], self.out)
        else:
            map_views(self.body, self.inputs, self.out)


@dataclass(eq=False)
class Reduce(DeferredCall):
    """The axes of `src` that come after those of `dst` are reduced."""

    src: Tensor
    dst: Tensor
    reduction: Reduction

    @property
    def row(self) -> int:
        """The number of elements that are reduced to each result."""
        return self.src.size // self.dst.size

    def in_memory_order(self) -> Reduce:
        """The same reduction, with the kept axes and the reduced axes each sorted by stride."""
        rank, strides = self.dst.ndim, self.src.strides
        order = sorted(range(self.src.ndim), key=lambda axis: (axis >= rank, -abs(strides[axis])))
        return replace(self, src=self.src.transpose(order), dst=self.dst.transpose(order[:rank]))

    def sources(self) -> Sequence[Tensor]:
        return [self.src]

    def targets(self) -> Sequence[Tensor]:
        return [self.dst, extras_beside(self.dst)] if self.reduction.has_pairs else [self.dst]

    def options(self) -> tuple[Any, ...]:
        return (replace(self.reduction, count=bool(self.reduction.count)),)  # the shapes give it

    def reading(self, change: Change) -> Reduce:
        return replace(self, src=change(self.src))

    def lower(self) -> None:
        reduce_into(self.src, self.dst, self.reduction)


@dataclass(eq=False)
class Pad(DeferredCall):
    """A pad or a roll. None of its sizes is a symbol."""

    src: Tensor
    out: Tensor
    borders: Mapping[int, Border]
    fill: bytes = b""

    def sources(self) -> Sequence[Tensor]:
        return [self.src]

    def targets(self) -> Sequence[Tensor]:
        return [self.out]

    def options(self) -> tuple[Any, ...]:
        return *self.borders.items(), self.fill

    def reading(self, change: Change) -> Pad:
        return replace(self, src=change(self.src))

    def lower(self) -> None:
        pad_into(self.src, self.out, self.borders, self.fill)


@dataclass(eq=False)
class MatMul(DeferredCall):
    """A matrix product or a convolution."""

    product: Product

    def sources(self) -> Sequence[Tensor]:
        return self.product.sources

    def targets(self) -> Sequence[Tensor]:
        return [self.product.dst]

    def options(self) -> tuple[Any, ...]:
        own = self.product
        window = own.stride, own.dilation, *map(int, own.padding)
        return *own.addends, own.activation, own.is_exact, own.allows_half, *window

    def reading(self, change: Change) -> MatMul:
        named = {"a": self.product.a, "b": self.product.b, **self.product.addends}
        changes: dict[str, Any] = {name: change(tensor) for name, tensor in named.items()}
        return MatMul(replace(self.product, **changes))

    def lower(self) -> None:
        compute(self.product)


class Opaque(Instruction):
    """Dispatches that the fuser cannot look into. `steps` are their indices in the recording."""

    def __init__(
        self, steps: range, reads: Sequence[View], writes: Sequence[View], has_effect: bool
    ) -> None:
        self.steps, self.reads, self.writes, self.has_effect = steps, reads, writes, has_effect


@dataclass(eq=False)
class Check(Instruction):
    """A guard: the host raises if `values` are out of range. Only earlier writes have happened."""

    values: Tensor
    faults: Sequence[Fault]
    start: int
    stop: int

    has_effect = True

    def sources(self) -> Sequence[Tensor]:
        return [self.values]


def _bits(item: Input) -> tuple[Any, ...]:
    value: Any = item.value
    return value.dtype, bool(item.number), item.number.value if item.number else value.tobytes()


def scalar_key(item: Input) -> tuple[Any, ...]:
    """Scalars with one key have the same bits in every run."""
    value: Any = item.value
    return value.dtype, item.number.place if item.number else value.tobytes()


def moved_to(tensor: Tensor, storage: Storage) -> Tensor:
    return Tensor(tensor.device, storage, layout_of(tensor))


def renaming(names: dict[Storage, Storage]) -> Change:
    return lambda tensor: moved_to(tensor, names.get(storage_of(tensor), storage_of(tensor)))
