"""A model's tensors as values of the graph: their layout, and whether they are still quantized.

TFLite's images are NHWC, and the graph's convolutions make NCHW. Such a result stays in NCHW, or
"planar". The operators after it renumber their axes, so only the model's inputs and outputs are
transposed. "Codes" are the integers of a quantized tensor.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ..onnx.definitions.builder import Builder, RefusedError, Value
from ..onnx.graph import Array
from ..ops.axes import resolve_axis
from ..tensor.dtypes import FLOAT32, DType
from ..tensor.layout import Shape
from .model import Quantization, TensorInfo

Item = TypeVar("Item")

NCHW = (0, 3, 1, 2)


class Planar(Value):
    """A value in NCHW that stands for a tensor in NHWC."""


@dataclass(eq=False)
class Operand:
    """A tensor of the model, with the model's `shape`. `held` is its constant or graph value.

    With `is_coded`, `held` has quantized integers, which are dequantized when they are read. `g`
    adds those conversions and any transposes. An operator that updates the tensor as its state
    puts the new value in `assigned`.
    """

    g: Builder
    info: TensorInfo
    shape: Shape
    held: Array | Value
    is_coded: bool
    assigned: Value | None = None
    _numbers: dict[Shape, Value] = field(default_factory=dict)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> DType:
        """The dtype after dequantization."""
        return FLOAT32 if self.info.coding else self.info.dtype

    @property
    def plain(self) -> Value:
        """The dequantized value, with its axes in the model's order."""
        return self.transposed(*range(self.ndim))

    @property
    def planar(self) -> Value:
        return self.transposed(*NCHW)

    @property
    def stored(self) -> Value:
        """The value in the model's own dtype and order of axes, so not dequantized."""
        if not self.info.coding:
            return self.plain
        if isinstance(self.held, np.ndarray):
            return self.g.constant(self.held)
        codes = self.held if self.is_coded else quantized(self.g, self.held, self.info)
        return self._reordered(codes, tuple(range(self.ndim)))

    def with_scale_of(self, other: TensorInfo) -> Operand:
        """The same codes, read with the scale and zero point of another tensor of their dtype."""
        own, new = self.info.coding, other.coding
        if not own or other.dtype != self.info.dtype:
            return self
        if new and (len(new.scales) > 1 or new.equals(own)):
            return self
        codes = self.held
        if isinstance(codes, Value) and not self.is_coded:
            codes = quantized(self.g, codes, self.info)
        return Operand(self.g, replace(self.info, quantization=new), self.shape, codes, bool(new))

    def array(self, name: str) -> Array:
        """An input that has to be a constant."""
        if isinstance(self.held, np.ndarray) and not self.is_coded:
            return self.held
        return self.g.array(self.plain, name)

    def integers(self, name: str) -> list[int]:
        if self.dtype.kind != "i":
            raise ValueError(f"its {name} is {self.dtype}, not int32")
        if (array := self.array(name)).size > 1 << 16:
            raise RefusedError(f"whose {name} has {array.size} numbers")
        return list(array.ravel().tolist())

    def transposed(self, *order: int) -> Value:
        """The dequantized value, permuted. A constant is copied now; other values give a view."""
        if len(order) != self.ndim:
            raise ValueError(f"{self.info.name!r} has shape {self.shape}, not {len(order)} axes")
        if order not in self._numbers:
            if isinstance(self.held, np.ndarray):
                value = self.g.constant(np.asarray(self.held.transpose(order), order="C"))
            elif order != (own := order_of(self.held, self.ndim)):
                return self._reordered(self.transposed(*own), order)
            else:
                value = Value(self.held)  # not Planar: the caller chose this order of axes
            if self.is_coded:
                value = _convert(self.g, "DequantizeLinear", value, self.info, order)
            self._numbers[order] = value
        return self._numbers[order]

    def _reordered(self, value: Value, order: Shape) -> Value:
        own = order_of(self.held, self.ndim)
        return value if own == order else self.g.Transpose(value, perm=list(map(own.index, order)))


def order_of(held: Array | Value, rank: int) -> Shape:
    """For each axis of `held`, the model's axis that it corresponds to."""
    return NCHW if isinstance(held, Planar) else tuple(range(rank))


def like(model: Value, value: Value) -> Value:
    """Mark `value` as planar if `model` is."""
    return Planar(value) if isinstance(model, Planar) else Value(value)


def quantized(g: Builder, value: Value, info: TensorInfo) -> Value:
    order = order_of(value, g.rank(value) or 0)
    return like(value, _convert(g, "QuantizeLinear", value, info, order))


def _convert(g: Builder, op: str, value: Value, info: TensorInfo, order: Shape) -> Value:
    coding = info.coding
    assert isinstance(coding, Quantization)
    scales, zeros = coding.scales, coding.zeros.astype(info.dtype)
    if len(scales) == 1:
        return g.node(op, [value, scales[0], zeros[0]])[0]
    return g.node(op, [value, scales, zeros], {"axis": order.index(coding.axis)})[0]


class AxisOrder:
    """The common layout for an operator that can run in NHWC or NCHW: NCHW if any input is."""

    def __init__(self, *operands: Operand, is_image: bool = False) -> None:
        self.rank = max(x.ndim for x in operands)
        is_image = is_image or any(isinstance(x.held, Planar) for x in operands)
        self.is_planar = self.rank == 4 and is_image
        self.order = NCHW if self.is_planar else tuple(range(self.rank))

    def value(self, x: Operand) -> Value:
        """`x` in this layout. A lower rank gets leading axes first, to broadcast as in NHWC."""
        if not self.is_planar or not x.ndim:
            return x.plain
        if x.ndim == 4:
            return x.planar
        whole = x.g.Unsqueeze(x.plain, list(range(4 - x.ndim)))
        return x.g.Transpose(whole, perm=NCHW)

    def axis(self, axis: int) -> int:
        return self.order.index(resolve_axis(axis, self.rank))

    def arranged(self, items: Sequence[Item]) -> list[Item]:
        """Reorder a list that has an item for each of the model's axes into this layout."""
        if len(items) != self.rank:
            raise ValueError(f"it has {len(items)} numbers for {self.rank} axes")
        return [items[axis] for axis in self.order]

    def result(self, value: Value) -> Value:
        return Planar(value) if self.is_planar else Value(value)


def reshaped(g: Builder, value: Value, shape: Sequence[int]) -> Value:
    """Reshape in the model's order of elements, so a planar value goes back to NHWC first."""
    plain = g.Transpose(value, perm=[0, 2, 3, 1]) if isinstance(value, Planar) else value
    return g.Reshape(plain, list(shape), allowzero=int(-1 not in shape))
