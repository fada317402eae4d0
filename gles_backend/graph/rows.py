"""Which reductions become row kernels (shaders/ops/fused/rows.h), and what those store."""

from __future__ import annotations

from ..gl.device import Device
from ..runtime.family import family_of
from ..symbolic.sizes import example
from ..tensor import views
from ..tensor.dtypes import BOOL, FLOAT32, INT32
from ..tensor.layout import MAX_RANK, Layout
from .kernels import FusedKernel, KernelBuilder
from .nodes import Instruction, Reduce
from .views import View, common_shape

MOST_QUADS = 256  # of one invocation; keeps rounding errors small, and loops below llvmpipe's cap
FEW_QUADS = 32  # an invocation streams these in the time of a few dispatches
USUAL_GROUP, _LARGE_GROUP = 256, 1024
_LONGEST_COLUMN = 4096  # a longer one streams better in parts
_FAR = 1 << 32


def is_row_reduction(node: Reduce) -> bool:
    """Whether rows.h has its operation. It counts in float32, which is exact up to 2^24."""
    own = node.reduction
    if own.operation == "PRODUCT" or own.reads_pairs or node.src.size == node.dst.size:
        return False
    if node.src.dtype == BOOL and own.operation == "SUM" and own.accumulator == INT32:
        return node.row <= 1 << 24
    is_float = node.src.dtype.kind == "f" if own.positions else own.accumulator == FLOAT32
    return is_float and node.src.itemsize <= 4


def suits_groups(device: Device, count: int, row: int, are_columns: bool) -> bool:
    """Whether work groups reduce so many whole rows no slower than separate dispatches would."""
    fills = 8 * example(count) * USUAL_GROUP >= family_of(device).invocations_to_fill
    longest = 4 * (MOST_QUADS - 1 if fills else FEW_QUADS) * largest_group(device)
    return row <= (_LONGEST_COLUMN if are_columns else longest)


def suits_rows(node: Reduce) -> bool:
    src, dst = node.src, node.dst
    are_columns = any(0 < abs(own) < abs(src.strides[-1]) for own in src.strides[: dst.ndim])
    return suits_groups(src.device, dst.size, node.row, are_columns)


def suits_norm(node: Instruction) -> bool:
    """Whether it is a reduction that a kernel over all its elements can take in, as a norm does."""
    if not isinstance(node, Reduce) or node.reduction.positions or node.dst.dtype != FLOAT32:
        return False
    return is_row_reduction(node) and suits_rows(node)


def largest_group(device: Device) -> int:
    family = family_of(device)
    wanted = _LARGE_GROUP if family.shared_memory_pays else USUAL_GROUP
    most = min(wanted, device.limits.group_invocations, family.largest_group)
    return 1 << most.bit_length() - 1


def steps_of(view: View, row: int) -> tuple[int, int]:
    """The bytes from one row to the next, and from one element of a row to the next."""
    shape = common_shape([view.layout], row)
    layout = shape and views.reshape(view.layout, shape)
    if not layout or layout.shape[-1] != row or len(layout.shape) < 2:
        return _FAR, abs(view.layout.strides[-1])
    return abs(layout.strides[-2]), abs(layout.strides[-1])


def is_column(view: View, row: int) -> bool:
    """Whether the next row is nearer in memory than the next element of a row."""
    across, along = steps_of(view, row)
    return across < along


def is_column_kernel(kernel: FusedKernel) -> bool:
    """Whether most of its full-size views are reduced along columns, as `is_column` tells."""
    whole = [view for view in (*kernel.loads, *kernel.writes) if not view.layout.repeats_elements]
    return 2 * sum(is_column(view, kernel.row) for view in whole) >= max(len(whole), 1)


def repeated(layout: Layout, row: int) -> Layout:
    """Each element `row` times."""
    return views.merged(layout.view((*layout.shape, row), (*layout.strides, 0)))


def for_each_row(kernel: FusedKernel, rows: FusedKernel) -> FusedKernel | None:
    """A kernel on the per-row results of `rows`, broadcast to that size so the two can merge."""
    if kernel.row or kernel.size * rows.row != rows.size or len(kernel.shape or ()) == MAX_RANK:
        return None
    own = kernel.remapped([lambda layout: repeated(layout, rows.row)], rows.size)
    return None if rows.stores.keys().isdisjoint(own.loads) else own


def row_stores(builder: KernelBuilder, node: Reduce, result: int) -> dict[View, int]:
    """The stores of a kernel that ends with this reduction.

    A count of 64 bits goes as two words, since row kernels have no wider elements.
    """
    storage, layout = node.writes[-1]
    stores = {layout: result}
    if layout.dtype.itemsize == 8:
        low, high = (views.component(layout, INT32, offset) for offset in (0, 4))
        stores = {low: builder.convert(result, FLOAT32, INT32), high: builder.constant(0, INT32)}
    elif layout.dtype != FLOAT32 and not node.reduction.positions:
        stores = {layout: builder.convert(result, FLOAT32, layout.dtype)}
    return {View(storage, repeated(own, node.row)): term for own, term in stores.items()}
