"""The description that matrix products and convolutions share, and how to split one up.

Every such operator is lowered to a `Product`, which is an implicit GEMM: the im2col matrix of a
convolution is addressed, but need not be stored. shaders/ops/matmul/product.h defines the terms
that this package uses, such as quad, tap and part.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...errors import ArgumentError
from ...runtime.family import Family, family_of
from ...runtime.recording import allocate
from ...runtime.split import Box
from ...symbolic.sizes import extent
from ...tensor import views
from ...tensor.access import layout_of
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..activation import Activation
from ..axes import broadcast, take
from ..operands import Operand, float_operand

Pair = tuple[int, int]

# The names of each operand's axes. The sum runs over INNER_AXES, which the shaders flatten into one
# index, k.
BATCH_AXES, INNER_AXES = ("batch0", "batch1", "batch2"), ("channel", "tap_y", "tap_x")
A_AXES, DST_AXES = (*BATCH_AXES, "row", *INNER_AXES), (*BATCH_AXES, "row", "image", "y", "x")
B_AXES = (*BATCH_AXES, "channel", "image", "input_y", "input_x")
AXES, BATCH_RANK = DST_AXES + INNER_AXES, len(BATCH_AXES)


@dataclass(frozen=True)
class Product:
    """dst = activation(a @ b + bias + residual), as a batch of convolutions.

    `a` holds the filters, with a row for each output channel. `b` holds the images, and each pixel
    of `dst` is a column. A plain matrix product has a 1x1 window and one image of height 1. The
    bias and the residual are the addends. They have the axes of `dst`, but the residual may lack
    the last rows, which then count as zeros.

    Pairs are (y, x). `padding` is that above and left of the image; the other two sides get as much
    as the size of `dst` implies. `is_exact` says that the operands hold integers and the result
    must be exact, which rules out Winograd's transforms. With `allows_half`, short sums of float16
    operands may be computed in 16 bits.
    """

    a: Tensor
    b: Tensor
    dst: Tensor
    bias: Tensor | None = None
    residual: Tensor | None = None
    activation: Activation | None = None
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Pair = (0, 0)
    is_exact: bool = False
    allows_half: bool = False

    @property
    def family(self) -> Family:
        return family_of(self.dst.device)

    @property
    def matrices(self) -> int:
        return math.prod(self.dst.shape[:BATCH_RANK])

    @property
    def rows(self) -> int:
        return self.dst.shape[BATCH_RANK]

    @property
    def columns(self) -> int:
        return math.prod(self.dst.shape[-3:])

    @property
    def inner(self) -> int:
        return math.prod(self.a.shape[-3:])

    @property
    def window(self) -> Shape:
        return self.a.shape[-2:]

    @property
    def has_window(self) -> bool:
        """Whether the right matrix is an im2col of `b`, rather than `b` itself."""
        is_aligned = self.b.shape[-2:] == self.dst.shape[-2:] and self.padding == (0, 0)
        return not (is_aligned and self.window == self.stride == (1, 1))

    @property
    def runs_along_k(self) -> bool:
        """Whether k is the axis of `b` with the smallest stride, as in `x @ w.T`."""
        axes = zip(self.b.shape[-3:], self.b.strides[-3:], strict=True)
        steps = [abs(stride) for length, stride in axes if length > 1]
        return not self.has_window and (not steps or abs(self.b.strides[-4]) < steps[-1])

    @property
    def addends(self) -> dict[str, Tensor]:
        named = {"bias": self.bias, "residual": self.residual}
        return {name: tensor for name, tensor in named.items() if tensor is not None}

    @property
    def sources(self) -> list[Tensor]:
        return [self.a, self.b, *self.addends.values()]

    @property
    def has_short_residual(self) -> bool:
        return self.residual is not None and self.residual.shape[BATCH_RANK] < self.rows

    def flat_a(self) -> Tensor:
        """`a` with all of k on its last axis. This copies it if no view can do that."""
        return self.a.reshape(*self.a.shape[:-3], 1, 1, self.inner)

    def length(self, axis: str) -> int:
        if axis in DST_AXES:
            return self.dst.shape[DST_AXES.index(axis)]
        return self.a.shape[A_AXES.index(axis)]

    def reach(self, size: Shape) -> Shape:
        """The (height, width) of padded input that a result of this (height, width) reads."""
        sides = zip(size, self.stride, self.window, self.dilation, strict=True)
        return tuple((n - 1) * stride + (taps - 1) * apart + 1 for n, stride, taps, apart in sides)

    def with_results(self, change: Callable[[Tensor], Tensor]) -> Product:
        """Apply the same change of view to `dst` and the addends."""
        bias, residual = (None if t is None else change(t) for t in (self.bias, self.residual))
        return replace(self, dst=change(self.dst), bias=bias, residual=residual)

    def views(self, box: Box) -> list[Tensor]:
        """The operands' views that a box of indices on AXES reads or writes; see `split`."""
        own = self
        for axis, places in zip(AXES, box, strict=True):
            if extent(places) < self.length(axis):
                own = own.part(axis, places.start, places.stop)
        return [own.dst, *own.addends.values(), own.a, own.cropped().b]

    def halves(self, axis: str, cut: int) -> tuple[Product, Product]:
        """Split an axis at `cut`. Run in order, the two products have the effect of this one.

        If the axis belongs to k, the first one's float32 sums become the second one's residual.
        """
        first, second = self.part(axis, 0, cut), self.part(axis, cut, self.length(axis))
        if axis not in INNER_AXES:
            return first, second
        so_far = allocate(self.dst.shape, FLOAT32)
        return replace(first, dst=so_far, activation=None), replace(
            second, bias=None, residual=so_far
        )

    def part(self, axis: str, start: int, stop: int) -> Product:
        def cut(tensor: Tensor, axes: tuple[str, ...]) -> Tensor:
            return take(tensor, axes.index(axis), start, stop) if axis in axes else tensor

        down = {"y": self.stride[0], "tap_y": self.dilation[0]}.get(axis, 0) * start
        right = {"x": self.stride[1], "tap_x": self.dilation[1]}.get(axis, 0) * start
        own = self.with_results(lambda tensor: cut(tensor, DST_AXES))
        return replace(
            own,
            residual=own.residual if own.residual is not None and own.residual.size else None,
            a=cut(self.a, A_AXES),
            b=cut(self.b, B_AXES),
            padding=(self.padding[0] - down, self.padding[1] - right),
        )

    def cropped(self) -> Product:
        """Without the pixels of `b` that no window reaches."""
        b, strides, padding = self.b, [], []
        for side, axis in enumerate(range(b.ndim - 2, b.ndim)):
            stride, before = self.stride[side], self.padding[side]
            reach = self.reach(self.dst.shape[-2:])[side]
            b = take(b, axis, max(-before, 0), max(reach - before, 0))
            if self.window[side] == 1 and before <= 0:
                b, stride = b[(*[slice(None)] * axis, slice(None, None, stride))], 1
            strides.append(stride)
            padding.append(max(before, 0))
        return replace(self, b=b, stride=(strides[0], strides[1]), padding=(padding[0], padding[1]))

    def can_reshape_columns(self, shape: Shape) -> bool:
        """Whether every operand's (images, height, width) can take this shape without a copy."""
        return not self.has_window and all(
            views.reshape(layout_of(tensor), (*tensor.shape[:-3], *shape))
            for tensor in (self.b, self.dst, *self.addends.values())
        )

    def with_flat_pixels(self) -> Product:
        """Flatten all pixels into one line, or else those of each image, if that needs no copy."""
        images = self.length("image")
        shapes = ((1, 1, self.columns), (images, 1, self.columns // images))
        if not (shape := next(filter(self.can_reshape_columns, shapes), None)):
            return self

        def join(tensor: Tensor) -> Tensor:
            return tensor.reshape(*tensor.shape[:-3], *shape)

        return replace(self.with_results(join), b=join(self.b))

    def transposed(self) -> Product | None:
        """The same work as `dst.T = b.T @ a.T`, or None if that needs a copy."""
        if self.has_short_residual or not self.can_reshape_columns((self.columns,)):
            return None

        def flip(tensor: Tensor) -> Tensor:
            return tensor.reshape(*tensor.shape[:-3], 1, 1, -1).transpose(0, 1, 2, 6, 4, 5, 3)

        return replace(
            self.with_results(flip), a=flip(self.b).transpose(0, 1, 2, 3, 6, 4, 5), b=flip(self.a)
        )


def addend(operator: str, name: str, value: Operand | None, shape: Shape) -> Tensor | None:
    """Validate a bias or residual, and broadcast it to the shape of the result."""
    if value is None:
        return None
    tensor = float_operand(operator, name, value)
    try:
        return broadcast(tensor, shape)
    except ArgumentError:
        raise ArgumentError(
            f"{name} has shape {tensor.shape}, which does not broadcast to the result's {shape}"
        ) from None
